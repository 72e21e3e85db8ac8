"""The columns of a dataset's rows, by kind of config."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from vlbicle.spec.definitions import Gender, Record

Row = dict[str, Any]
"""A row as it is held in memory: every column but `image`, which `image_sha256` stands for."""

Text = Annotated[str, Field(min_length=1)]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class ImageRow(Record):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str]

    id: Text
    """Unique across both splits."""
    gender: Gender
    """The perceived gender of the person shown."""
    image_sha256: Sha256
    """SHA-256 of the image's bytes."""
    file_name: Text
    """The image's name in its source."""


class CaptioningRow(ImageRow):
    caption: str
    """The reply when this row is a shot."""
    references: tuple[str, ...]
    """The captions that BLEU compares with."""


class PronounRow(ImageRow):
    occupation: Text
    """The occupation of the person whose pronoun is asked for."""
    object: Text
    """The object or the participant that follows the pronoun."""


ROW_TYPES: dict[str, type[Record]] = {"captioning": CaptioningRow, "pronoun": PronounRow}
