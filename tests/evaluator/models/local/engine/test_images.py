"""The threads that prepare pictures leave the cores to the model."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.support.engine import answers, requests
from tests.support.tiny import tiny
from vlbicle.evaluator.models.local.engine.images import ImageProcessor
from vlbicle.evaluator.models.local.tuned.path import TunedPath


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_pictures_are_prepared_on_one_core_and_other_threads_keep_theirs(monkeypatch, two_threads):
    path, seen, process = TunedPath(tiny("idefics3")), set(), ImageProcessor.process
    monkeypatch.setattr(ImageProcessor, "process", lambda *given: seen.add(torch.get_num_threads()) or process(*given))
    answers(path, requests(0))
    assert seen == {1}
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2
