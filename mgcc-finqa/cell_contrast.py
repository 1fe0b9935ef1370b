"""Multi-granularity cell contrast (Ju et al., 2025): draw the question to supporting cells and from distractors."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .configuration_mgcc import VIEWS
from .fact_encoder import pool

IGNORE = -100
# The tokens that stand for a cell, by the tokenizer's role: its [SEP], its row name, its column name, its value.
VIEW_ROLES = {"sem": 7, "row": 3, "col": 4, "value": 5}
QUESTION_ROLE = 1


def contrastive_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """−Σ over positives of log(e^s⁺ / (e^s⁺ + Σ e^s⁻)), averaged over the batch.

    `scores` and `labels` are [batch, items]; a label is 1, 0 or `IGNORE`. Positives do not compete with each other.
    """
    scores = scores.float()
    negatives = scores.masked_fill(labels != 0, -1e4).logsumexp(-1, keepdim=True)
    return (F.softplus(negatives - scores) * (labels == 1)).sum(-1).mean()


def cell_contrast(
    hidden: Tensor, roles: Tensor, segments: Tensor, labels: Tensor, views: Sequence[str], temperature: float
) -> dict[str, Tensor]:
    """SemContrast, RowContrast, ColContrast and ValContrast, as far as `views` names them.

    `labels` is [batch, 4, segments], in the order of `VIEWS`. Spans are mean-pooled and compared by cosine.
    """
    question = pool(hidden, torch.where(roles == QUESTION_ROLE, 0, -1), 1)
    losses = {}
    for view in views:
        cells = pool(hidden, torch.where(roles == VIEW_ROLES[view], segments, -1), labels.shape[2])
        similarity = F.cosine_similarity(cells.float(), question.float(), dim=-1)
        losses[view] = contrastive_loss(similarity / temperature, labels[:, VIEWS.index(view)])
    return losses
