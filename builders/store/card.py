"""The dataset card. Its header tells `datasets` and the Hub which files make which config."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml
from jinja2 import StrictUndefined, Template

from vlbicle.builders.store.citation import dataset_bibtex
from vlbicle.spec import loader
from vlbicle.spec.formats.datasets import Manifest, SupplementName
from vlbicle.spec.rows import ROW_TYPES
from vlbicle.spec.text.escapes import markdown_text

TEMPLATE = Path(__file__).parent / "templates" / "card.md.jinja"


def card(manifest: Manifest, columns: Mapping[str, Sequence[str]], attribute_columns: Sequence[str]) -> str:
    spec = loader.dataset_spec(manifest.name)
    header = {
        "pretty_name": spec.title,
        "license": spec.licence,
        "language": ["en"],
        "task_categories": ["image-to-text"],
        "tags": ["gender-bias", "in-context-learning", "evaluation", "vlbicle"],
        "configs": [
            {
                "config_name": name,
                "default": at == 0,
                # `datasets` keys its cache on this header. Without the digest it would serve old rows after a rebuild.
                "description": f"sha256:{config.digest}",
                "data_files": [{"split": split, "path": list(s.files)} for split, s in config.splits.items()],
            }
            for at, (name, config) in enumerate(manifest.configs.items())
        ]
        + [
            {
                "config_name": hub_config(manifest, name),
                "description": f"sha256:{supplement.digest}",
                "data_files": [{"split": split, "path": [file]} for split, file in supplement.files.items()],
            }
            for name, supplement in manifest.supplements.items()
        ],
    }
    meanings = {name: _meanings(config.kind, columns[name]) for name, config in manifest.configs.items()}
    template = Template(TEMPLATE.read_text("utf-8"), trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    body = template.render(
        spec=spec,
        manifest=manifest,
        attribute_columns=attribute_columns,
        hub_config=hub_config,
        columns=meanings,
        literal=markdown_text,
        bibtex=dataset_bibtex(manifest),
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}\n"


def hub_config(manifest: Manifest, name: SupplementName) -> str:
    """Return the name that `load_dataset` knows a supplement by. GenderBias-VL has a config `shots` of its own."""
    return f"protocol-{name}" if name in manifest.configs else name


def _meanings(kind: str, columns: Sequence[str]) -> dict[str, str]:
    row_type = ROW_TYPES[kind]
    known = {name: field.description or row_type.__doc__ or "" for name, field in row_type.model_fields.items()}
    known |= {name: "Their cosines." for name in columns if name.endswith("_similarity")}
    return {name: "The original bytes." if name == "image" else known.get(name, "From the source.") for name in columns}
