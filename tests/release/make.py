"""Record what a release wrote in `<commit>.zip`, and what the first offered in `interface.json`.

Run `python -m release.make COMMIT` in `tests`, with a Python that has that release and its
development pins installed. Later code must never write these files. All inputs are simulated, and
pictures are left out.
"""

import contextlib
import inspect
import json
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from bids_study import Study, write_dlabel, write_json, write_nifti, write_tsv
from literal import additive, factorial

import neuroabstract as na
from release import FIRST_FILES, INTERFACE, SECOND_FILES, interface, run
from release.commands import FIRST, SECOND

GRADIENTS = Path(na.__file__).parents[1] / "atlases/gradients.tsv"
FACTORS = ["colour", "shape"]
GRID = (2, 4, 5)
RULES = {
    "logic_rule": ["**BOTH**", "NOT*BOTH", "*EITHER*", "NEITHER*"],
    "sensory_rule": ["HI*PITCH", "CONSTANT", "**RED***", "VERTICAL"],
    "motor_rule": ["LEFT*MIDDLE*", "*LEFT*INDEX*", "RIGHT*MIDDLE", "RIGHT*INDEX*"],
}

# These functions took most keywords through **options, so no signature shows them.
SHARED = {
    **dict.fromkeys(["factors", "regions", "select", "template", "level", "null", "normalize"]),
    **{"shuffle": "independent", "permutations": 1000, "test": "permutation", "correction": None},
    **{"family": "regions", "fdr": False, "remove_mean": False, "min_coverage": 0.5},
    **{"seed": 0, "n_jobs": -1},
}
NOT_IN_A_CONTRAST = {"level", "null", "shuffle", "test", "correction", "normalize"}
CLASSIFYING = SHARED | {
    "preset": None,
    "classifier": "nearest-mean",
    "alpha": 1.0,
    "average": False,
}
THROUGH_OPTIONS = {
    **dict.fromkeys(["decode", "ccgp", "shatter"], CLASSIFYING),
    "contrast": {key: value for key, value in SHARED.items() if key not in NOT_IN_A_CONTRAST},
}

SET_ON_INSTANCES = {
    "Result": ["table", "record"],
    "RegionResult": ["table", "record", "subjects", "pairs"],
}


def mark_simulated(*folders):
    for folder in folders:
        write_json(Path(folder, "dataset_description.json"), Name="Simulated", Simulated=True)


def write_studies(rng):
    surface, volume = Study("inputs/surface", rng), Study("inputs/volume", rng)
    for subject in ("01", "02", "03"):
        for number in "12":
            surface.run(subject, number).write()
    for subject in ("01", "02"):
        scan = volume.run(subject).write()
        scan.series_path.unlink()
        stem = f"{scan.stem}_space-MNI152NLin2009cAsym"
        scan.sidecar_path.rename(f"{stem}_desc-preproc_bold.json")
        write_nifti(f"{stem}_desc-preproc_bold.nii.gz", scan.series, GRID)
        write_nifti(f"{stem}_desc-brain_mask.nii.gz", [np.arange(40) != 7], GRID)
    for study in (surface, volume):
        mark_simulated(study.root, study.root / "derivatives/fmriprep")
    keys = np.repeat([0, 1, 2, 3], [4, 10, 12, 14])
    write_dlabel("inputs/atlas.dlabel.nii", keys, {1: "x", 2: "y", 3: "z"})
    write_nifti("inputs/atlas.nii.gz", [keys], GRID)


def write_patterns(folder, signal, n_subjects, rng):
    Path(folder).mkdir()
    for number in range(1, n_subjects + 1):
        noisy = signal + rng.normal(size=signal.shape)
        np.save(f"{folder}/sub-{number:02}.npy", noisy.astype(np.float32))


def write_arrays(rng):
    """Six subjects with a strong code, a weak one and none."""
    trials = factorial(2, 2, 3, 4).set_axis(["run", "accuracy", *FACTORS], axis=1)
    signal = additive(trials, FACTORS, 24, rng) * np.repeat([0.8, 0.25, 0], 8)
    write_patterns("inputs/arrays", signal, 6, rng)
    write_tsv(trials, "inputs/conditions.tsv")
    regions = np.repeat(["strong", "weak", "noise"], 8)
    write_tsv(pd.DataFrame({"region": regions}), "inputs/regions.tsv")
    people = {"participant_id": [f"sub-0{n}" for n in range(1, 7)], "group": list("abbaab")}
    write_tsv(pd.DataFrame(people).assign(age=[21, 34, 27, 45, 30, 24]), "inputs/participants.tsv")


def write_parcels(rng):
    """A table of parcel means, and patterns in every seventh parcel for the rules of C-PRO."""
    names = pd.read_csv(GRADIENTS, sep="\t")["region"]
    rows = factorial(2, 3, 3).set_axis(["subject", *FACTORS], axis=1)
    means = 0.4 * additive(rows, FACTORS, 360, rng) + rng.normal(size=(len(rows), 360))
    write_tsv(rows.join(pd.DataFrame(means.round(2), columns=names)), "inputs/parcels.tsv")
    write_tsv(rows.loc[rows["subject"] == 0, FACTORS], "inputs/cells.tsv")
    rules = factorial(2, 2, 2).set_axis(list(RULES), axis=1)
    regions = names[::7].repeat(6)
    signal = 0.5 * additive(rules, list(RULES), len(regions), rng)
    write_patterns("inputs/rule-patterns", signal, 2, rng)
    write_tsv(rules, "inputs/rules.tsv")
    write_tsv(regions.to_frame(), "inputs/rule-regions.tsv")


def write_responses(rng):
    """Three subjects who meet each context twice, and answer right at random."""
    contexts = pd.MultiIndex.from_product(RULES.values(), names=RULES).to_frame(index=False)
    contexts["task_novelty"] = np.where(contexts.index % 21 == 0, "Prac", "Novel")
    for subject in ("sub-01", "sub-02", "sub-03"):
        for number in "12":
            events = contexts.iloc[rng.permutation(64)].assign(
                onset=10 * np.arange(64),
                duration=2,
                task_event="trial",
                performance=rng.choice(["Correct", "Wrong"], 64, p=[0.8, 0.2]),
                rt_in_ms=rng.integers(1300, 2300, 64),
            )
            name = f"{subject}_task-cpro_run-{number}_events.tsv"
            write_tsv(events, f"inputs/cpro/{subject}/func/{name}")
    mark_simulated("inputs/cpro")


def write_timed(rng):
    """Six subjects with a code at the middle two of four times."""
    trials = factorial(3, 2, 3).set_axis(["run", *FACTORS], axis=1)
    signal = additive(trials, FACTORS, 5, rng)[..., None] * [0, 1, 1, 0]
    write_patterns("inputs/timed", signal, 6, rng)
    write_tsv(trials, "inputs/timed.tsv")


def record_files(target, writers, commands, earlier=()):
    """The commands may also read the files of earlier releases, which are not recorded again."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for files in earlier:
            with zipfile.ZipFile(files) as archive:
                archive.extractall()
        known = set(Path().rglob("*"))
        for write in writers:
            write(np.random.default_rng(0))
        for name, command in commands.items():
            run(command, name)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(set(Path().rglob("[!.]*.*")) - known):
                if path.suffix != ".png":
                    assert scratch.encode() not in path.read_bytes(), path
                    archive.write(path)


def record_interface():
    public = {name: getattr(na, name) for name in na.__all__}
    functions = {n: interface.arguments_of(f) for n, f in public.items() if inspect.isfunction(f)}
    for name, keywords in THROUGH_OPTIONS.items():
        functions[name]["defaults"] = keywords | functions[name]["defaults"]
    classes = {
        name: {
            "bases": [base.__name__ for base in kind.__mro__[1:] if base.__name__ != "ABC"],
            "members": {} if issubclass(kind, Exception) else interface.members_of(kind),
        }
        for name, kind in public.items()
        if inspect.isclass(kind)
    }
    for name, attributes in SET_ON_INSTANCES.items():
        classes[name]["members"] |= dict.fromkeys(attributes)
    for name in ("Design", "GlmResult", "Patterns", "Regions"):
        functions[name] = interface.arguments_of(public[name])
    parts = {"functions": functions, "classes": classes, "commands": interface.commands()}
    entries = {f"{part}/{name}": v for part, named in parts.items() for name, v in named.items()}
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    INTERFACE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if sys.argv[1] == FIRST_FILES.stem:
        writers = write_studies, write_arrays, write_parcels, write_responses
        record_files(FIRST_FILES, writers, FIRST)
        record_interface()
    elif sys.argv[1] == SECOND_FILES.stem:
        record_files(SECOND_FILES, [write_timed], SECOND, [FIRST_FILES])
