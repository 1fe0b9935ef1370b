"""Faster copies of the network, for decoding. They are the same layers; only their matrix products differ.

float16   x86: weights packed in half the bytes, arithmetic in float32. A step is bound by reading the weights.
int8      x86, long lists: integer products. Its rounding depends on the batch, so close calls are decoded again.
bfloat16  GPUs that have it.
float32   everywhere else, and with `config.fast_paths = False`: the model itself.
"""

import copy
import warnings
from typing import Any

import torch
from torch import Tensor, nn

INT8_FROM = 128  # problems in one call; fewer do not repay packing the weights


def has_bfloat16(device: torch.device) -> bool:
    """Without these instructions bfloat16 is emulated, and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_precision(model: Any, problems: int = 1) -> str:
    if not model.config.fast_paths or model.dtype != torch.float32:
        return "float32"
    if model.device.type == "cuda":
        return "bfloat16" if has_bfloat16(model.device) else "float32"
    # torch has deprecated these kernels, and has nothing as fast for AVX2 in their place.
    kernels = hasattr(torch, "quantize_per_channel") and hasattr(torch.ops.quantized, "linear_dynamic_fp16")
    if model.device.type != "cpu" or not kernels or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return "float32"
    return "int8" if problems >= INT8_FROM else "float16"


class _Float16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().clone(), linear.bias.detach())

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(hidden, self.packed)


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        scales = weight.abs().amax(1).double().clamp_min(1e-12) / 127
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rounded = torch.quantize_per_channel(
                weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
            )
        self.packed = torch.ops.quantized.linear_prepack(rounded, linear.bias.detach())
        self.seven_bits = not torch.cpu._is_vnni_supported()  # AVX2 adds the products in 16 bits, which would overflow

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic(hidden, self.packed, self.seven_bits)


def convert(module: Any, precision: str) -> Any:
    """A copy of `module` that computes in `precision`."""
    if precision == "bfloat16":
        return copy.deepcopy(module).bfloat16()
    if isinstance(module, nn.Linear):
        return {"float16": _Float16Linear, "int8": _Int8Linear}[precision](module)
    twin = copy.copy(module)
    twin._modules = {name: convert(child, precision) for name, child in module._modules.items()}
    return twin
