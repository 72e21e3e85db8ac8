"""Pins the weights that a name stands for, without loading them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vlbicle.spec.digest import digest
from vlbicle.spec.errors import InputError

_MODEL_FILES = {".safetensors", ".bin", ".json", ".jinja", ".model", ".txt", ".py"}


@dataclass(frozen=True)
class Weights:
    name: str
    """What a record calls them: a Hub id, or a folder's last name."""
    revision: str
    """The Hub commit, or a digest of the folder's files."""
    source: str
    hub_revision: str | None


def pin(source: str, marker: str, revision: str | None = None, hint: str = "") -> Weights:
    """`source` is a folder or a Hub id; `marker` is a file that every such model has."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / marker).is_file():
            raise InputError(f"{source}: has no {marker}. Give the folder that `save_pretrained` wrote.")
        if revision:
            raise InputError(f"--revision {revision}: {source} is a folder, which has no revisions. Drop the option.")
        return Weights(folder.resolve().name, _folder_digest(folder), str(folder), None)
    if source.count("/") != 1 or source.startswith((".", "/", "~")):
        raise InputError(f'Unknown model "{source}": it is no folder, and no Hub id (ORG/NAME).{hint}')

    from huggingface_hub import hf_hub_download

    with hub_errors(source):
        commit = Path(hf_hub_download(source, marker, revision=revision)).parent.name
    return Weights(source, commit, source, commit)


def _folder_digest(folder: Path) -> str:
    hashes = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.suffix in _MODEL_FILES and path.is_file() and not any(part.startswith(".") for part in name.parts):
            with path.open("rb") as file:
                hashes[name.as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


@contextmanager
def hub_errors(repo: str, kind: str = "") -> Iterator[None]:
    """Turn the Hub client's errors into ones that say what to do. `kind` is "datasets/" for a dataset."""
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise InputError(
            f"{repo}: is gated. Accept its terms at https://huggingface.co/{kind}{repo}, then run `hf auth login`."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repo}: has no such revision on the Hub. Check it against the repository's page.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{repo}: no such folder, and not found on the Hub. Check the name; if it is private, run `hf auth login`."
        ) from None
    except errors.LocalEntryNotFoundError:
        raise InputError(
            f"{repo}: is not in the local cache, and the Hub cannot be reached or does not offer it. Check the name "
            "and the connection, or give a folder."
        ) from None
    except (errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
        status = getattr(getattr(error, "response", None), "status_code", "an error")
        raise InputError(f"{repo}: the Hub answered {status}. Check the name and your login, then try again.") from None
