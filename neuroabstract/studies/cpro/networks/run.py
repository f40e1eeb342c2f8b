"""The network experiments of Ito et al. 2022."""

import logging
import warnings
from dataclasses import fields
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from neuroabstract.ann import check_torch
from neuroabstract.core.declared import takes
from neuroabstract.core.errors import InputError, check_choice, counted, named, warn
from neuroabstract.core.options import PathLike
from neuroabstract.core.progress import track
from neuroabstract.core.version import VERSION
from neuroabstract.io.files import check_folder
from neuroabstract.results.result import Result
from neuroabstract.studies.cpro.behavior.run import behavior
from neuroabstract.studies.cpro.networks.experiments import EXPERIMENTS, Experiment
from neuroabstract.studies.cpro.networks.result import NetworkRecord, NetworkResult
from neuroabstract.studies.cpro.networks.settings import REGIMES, SHAPE, AnnOptions, NetworkSettings
from neuroabstract.studies.cpro.networks.store import Job, Store
from neuroabstract.studies.cpro.task import PUBLISHED_ACCURACY

logger = logging.getLogger(__name__)

_ONLY_FOR = {"incremental": ("sizes", "epochs"), "dynamics": ("rounds",), "practice": ("events",)}


@takes(AnnOptions)
def run_ann(options: AnnOptions) -> Result:
    """Train the networks of Ito et al. 2022, or any others, on C-PRO and its pretraining tasks.

    The defaults follow the authors' code where it differs from their text. A seed's result does
    not depend on the other seeds or regimes.

    Returns
    -------
    A result whose tables are named after the experiment: the rows of each seed, and with the
    endings `_summary` and `_tests` their means and uncorrected two-sided tests.

    Examples
    --------
    >>> list(na.run_ann("zero-shot", seeds=1, regimes=["vanilla"]).tables)
    ['zero_shot', 'zero_shot_summary', 'zero_shot_tests']
    """
    experiment = _experiment(options)
    seeds, seed = options.seeds or experiment.seeds, options.seed
    regimes = list(dict.fromkeys(options.regimes or experiment.regimes))
    for regime in regimes:
        check_choice("regime", regime, REGIMES)
    if options.checkpoints is not None:
        check_folder(Path(options.checkpoints))
    elif options.keep_models:
        raise InputError("`keep_models` needs a folder to keep them in. Give `checkpoints`.")
    check_torch()
    network, fingerprint = _network(options, options.hidden_layers or experiment.hidden_layers)
    people = _people(options.events) if options.experiment == "practice" else None
    jobs = list(product(regimes, range(seed, seed + seeds)))
    rows, files = _trained(experiment, network, fingerprint, jobs, options)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Of too few seeds.
        tables = experiment.tables(rows)
    settings = {"seeds": seeds, "seed": seed, "regimes": regimes, "device": options.device}
    settings |= network.settings() | vars(experiment)
    if network.model is not None:
        name = getattr(network.model, "__name__", type(network.model).__name__)
        settings |= dict.fromkeys(SHAPE[1:]) | {"model": name}
    record = NetworkRecord(
        simulated=False,
        experiment=options.experiment,
        settings=settings,
        torch=version("torch"),
        warnings=_unconverged(rows, network),
        models=files,
        findings=experiment.findings(tables[""]),
    )
    if people:
        record["people"] = people
    warn(record["warnings"])
    name = options.experiment.replace("-", "_")
    return NetworkResult({name + ending: table for ending, table in tables.items()}, record)


def _experiment(options: AnnOptions) -> Experiment:
    """The one that is asked for, with the options that it alone takes."""
    given = {name: value for name, value in vars(options).items() if value is not None}
    for owner, names in _ONLY_FOR.items():
        if owner != options.experiment and (wrong := [name for name in names if name in given]):
            raise InputError(
                f"{named(wrong[0])} is an option of {owner}, and not of {options.experiment}."
            )
    kind = EXPERIMENTS[options.experiment]
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})


def _network(options: AnnOptions, depth: int) -> tuple[NetworkSettings, str | None]:
    """The network's settings, and the fingerprint of a user's model."""
    given: Any = {field.name: getattr(options, field.name) for field in fields(NetworkSettings)}
    network, usual = NetworkSettings(**given | {"hidden_layers": depth}), AnnOptions("layers")
    if options.model is None:
        if options.layers:
            raise InputError("`layers` names those of your own `model`. Leave it out, or give one.")
        return network, None
    if changed := [name for name in SHAPE if given[name] != getattr(usual, name)]:
        raise InputError(f"Your `model` has its own shape. Leave out {named(changed[0])}.")
    from neuroabstract.studies.cpro.networks.modules import examined  # It loads torch.

    return examined(network)


def _trained(
    experiment: Experiment,
    network: NetworkSettings,
    fingerprint: str | None,
    jobs: list[Job],
    options: AnnOptions,
) -> tuple[pd.DataFrame, list[str]]:
    """Train each regime and seed that is not kept. Returns all rows, and the files of weights."""
    from neuroabstract.studies.cpro.networks import learner, modules  # They load torch.

    device, keep = modules.device_kind(options.device), options.keep_models
    identity = {"experiment": options.experiment, **vars(experiment), "device": device}
    identity |= {"network": network.settings() | {"model": fingerprint}, "version": VERSION}
    store = None if options.checkpoints is None else Store(Path(options.checkpoints), identity)
    done = {job: kept for job in jobs if store and (kept := store.read(job, weights=keep))}
    if done:
        logger.info("%d of %d runs are kept in %s.", len(done), len(jobs), options.checkpoints)
    waiting = [job for job in jobs if job not in done]
    # Each process would take its own copy of the GPU's runtime, so there is one unless asked.
    n_jobs = 1 if device != "cpu" and options.n_jobs < 0 else effective_n_jobs(options.n_jobs)
    pool = Parallel(min(n_jobs, len(waiting)) or 1, return_as="generator_unordered", batch_size=1)
    train = delayed(learner.train)
    runs = pool(train(experiment, network, options.device, job, keep) for job in waiting)
    for job, rows, models in track(runs, len(waiting), "Networks"):
        done[job] = store.write(job, rows, models) if store else {"rows": rows}
    table = pd.DataFrame([row for job in jobs for row in done[job]["rows"]])
    return table, [name for job in jobs if keep for name in done[job]["models"]]


def _unconverged(rows: pd.DataFrame, network: NetworkSettings) -> list[str]:
    short = rows.loc[~rows["converged"], ["regime", "seed"]].drop_duplicates()
    line = (
        f"{counted(len(short), 'network')} reached max_rounds or max_epochs before the stop rule. "
        "Their rows have converged = False, and count in every mean."
    )
    if network.stop == "released" and any("simple" in REGIMES[name] for name in short["regime"]):
        line += (
            " The released rule never ends if sensory-motor is mastered first: try "
            f"{named('stop', 'all-99')}."
        )
    return [line] if len(short) else []


def _people(events: PathLike | None) -> dict[str, Any]:
    """People's accuracy in each condition, and its `source`."""
    accuracy, source = dict(PUBLISHED_ACCURACY), "published"
    if events is not None:
        result = behavior(events)
        accuracy = {row["condition"]: row["accuracy"] for _, row in result.table.iterrows()}
        source = "simulated" if result.record["simulated"] else "your events"
    gap = accuracy["practiced"] - accuracy["novel"]
    return {"source": source, "accuracy": accuracy | {"gap": gap}}
