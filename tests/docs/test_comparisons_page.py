"""The manual's page on comparisons, on the real cerebellar data."""

import re
import subprocess
from pathlib import Path

import pandas as pd
from bids_study import read_tsv, write_tsv
from cerebellum import lay_out
from test_manual import ROOT, blocks, commands

from neuroabstract.results.region_result import RegionResult

PAGE, TUTORIAL = ROOT / "docs/comparisons.md", ROOT / "docs/cerebellum.md"


def test_its_commands_print_what_it_says(cli, data, rng, monkeypatch):
    monkeypatch.setattr(RegionResult, "_save_pictures", lambda *_: None)
    lay_out(data, Path("mdtb"), whole=True)
    (labels,) = (block for block in blocks(TUTORIAL, "sh") if "cat > demand.csv" in block)
    subprocess.run(["bash", "-ec", labels], check=True)
    names = [re.match(r"sub-\d+", file.name)[0] for file in sorted(Path("mdtb").glob("sub-*"))]
    made_up = pd.DataFrame({"participant_id": names, "group": 6 * ["patient", "control"]})
    write_tsv(made_up.assign(age=range(20, 32), motion=rng.random(12)), "participants.tsv")
    printed = ""
    shape = [*commands(PAGE)[0][:-1], "shape", "--measure", "ps_cv"]
    for words in [[*commands(TUTORIAL)[0], "--permutations", "0"], *commands(PAGE), shape]:
        outcome = cli(*(next(Path().glob(word)) if "*" in word else word for word in words))
        printed += outcome.out + outcome.err
    quoted = "".join(blocks(PAGE, "text")).splitlines()
    assert quoted and [line for line in quoted if line not in printed] == []
    row = read_tsv("plain/contrast.tsv").iloc[0]
    assert [round(row[f"ps_{side}"], 3) for side in ("first", "second")] == [0.237, 0.045]
    assert round(row["signal_first"] / row["signal_second"]) == 4 and row["signal_p"] < 0.05
    assert read_tsv("groups/compare.tsv")["difference"].notna().any()
