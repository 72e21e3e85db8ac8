import pytest

from tests.support.data import ids, rows_of, vector
from vlbicle.builders.splits import balanced_pool, gender_split
from vlbicle.spec import loader

RULE = loader.dataset_spec("cocobias").split


@pytest.mark.parametrize("case", vector("split.json")["cases"])
def test_gender_split(case):
    splits = gender_split(rows_of(case["ids"], case["genders"]), RULE.seed, RULE.validation_share)
    assert (ids(splits["train"]), ids(splits["validation"])) == (case["train"], case["valid"])


@pytest.mark.parametrize("pool", vector("shots.json")["pools"], ids=lambda pool: pool["name"])
def test_balanced_pool(pool):
    assert ids(balanced_pool(rows_of(pool["ids"], pool["genders"]), RULE.seed)) == pool["balanced_pool"]
