"""Decodes images, the same way for every back end."""

import math
import re
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from os import cpu_count
from pathlib import Path
from typing import TypeVar

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from vlbicle.common.metadata import UPRIGHT, strip_metadata
from vlbicle.common.progress import progress
from vlbicle.spec.digest import sha256
from vlbicle.spec.errors import InputError
from vlbicle.spec.text.encoding import LFS_FAULT, LFS_POINTER

T = TypeVar("T")

MAX_PIXELS = 178_000_000
"""This limit is just under the size at which Pillow itself refuses to decode."""

# The formats are listed, because otherwise Pillow would also hand PostScript to an outside program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000", "HEIF")
MAX_FILE_BYTES = 1 << 30
DARK_SHARE = 0.25
"""Data of 14 bits or fewer stays under this share of a 16-bit file's range."""

register_heif_opener()

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def _open(data: bytes) -> ImageFile.ImageFile:
    return Image.open(BytesIO(data), formats=FORMATS)


def decode(data: bytes) -> Image.Image:
    """Return the image upright, in RGB, with anything transparent on white."""
    file = _open(data)
    # Pillow opens 16-bit colour as plain RGB and drops the low bits, so only its decoder's arguments show the depth.
    lost_low_bits = file.mode.startswith("RGB") and any(re.search(";16[BLN]", str(tile.args)) for tile in file.tile)
    image = flatten(file)
    if lost_low_bits and np.asarray(image).max() < DARK_SHARE * 255:
        raise InputError(
            "the image has 16 bits a colour but fills little of that range, as 12-bit data does, so a model would see "
            "it nearly black. Save it with 8 bits, or scaled to the whole range"
        )
    return image


def flatten(image: Image.Image) -> Image.Image:
    """Return what `decode` does for an image that is open already."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale a deep grey image by the range of its type, or by the range that its data has if that is far smaller."""
    # Pillow's own conversion clips at 255, which turns a 16-bit photograph white.
    values = np.nan_to_num(np.asarray(image).astype(np.float32), posinf=0, neginf=0)
    brightest, levels = float(values.max()), (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white: float = next((level for level in levels if brightest <= level), 2**31)
    if 0 < brightest < DARK_SHARE * white:
        white = 2 ** math.ceil(math.log2(brightest))
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


def without_metadata(data: bytes) -> bytes:
    """Return a file that decodes to the same pixels, and holds nothing else but their orientation.

    A JPEG, a PNG or a still WebP keeps its format and its coded pixels. Any other file becomes a PNG.
    """
    stripped = strip_metadata(data)
    if stripped is not None and (stripped == data or _orientation(stripped) == _orientation(data)):
        return stripped
    image = decode(data)
    image.info.clear()
    image.save(out := BytesIO(), "PNG")
    return out.getvalue()


def _orientation(data: bytes) -> int:
    orientation = _open(data).getexif().get(ExifTags.Base.Orientation, UPRIGHT)
    return int(orientation) if orientation in range(2, 9) else UPRIGHT


def file_suffix(data: bytes) -> str:
    """Return the suffix for the name of an image's file, such as `.jpg`."""
    file_format = str(_open(data).format)
    return ".jpg" if file_format in ("JPEG", "MPO") else f".{file_format.lower()}"


def is_image_file(path: Path) -> bool:
    """Return whether a file is named like an image in a format that we read, or else begins like one."""
    if Image.registered_extensions().get(path.suffix.lower()) in FORMATS:
        return True
    try:
        if path.is_file():
            Image.open(path, formats=FORMATS).close()
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        pass
    return False


def pixel_digest(image: Image.Image) -> str:
    """Return a hash of a decoded image, which is the same for all files that show the same pixels."""
    return sha256(f"{image.width}x{image.height}".encode() + image.tobytes())


def checked_decode(data: bytes) -> Image.Image:
    """Decode a file that may be anything, or raise an `InputError` with the cause and the remedy, but no place."""
    if not data:
        raise InputError("the file is empty. Replace it")
    if data.startswith(LFS_POINTER):
        raise InputError(f"it {LFS_FAULT}")
    try:
        image = _open(data)
        if image.width * image.height <= MAX_PIXELS:
            return decode(data)
    except UnidentifiedImageError:
        raise InputError(f"not an image in a known format ({', '.join(FORMATS)}). Replace it") from None
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"the image is damaged ({error}). Replace it") from None
    raise InputError(f"the image has more than {MAX_PIXELS:,} pixels. Scale it down")


def image_fault(data: bytes) -> str | None:
    """Return why these bytes are no usable image and what to do about it, or None if they are one."""
    try:
        checked_decode(data)
    except InputError as error:
        return str(error)
    return None


def map_images(work: Callable[[bytes], T], images: Mapping[str, Callable[[], bytes]], title: str) -> dict[str, T]:
    """Return the result of `work` for each image's bytes, by name. It runs on several threads, under a progress bar."""
    results = {}
    with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool, progress(title, len(images)) as advance:
        for name, result in zip(images, pool.map(lambda read: work(read()), images.values()), strict=True):
            results[name] = result
            advance(1)
    return results


def inspect_images(images: Mapping[str, Callable[[], bytes]]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the images' hashes and their faults, by name. Each is decoded, so that none can fail during a run."""
    results = map_images(lambda data: (sha256(data), image_fault(data)), images, "Checking images")
    hashes = {name: image_sha256 for name, (image_sha256, _) in results.items()}
    return hashes, {name: fault for name, (_, fault) in results.items() if fault}


def preview(data: bytes, side: int) -> Image.Image:
    """Return what `decode` does, but a JPEG at a smaller scale, which is faster. No side falls below `side`."""
    file = _open(data)
    file.draft(None, (side, side))
    return flatten(file)


def thumbnail(data: bytes, side: int) -> bytes:
    """Return the image as a small WebP file, with neither side longer than `side`."""
    image = preview(data, 2 * side)
    image.thumbnail((side, side))
    out = BytesIO()
    # The default method takes over twice the time, for files that are a few percent smaller.
    image.save(out, "WEBP", quality=55, method=2)
    return out.getvalue()
