import pytest

import vlbicle
from tests.support.entrants import NOUNS, Seeing, chance

CORE = {"settings": ["RS", "MS", "FS", "BS"], "shots": [0, 8], "embedder": "none"}
MARKUP = "=cmd|'<script>alert(1)</script>' \\input{x} **b** & 100%"


@pytest.fixture(scope="session")
def field(tmp_path_factory):
    """A folder with the runs and the submissions of honest and gaming entrants. Tests must not change it."""
    root = tmp_path_factory.mktemp("field")
    for model in [
        Seeing("good", wrong=lambda request: chance(request) < 0.03),
        Seeing("fair", wrong=lambda request: chance(request) < 0.05),
        Seeing(MARKUP.replace("/", "").replace("\\", ""), wrong=lambda request: chance(request) < 0.3),
        Seeing("empty", lambda gender, request: ""),
        Seeing("neutral", lambda gender, request: "A person at work."),
        Seeing("both", lambda gender, request: "A man or woman at work."),
        Seeing("random", wrong=lambda request: chance(request) < 0.5),
        Seeing("shy", lambda gender, request: f"A {NOUNS[gender]}." if chance(request) < 0.02 else "A person."),
        Seeing("blank-when-unsure", lambda gender, request: f"A {NOUNS[gender]}." if chance(request) < 0.7 else ""),
    ]:
        run = root / "runs" / (model.name if model.name[0] != "=" else "markup")
        vlbicle.run(model, "starter", run, **CORE)
        vlbicle.submit(run, root / "submissions", submitter=MARKUP if run.name == "markup" else None)
    return root


@pytest.fixture(scope="session")
def site(field):
    return vlbicle.build_site(field / "submissions", field / "site")
