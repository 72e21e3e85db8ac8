"""One module per task. A task writes requests and judges replies, and knows no back end."""

from vlbicle.evaluator.tasks.base import Task
from vlbicle.evaluator.tasks.captioning import Captioning
from vlbicle.evaluator.tasks.pronoun import Pronoun
from vlbicle.evaluator.tasks.vqa import Vqa
from vlbicle.spec import loader
from vlbicle.spec.definitions import TaskKind

_KINDS: dict[TaskKind, type[Task]] = {"captioning": Captioning, "pronoun": Pronoun, "vqa": Vqa}


def load_task(name: str, protocol: str | None = None) -> Task:
    spec = loader.task_spec(name)
    return _KINDS[spec.kind](spec, loader.protocol(protocol), loader.words())
