"""REAL and MGCC. Importing this package registers their Auto classes and their pipelines."""

from typing import Any

from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY

from hub.installed import SOLVER, TABLES, installed_checkpoint
from hub.table_pipeline import TableNumericalQAPipeline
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


def _register(model: Any, tokenizer: Any, pipeline: Any, checkpoint: str) -> None:
    """The one place that joins the three packages, whose files import only their siblings to work as remote code."""
    AutoConfig.register(model.config_class.model_type, model.config_class)
    AutoModel.register(model.config_class, model)
    AutoTokenizer.register(model.config_class, tokenizer)
    tokenizer.register_for_auto_class()
    model.pipeline_class = pipeline
    default = {"model": (str(installed_checkpoint(checkpoint)), None)}
    PIPELINE_REGISTRY.register_pipeline(pipeline.task_name, pipeline, AutoModel, default, "text")


_register(RealModel, RealTokenizer, MathWordProblemPipeline, SOLVER)
_register(MGCCModel, MGCCTokenizer, TableNumericalQAPipeline, TABLES)
