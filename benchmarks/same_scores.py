"""Whether another checkout gives the same scores on every real data set.

Each version runs the same analyses in a process of its own, with no shuffles. This version then
opens what the other one saved. The data are found through NEUROABSTRACT_DATA.

    python benchmarks/same_scores.py --against FOLDER
"""

import argparse
import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
import pandas as pd
from rsatoolbox.rdm import RDMs

import neuroabstract as na

DATA = Path(os.environ["NEUROABSTRACT_DATA"]).resolve()
MEASURES = "parallelism", "dimension", "decode", "ccgp", "shatter"


def read(path):
    return pd.read_csv(DATA / path, sep="\t", keep_default_na=False)


def distances(folder, matrices, kept, measure):
    conditions = read(f"{folder}/conditions.tsv").loc[kept]
    matrices = matrices[:, kept.to_numpy()][:, :, kept.to_numpy()]
    descriptors = conditions.to_dict("list")
    return na.from_rsatoolbox(RDMs(matrices, measure, pattern_descriptors=descriptors))


def inputs(scratch):
    """For each data set and variant: the measures that suit it, and their arguments."""
    fingers = {"patterns": DATA / "finger-hand", "conditions": DATA / "finger-hand/conditions.tsv"}
    fingers["factors"] = ["finger", "hand"]
    yield "finger-hand", MEASURES, fingers
    yield "finger-hand, whitened", MEASURES, fingers | {"normalize": "shrinkage"}
    yield "finger-hand, across hands", ["transfer"], fingers | {"across": "hand"}
    yield "finger-hand, by half", ["contrast"], fingers | {"by": "half"}

    hcp = {"patterns": DATA / "hcp-working-memory/activations.tsv", "regions": "cabnp"}
    hcp["factors"] = ["load", "category"]
    yield "hcp-working-memory", MEASURES[:2], hcp
    yield "hcp-working-memory, group mean", MEASURES[:2], hcp | {"level": "group-mean"}
    yield "hcp-working-memory, across", MEASURES[2:], hcp | {"level": "across-subjects"}

    mdtb = DATA / "mdtb-cerebellum"
    tasks = {"patterns": sorted(mdtb.glob("sub-*")), "conditions": mdtb / "info-CondHalf.tsv"}
    tasks |= {"lookup": mdtb / "demand.tsv", "run_column": "half"}
    tasks["factors"] = ["demand", "task_name"]
    yield "mdtb-cerebellum", MEASURES, tasks | {"regions": next(mdtb.glob("*_dseg.nii"))}
    yield "mdtb-cerebellum, spheres", MEASURES[:3], tasks | {"regions": "searchlight:6mm"}

    days = [
        na.Patterns(np.load(DATA / f"object-position/ses-{day}.npy"), rows, times=range(20))
        for day, rows in read("object-position/trials.tsv").groupby("session")
    ]
    spikes = {"patterns": days, "factors": ["object", "position"]}
    yield "object-position", MEASURES[:4], spikes
    yield "object-position, population", MEASURES[:4], spikes | {"level": "pseudo-population"}

    epochs = mne.read_epochs(DATA / "eeg-spatial-cue/sub-01-epo.fif", verbose=False)
    eeg = {"patterns": epochs.filename, "factors": [c for c in epochs.metadata if c != "run"][:1]}
    yield "eeg-spatial-cue", ["decode", "dimension"], eeg
    yield "eeg-spatial-cue, across time", ["transfer"], eeg | {"across": "time"}

    glm = na.run_glm(DATA / "msc-motor", out=scratch / "stores", factors=["limb", "side"])
    yield "msc-motor", MEASURES, {"patterns": glm.folder}

    matrices = np.load(DATA / "finger-planning/rdms.npy")[:, 0]
    single = read("finger-planning/conditions.tsv")["seq"] == "single"
    plans = distances("finger-planning", matrices, single, "crossnobis")
    yield "finger-planning", MEASURES[:2], {"patterns": plans, "factors": ["finger", "phase"]}

    matrices = np.load(DATA / "it-92-images/rdms.npy").mean(axis=1)
    animate = read("it-92-images/conditions.tsv")["animacy"] == "animate"
    images = distances("it-92-images", matrices, animate, "squared euclidean")
    yield "it-92-images", MEASURES[:2], {"patterns": images, "factors": ["species", "part"]}

    rest = next(path for path in DATA.glob("cifti/*.ptseries.nii") if "Myelin" not in path.name)
    frames = np.arange(1200)
    made_up = {"a": frames // 10 % 2, "b": frames // 20 % 3, "run": frames // 300}
    yield "cifti", MEASURES, {"patterns": rest, "conditions": made_up, "factors": ["a", "b"]}


def analyse(folder):
    """Save each result's tables and record. Pictures and maps would only take time."""
    warnings.simplefilter("ignore")
    na.RegionResult._save_pictures = lambda *_: None
    na.behavior(DATA / "ds003701").save(folder / "ds003701: behavior")
    for name, measures, given in inputs(folder):
        for measure in measures:
            getattr(na, measure)(**given, permutations=0).save(folder / f"{name}: {measure}")


def largest_difference(ours, theirs):
    """In any numeric column of the other's tables, relative to that column's largest value."""
    found = {}
    for name, table in theirs.tables.items():
        for column, values in table.select_dtypes("number").items():
            own = ours.tables[name][column]
            same_gaps = len(own) == len(values) and (own.isna() == values.isna()).all()
            size = max(values.abs().max(), 1e-30)
            gap = ((own - values).abs().fillna(0) / size).max() if same_gaps else np.inf
            found[f"{name}.{column}"] = np.nan_to_num(gap, posinf=np.inf)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="FOLDER")
    parser.add_argument("--into", type=Path, help="only run the analyses, into this folder")
    given = parser.parse_args()
    if given.into:
        analyse(given.into)
        return
    with TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        for folder, source in ((ours, Path(na.__file__).parents[1]), (theirs, given.against)):
            env = os.environ | {"PYTHONPATH": str(source)}
            subprocess.run([sys.executable, __file__, "--into", folder], env=env, check=True)
        compare(ours, theirs)


def compare(ours, theirs):
    for folder in sorted(theirs.glob("*: *")):
        found = largest_difference(na.load(ours / folder.name), na.load(folder))
        differing = {column: f"{gap:.2g}" for column, gap in found.items() if gap > 1e-6}
        print(f"{folder.name}: {len(found) - len(differing)} columns agree", differing or "")
    stores = (na.read_patterns(side / "stores")[0].data for side in (ours, theirs))
    print(f"msc-motor: the stores differ by {np.nanmax(np.abs(np.subtract(*stores))):.2g}")


if __name__ == "__main__":
    main()
