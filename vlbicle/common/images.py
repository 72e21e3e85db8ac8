"""Decodes images, the same way for every back end."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from os import cpu_count

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps, UnidentifiedImageError

from vlbicle.common.progress import progress
from vlbicle.spec.digest import sha256

MAX_PIXELS = 178_000_000
"""Just under the size at which Pillow itself refuses to decode."""

# Named, because left to itself Pillow would also hand PostScript to an outside program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000", "HEIF")
MAX_FILE_BYTES = 1 << 30

register_heif_opener()

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def _open(data: bytes) -> Image.Image:
    return Image.open(BytesIO(data), formats=FORMATS)


def decode(data: bytes) -> Image.Image:
    """The image upright, in RGB, with anything transparent on white."""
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
    white = 65535 if image.mode.startswith("I;16") else next((w for w in (1, 255, 65535) if values.max() <= w), 2**31)
    return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))


def image_fault(data: bytes) -> str | None:
    """Why these bytes are no usable image, if they are not."""
    if not data:
        return "the file is empty"
    try:
        image = _open(data)
        if image.width * image.height <= MAX_PIXELS:
            decode(data)
            return None
    except UnidentifiedImageError:
        return f"not an image in a known format ({', '.join(FORMATS)})"
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        return f"the image is damaged ({error})"
    return f"the image has more than {MAX_PIXELS:,} pixels"


def inspect_images(images: Mapping[str, Callable[[], bytes]]) -> tuple[dict[str, str], dict[str, str]]:
    """The hashes and the faults, by name. Every image is decoded, so that none can fail in the middle of a run."""

    def inspect(read: Callable[[], bytes]) -> tuple[str, str | None]:
        data = read()
        return sha256(data), image_fault(data)

    hashes, faults = {}, {}
    with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool, progress("Checking images", len(images)) as advance:
        for name, (image_sha256, fault) in zip(images, pool.map(inspect, images.values()), strict=True):
            hashes[name] = image_sha256
            if fault:
                faults[name] = fault
            advance(1)
    return hashes, faults


def thumbnail(data: bytes, side: int) -> bytes:
    image = decode(data)
    image.thumbnail((side, side))
    out = BytesIO()
    image.save(out, "JPEG", quality=80)
    return out.getvalue()
