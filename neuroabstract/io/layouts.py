"""Where fMRIPrep and the HCP pipelines keep the files of each run."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.options import PathLike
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


@dataclass(frozen=True)
class RunFiles:
    """The preprocessed files of one run.

    Attributes
    ----------
    series
        One file, or one GIFTI file per hemisphere.
    tissue
        A volume series and a FreeSurfer segmentation, from which aCompCor can be computed.
    slice_timing
        By fMRIPrep's reports: `corrected`, `uncorrected` or `unsaid`. Empty for other pipelines.
    """

    entities: Entities
    series: tuple[Path, ...]
    confounds: Path | None = None
    sidecars: tuple[Path, ...] = ()
    mask: Path | None = None
    tissue: tuple[Path, Path] | None = None
    slice_timing: str = ""

    @property
    def preprocessed(self) -> list[Path]:
        """All those files that a fit may read."""
        table = [self.confounds, self.confounds.with_suffix(".json")] if self.confounds else []
        mask = [self.mask] if self.mask else []
        return [*self.series, *self.sidecars, *(self.tissue or ()), *table, *mask]


class Fmriprep:
    """BIDS derivatives. CIFTI is preferred to fsLR GIFTI, and that to a volume.

    Attributes
    ----------
    wanted
        The files looked for, and what to do if there are none.
    warnings
        What is known to be wrong with them.
    """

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
        self.warnings = []
        if re.search(r"fmriprep.*'20\.0\.[012]\b", self._made_by):
            self.warnings.append(
                "fMRIPrep 20.0.0 to 20.0.2 resampled CIFTI surfaces wrongly. Use a later release."
            )

    def tasks(self, subject: str) -> set[str]:
        return set(self._series(subject))

    def runs(self, subject: str, task: str) -> list[RunFiles]:
        versions = defaultdict(list)
        for path in self._series(subject).get(task, ()):
            versions[bids.run_name(run_entities(path))].append(path)
        return [self._files(subject, _one_version(paths)) for paths in versions.values()]

    def _series(self, subject: str) -> dict[str, list[Path]]:
        """Each task's candidate series, in the most preferred format that it has."""
        denoised = self._tree.functional(subject, "*_desc-denoised*_bold.*ii*")
        found: dict[str, list[Path]] = {}
        for pattern in (_VOLUME, _GIFTI, _CIFTI):
            space = self._space or ("fsLR" if pattern == _GIFTI else None)
            of_format = defaultdict(list)
            for path in self._tree.functional(subject, pattern):
                if path not in denoised and (not space or _in_space(path, space)):
                    of_format[entities(path).get("task", "")].append(path)
            found |= of_format
        if denoised and not found:
            raise InputError(
                f"{denoised[0]} is a denoised XCP-D series. Its filtering and censoring remove "
                "task signal and shift the timing, and XCP-D advises against task models on it. "
                f"Point {named('derivatives')} at the fMRIPrep output that it was made from."
            )
        return found

    def _files(self, subject: str, series: tuple[Path, ...]) -> RunFiles:
        run = run_entities(series[0])

        def of_run(*patterns: str) -> list[Path]:
            paths = (p for pattern in patterns for p in self._tree.functional(subject, pattern))
            return [path for path in paths if run_entities(path) == run]

        def grid(path: Path) -> list[str | None]:
            return [entities(path).get(key) for key in ("space", "cohort", "res")]

        masks = (p for p in of_run("*_desc-brain_mask.nii*") if grid(p) == grid(series[0]))
        segmentations = of_run("*_desc-aseg_dseg.nii*")
        tissue = ((v, s) for v in of_run(_VOLUME) for s in segmentations if grid(v) == grid(s))
        return RunFiles(
            run,
            series,
            confounds=next(iter(of_run(*_CONFOUNDS)), None),
            sidecars=tuple(self._tree.inherited(entities(series[0]), "_bold.json")),
            mask=next(masks, None),
            tissue=next(tissue, None),
            slice_timing=self._slice_timing(subject, run),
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


def _one_version(paths: Sequence[Path]) -> tuple[Path, ...]:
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
        folders = sorted(path.parent for path in root.glob(_HCP_RESULTS))
        self.subjects = {top.parent.name.removeprefix("sub-"): top for top in folders}
        self._ending = "_Atlas" + (f"_{variant}" if variant else "") + ".dtseries.nii"
        self._pattern = None if run_pattern is None else _compile(run_pattern)
        names = sorted({path.name for path in root.glob(f"{_HCP_RESULTS}/*")})
        self.wanted = (
            f"no *{self._ending} in a run folder that can be matched to events (the folders are "
            f"{listed(names)}). Say how the folders are named, as in "
            f"{named('run_pattern', 'Task{run}')}"
        )

    def tasks(self, subject: str) -> set[str]:
        """The empty string stands for a task that the folders do not name."""
        return {run.entities.get("task", "") for run in self._runs(subject)}

    def runs(self, subject: str, task: str) -> list[RunFiles]:
        runs = self._runs(subject)
        return [run for run in runs if run.entities.get("task", task).lower() == task.lower()]

    def _runs(self, subject: str) -> list[RunFiles]:
        if subject not in self.subjects:
            return []
        top, runs = self.subjects[subject], []
        segmentation = next((top / name for name in _SEGMENTATIONS if (top / name).exists()), None)
        for folder in sorted((top / "Results").iterdir()):
            found = run_entities(folder)
            if self._pattern is not None:
                match = self._pattern.fullmatch(folder.name)
                found = bids.with_plain_numbers(match.groupdict()) if match else {}
            series, volume = (folder / (folder.name + end) for end in (self._ending, ".nii.gz"))
            motion = folder / "Movement_Regressors.txt"
            if found and os.path.lexists(series):
                tissue = (volume, segmentation) if segmentation and volume.exists() else None
                confounds = motion if os.path.lexists(motion) else None
                runs.append(RunFiles(found | {"sub": subject}, (series,), confounds, tissue=tissue))
        return runs


def _compile(run_pattern: str) -> re.Pattern[str]:
    parts = re.split(r"\{([a-z]+)\}", run_pattern)
    keys = parts[1::2]
    if not keys or len(set(keys)) < len(keys):
        raise InputError(
            f"{named('run_pattern')} is '{run_pattern}'; name each BIDS entity once, in braces, "
            "as in 'Task{run}' or 'tfMRI_{task}_{dir}'."
        )
    parts[0::2] = map(re.escape, parts[0::2])
    parts[1::2] = [rf"(?P<{key}>\d+)" if key == "run" else rf"(?P<{key}>[^_]+?)" for key in keys]
    return re.compile("".join(parts), re.IGNORECASE)


def open_layout(
    raw: Path, derivatives: PathLike | None, space: str | None, run_pattern: str | None
) -> Fmriprep | Hcp:
    """Find the preprocessed data, and tell which pipeline laid them out."""
    root = Path(derivatives or _only_derivatives(raw))
    if any(root.glob(_HCP_RESULTS)):
        return Hcp(root, space, run_pattern)
    if run_pattern is not None:
        raise InputError(
            f"{root} is not in the HCP pipelines' layout. Leave out {named('run_pattern')}."
        )
    return Fmriprep(root / "fmriprep" if (root / "fmriprep").is_dir() else root, space)


def _only_derivatives(raw: Path) -> Path:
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
