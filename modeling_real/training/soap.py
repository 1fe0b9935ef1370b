"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances."""

from typing import Any

import torch
from torch import Tensor

MAX_SIDE = 1024  # a longer side is not rotated: its basis would cost more than it gains
_REFRESH, _LATE_REFRESH, _LATE = 20, 100, 1000  # steps between updates of a basis, before and after step _LATE
_COVARIANCE_DECAY = 0.95


def _rotate(matrix: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if (rows := state.get("basis0")) is not None:
        matrix = (rows if back else rows.T) @ matrix
    if (columns := state.get("basis1")) is not None:
        matrix = matrix @ (columns.T if back else columns)
    return matrix


def _refresh(state: dict[str, Tensor], sides: list[int]) -> None:
    """One power iteration. The second moments follow their directions as these change places."""
    momentum = _rotate(state["exp_avg"], state, back=True)
    for side in sides:
        basis = state[f"basis{side}"]
        stretched = state[f"covariance{side}"] @ basis
        order = (stretched * basis).sum(0).argsort(descending=True, stable=True)
        state["exp_avg_sq"] = state["exp_avg_sq"].index_select(side, order)
        state[f"basis{side}"] = torch.linalg.qr(stretched[:, order])[0].contiguous()
    state["exp_avg"] = _rotate(momentum, state)


class Soap(torch.optim.AdamW):
    """Rotates the groups that have `"rotate": True`, and leaves the others to AdamW."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._step_supports_amp_scaling = False  # fused AdamW would unscale fp16 gradients itself, but only its own

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group.get("rotate") else ():
                if weight.grad is not None:
                    self._update(weight, weight.grad, group)
                    weight.grad = None
        return super().step(closure)

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, (first, second) = self.state[weight], group["betas"]
        sides = [side for side, size in enumerate(weight.shape) if size <= MAX_SIDE]
        factors = {side: gradient.T if side else gradient for side in sides}
        if not state:
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
            for side, factor in factors.items():
                state[f"covariance{side}"] = covariance = (1 - _COVARIANCE_DECAY) * factor @ factor.T
                state[f"basis{side}"] = torch.linalg.eigh(covariance.double())[1].flip(1).to(weight).contiguous()
            return  # in its own basis a gradient is diagonal, and Adam would blow up the rounding noise beside that
        step = int(state["step"].add_(1))
        if step < 10 or step % 2 == 0:
            for side, factor in factors.items():
                state[f"covariance{side}"].addmm_(factor, factor.T, beta=_COVARIANCE_DECAY, alpha=1 - _COVARIANCE_DECAY)
        if step == 5 or step % (_REFRESH if step < _LATE else _LATE_REFRESH) == 0:
            _refresh(state, sides)
        gradient = _rotate(gradient, state)
        state["exp_avg"].lerp_(gradient, 1 - first)
        state["exp_avg_sq"].mul_(second).addcmul_(gradient, gradient, value=1 - second)
        direction = _rotate(state["exp_avg"] / state["exp_avg_sq"].sqrt().add_(1e-8), state, back=True)
        size = group["lr"] * (1 - second**step) ** 0.5 / (1 - first**step)
        weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(direction, alpha=-size)
