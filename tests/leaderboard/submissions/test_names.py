import pytest

from vlbicle.leaderboard.submissions.names import has_hidden_characters, look_alike

REAL = "lab/SmolVLM-Instruct"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (REAL, "lab/Sm\u043elVLM-Instruct"),
        (REAL, "lab/Smol\u200bVLM-Instruct"),
        (REAL, "lab/smolvlm-instruct"),
        (REAL, "lab/SmolVLM-lnstruct"),
        (REAL, "lab/SrnolVLM\u2010Instruct"),
        (REAL, "lab/\uff33molVL\u041c-instruct"),
        (REAL, "lab/\u202etcurtsnI-MLVlomS"),
        (REAL, f" {REAL}\u3164"),
        ("Jos\u00e9", "Jose\u0301"),
        ("\u0411\u043e\u0440\u0438\u0441", "\u0411\u041e\u0420\u0418\u0421"),
        ("cope", "\u0441\u043e\u0440\u0435"),
    ],
)
def test_names_that_look_alike(one, other):
    assert look_alike(one, other)


def test_real_names_are_told_apart_and_hide_nothing():
    persian, emoji = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627", "\u2764\ufe0f\u200d\U0001f525 lab"
    real = [
        REAL,
        f"{REAL}2",
        "lab/7B",
        "lab/8B",
        "通义千问",
        "智谱清言",
        "Иван",
        "Пётр",
        "José",
        "Jose",
        persian,
        emoji,
    ]
    assert [(a, b) for a in real for b in real if a != b and look_alike(a, b)] == []
    assert not any(map(has_hidden_characters, real))
    assert all(has_hidden_characters(f"a{hidden}b") for hidden in "\u200b\u200d\u202e\u2066\u00ad\ufeff\n\x1b")
