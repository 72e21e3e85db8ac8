"""Decodes images, the same way for every back end."""

import logging
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from os import cpu_count

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from vlbicle.common.progress import progress
from vlbicle.spec.digest import sha256
from vlbicle.spec.errors import abridged

log = logging.getLogger(__name__)

MAX_PIXELS = 178_000_000
"""This limit is just under the size at which Pillow itself refuses to decode."""

# The formats are listed, because otherwise Pillow would also hand PostScript to an outside program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000", "HEIF")
MAX_FILE_BYTES = 1 << 30
DARK_LEVEL = 64
"""No pixel of a 16-bit file decodes to more than this, out of 255, if its data has only 14 bits or fewer."""

register_heif_opener()

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def _open(data: bytes) -> ImageFile.ImageFile:
    return Image.open(BytesIO(data), formats=FORMATS)


def decode(data: bytes) -> Image.Image:
    """Return the image upright, in RGB, with anything transparent on white."""
    image = ImageOps.exif_transpose(_open(data))
    if image.mode.startswith("I") or image.mode == "F":
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns a 16-bit photograph white.
    values = np.asarray(image).astype(np.float32)
    if image.mode.startswith("I;16"):
        white = 65535
    else:
        white = next((level for level in (1, 255, 65535) if values.max() <= level), 2**31)
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


def image_fault(data: bytes) -> str | None:
    """Return why these bytes are no usable image, or None if they are one."""
    return _examine(data)[0]


def _examine(data: bytes) -> tuple[str | None, bool]:
    """Return the image's fault, and whether it has more than 8 bits per sample but is dark all over."""
    if not data:
        return "the file is empty", False
    try:
        image = _open(data)
        if image.width * image.height <= MAX_PIXELS:
            decoded = decode(data)
            return None, _is_deep(image) and int(np.asarray(decoded).max()) <= DARK_LEVEL
    except UnidentifiedImageError:
        return f"not an image in a known format ({', '.join(FORMATS)})", False
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        return f"the image is damaged ({error})", False
    return f"the image has more than {MAX_PIXELS:,} pixels", False


def _is_deep(image: ImageFile.ImageFile) -> bool:
    # Pillow opens 16-bit colour as plain RGB, so only the decoder's arguments show the depth.
    return image.mode.startswith(("I", "F")) or any(";16" in str(tile.args) for tile in image.tile)


def inspect_images(images: Mapping[str, Callable[[], bytes]]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the images' hashes and their faults, by name, and warn of those that a model would see as nearly black.

    Every image is decoded, so that none can fail in the middle of a run.
    """

    def inspect(read: Callable[[], bytes]) -> tuple[str, str | None, bool]:
        data = read()
        return sha256(data), *_examine(data)

    hashes, faults, dark = {}, {}, []
    with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool, progress("Checking images", len(images)) as advance:
        for name, (image_sha256, fault, is_dark) in zip(images, pool.map(inspect, images.values()), strict=True):
            hashes[name] = image_sha256
            if fault:
                faults[name] = fault
            if is_dark:
                dark.append(name)
            advance(1)
    if dark:
        log.warning(
            "%s: a model will see a nearly black picture, because the values fill little of the file's range, as "
            "12-bit data does in a 16-bit file. Save each such image with 8 bits, or scaled to the whole range.",
            abridged(dark, 20),
        )
    return hashes, faults


def thumbnail(data: bytes, side: int) -> bytes:
    """Return the image as a small WebP file, with neither side longer than `side`."""
    image = decode(data)
    image.thumbnail((side, side))
    out = BytesIO()
    image.save(out, "WEBP", quality=55)
    return out.getvalue()
