"""REAL and MGCC. Importing this package registers their Auto classes and their pipelines."""

from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from hub.installed import SOLVER, installed_checkpoint
from hub.word_problem_pipeline import MathWordProblemPipeline
from tokenization.tokenization_mgcc import MGCCTokenizer
from tokenization.tokenization_real import RealTokenizer

from .configuration_real import RealConfig
from .memory import Memory
from .mgcc.configuration_mgcc import MGCCConfig
from .mgcc.modeling_mgcc import MGCCModel
from .modeling_real import RealModel
from .retriever import Retriever

__all__ = [
    "MGCCConfig",
    "MGCCModel",
    "MGCCTokenizer",
    "Memory",
    "RealConfig",
    "RealModel",
    "RealTokenizer",
    "Retriever",
]

AutoConfig.register(RealConfig.model_type, RealConfig)
AutoModel.register(RealConfig, RealModel)
AutoTokenizer.register(RealConfig, RealTokenizer)
RealConfig.register_for_auto_class()
RealModel.register_for_auto_class("AutoModel")
RealTokenizer.register_for_auto_class()
RealModel.pipeline_class = MathWordProblemPipeline
PIPELINE_REGISTRY.register_pipeline(
    "math-word-problem",
    MathWordProblemPipeline,
    AutoModel,
    {"model": (str(installed_checkpoint(SOLVER)), None)},
    "text",
)

AutoConfig.register(MGCCConfig.model_type, MGCCConfig)
AutoModel.register(MGCCConfig, MGCCModel)
AutoTokenizer.register(MGCCConfig, MGCCTokenizer)
MGCCTokenizer.register_for_auto_class()
