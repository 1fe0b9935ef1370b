"""A student learns a teacher's distributions and hidden states, beside the labels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..encoders import kept_channels
from ..modeling_real import RealModel, RealOutput

LABELS, DISTRIBUTIONS = 0.3, 1.0  # the weights of the losses
FIRST_STATES, LAST_STATES = 3.0, 0.15  # a narrow student cannot hold all of the states, so in the end answers decide
TEMPERATURE = 2.0


def state_weight(progress: float) -> float:
    """`progress` runs from 0 to 1."""
    return float(FIRST_STATES * (LAST_STATES / FIRST_STATES) ** min(progress, 1))


def _state_loss(student: Tensor, teacher: Tensor, weights: Tensor) -> Tensor:
    errors = (student.float() - teacher.float()).square().mean(-1)
    return (errors * weights).sum() / weights.sum()


class Distiller(nn.Module):
    def __init__(self, student: RealModel, teacher: RealModel, compiled: bool = False) -> None:
        super().__init__()
        if teacher.tokenizer.get_vocab() != student.tokenizer.get_vocab():
            raise ValueError("the teacher has another vocabulary: prepare the data with --teacher")
        self.student = student
        teacher.eval().requires_grad_(False)
        self.teacher = lambda: teacher  # not a submodule, so it is neither averaged nor saved with the state
        self.state_loss = torch.compile(_state_loss, dynamic=False) if compiled else _state_loss
        layers, own = [*teacher.representation, *teacher.analogy], student.config.num_hidden_layers
        self.matches = [round(index * len(layers) / own) for index in range(1, own + 1)]
        norms = [layer.output_norm.weight for layer in layers]
        channels = kept_channels(teacher.embeddings.words.weight, norms, student.config.hidden_size)
        start = torch.eye(teacher.config.hidden_size)[:, channels] * 0.5
        self.projections = nn.ParameterList(start.clone() for _ in self.matches)
        self.offsets = nn.ParameterList(torch.zeros(len(start)) for _ in self.matches)

    def forward(self, taught: Tensor, state_weight: Tensor, **batch: Any) -> RealOutput:
        """`taught` marks the equation positions to match: more than have labels, as distorted problems have none."""
        teacher, device = self.teacher(), taught.device
        if teacher.device != device:
            half = torch.is_autocast_enabled(device.type)
            teacher.to(device, torch.get_autocast_dtype(device.type) if half else torch.float32)
        with torch.no_grad():
            wanted = teacher(**batch | {"labels": None}, output_hidden_states=True)
        given = self.student(**batch, output_hidden_states=True)
        logs = [(one.probabilities.clamp_min(1e-20).log() / TEMPERATURE).log_softmax(-1) for one in (wanted, given)]
        divergence = TEMPERATURE**2 * ((logs[0].exp() * (logs[0] - logs[1])).sum(-1) * taught).sum() / taught.sum()
        real, states = (batch["pair_ids"] > 0).float(), []
        for own, (match, projection, offset) in enumerate(
            zip(self.matches, self.projections, self.offsets, strict=True), 1
        ):
            projected = F.linear(given.hidden_states[own], projection, offset)
            states.append(
                self.state_loss(projected, wanted.hidden_states[match], real if own < len(self.matches) else taught)
            )
        loss = LABELS * given.loss + DISTRIBUTIONS * divergence + state_weight * torch.stack(states).mean()
        return RealOutput(loss=loss, probabilities=given.probabilities)
