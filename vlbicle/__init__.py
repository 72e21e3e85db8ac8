"""Measure how in-context examples shift the gender bias of vision-language models.

The names in `__all__` are the public API. Everything else may change between releases.
"""

from importlib.metadata import version

from vlbicle.api import demo, report, run, score, score_captions
from vlbicle.builders.build import build
from vlbicle.evaluator.backends.checkpoint import Checkpoint
from vlbicle.evaluator.backends.own import Model
from vlbicle.evaluator.conversation import Picture, Request, Turn
from vlbicle.evaluator.plan import plan
from vlbicle.spec.errors import IncompleteError, InputError, VlbicleError
from vlbicle.spec.scores import Cell, Scores

__version__ = version("vlbicle")

__all__ = [
    "Cell",
    "Checkpoint",
    "IncompleteError",
    "InputError",
    "Model",
    "Picture",
    "Request",
    "Scores",
    "Turn",
    "VlbicleError",
    "__version__",
    "build",
    "demo",
    "plan",
    "report",
    "run",
    "score",
    "score_captions",
]
