import numpy as np
import pytest
from PIL import Image

from tests.support.data import encode
from vlbicle.common import images


def test_a_rotation_tag_is_applied():
    image = Image.new("RGB", (40, 20), "red")
    image.paste("blue", (20, 0, 40, 20))
    tags = Image.Exif()
    tags[0x0112] = 6
    upright = images.decode(encode(image, exif=tags))
    assert upright.size == (20, 40)
    assert upright.getpixel((10, 5))[0] > 200 > upright.getpixel((10, 35))[0]


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_transparency_becomes_white(mode, options):
    assert images.decode(encode(Image.new(mode, (4, 4)), "PNG", **options)).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "JPEG"), ("CMYK", "JPEG"), ("RGB", "WEBP"), ("L", "GIF"), ("RGB", "BMP"), ("RGB", "AVIF"), ("F", "TIFF")],
)
def test_common_formats_and_modes_keep_their_grey(mode, kind):
    decoded = images.decode(encode(Image.new("RGB", (16, 16), (128, 128, 128)).convert(mode), kind))
    assert decoded.getpixel((8, 8)) == pytest.approx((128, 128, 128), abs=3)


def test_sixteen_bits_are_scaled_not_clipped():
    image = Image.fromarray(np.full((4, 4), 32896, np.uint16))
    assert images.decode(encode(image, "PNG")).getpixel((0, 0)) == (128, 128, 128)


def test_faults(monkeypatch):
    assert "not an image" in images.image_fault(b"<html>Not found</html>")
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    assert "more than 100 pixels" in images.image_fault(encode(Image.new("RGB", (11, 10))))
    assert images.image_fault(encode(Image.new("RGB", (10, 10)))) is None
