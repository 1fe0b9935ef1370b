"""REAL's two attention masks over [Z_q, Z_e, X_q, X_e]. Rows attend to columns; True means "may attend".

representation   Z_q Z_e X_q X_e        analogy   Z_q Z_e X_q X_e
          Z_q     ■                         Z_q    ■
          Z_e     ■   ◣                     Z_e    ■   ◣
          X_q             ■                 X_q    ■   ■   ■
          X_e             ■   ◣             X_e    ■   ■   ■   ◣
"""

import torch
from torch import Tensor

Z_QUESTION, Z_EQUATION, X_QUESTION, X_EQUATION = range(4)


def analogy_mask(segments: Tensor, pair_ids: Tensor) -> Tensor:
    """[batch, length] to [batch, length, length]. Tokens of different pairs, padding among them, never meet."""
    rows, columns = segments[:, :, None], segments[:, None, :]
    order = torch.arange(segments.shape[1], device=segments.device)
    within = (rows % 2 == 0) | (order[None, :] <= order[:, None])  # a question is read whole, an equation in order
    return ((columns < rows) | ((columns == rows) & within)) & (pair_ids[:, :, None] == pair_ids[:, None, :])


def representation_mask(segments: Tensor, pair_ids: Tensor) -> Tensor:
    """The analogy mask with Z and X kept apart."""
    return analogy_mask(segments, 2 * pair_ids + segments // 2)


def additive(mask: Tensor, like: Tensor) -> Tensor:
    """[batch, rows, columns] of bool to the [batch, 1, rows, columns] that attention adds to its scores."""
    device = like.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else like.dtype
    return torch.full(mask.shape, -torch.inf, dtype=dtype, device=mask.device).masked_fill_(mask, 0)[:, None]
