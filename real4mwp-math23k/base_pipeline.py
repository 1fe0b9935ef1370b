"""What both pipelines share: they save and push through their model, which holds its own tokenizer."""

import os
from typing import Any

from transformers import Pipeline

from .cards import describe
from .publishing import publish


class CheckpointPipeline(Pipeline):
    task_name: str
    model: Any
    tokenizer: Any

    _load_tokenizer = _load_processor = _load_image_processor = _load_feature_extractor = _load_video_processor = False
    # The model reaches these through its pipeline's class, which is in the checkpoint too.
    describe = staticmethod(describe)
    publish = staticmethod(publish)

    def __init__(self, model: Any, tokenizer: Any = None, task: str = "", **kwargs: Any) -> None:
        if (task_name := getattr(getattr(model, "pipeline_class", None), "task_name", None)) != self.task_name:
            remedy = f"its task is {task_name}" if task_name else "it is not a real4mwp checkpoint"
            raise ValueError(f"a {model.config.model_type} model cannot do {self.task_name}: {remedy}")
        if model.tokenizer is None:
            model.tokenizer = tokenizer
        super().__init__(model, model.tokenizer, task=task or self.task_name, **kwargs)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload a complete checkpoint. Problems that you gave the memory stay here unless `include_memory=True`."""
        return self.model.push_to_hub(repo_id, **options)
