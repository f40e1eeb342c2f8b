"""Where fMRIPrep and the HCP pipelines keep the files of each run."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.io import bids
from neuroabstract.io.bids import Entities, Tree, entities, run_entities

_CIFTI, _GIFTI = "*_bold.dtseries.nii", "*_bold.func.gii"
_VOLUME = "*_desc-preproc_bold.nii*"
_CONFOUNDS = (
    "*_desc-confounds_timeseries.tsv",
    "*_desc-confounds_regressors.tsv",
    "*_bold_confounds.tsv",
)
_HCP_RESULTS = "*/MNINonLinear/Results"
_SEGMENTATIONS = ("ROIs/wmparc.2.nii.gz", "wmparc.nii.gz", "aparc+aseg.nii.gz")
_FAULTY_RELEASES = "fMRIPrep 20.0.0 to 20.0.2 resampled CIFTI surfaces wrongly. Use a later one."


@dataclass(frozen=True)
class Run:
    """The files of one run.

    Attributes
    ----------
    series
        One file, or one GIFTI file per hemisphere.
    raw_sidecars, sidecars
        Those of the raw dataset and of the preprocessed series, the most specific last.
    tissue
        A volume series and a FreeSurfer segmentation, from which aCompCor can be computed.
    slice_timing
        By fMRIPrep's reports: `corrected`, `uncorrected` or `unsaid`. Empty for other pipelines.
    """

    entities: Entities
    series: tuple[Path, ...]
    events: Path
    raw_sidecars: Sequence[Path]
    confounds: Path | None = None
    sidecars: Sequence[Path] = ()
    mask: Path | None = None
    tissue: tuple[Path, Path] | None = None
    slice_timing: str = ""

    @property
    def name(self) -> str:
        """The run's entities as they stand in a file name."""
        return bids.run_name(self.entities)

    @property
    def preprocessed(self) -> list[Path]:
        """All the pipeline's files that a fit may read."""
        table = [self.confounds, self.confounds.with_suffix(".json")] if self.confounds else []
        mask = [self.mask] if self.mask else []
        return [*self.series, *self.sidecars, *(self.tissue or ()), *table, *mask]


class Fmriprep:
    """BIDS derivatives. `wanted` says what is looked for, and `warnings` what is wrong with it."""

    def __init__(self, root: Path, space: str | None) -> None:
        self.root, self._tree, self._space = root, Tree(root), space
        self.subjects = self._tree.subjects()
        self.wanted = (
            f"no preprocessed series in space {space}. Check {named('space')}"
            if space
            else f"no preprocessed series ({_CIFTI}, fsLR {_GIFTI} or {_VOLUME}). "
            f"Run fMRIPrep with --cifti-output, or point {named('derivatives')} at its output"
        )
        about = bids.metadata(filter(Path.exists, [root / "dataset_description.json"]))
        self.simulated = about.get("Simulated") is True
        self._made_by = str(about.get("GeneratedBy") or about.get("PipelineDescription")).lower()
        faulty = re.search(r"fmriprep.*'20\.0\.[012]\b", self._made_by)
        self.warnings = [_FAULTY_RELEASES] if faulty else []

    def series(self, subject: str, task: str) -> dict[Path, Entities]:
        """The candidate series, each with its run: CIFTI, or else fsLR GIFTI, or else volumes."""
        denoised = self._tree.functional(subject, "*_desc-denoised*_bold.*ii*", task)
        for pattern in (_CIFTI, _GIFTI, _VOLUME):
            space = self._space or ("fsLR" if pattern == _GIFTI else None)
            paths = [p for p in self._tree.functional(subject, pattern, task) if p not in denoised]
            if paths := [path for path in paths if not space or _in_space(path, space)]:
                return {path: run_entities(path) for path in paths}
        if denoised:
            raise InputError(
                f"{denoised[0]} is a denoised XCP-D series. Its filtering and censoring remove "
                "task signal and shift the timing, and XCP-D advises against task models on it. "
                f"Point {named('derivatives')} at the fMRIPrep output that it was made from."
            )
        return {}

    def completed(self, run: Run) -> Run:
        """The run with the files that go with its series."""
        subject, series = run.entities["sub"], run.series[0]

        def of_run(*patterns: str) -> list[Path]:
            paths = (p for pattern in patterns for p in self._tree.functional(subject, pattern))
            return [path for path in paths if run_entities(path) == run_entities(series)]

        def grid(path: Path) -> list[str | None]:
            return [entities(path).get(key) for key in ("space", "cohort", "res")]

        masks = (p for p in of_run("*_desc-brain_mask.nii*") if grid(p) == grid(series))
        segmentations = of_run("*_desc-aseg_dseg.nii*")
        tissue = ((v, s) for v in of_run(_VOLUME) for s in segmentations if grid(v) == grid(s))
        return replace(
            run,
            confounds=next(iter(of_run(*_CONFOUNDS)), None),
            sidecars=self._tree.inherited(entities(series), "_bold.json"),
            mask=next(masks, None),
            tissue=next(tissue, None),
            slice_timing=self._slice_timing(subject, run_entities(series)),
        )

    def _slice_timing(self, subject: str, run: Entities) -> str:
        """Up to release 20.2.3 no sidecar says it, but a run's summary and the boilerplate do."""
        top, name = self.root / f"sub-{subject}", "figures/*_desc-summary_bold.html"
        summaries = (*top.glob(name), *top.glob(f"ses-*/{name}"))
        signs = {p: b"timing correction: Applied" for p in summaries if run_entities(p) == run}
        signs[self.root / "logs" / "CITATION.md"] = b"slice-time corrected"
        for path, words in signs.items():
            if path.is_file():
                return "corrected" if words in path.read_bytes() else "uncorrected"
        return "unsaid" if "fmriprep" in self._made_by else ""


def _in_space(path: Path, space: str) -> bool:
    """Whether a file is in a space as fMRIPrep spells it, such as `MNI152NLin6Asym:res-2`."""

    def parts(spelling: str) -> set[str]:
        plain = re.sub(r"^space-|(?<=-)0+(?=\d)", "", spelling.lower().replace("+", ":cohort-"))
        return set(re.split("[:_]", plain))

    return parts(space) <= parts(_space_of(path))


def _space_of(path: Path) -> str:
    found = entities(path)
    details = [f"{key}-{found[key]}" for key in ("cohort", "res", "den") if key in found]
    if path.match(_VOLUME) and "res" not in found:
        details.append("res-native")
    return ":".join([found.get("space", "func"), *details])


def one_version(paths: Sequence[Path]) -> tuple[Path, ...]:
    """Of several versions of a run, take the combined echoes on the built-in atlases' mesh.

    Some releases leave the first echo in the name of a combined series (fMRIPrep issue 3165).
    Single echoes are never resampled to a space.
    """
    combined = [p for p in paths if "echo" not in entities(p)]
    combined = combined or [p for p in paths if "space" in entities(p)] or list(paths)
    if len({entities(path).get("echo") for path in combined}) > 1:
        raise InputError(f"{combined[0]} is one of several echoes. Combine them into one series.")
    standard = [p for p in combined if entities(p).get("den") in ("91k", "32k")] or combined
    if len(standard) > len({entities(path).get("hemi") for path in standard}):
        spaces = sorted(set(map(_space_of, standard)))
        fix = f"Choose one of {listed(spaces)} with {named('space')}" if spaces[1:] else "Keep one"
        raise InputError(
            f"{standard[0].parent} has several versions of one run: "
            f"{listed((path.name for path in standard), 3)}. {fix}."
        )
    return tuple(standard)


class Hcp:
    """`<subject>/MNINonLinear/Results/<run>/`, with run names turned into entities by a pattern."""

    simulated, warnings = False, ()

    def __init__(self, root: Path, variant: str | None, run_pattern: str | None) -> None:
        self.root = root
        self.subjects = {p.parents[1].name.removeprefix("sub-"): p for p in root.glob(_HCP_RESULTS)}
        self._ending = "_Atlas" + (f"_{variant}" if variant else "") + ".dtseries.nii"
        self._pattern = None if run_pattern is None else _compile(run_pattern)
        names = sorted({path.name for path in root.glob(f"{_HCP_RESULTS}/*")})
        self.wanted = (
            f"no *{self._ending} in a run folder that can be matched to events (the folders are "
            f"{listed(names)}). Say how the folders are named, as in "
            f"{named('run_pattern', 'Task{run}')}"
        )

    def series(self, subject: str, task: str) -> dict[Path, Entities]:
        """The series, each with its run. A folder that names no task may be of any."""
        found = {}
        for folder in sorted(self.subjects[subject].iterdir()) if subject in self.subjects else ():
            run, path = run_entities(folder), folder / (folder.name + self._ending)
            if self._pattern is not None:
                run = match.groupdict() if (match := self._pattern.fullmatch(folder.name)) else {}
            if run and run.get("task", task).lower() == task.lower() and os.path.lexists(path):
                found[path] = run | {"sub": subject, "task": task}
        return found

    def completed(self, run: Run) -> Run:
        """The run with the files that go with its series."""
        folder = run.series[0].parent
        motion, volume = folder / "Movement_Regressors.txt", folder / f"{folder.name}.nii.gz"
        segmentations = (folder.parents[1] / name for name in _SEGMENTATIONS)
        tissue = next(((volume, s) for s in segmentations if s.exists() and volume.exists()), None)
        return replace(run, confounds=motion if os.path.lexists(motion) else None, tissue=tissue)


def _compile(run_pattern: str) -> re.Pattern[str]:
    parts = re.split(r"\{([a-z]+)\}", run_pattern)
    keys = parts[1::2]
    if not keys or len(set(keys)) < len(keys):
        raise InputError(
            f"{named('run_pattern')} is '{run_pattern}'; name each BIDS entity once, in braces, "
            "as in 'Task{run}' or 'tfMRI_{task}_{dir}'."
        )
    parts[0::2] = map(re.escape, parts[0::2])
    parts[1::2] = [r"0*(?P<run>\d+)" if key == "run" else f"(?P<{key}>[^_]+?)" for key in keys]
    return re.compile("".join(parts), re.IGNORECASE)


def open_layout(root: Path, space: str | None, run_pattern: str | None) -> Fmriprep | Hcp:
    """Tell which pipeline laid out a folder of preprocessed data."""
    if any(root.glob(_HCP_RESULTS)):
        return Hcp(root, space, run_pattern)
    if run_pattern is not None:
        raise InputError(f"{root} has no HCP run folders. Leave out {named('run_pattern')}.")
    return Fmriprep(root / "fmriprep" if (root / "fmriprep").is_dir() else root, space)


def find_derivatives(raw: Path) -> Path:
    """`derivatives/fmriprep`, or else the only folder of series in `derivatives`."""
    if (usual := raw / "derivatives" / "fmriprep").is_dir():
        return usual
    marks = ("sub-*/func/*_bold.*ii*", "sub-*/ses-*/func/*_bold.*ii*", _HCP_RESULTS)
    folders = [f for f in sorted(raw.glob("derivatives/*")) if any(any(f.glob(m)) for m in marks)]
    if len(folders) != 1:
        others = f", but it has {listed(folder.name for folder in folders)}" if folders else ""
        raise InputError(
            f"{raw.absolute()} has no derivatives/fmriprep{others}. "
            f"Give the BIDS folder, and the preprocessed data with {named('derivatives')}."
        )
    return folders[0]
