"""What the cases of one run of the benchmark share: the code, the options, and inputs that are made once."""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench import inputs
from bench.processes import Checkout, Measured

LARGE = 10
MOST_GROWTH = 12
QUERIES = 2130
"""The usual size of a dataset, which is COCOBias's."""

Lines = Iterator[str]


def at_most(name: str, value: float, target: float) -> str:
    return f"{name}: {value:.3g} (target {target:.3g}: {'met' if value <= target else 'MISSED'})"


def flags(options: Mapping[str, object]) -> list[str]:
    """Write the Python API's options for the command line."""
    texts = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in options.items()}
    return [f"--{name}={text}" for name, text in texts.items()]


@dataclass
class Setting:
    ours: Checkout
    other: Checkout | None
    """Another version, which some cases time beside ours."""
    source: Path
    model: str
    dtype: str
    endpoint: str | None
    served_model: str | None
    usual_only: bool
    _made: dict[object, Path] = field(default_factory=dict)

    def at_both_sizes(self, time: Callable[[int], Generator[str, None, Measured]]) -> Lines:
        """Yield the lines of a case at its usual size, then those at ten times that, and how its time grew."""
        usual = yield from time(1)
        if not self.usual_only:
            large = yield from time(LARGE)
            yield at_most("growth of the time", large.seconds / usual.seconds, MOST_GROWTH)

    def once(self, key: object, make: Callable[[Path], object]) -> Path:
        """Return the path that `make` writes, which it does only the first time."""
        if key not in self._made:
            self._made[key] = self.ours.new_path("input")
            make(self._made[key])
        return self._made[key]

    def built(self, source: Path, name: str = "cocobias-open", by: Checkout | None = None) -> Path:
        checkout = by or self.ours
        return self.once(
            (checkout, source), lambda out: checkout.command("build", name, "--source", source, "--out", out)
        )

    def photographs(self, queries: int = 0) -> Path:
        """Return the dataset of `source`, or one that has so many queries, from crops of its photographs."""
        dataset = self.built(self.source)
        if not queries:
            return dataset
        crops = self.once(
            ("crops", queries),
            lambda out: self.ours.call(inputs.more_photographs, dataset=dataset, folder=out, queries=queries),
        )
        return self.built(crops)

    def generated_source(self, size: int) -> Path:
        queries = QUERIES * size
        return self.once(
            ("noise", size), lambda out: self.ours.call(inputs.generated_source, folder=out, queries=queries)
        )

    def core_run(self, dataset: Path, by: Checkout | None = None) -> Path:
        checkout = by or self.ours
        return self.once(("run", dataset), lambda out: checkout.call(inputs.core_run, dataset=dataset, out=out))

    def prompts(self, dataset: Path, max_new_tokens: int | None = 50) -> list[str]:
        """Return two prompt files that differ in their instruction. By default they have the benchmark's limit."""
        folder = self.ours.new_path("prompts")
        return list(self.ours.call(inputs.prompts, dataset=dataset, folder=folder, max_new_tokens=max_new_tokens))
