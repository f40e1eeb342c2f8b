"""Tables as Excel, R and pandas save them give the same result, or a message with the cause."""

import csv

import literal
import numpy as np
import pandas as pd
import pytest
from bids_study import ols
from literal import factorial

import neuroabstract as na

CELLS = pd.DataFrame(
    {
        "cue": factorial(2, 3)["a"].map({0: "None", 1: "NA"}),
        "Größe": factorial(2, 3)["b"].map({0: "01", 1: "très petit", 2: "a, b"}),
    }
)
FACTORS = list(CELLS)


def r_table(table):
    numbered = table.set_axis(list(map(str, range(1, len(table) + 1))))
    return numbered.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC).encode()


def titled(table):
    padding = "," * (table.shape[1] - 1)
    return f"Pilot data 2024{padding}\n{padding}\n{table.to_csv(index=False)}{padding}\n".encode()


SAVERS = {
    "pandas with its index": lambda t: t.to_csv().encode(),
    "Excel UTF-8": lambda t: t.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "Excel, continental": lambda t: t.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "Excel Unicode text": lambda t: t.to_csv(index=False, sep="\t").encode("utf-16"),
    "old Mac": lambda t: t.to_csv(index=False, lineterminator="\r").encode(),
    "R write.csv": lambda t: t.rename(index=str).to_csv(quoting=csv.QUOTE_NONNUMERIC).encode(),
    "R write.table": r_table,
    "a title and empty rows": titled,
    "capitals": lambda t: t.rename(columns=str.title).to_csv(index=False).encode(),
    "padded": lambda t: t.to_csv(index=False, sep="\t").replace("\t", " \t ").encode(),
}


@pytest.fixture(params=SAVERS)
def save(request, tmp_path):
    def save(table, path=tmp_path / "table.csv"):
        path.write_bytes(SAVERS[request.param](table))
        return path

    return save


@pytest.fixture
def values(rng):
    return pd.DataFrame(rng.normal(size=(6, 4))).add_prefix("v")


def assert_result(result, values):
    expected = [literal.ps(values, CELLS, factor, FACTORS) for factor in FACTORS]
    np.testing.assert_allclose(result.table["ps"][:2], expected)
    assert result.record["factors"] == {
        "cue": ["NA", "None"],
        "Größe": ["01", "a, b", "très petit"],
    }


def test_activation_table(save, values):
    path = save(CELLS.assign(subject="01").join(values))
    result = na.parallelism(path, factors=FACTORS, permutations=0)
    assert_result(result, values)
    assert result.record["subjects"] == ["01"]


def test_conditions_table(save, values):
    assert_result(na.parallelism(values, save(CELLS), factors=FACTORS, permutations=0), values)


def test_region_table(save, values):
    path = save(pd.DataFrame({"region": ["NA", "NA", "V1", "V1"], "colour": "red"}))
    result = na.parallelism(values, CELLS, factors=FACTORS, regions=path, permutations=0)
    assert_result(result, values[["v0", "v1"]])
    assert result.table["region"].unique().tolist() == ["NA", "V1"]


def test_events_and_confounds(save, study):
    run = study.run().write()
    save(run.events, run.events_path)
    save(run.confounds, run.confounds_path)
    np.testing.assert_allclose(study.patterns().data, ols(run.design(), run.series), atol=2e-5)


HEAD = "subject;a;b;x;y\n1;p;p;0.5;0.25\n1;p;q;1.5;2.5\n1;q;p;3.5;1.5\n"


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1;q;q;1,234;2.5", "line 5, column 'x': '1,234' could hold a decimal comma"),
        ("1;q;q;#DIV/0!;2.5", "line 5, column 'x': '#DIV/0!' is not a number"),
        ("1;q;q;2.5", "line 5: 4 cells under a header of 5"),
        ("1;Q;q;1.5;2.5", "has both 'Q' and 'q'"),
        ("1;q.;q;1.5;2.5", "has both 'q' and 'q.'"),
        ("01;q;q;1.5;2.5", "has both '01' and '1'"),
        (";q;q;1.5;2.5", "line 5: no subject"),
    ],
)
def test_doubtful_cells_are_named(tmp_path, last, message):
    (tmp_path / "table.csv").write_text(HEAD + last)
    with pytest.raises(na.InputError, match=f"table.csv.*{message}"):
        na.parallelism(tmp_path / "table.csv", factors=["a", "b"])


def test_accents_match_however_they_are_encoded_and_a_typo_is_named(tmp_path, rng):
    rows = pd.concat([CELLS.assign(run=run) for run in "12"], ignore_index=True)
    rows.loc[1, "Größe"], rows.loc[6, "cue"] = "tre\u0300s petit", "Nome"
    rows.to_csv(tmp_path / "rows.csv")
    with pytest.warns(na.AnalysisWarning, match="Level 'Nome' of cue occurs only once"):
        result = na.parallelism(
            rng.normal(size=(12, 4)), tmp_path / "rows.csv", factors=FACTORS, permutations=0
        )
    assert result.record["factors"]["Größe"] == ["01", "a, b", "très petit"]


def test_utf8_is_never_taken_for_another_encoding(tmp_path, values):
    text = CELLS.assign(subject="01").join(values).to_csv(index=False).replace("-", "−")
    (tmp_path / "table.csv").write_text(text, encoding="utf-8")
    assert_result(na.parallelism(tmp_path / "table.csv", factors=FACTORS, permutations=0), values)
    (tmp_path / "table.csv").write_text(HEAD.replace(";0", ";−0") + "1;q;q;−1.5;−2.5", "utf-8")
    assert na.read_patterns(tmp_path / "table.csv")[0].data[:, 0].tolist() == [-0.5, 1.5, 3.5, -1.5]


def test_a_repeated_column_is_refused(tmp_path):
    (tmp_path / "table.csv").write_text(HEAD.replace(";y", ";x"))
    with pytest.raises(na.InputError, match="two columns named 'x'"):
        na.parallelism(tmp_path / "table.csv", factors=["a", "b"])


def test_one_column_beside_its_saved_index(tmp_path, values):
    CELLS[["cue"]].to_csv(tmp_path / "rows.tsv", sep="\t")
    np.save(tmp_path / "x.npy", values)
    (patterns,) = na.read_patterns(tmp_path / "x.npy", tmp_path / "rows.tsv", factors=["cue"])
    assert patterns.conditions["cue"].tolist() == CELLS["cue"].tolist()
