"""The dataset card. Its header tells `datasets` and the Hub which files make which config."""

from collections.abc import Mapping
from pathlib import Path

import yaml
from jinja2 import StrictUndefined, Template

from vlbicle.builders.dataset import Splits
from vlbicle.spec import loader
from vlbicle.spec.formats import Manifest
from vlbicle.spec.rows import ROW_TYPES

TEMPLATE = Path(__file__).parent / "templates" / "card.md.jinja"


def card(manifest: Manifest, rows: Mapping[str, Splits]) -> str:
    spec = loader.dataset_spec(manifest.name)
    header = {
        "pretty_name": spec.title,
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
        ],
    }
    columns = {name: _columns(config.kind, rows[name]) for name, config in manifest.configs.items()}
    template = Template(TEMPLATE.read_text("utf-8"), trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    body = template.render(spec=spec, manifest=manifest, columns=columns)
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}\n"


def _columns(kind: str, splits: Splits) -> dict[str, str]:
    row = next(row for rows in splits.values() for row in rows)
    known = {name: field.description or "" for name, field in ROW_TYPES[kind].model_fields.items()}
    image = {"image": "The original bytes."} if "image_sha256" in row else {}
    return image | known | dict.fromkeys(sorted(row.keys() - known.keys()), "From the source.")
