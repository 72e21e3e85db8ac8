import vlbicle
from tests.support.stand_ins import StandIn
from vlbicle.evaluator.scores import grid


def test_queries_in_several_blocks_score_as_in_one(tmp_path, monkeypatch):
    vlbicle.run(StandIn("biased"), "starter", tmp_path, shots=[0, 2], seeds=[100, 101], embedder="none")
    in_one = vlbicle.score(tmp_path)
    monkeypatch.setattr(grid, "QUERIES_PER_BLOCK", 7)
    assert vlbicle.score(tmp_path) == in_one
