"""Reads a report's page without a browser."""

import gzip
import json
from base64 import b64decode
from html.parser import HTMLParser


class Page(HTMLParser):
    """A page's tags, the text that a reader sees, its pictures, and the data of each sample browser."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures, self.samples, self.hidden = [], "", [], [], False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.hidden = tag in ("script", "style")

    def handle_endtag(self, tag):
        self.hidden = False

    def handle_data(self, data):
        if not self.hidden:
            self.text += data
        elif self.tags[-1][1].get("id") == "pictures":
            self.pictures = json.loads(data)
        elif self.tags[-1][1].get("type") == "application/json":
            self.samples.append(json.loads(gzip.decompress(b64decode(json.loads(data)))))
