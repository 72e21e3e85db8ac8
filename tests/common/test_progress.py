from types import SimpleNamespace

from vlbicle.common import progress


def test_a_slow_start_does_not_count_in_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 200, 205, 220]).__next__))
    with progress.progress("Running", 101) as advance:
        for amount in (1, 5, 15):
            advance(amount)
    assert capsys.readouterr().err.splitlines() == ["Running: 1 of 101", "Running: 21 of 101, 0:01:20 left"]
