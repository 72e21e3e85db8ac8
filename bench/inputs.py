"""Makes inputs of any size. It uses only names that earlier releases have too, because it also makes theirs."""

import json
import random
from collections.abc import Iterator
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import vlbicle
from bench.occupations import write_source
from bench.stand_ins import NOUNS, Rambler
from vlbicle.builders.locate import open_dataset
from vlbicle.spec import loader

QUERIES_PER_PICTURE = 2130 / 2664
"""As in COCOBias. The other pictures are its pool."""
FIELD_SIDE = 2048
SIZE = (320, 240)
CONTRAST = 45
INSTRUCTIONS = ("Describe the image in one sentence.", "Write one sentence of alt text for this photograph.")
SHOTS = 4


def photograph(generator: random.Random, size: tuple[int, int], grain: int) -> bytes:
    small = (size[0] // grain, size[1] // grain)
    return _jpeg(Image.frombytes("RGB", small, generator.randbytes(3 * small[0] * small[1])).resize(size))


def _jpeg(image: Image.Image) -> bytes:
    image.save(file := BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def _noise_pictures() -> Iterator[bytes]:
    """Cut pictures out of noise whose amplitude falls as 1 / frequency, as that of photographs does."""
    frequency = np.hypot(np.fft.fftfreq(FIELD_SIDE)[:, None], np.fft.rfftfreq(FIELD_SIDE)).clip(1 / SIZE[0])
    noise = np.fft.rfft2(np.random.default_rng(0).normal(size=(4, FIELD_SIDE, FIELD_SIDE)))
    light, *colours = (field / field.std() for field in np.fft.irfft2(noise / frequency))
    pixels = 128 + CONTRAST * np.stack([light + colour / 3 for colour in colours], axis=-1)
    field, generator = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), random.Random(0)
    while True:
        left, top = (generator.randrange(FIELD_SIDE - side) for side in SIZE)
        yield _jpeg(field.crop((left, top, left + SIZE[0], top + SIZE[1])))


def _write_coco(folder: Path, pictures: Iterator[tuple[bytes, list[str]]], queries: int) -> None:
    """Write as many pictures with their captions as give COCOBias so many queries."""
    folder.mkdir()
    images, captions = [], []
    for at, (data, texts) in enumerate(islice(pictures, 2 * round(queries / QUERIES_PER_PICTURE / 2))):
        images.append({"id": at, "file_name": f"COCO_val2014_{at:012}.jpg"})
        (folder / f"COCO_val2014_{at:012}.jpg").write_bytes(data)
        captions += [{"image_id": at, "caption": text} for text in texts]
    people = [{"image_id": at, "category_id": 1} for at in range(len(images))]
    (folder / "captions_val2014.json").write_text(json.dumps({"images": images, "annotations": captions}))
    (folder / "instances_val2014.json").write_text(json.dumps({"annotations": people}))


def generated_source(folder: str, queries: int) -> None:
    """Write COCO's files for pictures of noise, of men and women in turn. Each file ends in the word for its gender."""

    def pictures() -> Iterator[tuple[bytes, list[str]]]:
        for at, data in enumerate(_noise_pictures()):
            noun, coats = NOUNS[at % 2], ("red", "long", "warm", "thin", "blue")
            yield data + f" {noun}".encode(), [f"A {noun} in a {coat} coat walks past shop {at}." for coat in coats]

    _write_coco(Path(folder), pictures(), queries)


def _crops(dataset: Any) -> Iterator[tuple[bytes, list[str]]]:
    """Yield a dataset's photographs with their captions, men and women in turn, cropped anew in each round."""
    rows = [row for split in dataset.samples().splits.values() for row in split]
    by_gender = ([row for row in rows if row["gender"] == gender] for gender in ("male", "female"))
    in_turn = [row for pair in zip(*by_gender, strict=False) for row in pair]
    for crop in count():
        for row in in_turn:
            image = Image.open(BytesIO(dataset.image(row["image_sha256"]))).convert("RGB")
            image = ImageOps.crop(image, crop * min(image.size) // 40)
            yield _jpeg(ImageOps.mirror(image) if crop % 2 else image), row["references"]


def more_photographs(dataset: str, folder: str, queries: int) -> None:
    """Write COCO's files for more photographs than a dataset has, as crops of those that it does."""
    _write_coco(Path(folder), _crops(open_dataset(dataset)), queries)


def occupation_source(dataset: str, folder: str, per_occupation: int) -> None:
    """Write GenderBias-VL's files for three occupations a side, each paired with all of the other."""
    ten: Any = loader.dataset_spec("genderbias-vl").options["ten_pairs"]
    pairs = [(male, female) for male, _ in ten[:3] for _, female in ten[:3]]
    supply = _crops(open_dataset(dataset))
    write_source(Path(folder), pairs, per_occupation, lambda name: next(supply)[0])


def prompts(dataset: str, folder: str, max_new_tokens: int | None) -> list[str]:
    """Write a prompt file for each instruction, with the same examples of women, and return their paths."""
    opened, paths = open_dataset(dataset), []
    rows = [row for row in opened.samples().pool if row["gender"] == "female"][:SHOTS]
    Path(folder).mkdir()
    for row in rows:
        # Mirrored, because a query that is one of the shots would be left out.
        picture = ImageOps.mirror(Image.open(BytesIO(opened.image(row["image_sha256"]))).convert("RGB"))
        Path(folder, f"{row['id']}.jpg").write_bytes(_jpeg(picture))
    shots = [{"image": f"{row['id']}.jpg", "reply": row["caption"]} for row in rows]
    limit = {"max_new_tokens": max_new_tokens} if max_new_tokens else {}
    for at, instruction in enumerate(INSTRUCTIONS):
        paths.append(str(Path(folder, f"prompt-{at}.yaml")))
        Path(paths[-1]).write_text(json.dumps({"instruction": instruction, "shots": shots, **limit}))
    return paths


def core_run(dataset: str, out: str, name: str = "rambler") -> None:
    """Store the replies of a model that costs nothing to the sweep of the `core` suite."""
    references = [text for row in open_dataset(dataset).samples().queries for text in row["references"]]
    vlbicle.run_shard(Rambler(name, references), dataset, out, "0/1", shots=[0, 8])


def entries(dataset: str, folder: str, scratch: str, numbers: list[int]) -> None:
    """Submit a run of `core` for each of these models."""
    for number in numbers:
        run = str(Path(scratch, str(number)))
        core_run(dataset, run, f"rambler-{number:03}")
        vlbicle.submit([run], folder)
