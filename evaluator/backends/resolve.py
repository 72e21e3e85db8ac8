"""Finds the back end for whatever names a model."""

from importlib.metadata import entry_points
from pathlib import Path

from vlbicle.evaluator.backends.base import ModelSource
from vlbicle.evaluator.backends.checkpoint import Checkpoint
from vlbicle.evaluator.backends.endpoint import Endpoint
from vlbicle.evaluator.backends.own import Model, OwnModel
from vlbicle.spec import loader

ENTRY_POINTS = "vlbicle.models"

ModelLike = str | Path | Checkpoint | Endpoint | Model


def is_registered(name: str) -> bool:
    """Whether an installed package offers this model. None can take the name of a preset."""
    return name not in loader.files("models") and name in entry_points(group=ENTRY_POINTS).names


def model_source(model: ModelLike) -> ModelSource:
    if isinstance(model, str) and is_registered(model):
        return OwnModel(entry_points(group=ENTRY_POINTS)[model].load()())
    if isinstance(model, str | Path):
        return Checkpoint(model)
    return model if isinstance(model, Checkpoint | Endpoint) else OwnModel(model)
