"""Finds a model's layers, and reads what it hands to one of them without computing anything from there on."""

from collections.abc import Mapping
from typing import Any

from torch import nn


class _Reached(Exception):
    pass


def decoder_layers(model: Any) -> list[nn.Module]:
    """Return the layers of the language model, or the model itself if they cannot be found."""
    for name, part in model.get_decoder().named_modules():
        if name.rpartition(".")[2] == "layers":
            return list(part)
    return [model]


def arguments_of(module: nn.Module, model: nn.Module, inputs: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Call `model` with `inputs`, and return the positional and the keyword arguments that reach `module`."""

    def stop(_: nn.Module, arguments: Any, options: dict[str, Any]) -> None:
        raise _Reached(arguments, options)

    try:
        with module.register_forward_pre_hook(stop, with_kwargs=True):
            model(**inputs)
    except _Reached as reached:
        return reached.args[0], reached.args[1]
    raise ValueError(f"it never calls its {type(module).__name__}")
