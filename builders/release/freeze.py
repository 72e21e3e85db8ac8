"""Records what the current benchmark version pins. It adds to that record and never alters it."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from vlbicle.builders.build import STARTER
from vlbicle.builders.locate import DatasetLike, open_dataset
from vlbicle.builders.store.definition import built_in_names
from vlbicle.common.files import write_text
from vlbicle.spec import loader
from vlbicle.spec.definitions import FrozenVersion
from vlbicle.spec.errors import InputError
from vlbicle.spec.meaning import spec_digests

HEADER = "# Written by `make freeze`. A dataset is null until it has been built from the whole of its real sources.\n"


def extended(held: FrozenVersion, datasets: Sequence[DatasetLike]) -> FrozenVersion:
    pinned = dict.fromkeys(built_in_names()) | held.datasets
    for manifest in (open_dataset(dataset).manifest for dataset in (STARTER, *datasets)):
        if manifest.definition:
            raise InputError(
                f"{manifest.name}: is none of the benchmark's datasets. Make it official with `vlbicle pin`."
            )
        rule = loader.dataset_spec(manifest.name).split
        if rule and manifest.seed != rule.seed:
            raise InputError(f"{manifest.name}: was split with seed {manifest.seed}. Build it with seed {rule.seed}.")
        digests = {name: config.digest for name, config in manifest.configs.items()}
        pinned[manifest.name] = _added(pinned[manifest.name] or {}, digests, held.name)
    return FrozenVersion(name=held.name, spec=_added(held.spec, spec_digests(), held.name), datasets=pinned)


def _added(held: dict[str, str], found: dict[str, str], version: str) -> dict[str, str]:
    if changed := [name for name in held if found.get(name, held[name]) != held[name]]:
        raise InputError(
            f"Version {version} pins other content for {', '.join(changed)}. Raise the benchmark's version."
        )
    return held | found


def freeze(datasets: Sequence[DatasetLike]) -> Path:
    version = loader.benchmark().version
    path = loader.ROOT / "frozen" / f"{version}.yaml"
    held = loader.frozen(version) if path.exists() else FrozenVersion(name=version, spec={}, datasets={})
    write_text(path, HEADER + yaml.safe_dump(extended(held, datasets).model_dump(), sort_keys=False))
    return path
