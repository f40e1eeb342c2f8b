"""A simulated study with known codes, and the demo that analyses one."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd

from neuroabstract.core.declared import takes
from neuroabstract.core.progress import track
from neuroabstract.core.workers import in_threads
from neuroabstract.io.files import check_empty, check_space, staged, write_json
from neuroabstract.io.readers.stores import GLM_FOLDER
from neuroabstract.io.record import earlier_record, stamp
from neuroabstract.measures.parallelism import parallelism
from neuroabstract.results.region_result import RegionResult
from neuroabstract.workflows.run_glm import run_glm
from neuroabstract.workflows.simulation.study import DERIVATIVES, SimulateOptions, Simulation

_KEEP_APART = "simulated data must not mix with other data"


@takes(SimulateOptions)
def simulate(options: SimulateOptions) -> pd.DataFrame:
    """Write a simulated BIDS study with fMRIPrep-style 91k CIFTI series and confounds.

    Known Glasser parcels hold a parallel code for one factor, a conjunctive code, or none.

    Returns
    -------
    The rows of `truth.tsv`: the `code` of each `region` and `factor`.

    Examples
    --------
    >>> list(na.simulate("simulated", events="my-study", factors=["a", "b"], subjects=1))
    ['region', 'factor', 'code']
    """
    simulation, folder = Simulation(options), Path(options.out)
    check_empty(folder, _KEEP_APART)
    check_space(folder, simulation.n_bytes, "Choose another disk, or fewer subjects")
    with staged(folder, "simulate") as scratch:
        simulation.write_events(scratch)
        for runs in track(simulation.runs.values(), options.subjects, "Subjects"):
            in_threads(partial(simulation.write_run, scratch), runs, options.n_jobs)
        record = {"simulated": True, "settings": options.settings()}
        write_json(scratch / "simulate.json", stamp("simulate") | record)
    return simulation.truth


def run_demo(options: SimulateOptions) -> tuple[RegionResult, pd.DataFrame]:
    """Simulate, fit and test a study, and return the result with the truth.

    Each subject's series are deleted once fitted. An earlier demo in the folder is written over.
    """
    folder, seed, n_jobs = Path(options.out), options.seed, options.n_jobs
    if not earlier_record(folder, "demo"):
        check_empty(folder, _KEEP_APART)
    simulation = Simulation(options)
    check_space(folder, simulation.n_bytes // options.subjects + 200_000_000, "Choose another disk")
    with staged(folder, "demo") as scratch:
        study = scratch / "study"
        simulation.write_events(study)
        subjects = simulation.runs.items()
        for subject, runs in track(subjects, options.subjects, "Simulating and fitting"):
            series = in_threads(partial(simulation.write_run, study), runs, n_jobs)
            run_glm(study, participant_label=[subject], n_jobs=n_jobs)
            for path in series:
                path.unlink()
        shutil.rmtree(study / DERIVATIVES)
        shutil.copy(study / "truth.tsv", scratch)
        write_json(scratch / "demo.json", stamp("demo") | {"simulated": True, "seed": seed})
        shutil.rmtree(folder / "study", ignore_errors=True)
    result = parallelism(folder / "study" / GLM_FOLDER, regions="glasser", seed=seed, n_jobs=n_jobs)
    result.save(folder)
    return result, simulation.truth
