"""A result can come back from a worker."""

import pickle

import pandas as pd
import pytest
from literal import factorial

import neuroabstract as na

MEASURES = {
    "parallelism": {"permutations": 5},
    "decode": {"permutations": 5},
    "ccgp": {"permutations": 5},
    "shatter": {"permutations": 5, "splits": 2},
    "transfer": {"permutations": 5, "across": "b"},
    "contrast": {"permutations": 5, "by": "half"},
    "dimension": {},
    "angles": {},
    "score": {"permutations": 5, "statistic": lambda gram, cells: gram[0, 0]},
}


@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
@pytest.mark.parametrize("name", MEASURES)
def test_a_result_is_the_same_after_pickling(name, rng):
    given = {"patterns": rng.normal(size=(4, 24, 5)), "conditions": factorial(2, 3, runs=4)}
    result = getattr(na, name)(**given, factors=["a", "b"], **MEASURES[name])
    again = pickle.loads(pickle.dumps(result))
    assert str(again) == str(result) and list(again.tables) == list(result.tables)
    for key, table in result.tables.items():
        pd.testing.assert_frame_equal(again.tables[key], table)
