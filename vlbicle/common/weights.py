"""Pins the weights that a name stands for, and explains a failure to fetch or load them."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from vlbicle.spec.digest import digest
from vlbicle.spec.errors import InputError, some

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
            hashes[name.as_posix()] = file_sha256(path)
    return digest(hashes)


@contextmanager
def hub_errors(repo: str, kind: str = "") -> Iterator[None]:
    """Turn the Hub client's errors into ones that say what to do. `kind` is "datasets/" for a dataset."""
    from httpx2 import TransportError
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
    except (TransportError, errors.OfflineModeIsEnabled):
        raise InputError(f"{repo}: the Hub cannot be reached. Check the connection, then try again.") from None
    except (errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
        status = getattr(getattr(error, "response", None), "status_code", "an error")
        raise InputError(f"{repo}: the Hub answered {status}. Check the name and your login, then try again.") from None


@contextmanager
def loading(source: str, what: str) -> Iterator[None]:
    from safetensors import SafetensorError
    from transformers.utils.logging import disable_progress_bar

    if not sys.stderr.isatty():
        disable_progress_bar()
    try:
        with hub_errors(source):
            yield
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError, UnpicklingError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        if "custom code" in str(error):
            raise InputError(
                f"{source}: needs code from its own repository. If you trust that code, add --trust-remote-code; "
                "or serve the model and use --endpoint."
            ) from None
        raise InputError(f"{source}: cannot be loaded as {what} ({cause}). Check the model.") from None


def load_whole(auto_class: Any, source: str, **options: object) -> Any:
    """Load a transformers model, refusing one whose checkpoint lacks weights: those would be drawn at random."""
    # Left to itself on a GPU, transformers fetches kernels from the Hub: code that nothing pins, and fatal offline.
    model, report = auto_class.from_pretrained(source, output_loading_info=True, use_kernels=False, **options)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"it lacks the weights {some(missing, 3)}")
    return model.eval()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
