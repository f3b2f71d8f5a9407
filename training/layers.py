"""The adapted linear layer. Its frozen weights multiply in 8 bits, which halves a CPU's time."""

import functools
import math
from typing import Any

import torch

RANK, ALPHA = 16, 32
_BLOCK = 32


@functools.cache
def _hadamard() -> torch.Tensor:
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2)
    return functools.reduce(torch.kron, [pair] * (_BLOCK.bit_length() - 1))


def _spread(rows: torch.Tensor) -> torch.Tensor:
    """A rotation, which leaves products as they are, and shares out the few huge values."""
    return (rows.reshape(-1, _BLOCK) @ _hadamard()).view(-1, rows.shape[-1])


def _packed(weight: torch.Tensor) -> Any:
    """In 7 bits, since AVX2 overflows on two products of 8 bits each."""
    weight = _spread(weight)
    scales, zeros = weight.abs().amax(1).double() / 63, torch.zeros(len(weight)).long()
    quantised = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
    return torch.ops.quantized.linear_prepack(quantised, None)


def _times(given: torch.Tensor, packed: Any) -> torch.Tensor:
    rows = _spread(given)
    scales = rows.abs().amax(1, keepdim=True).clamp_min_(1e-20)  # Each token has its own.
    product = torch.ops.quantized.linear_dynamic(rows.div_(scales), packed, False)
    return product.mul_(scales)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, given: torch.Tensor, down: torch.Tensor, up: torch.Tensor, layer: "Adapted"
    ) -> torch.Tensor:
        rows = given.reshape(-1, given.shape[-1])
        narrow = rows @ down.T * (ALPHA / RANK)
        context.save_for_backward(rows, narrow, down, up)
        context.layer = layer
        return _times(rows, layer.onward).addmm_(narrow, up.T).view(*given.shape[:-1], -1)

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        rows, narrow, down, up = context.saved_tensors
        slopes = slope.reshape(len(rows), -1)
        of_narrow = slopes @ up * (ALPHA / RANK)
        of_given = _times(slopes, context.layer.back).addmm_(of_narrow, down)
        return of_given.view(*slope.shape[:-1], -1), of_narrow.T @ rows, slopes.T @ narrow, None


class Adapted(torch.nn.Module):
    def __init__(self, base: torch.nn.Linear) -> None:
        super().__init__()
        self.onward, self.back = _packed(base.weight), _packed(base.weight.T)
        self.down = torch.nn.Parameter(torch.empty(RANK, base.in_features))
        self.up = torch.nn.Parameter(torch.zeros(base.out_features, RANK))
        torch.nn.init.kaiming_uniform_(self.down, a=math.sqrt(5))

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        return _Product.apply(given, self.down, self.up, self)
