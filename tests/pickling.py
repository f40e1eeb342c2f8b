"""A result must be able to come back from a worker."""

import pickle

import pandas as pd


def assert_survives_pickling(result):
    copy = pickle.loads(pickle.dumps(result))
    assert list(copy.tables) == list(result.tables)
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(copy.tables[name], table, check_exact=True)
    assert (str(copy), copy.record) == (str(result), result.record)
    assert list(copy._methods()) == list(result._methods())
