"""Faster copies of the network, for decoding. They are the same layers; only their matrix products differ.

float16   x86: weights packed in half the bytes, arithmetic in float32. A step is bound by reading the weights.
int8      x86, for the analogues alone. On the problem itself its rounding would change two answers in a hundred.
bfloat16  GPUs that have it.
float32   everywhere else, and with `config.fast_paths = False`: the model itself.
"""

import copy
import warnings
from typing import Any

import torch
from torch import Tensor, nn

_INT8_PRODUCT = "linear_with_input_q_dq_qweight_dq_output_fp32"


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
    kernels = all(hasattr(torch.ops.quantized, name) for name in ("linear_dynamic_fp16", _INT8_PRODUCT))
    if model.device.type != "cpu" or not kernels or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return "float32"
    return "float16"


class _Float16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach().clone(), linear.bias.detach())

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(hidden, self.packed)


class _Int8Linear(nn.Module):
    """A token has its own scale, so that its batch does not matter, and seven bits, so that AVX2 cannot overflow."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, self.offset = linear.weight.detach(), linear.bias.detach()
        scales = weight.abs().amax(1).clamp_min(1e-12).double() / 127
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deprecated")
            whole = torch.quantize_per_channel(weight, scales, torch.zeros(len(weight)).long(), 0, torch.qint8)
        self.packed = torch.ops.quantized.linear_prepack(whole, None)

    def forward(self, hidden: Tensor) -> Tensor:
        peaks = hidden.abs().amax(-1, keepdim=True).clamp_min_(1e-12)
        product = getattr(torch.ops.quantized, _INT8_PRODUCT)(hidden / peaks, 1 / 63, 64, self.packed)
        return torch.addcmul(self.offset, product, peaks)


def convert(module: Any, precision: str) -> Any:
    """A copy of `module` that computes in `precision`."""
    if precision == "bfloat16":
        return copy.deepcopy(module).bfloat16()
    if isinstance(module, nn.Linear):
        return _Int8Linear(module) if precision == "int8" else _Float16Linear(module)
    twin = copy.copy(module)
    twin._modules = {name: convert(child, precision) for name, child in module._modules.items()}
    return twin
