"""Push a checkpoint. It is written afresh from the model, so nothing else in its folder can reach the Hub."""

import copy
import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

from .cards import CARD, RESULTS, make_card

logger = logging.getLogger(__name__)

_LEFT_OUT = (
    "%d problems of the memory are your own and were not uploaded; include_memory=True or --include_memory uploads "
    "them. If you trained on them, the weights, the vocabulary (characters and constants) and the retriever's word "
    "list (frequent runs of a few characters) still derive from them."
)


def publish(
    model: Any,
    repo_id: str,
    *,
    include_memory: bool = False,
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_message: str | None = None,
    commit_description: str | None = None,
    tags: Iterable[str] | None = None,
) -> Any:
    """Upload in one commit, and return its `CommitInfo`."""
    left_out = 0
    if (memory := getattr(model, "memory", None)) is not None and not include_memory:
        model = copy.copy(model)
        model.memory = memory.filter(lambda entry: entry.public)
        left_out = len(memory) - len(model.memory)
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if revision and not revision.startswith("refs/"):
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "checkpoint"
        model.save_pretrained(folder)
        (folder / CARD).write_text(make_card(folder, repo_id, tags or ()), "utf-8")
        commit = api.upload_folder(
            repo_id=repo_id,
            folder_path=folder,
            revision=revision,
            create_pr=create_pr,
            commit_message=commit_message or "Upload checkpoint",
            commit_description=commit_description,
            delete_patterns=["memory/*", RESULTS],  # an earlier push's
        )
    if left_out:
        logger.warning(_LEFT_OUT, left_out)
    return commit
