"""Keeps someone's words from being read as markup."""

import re

_LATEX = {
    "\\": r"\textbackslash{}",
    "|": r"\textbar{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}


def latex_text(text: str) -> str:
    return re.sub(r"[\\|~^{}`<>&%$#_]", lambda match: _LATEX.get(match[0], "\\" + match[0]), " ".join(text.split()))


def markdown_text(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", " ".join(str(text).split()))
