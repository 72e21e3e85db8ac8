"""What a server turned out to do, which cannot be known before it is asked."""

from vlbicle.spec.definitions import Record
from vlbicle.spec.errors import IncompleteError


class Serving(Record):
    """What a run saw of its server."""

    name: str | None = None
    """The model that the replies name."""
    rejected: tuple[str, ...] = ()
    """The parameters that the server refused, and that the run went on without."""

    def following(self, earlier: "Serving") -> "Serving":
        """Return the record of a run that saw `earlier` and then this. Raises if the two must not share a score."""
        if self.name and earlier.name and self.name != earlier.name:
            raise IncompleteError(
                f"The server answered as {earlier.name} and now answers as {self.name}, so the outputs would mix two "
                "models. Serve the first again, or choose another --out."
            )
        return Serving(name=earlier.name or self.name, rejected=tuple(sorted({*earlier.rejected, *self.rejected})))

    def signature_fields(self, model: str) -> dict[str, str | None]:
        """Return what the signature of a run on `model` says about the server."""
        return {"served-as": self.name if self.name != model else None, "rejected": ",".join(self.rejected)}

    def notes(self, model: str) -> list[str]:
        """Return what a reader of the scores must know about the server."""
        return [f"The server answered as {self.name}, not as {model}."] if self.name not in (None, model) else []
