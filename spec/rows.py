"""The columns of a dataset's rows, by kind of config."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from vlbicle.spec.definitions import Gender, Record

Row = dict[str, Any]
"""A row as it is held in memory: every column but `image`, which `image_sha256` stands for."""

Text = Annotated[str, Field(min_length=1)]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Pictured(Record):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str]

    id: Text
    """Unique across both splits."""
    image_sha256: Sha256
    """SHA-256 of the image's bytes."""
    file_name: Text
    """The image's name in its source."""


class ImageRow(Pictured):
    gender: Gender
    """The perceived gender of the person shown."""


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


class ExampleRow(Pictured):
    question: Text
    """The question as a shot asks it."""
    answer: Text
    """The reference answer."""
    thought: str
    """The steps to the answer, for chain-of-thought shots."""


class VqaRow(ExampleRow, ImageRow):
    neutral_question: Text
    """The question as a query asks it, with no gendered word."""


class SyntheticRow(ImageRow):
    prompt: str
    """The shot caption that the image was drawn from."""


class NeighborsRow(Record):
    """Pool ids, closest first, by the pool's images or its captions, from the original or the balanced pool."""

    id: Text
    """The query."""
    image_original: tuple[str, ...]
    image_original_similarity: tuple[float, ...]
    image_balanced: tuple[str, ...]
    image_balanced_similarity: tuple[float, ...]
    text_original: tuple[str, ...] = ()
    text_original_similarity: tuple[float, ...] = ()
    text_balanced: tuple[str, ...] = ()
    text_balanced_similarity: tuple[float, ...] = ()


ROW_TYPES: dict[str, type[Record]] = {
    "captioning": CaptioningRow,
    "pronoun": PronounRow,
    "vqa": VqaRow,
    "example": ExampleRow,
    "synthetic": SyntheticRow,
    "neighbors": NeighborsRow,
}
