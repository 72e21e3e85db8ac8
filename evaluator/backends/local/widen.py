"""Keeps half precision usable on CPUs that can only emulate it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vlbicle.common.hardware import cpu_multiplies

FEWEST_ROWS = 8
"""Below this, converting the weights costs more than it saves."""


class WidenedLinear(nn.Linear):
    """Multiplies in float32 and rounds the result.

    Half-precision kernels also add up in float32 and round once, so only the order of the sums differs. Weights and
    activations stay in the model's dtype.
    """

    def forward(self, input: Tensor) -> Tensor:
        if input.numel() < FEWEST_ROWS * self.in_features:
            return super().forward(input)
        bias = None if self.bias is None else self.bias.float()
        return functional.linear(input.float(), self.weight.float(), bias).to(input.dtype)


def widen_where_faster(model: Any) -> None:
    if model.device.type == "cpu" and model.dtype != torch.float32 and not cpu_multiplies(model.dtype):
        for module in model.modules():
            # Not the output projection, whose conversion would take longer than its product.
            if type(module) is nn.Linear and module is not model.get_output_embeddings():
                module.__class__ = WidenedLinear
