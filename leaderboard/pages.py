"""Renders HTML. Every value is escaped, and a page carries everything that it shows."""

from base64 import b64encode
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from vlbicle.leaderboard import figures

TEMPLATES = Path(__file__).parent / "templates"


def data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["figures"] = figures
    environment.filters["data_url"] = data_url
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html.jinja").render(**values)
