"""One module per kind of task. A task writes requests and judges replies, and knows no back end."""

from importlib import import_module
from pkgutil import iter_modules

from vlbicle.evaluator.tasks.base import Task
from vlbicle.spec import loader
from vlbicle.spec.definitions import TaskSpec
from vlbicle.spec.errors import choose

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
_KINDS: dict[str, type[Task]] = {
    module.__name__.rpartition(".")[2]: module.TASK for module in _MODULES if hasattr(module, "TASK")
}


def load_task(
    task: str | TaskSpec, protocol: str | None = None, contexts: tuple[str, ...] = (), max_new_tokens: int | None = None
) -> Task:
    """Return the task with that name or definition, as the protocol reads it."""
    spec = loader.task_spec(task) if isinstance(task, str) else task
    rules = loader.protocol(protocol)
    return choose(spec.kind, _KINDS, "kind of task")(spec, rules, loader.words(rules.words), contexts, max_new_tokens)
