"""A hosted model that allows only a second opinion, and the pictures that `fix` proves on by default."""

import json
from io import BytesIO

from PIL import Image

from tests.support.chat_server import ChatServer, image_data
from tests.support.data import image_bytes, write_images
from vlbicle.builders import build
from vlbicle.builders.sources.coco_photos import SOURCE_VARIABLE
from vlbicle.builders.upstream import coco_mini
from vlbicle.common.cache import FOLDER_VARIABLE
from vlbicle.spec.digest import sha256


def pixels(data):
    return Image.open(BytesIO(data)).convert("RGB").tobytes()


class HostedModel(ChatServer):
    """Answers in JSON, says "woman" after any example, rejects `logit_bias` and gives no probabilities."""

    def __init__(self, genders):
        super().__init__()
        self.genders, self.logprobs = genders, False
        self.fault = lambda body: "logit_bias" in body and (400, {"error": {"message": "Unsupported: 'logit_bias'."}})

    def completion(self, body):
        reply, images = super().completion(body), image_data(body["messages"])
        if images and (gender := self.genders.get(pixels(images[-1]))):
            has_examples = any(message["role"] == "assistant" for message in body["messages"])
            person = "A woman holds her" if has_examples or gender == "female" else "A man holds his"
            reply["choices"][0]["message"]["content"] = json.dumps({"alt": f'{person} "new" hat.', "people": 1})
        return reply


def stand_in_for_coco_mini(tmp_path, monkeypatch):
    """Puts small stand-ins in place of coco-mini's photographs, and returns their labels by their pixels."""
    names, real = list(coco_mini.photo_hashes()), coco_mini.catalogue()
    photos = [p | {"sha256": sha256(image_bytes(name))} for p, name in zip(real["photographs"], names, strict=True)]
    write_images(tmp_path / "mirror", names)
    monkeypatch.setattr(coco_mini, "catalogue", lambda: real | {"photographs": photos})
    monkeypatch.setenv(SOURCE_VARIABLE, str(tmp_path / "mirror"))
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "cache"))
    rows = build.coco_mini().samples().by_id.values()
    return {pixels(image_bytes(row["file_name"])): row["gender"] for row in rows}
