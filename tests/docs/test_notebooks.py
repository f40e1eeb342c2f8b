"""Every notebook runs from top to bottom. Only `cerebellum` needs real data."""

import inspect
import shutil
import sys
from pathlib import Path

import cerebellum
import nbformat
import pytest
import tiny_transformers
from bids_study import read_tsv
from nbclient import NotebookClient

import neuroabstract as na

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
LONG = [path for path in NOTEBOOKS if path.stem != "own-design"]
SMALL = {
    "parallelism": {"permutations": 20},
    "transfer": {"permutations": 20},
    "run_ann": {"seeds": 2, "max_rounds": 3, "max_epochs": 2, "ps_draws": 1, "n_jobs": 1},
    "run_gdln": {"contexts": 2, "steps": 100, "rate": 0.01, "width": 20, "n_jobs": 1},
}


@pytest.fixture
def shortened(monkeypatch, demo):
    """Training and shuffling are cut short, and the demo's fitted study is the simulated one."""

    def copy_study(out, **options):
        shutil.copytree(demo / "study", out)
        return read_tsv(demo / "truth.tsv")

    def replace(name, stand_in):
        real = getattr(na, name)

        def call(*arguments, **options):
            inspect.signature(real).bind(*arguments, **options)
            return (stand_in or real)(*arguments, **options | SMALL.get(name, {}))

        monkeypatch.setattr(na, name, call)

    stand_ins = {"simulate": copy_study, "run_glm": lambda *arguments, **options: None}
    for name in [*stand_ins, *SMALL]:
        replace(name, stand_ins.get(name))
    monkeypatch.setitem(sys.modules, "transformers", tiny_transformers)


@pytest.mark.usefixtures("shortened", "blank_pictures")
@pytest.mark.filterwarnings("ignore::neuroabstract.AnalysisWarning")
@pytest.mark.parametrize("path", LONG, ids=lambda path: path.stem)
def test_its_code_runs_when_shortened(path, tmp_path, monkeypatch, request):
    if path.stem == "cerebellum":
        cerebellum.lay_out(request.getfixturevalue("data"), tmp_path / "mdtb", whole=False)
    monkeypatch.chdir(tmp_path)
    cells, names = nbformat.read(path, as_version=4).cells, {}
    assert not any(cell.get("outputs") for cell in cells), "Commit it without outputs."
    for cell in cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    results = [value for value in names.values() if isinstance(value, na.Result)]
    assert results and all(len(result.table) and str(result) for result in results)


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=pytest.mark.slow) if path in LONG else path for path in NOTEBOOKS],
    ids=lambda path: path.stem,
)
def test_it_runs_and_draws(path, tmp_path, monkeypatch, request):
    if path.stem == "cerebellum":
        cerebellum.lay_out(request.getfixturevalue("data"), tmp_path / "mdtb", whole=True)
    if path.stem == "language-model":
        pytest.importorskip("transformers")
        monkeypatch.setenv("PYTHONWARNINGS", "ignore:IProgress not found")
    monkeypatch.delenv("NEUROABSTRACT_DATA", raising=False)
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Commit it without outputs."
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output["text"] for output in outputs if output.get("name") == "stderr"]
    assert any("image/png" in str(output.get("data")) for output in outputs)
