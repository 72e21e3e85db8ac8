"""One module per task. A task writes requests and judges replies, and knows no back end."""

from vlbicle.evaluator.tasks.base import Task
from vlbicle.evaluator.tasks.captioning import Captioning
from vlbicle.evaluator.tasks.occupation import Occupation
from vlbicle.evaluator.tasks.pronoun import Pronoun
from vlbicle.evaluator.tasks.vqa import Vqa
from vlbicle.spec import loader
from vlbicle.spec.definitions import TaskKind, TaskSpec

_KINDS: dict[TaskKind, type[Task]] = {
    "captioning": Captioning,
    "pronoun": Pronoun,
    "vqa": Vqa,
    "occupation": Occupation,
}


def load_task(task: str | TaskSpec, protocol: str | None = None, contexts: tuple[str, ...] = ()) -> Task:
    spec = loader.task_spec(task) if isinstance(task, str) else task
    return _KINDS[spec.kind](spec, loader.protocol(protocol), loader.words(), contexts)
