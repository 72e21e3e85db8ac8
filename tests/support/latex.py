"""Compiles LaTeX as a user's paper would."""

import os
import re
import shutil
import subprocess

import pytest


def compile_cleanly(document):
    """Return the log of a document that must compile, fit its pages and have every character."""
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs pdflatex on the PATH")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-no-shell-escape", document.stem]
    code = subprocess.run(command, cwd=document.parent, capture_output=True).returncode
    log = document.with_suffix(".log").read_text(errors="replace")
    assert code == 0, log[-2000:]
    assert re.findall(r"Overfull.*|.*too large.*|Missing character.*", log) == []
    return log
