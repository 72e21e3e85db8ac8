"""The benchmark's cases, on inputs so small that their figures mean nothing."""

import pytest

from bench import setting as settings
from bench.cases import commands
from bench.processes import PROJECT, Checkout, Measured
from bench.setting import Setting


@pytest.fixture
def setting(tmp_path):
    return Setting(Checkout(PROJECT, tmp_path), None, tmp_path, "none", "float32", None, None, usual_only=False)


@pytest.mark.parametrize(("large", "verdict"), [(24, "12 (target 12: met)"), (25, "12.5 (target 12: MISSED)")])
def test_growth_is_held_against_its_target(setting, large, verdict):
    def time(size):
        yield f"size {size}"
        return Measured({1: 2, 10: large}[size], 0, "", {})

    assert list(setting.at_both_sizes(time)) == ["size 1", "size 10", f"growth of the time: {verdict}"]


def test_a_command_that_fails_is_not_timed(setting):
    with pytest.raises(SystemExit, match="no such"):
        setting.ours.command("score", setting.ours.new_path("missing"))


@pytest.mark.slow
def test_a_case_makes_its_inputs_and_times_a_whole_command(setting, monkeypatch):
    monkeypatch.setattr(settings, "QUERIES", 96)
    setting.usual_only = True
    (line,) = commands.audit(setting)
    assert int(line.split(" queries, ")[1].split()[0].replace(",", "")) >= 96
