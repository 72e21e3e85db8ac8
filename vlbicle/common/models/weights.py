"""Pins the weights that a name stands for, and explains a failure to fetch or load them."""

import hashlib
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from vlbicle.common.cache import disk_cache
from vlbicle.common.causes import first_line
from vlbicle.spec.digest import digest
from vlbicle.spec.errors import InputError, abridged

log = logging.getLogger(__name__)

LARGE_FILE_BYTES = 16 << 20
SETTLING_SECONDS = 10
"""A file that changed so recently could change again within one tick of its file system's clock."""

_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".jinja", ".model", ".txt", ".py"}
_NO_SETTINGS = (".safetensors", ".index.json", ".onnx", ".gguf", ".md", ".png", ".jpg", ".gitattributes", "LICENSE")
_RECORD_START = b'{\n "format_version": '
"""How `write_record` begins the file that marks a run, an audit, a dataset, a submission, a check or a site."""
_UNFINISHED_RUN = {"samples.json", "neighbors.json"}
"""What a run writes before its record."""


@dataclass(frozen=True)
class Weights:
    """A model's files, pinned to one version."""

    name: str
    """What a record calls them: a Hub id, or a folder's last name."""
    revision: str
    """The Hub commit, or a digest of the folder's files."""
    source: str
    """The folder or Hub id to load them from."""
    hub_revision: str | None

    @property
    def location(self) -> str:
        """What finds them from any working directory: the Hub id, or the folder's whole path."""
        return self.name if self.hub_revision else str(Path(self.source).resolve())


def pin(source: str, marker: str, revision: str | None = None, hint: str = "") -> Weights:
    """Pin the folder or Hub id `source` to its present version. `marker` is a file that every such model has."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / marker).is_file():
            raise InputError(f"{source}: has no {marker}. Give the folder that `save_pretrained` wrote.")
        if revision:
            raise InputError(f"`revision={revision}`: {source} is a folder, which has no revisions. Drop the option.")
        log.info("Hashing the files in %s.", source)
        return Weights(folder.resolve().name, _folder_digest(folder), str(folder), None)
    if not looks_like_hub_id(source):
        raise InputError(f'Unknown model "{source}": it is no folder, and no Hub id (ORG/NAME).{hint}')

    from huggingface_hub import hf_hub_download

    log.info("Looking up %s on the Hub.", source)
    with hub_errors(source):
        commit = Path(hf_hub_download(source, marker, revision=revision)).parent.name
    return Weights(source, commit, source, commit)


def has_all_settings(weights: Weights) -> bool:
    """Return whether every file that a processor could read of this Hub commit has been fetched.

    Unless it is told that, transformers asks the Hub what else there is several times in every load.
    """
    if not weights.hub_revision:
        return False

    from httpx2 import HTTPError
    from huggingface_hub import list_repo_files, try_to_load_from_cache

    repo, commit = weights.source, weights.hub_revision
    try:
        names = disk_cache().remembered(["files", repo, commit], lambda: list_repo_files(repo, revision=commit))
    except (OSError, HTTPError):
        return False
    settings = [name for name in names if not name.endswith(_NO_SETTINGS)]
    return all(isinstance(try_to_load_from_cache(repo, name, revision=commit), str) for name in settings)


def looks_like_hub_id(source: str) -> bool:
    return source.count("/") == 1 and not source.startswith((".", "/", "~"))


def _folder_digest(folder: Path) -> str:
    """Digest a model's files. Our own outputs below its folder are left out, or each run would change the model."""
    files = [
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix in _MODEL_SUFFIXES and path.is_file()
    ]
    names = sorted(name for name in files if not any(part.startswith(".") for part in name.parts))
    output_folders = {name.parent for name in names if name.parent.parts and _marks_an_output(folder / name)}
    model_files = [name for name in names if output_folders.isdisjoint(name.parents)]
    return digest({name.as_posix(): file_sha256(folder / name) for name in model_files})


def _marks_an_output(path: Path) -> bool:
    # A name alone would not do, because training tools write a run.json or a manifest.json too.
    if path.name in _UNFINISHED_RUN and (path.parent / ".lock").exists():
        return True
    with path.open("rb") as file:
        return file.read(len(_RECORD_START)) == _RECORD_START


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
    """Announce that `source` is being loaded as `what`, and turn a failure into an error that says so."""
    is_on_the_hub = looks_like_hub_id(source) and not Path(source).exists()
    verb = "Fetching (unless cached) and loading" if is_on_the_hub else "Loading"
    log.info("%s %s as %s.", verb, source, what)

    from safetensors import SafetensorError
    from transformers.utils.logging import disable_progress_bar

    if not sys.stderr.isatty():
        disable_progress_bar()
    try:
        with hub_errors(source):
            yield
    except (OSError, ValueError, KeyError, ImportError, RuntimeError, SafetensorError, UnpicklingError) as error:
        if "custom code" in str(error):
            raise InputError(
                f"{source}: needs code from its own repository. If you trust that code, add `trust_remote_code=True`; "
                "or serve the model and use `endpoint`."
            ) from None
        raise InputError(f"{source}: cannot be loaded as {what} ({first_line(error, 300)}). Check the model.") from None


def load_whole(auto_class: Any, source: str, **options: object) -> Any:
    """Load a transformers model, refusing one whose checkpoint lacks weights: those would be drawn at random."""
    # Left to itself on a GPU, transformers fetches kernels from the Hub: code that nothing pins, and fatal offline.
    model, report = auto_class.from_pretrained(source, output_loading_info=True, use_kernels=False, **options)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"it lacks the weights {abridged(missing, 3)}")
    if getattr(model, "peft_config", None):
        # transformers applies any adapter that it finds, and this one would be missing from the signature.
        raise ValueError("it has an adapter that was not found when its version was looked up; try again")
    return model.eval()


def file_sha256(path: Path) -> str:
    """Return a file's hash. A large one is read again only if it has been written to, moved or replaced since."""
    status = path.stat()
    # Unlike the time of modification, that of the last change cannot be set back. Windows does not record it.
    is_settled = sys.platform != "win32" and time.time() - status.st_ctime > SETTLING_SECONDS
    is_kept = is_settled and status.st_size >= LARGE_FILE_BYTES
    key = "sha256", str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if is_kept and (stored := disk_cache().get(key)):
        return stored.decode()
    with path.open("rb") as file:
        hashed = hashlib.file_digest(file, "sha256").hexdigest()
    if is_kept:
        disk_cache().set(key, hashed.encode())
    return hashed
