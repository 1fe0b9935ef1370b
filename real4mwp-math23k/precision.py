"""Faster copies of the network, for decoding. They are the same layers; only their matrix products differ.

float16   x86: weights packed in half the bytes, arithmetic in float32. A step is bound by reading the weights.
bfloat16  GPUs that have it.
float32   everywhere else, and with `config.fast_paths = False`: the model itself.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn


def has_bfloat16(device: torch.device) -> bool:
    """Without these instructions bfloat16 is emulated, and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_precision(model: Any) -> str:
    if not model.config.fast_paths or model.dtype != torch.float32:
        return "float32"
    if model.device.type == "cuda":
        return "bfloat16" if has_bfloat16(model.device) else "float32"
    # torch has deprecated these kernels, and has nothing as fast for AVX2 in their place.
    kernels = hasattr(torch.ops.quantized, "linear_dynamic_fp16")
    if model.device.type != "cpu" or not kernels or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return "float32"
    return "float16"


class _Float16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().clone(), linear.bias.detach())

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(hidden, self.packed)


def convert(module: Any, precision: str) -> Any:
    """A copy of `module` that computes in `precision`."""
    if precision == "bfloat16":
        return copy.deepcopy(module).bfloat16()
    if isinstance(module, nn.Linear):
        return _Float16Linear(module)
    twin = copy.copy(module)
    twin._modules = {name: convert(child, precision) for name, child in module._modules.items()}
    return twin
