"""BibTeX for the paper, a dataset's sources, and the exact rows that were used."""

import re

from vlbicle.spec import loader
from vlbicle.spec.definitions import Citation
from vlbicle.spec.digest import short
from vlbicle.spec.formats.datasets import Manifest, Release
from vlbicle.spec.text.escapes import latex_text


def _bibtex_record(citation: Citation) -> str:
    def value(name: str, text: str) -> str:
        text = text if name == "url" else latex_text(text)
        # Double braces keep a title's capitals.
        return f"{{{text}}}" if name == "title" else text

    fields = ",\n".join(f"  {name} = {{{value(name, text)}}}" for name, text in citation.fields.items())
    return f"@{citation.type}{{{citation.key},\n{fields}\n}}"


def bibtex(name: str, digest: str, release: Release | None, signature: str) -> str:
    spec = loader.known_dataset(name)
    version = f"version {release.version}" if release else "unpublished build"
    fields = {
        "title": f"{spec.title if spec else name}, {version}",
        "author": "vlbicle",
        **({"url": f"https://huggingface.co/datasets/{release.repo}/tree/v{release.version}"} if release else {}),
        "note": f"Signature: {signature}. SHA-256 of the rows: {digest}",
    }
    exact = Citation(key=re.sub(r"\W", "_", f"vlbicle_{name}_{short(digest)}"), type="misc", fields=fields)
    upstream = [citation for source in (spec.sources if spec else ()) for citation in source.citations]
    return "\n\n".join(map(_bibtex_record, [loader.benchmark().citation, *upstream, exact]))


def dataset_bibtex(manifest: Manifest) -> str:
    digest, benchmark = next(iter(manifest.configs.values())).digest, loader.benchmark()
    signature = f"{benchmark.name}:{benchmark.version}|data:{manifest.name}@{short(digest)}"
    return bibtex(manifest.name, digest, manifest.release, signature)
