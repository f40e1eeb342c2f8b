"""What the report says, and results read back from their folders."""

import html
import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bids_study import read_json, read_tsv
from literal import additive, factorial

import neuroabstract as na
from neuroabstract.report.page import listings
from neuroabstract.studies.cpro.task import CONTEXTS, FACTORS

pytestmark = [
    pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning"),
    pytest.mark.usefixtures("blank_pictures"),
]

CELLS = factorial(3, 4, runs=2)


def words(path):
    """What a reader sees."""
    page = re.sub(r"<(script|style).*?</\1>", "", Path(path).read_text(), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def analysed(rng, analysis=na.parallelism, **options):
    data = rng.normal(size=(6, len(CELLS), 12)) + additive(CELLS, ["a"], 12, rng)
    options = {"factors": ["a", "b"], "regions": [*"xxxxxxyyyyyy"], "permutations": 50} | options
    return analysis(data, CELLS, **options)


def test_exclusions_checks_and_methods_come_from_what_ran(study, cli):
    for subject, run in [("01", "1"), ("01", "2"), ("02", "1"), ("02", "2"), ("02", "3")]:
        last = study.run(subject, run).write()
    last.events_path.unlink()
    cli("run-glm", study.root, "--factors", "a,b", "--method", "lss", "--hrf-model", "glover")
    cli("ps", study.out, "--null", "within-run", "--permutations", 70, "--fdr", "--remove-mean")
    cli("report", study.out.parent)
    text = words(study.out.parent / "report.html")
    assert text.count("sub-02_task-toy_run-3") >= 2 and "no events" in text
    assert f"{read_tsv(study.out.parent / 'ps/ps.tsv')['ps'][0]:.4g}" in text
    assert "Look Warning The null within-run" in text and "Collinearity" in text
    for said in (
        "Mumford et al. 2012, Deconvolving",
        "Glover's",
        "70 shuffles",
        "mean over the re",
    ):
        assert said in text
    for unsaid in ("Benjamini", "Rissman", "Westfall", "Allefeld", "simulated", "Beside Ito"):
        assert unsaid not in text
    assert "holds no results" in cli.fails("report", study.root)


@pytest.mark.parametrize(
    ("analysis", "options", "said"),
    [
        (na.parallelism, {"permutations": 0}, "No test was made"),
        (na.parallelism, {"test": "prevalence"}, "Allefeld et al. 2016, Valid"),
        (na.parallelism, {"test": "random-effects", "normalize": "shrinkage"}, "one-sided t-test"),
        (na.parallelism, {"null": "within", "family": "regions-and-factors"}, "Bonferroni"),
        (na.parallelism, {"level": "group-mean"}, "rotat"),
        (na.decode, {"classifier": "ridge"}, "ridge classifier in held-out runs"),
        (na.ccgp, {"level": "across-subjects"}, "contexts of held-out subjects"),
        (na.shatter, {"splits": 3}, "balanced splits"),
        (na.contrast, {"by": "half"}, "two-sided t-test"),
    ],
)
def test_the_methods_follow_the_analysis(cli, rng, analysis, options, said):
    result = analysed(rng, analysis, **options)
    result.save("out")
    assert said in words(na.write_report("out"))
    assert str(na.load("out")) == str(result)


def test_results_of_results_and_of_planning_share_a_page(cli, rng):
    ps, decoding = analysed(rng), analysed(rng, na.decode)
    people = pd.DataFrame({"subject": ps.record["subjects"], "age": rng.normal(size=6)})
    na.compare(ps, people, score="age").save("out/age")
    na.codes(ps, decoding).save("out/codes")
    na.power(CELLS, factors=["a", "b"], subjects=2, n_regions=2, simulations=5).save("out/power")
    text = words(na.write_report("out"))
    for said in ("Pearson's r", "a: 2 abstract", "estimated from 5 simulations"):
        assert said in text


def test_the_preset_sets_published_values_beside_ours(cli, rng):
    cells = pd.DataFrame(CONTEXTS, columns=FACTORS)
    data = rng.normal(size=(2, 64, 40))
    data[..., :20] += additive(factorial(4, 4, 4), ["c"], 20, rng)
    options = {"factors": FACTORS, "regions": np.repeat(["x", "y"], 20), "permutations": 100}
    result = na.parallelism(data, cells, preset="ito2022", **options)
    result.save("out")
    ours = result.table.query("region == 'x' and factor == 'motor_rule'")["ps"].item()
    text = words(na.write_report("out"))
    assert f"motor_rule 1 {ours:.4g} 0.29 0.392 0.196" in text and "0.75 or 1.5 times" in text


def test_a_saved_result_reads_back_whole(cli, rng):
    result = analysed(rng, regions=np.repeat(["01", "NA", "=1+1"], 4))
    result.save("out")
    assert "'=1+1" in Path("out/ps.tsv").read_text()
    loaded = na.load("out")
    assert list(loaded.tables) == list(result.tables) and loaded.kinds == result.kinds
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_dtype=False)
    Path("out/ps.json").write_text(json.dumps(read_json("out/ps.json") | {"format_version": 99}))
    assert "later release" in cli.fails("report", "out")


def test_a_failed_subject_is_named_with_the_cause(study, cli):
    study.run().write().series_path.write_text("damaged")
    study.run("02").write()
    assert cli.attempt("run-glm", study.root, "--factors", "a,b").status == 1
    assert re.search("01 failed: .* cannot be read", words(na.write_report(study.out)))


def test_a_long_table_keeps_every_subject_and_each_factors_best_regions(rng):
    main = pd.DataFrame(product(map(str, range(1500)), "ab"), columns=["region", "factor"])
    main["ps"] = rng.random(3000) * main["factor"].map({"a": 1, "b": 0.1})
    main["p_fwe"] = np.where(main["factor"] == "a", 0.001, 1 - 9.55 * main["ps"])
    subjects = pd.DataFrame({"subject": range(4)}).merge(main.iloc[:, :3], how="cross")
    record = {"measure": {"column": "ps"}, "axes": {"family": ["region"], "targets": ["factor"]}}
    found = listings({"ps": main, "ps_subjects": subjects}, record)
    assert set(main.index[main["p_fwe"] <= 0.05]) < set(found["ps"].rows.index)
    assert found["ps"].rows.index[:2].tolist() == main.groupby("factor")["ps"].idxmax().tolist()
    rows, best = found["ps_subjects"].rows, found["ps"].rows[:500]
    assert rows["subject"].value_counts().tolist() == 4 * [500]
    assert set(rows["region"] + rows["factor"]) == set(best["region"] + best["factor"])
    assert "2,940 are not printed" in found["ps"].unprinted


def test_codes_are_printed_unless_no_measure_is_significant():
    table = pd.DataFrame({"region": range(3000), "decode_p_fwe": 1.0, "ps_p_fdr": 1.0})
    table.loc[2998, "decode_p_fwe"] = table.loc[2999, "ps_p_fdr"] = 0.01
    found = listings({"codes": table}, None)["codes"]
    assert found.printed.index.tolist() == found.rows.index[-2:].tolist() == [2998, 2999]


def test_what_several_subjects_lost_alike_is_one_row(cli, rng):
    data = rng.normal(size=(3, len(CELLS), 12))
    data[:2, :, 0] = data[2, :, :2] = np.nan
    na.parallelism(data, CELLS, factors=["a", "b"], permutations=0).save("out")
    assert re.search("reason 01, 02 1 absent.* 03 2 absent", words(na.write_report("out")))


def test_a_lost_record_is_named_even_without_a_table_of_subjects(cli, rng):
    analysed(rng, level="pseudo-population", regions=None).save("out")
    Path("out/ps.json").unlink()
    assert not Path("out/ps_subjects.tsv").exists()
    assert "ps.json is missing" in cli.fails("report", "out")


def test_a_result_that_is_out_of_date_is_named_at_the_top(cli, rng):
    analysed(rng).save("out")
    people = pd.DataFrame({"subject": range(1, 7), "age": rng.normal(size=6)})
    na.compare("out", people, score="age").save("out")
    analysed(rng, remove_mean=True).save("out")
    assert "compare.tsv is out of date" in words(na.write_report("out")).partition("Explorer")[0]


def test_a_report_names_no_folder_of_its_author(cli, rng, tmp_path):
    (own := tmp_path / "private place").mkdir()
    np.save(own / "sub-01.npy", rng.normal(size=(len(CELLS), 6)))
    CELLS.rename(columns={"a": "key"}).to_csv(own / "rows.csv", index=False)
    pd.DataFrame({"key": range(3), "a": [*"uvw"]}).to_csv(own / "keys.csv", index=False)
    pd.DataFrame({"region": [*"xxxyyy"]}).to_csv(own / "areas.csv", index=False)
    given = "--conditions", own / "rows.csv", "--lookup", own / "keys.csv", "--factors", "a,b"
    cli("ps", own / "sub-01.npy", *given, "--region-set", own / "areas.csv", "--out", "out")
    page = na.write_report("out").read_text()
    assert "keys.csv" in page and "areas.csv" in page and "private place" not in page
    assert "Connectome" not in words("out/report.html")


def test_the_sentences_of_a_transfer_count_what_they_name(cli, rng):
    cells = factorial(2, 3, runs=4)
    data = rng.normal(size=(3, 24, 8, 6)) + 3 * additive(cells, ["a"], 8, rng)[..., None]
    data[:, :, 0], data[0, 3] = np.nan, np.nan
    subjects = [na.Patterns(own, cells, times=np.arange(6) * 10) for own in data]
    options = {"window": (10, 40), "time_unit": "ms", "permutations": 99}
    na.transfer(subjects, factors=["a"], across="b", **options).save("out")
    text = words(na.write_report("out"))
    for said in (
        "a transfers for 6 of 6 pairs of levels of b, and is decodable in 3 of 3 where trained",
        "1 observation, 3 features",
        "controlled at 0.05 over 9 pairs of train and test",
        "from 10 up to 40 ms",
        "The region had 7 features",
    ):
        assert said in text
