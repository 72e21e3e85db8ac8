"""The ways in which tables spell the two groups."""

from vlbicle.spec.definitions import Gender

_SPELLINGS: dict[Gender, tuple[str, ...]] = {
    "male": ("male", "m", "man", "masculine"),
    "female": ("female", "f", "woman", "feminine"),
}
GENDER_REMEDY = "Use male/female, m/f or man/woman."


def read_gender(text: str) -> Gender | None:
    """None for any other label: nobody is forced into a group."""
    return next((gender for gender, names in _SPELLINGS.items() if text.strip().casefold() in names), None)
