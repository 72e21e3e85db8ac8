"""Finds the code that a model's owner has put into it: a `generate` of their own, hooks, and their own layers."""

from collections.abc import Iterator
from functools import partial
from types import CodeType, MethodType
from typing import Any, NamedTuple

from torch import nn
from transformers import GenerationMixin

from vlbicle.evaluator.models.local.decoding.signing import code_digest
from vlbicle.spec.errors import InputError

LIBRARIES = {
    "torch",
    "transformers",
    "transformers_modules",
    "kernels",
    "peft",
    "accelerate",
    "bitsandbytes",
    "builtins",
}
"""What these do to a model follows from its weights and its config. `transformers_modules` is remote code."""

_DECODING_METHODS = [name for name, member in vars(GenerationMixin).items() if callable(member)]


class CustomCode(NamedTuple):
    """A function that runs in a model's forward pass and is no library's."""

    layer: str
    digest: str
    is_attached: bool
    """Whether it was hooked onto a layer, and is not the layer's own. It may then count on one whole prompt a call."""


def require_standard_generate(model: Any, place: str) -> None:
    """Refuse a model, or a wrapper of one, that decodes with code of its owner's. That could not be signed."""
    for name in _DECODING_METHODS:
        method = getattr(model, name, None)
        has_own_arguments = isinstance(method, partial) and bool(method.args or method.keywords)
        if callable(method) and (has_own_arguments or any(_custom_parts(method))):
            raise InputError(
                f"{place}: its `{name}` has been wrapped or replaced, and a signature cannot say what that does. "
                "Take that off and pass your change in `logits_processors`, or wrap the model in a class of your own "
                "with a `name` and a `generate`."
            )


def custom_code(model: nn.Module) -> list[CustomCode]:
    """Return the hooks and the `forward` methods of a model's layers that are its owner's."""
    global_hooks = [
        *nn.modules.module._global_forward_pre_hooks.values(),
        *nn.modules.module._global_forward_hooks.values(),
    ]
    functions = [("", hook, True) for hook in global_hooks]
    for name, layer in model.named_modules():
        hooks = [*layer._forward_pre_hooks.values(), *layer._forward_hooks.values()]
        functions += [(name, hook, True) for hook in hooks]
        functions.append((name, layer.forward, "forward" in vars(layer)))
    return [
        CustomCode(name, digest, is_attached)
        for name, function, is_attached in functions
        for digest in _custom_parts(function)
    ]


def _custom_parts(function: Any) -> Iterator[str]:
    """Yield a digest for each part of a function that is no library's, looking through any wrappers around it."""
    if isinstance(function, MethodType):
        yield from _custom_parts(function.__func__)
        return
    code = getattr(function, "__code__", None)
    if isinstance(function, partial):
        if function.keywords:
            yield ",".join(sorted(function.keywords))
        yield from _custom_parts(function.func)
    elif isinstance(code, CodeType):
        # `functools.wraps` copies `__module__`, but not the globals.
        if not _is_library(function.__globals__.get("__name__", "")):
            yield code_digest(code)
    elif not _is_library(type(function).__module__):
        yield type(function).__qualname__
    if wrapped := getattr(function, "__dict__", {}).get("__wrapped__"):
        yield from _custom_parts(wrapped)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES
