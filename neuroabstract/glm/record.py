"""What is reported of first-level models: a table of runs, a record, and a methods paragraph."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from neuroabstract.core.declared import in_words
from neuroabstract.core.errors import counted, joined, listed
from neuroabstract.core.record import FirstLevel, simulated_prefix
from neuroabstract.glm.design import JOINT_DROPPED_FRAMES, NO_LEVEL, REACTION_TIME
from neuroabstract.glm.regressors import HIGH_PASS
from neuroabstract.glm.settings import HRFS, METHODS, NOISE_MODELS, GlmSettings

Entry = Mapping[str, Any]
"""Of one subject: the provenance of their store, or their entry in `run-glm.json`."""

_COUNTS = ("n_frames", "t_r", "n_events", "n_selected", "n_patterns", "n_censored")
_QUALITY = ("mean_fd", "max_fd", "median_vif", "max_vif")
_CONFOUND_KINDS = {
    "(trans|rot)_[xyz]": "head motion",
    "t_comp_cor_": "tCompCor",
    r"\w+_comp_cor_": "aCompCor",
    "cosine": "cosines",
    "motion_outlier": "motion outliers",
    "non_steady_state": "non-steady-state frames",
}
_FORMS = {"_derivative1": "differences", "_power2": "squares"}
_START_SOURCES = {
    "sidecar": "as the sidecar said",
    "header": "as the image header said",
    "slice times": "the middle of the slice times, to which fMRIPrep corrects them",
}


def title_of_fits(record: Any) -> str:
    """For figures and the report."""
    subjects = counted(len(record["subjects"]), "subject")
    return simulated_prefix(record) + f"First-level models of {subjects}"


def run_table(entries: Iterable[tuple[str, Entry]]) -> pd.DataFrame:
    """A row for each run of these subjects, with its counts and quality measures."""
    return pd.DataFrame(
        {"subject": subject, "run": report["name"]}
        | {key: report.get(key, float("nan")) for key in _COUNTS + _QUALITY}
        | {
            "n_dropped_events": len(report["dropped_events"]),
            "n_dropped_features": sum(report.get("dropped_features", {}).values()),
        }
        for subject, entry in entries
        for report in entry.get("runs", ())
    )


def first_level(entries: Mapping[str, Entry]) -> FirstLevel:
    """How these subjects were fitted."""
    reports = [report for entry in entries.values() for report in entry.get("runs", ())]
    used = [entry["settings"] for entry in entries.values() if "settings" in entry]
    confounds = [[name for name in r["confounds"] if name != REACTION_TIME] for r in reports]
    even = [report for report in reports if report["t_r_source"] != "VolumeTiming"]
    late = [report for report in reports if report["start_time"]]
    runs = {
        "n": len(reports),
        "t_r": sorted({report["t_r"] for report in even}),
        "n_uneven": len(reports) - len(even),
        "starts": sorted({report["start_time"] for report in reports}),
        "start_sources": sorted({report.get("start_source", "sidecar") for report in late}),
        "n_with_rt": sum(REACTION_TIME in report["confounds"] for report in reports),
        "n_unsteady": sum(report.get("n_unsteady", 0) for report in reports),
        "n_confounds": sorted(set(map(len, confounds))),
        "confounds": _kinds(name for names in confounds for name in names),
        "n_unmatched": sum(sum(report.get("unmatched_rows", {}).values()) for report in reports),
    }
    return {
        "settings": [model for number, model in enumerate(used) if model not in used[:number]],
        "confounds": sorted({len(report["confounds"]) for report in reports}),
        "left_out": [item for name, entry in entries.items() for item in _left_out(name, entry)],
        "warnings": run_warnings(reports, {}),
        "runs": runs,
    }


def _left_out(subject: str, entry: Entry) -> list[dict[str, Any]]:
    lost = [{"run": run, "reason": why} for run, why in entry.get("left_out", {}).items()]
    lost += [{"reason": f"failed: {entry['error']}"}] if "error" in entry else []
    for report in entry.get("runs", ()):
        events = Counter(event["reason"] for event in report["dropped_events"])
        for noun, counts in (("events", events), ("features", report.get("dropped_features", {}))):
            lost += [{"run": report["name"], noun: n, "reason": r} for r, n in counts.items() if n]
    return [{"subject": subject} | item for item in lost]


def run_warnings(reports: Sequence[dict[str, Any]], left_out: Mapping[str, str]) -> list[str]:
    """One line for each kind of warning, however many runs it is about."""
    places = defaultdict(list)
    for report in reports:
        reasons = sorted({event["reason"] for event in report["dropped_events"]})
        losses = [f"an event was dropped: {why}" for why in reasons if why != NO_LEVEL]
        if report["n_selected"] and not report["n_patterns"]:
            losses = [f"a run gave no pattern, since every event was dropped: {listed(reasons)}"]
        for message in report["warnings"] + losses:
            places[message].append(report["name"])
    for name, reason in left_out.items():
        places[f"left out: {reason}"].append(name)
    return [
        f"{message[0].upper()}{message[1:]} ({listed(names, 10 if 'left out' in message else 2)})."
        for message, names in places.items()
    ]


def _kinds(names: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(names))
    kinds = [
        next((kind for start, kind in _CONFOUND_KINDS.items() if re.match(start, name)), name)
        for name in (re.sub("|".join(_FORMS), "", name) for name in names)
    ]
    forms = (form for ending, form in _FORMS.items() if any(ending in name for name in names))
    return [*dict.fromkeys(kinds), *forms]


def first_level_sentences(fitted: FirstLevel) -> Iterator[str]:
    """From series to patterns."""
    models, runs = fitted["settings"], fitted.get("runs", {})
    if models[1:]:
        yield f"Subjects were fitted under {len(models)} different models."
    for number, settings in enumerate(map(GlmSettings.completed, models), start=1):
        unused = {"rt": None} if runs.get("n_with_rt") == 0 else {}
        opening = f"In model {number}, responses" if models[1:] else "Responses"
        yield from _model(settings | unused, opening)
    if runs.get("n"):
        yield from _timing(runs)
        if 0 < runs["n_with_rt"] < runs["n"]:
            yield f"Reaction times were modelled in {runs['n_with_rt']} of {runs['n']} runs."
    if (counts := runs.get("n_confounds", fitted["confounds"])) == [0]:
        yield "No confounds were modelled."
    elif counts:
        names = dict.fromkeys(name for settings in models for name in settings["confounds"])
        most = counted(counts[-1], "confound regressor")
        span = f"{counts[0]} to {most}" if counts[1:] else most
        kinds = f": {joined(runs['confounds'])}" if runs else ""
        yield f"A run had {span} (model: {joined(names)}){kinds}."
    if n_unsteady := runs.get("n_unsteady"):
        yield f"Frames from before the signal settled were left out ({n_unsteady:,} in all)."
    if n_unmatched := runs.get("n_unmatched"):
        yield f"A split or a lookup found no match for {counted(n_unmatched, 'row')} of the events."
    dropped: Counter[str] = Counter()
    for item in fitted["left_out"]:
        dropped[item["reason"]] += item.get("events", 0)
    for reason, count in (+dropped).items():
        yield f"{counted(count, 'event')} stayed in the model but gave no pattern ({reason})."


def _model(settings: Mapping[str, Any], opening: str) -> Iterator[str]:
    how, noise = METHODS[settings["method"]], NOISE_MODELS[settings["noise_model"]]
    yield (
        f"{opening} to single events were estimated {how}, by {noise} least squares with "
        f"{HRFS[settings['hrf_model']]} haemodynamic response."
    )
    if settings["hrf_model"] == "ito2022":
        yield "Onsets and durations were rounded to whole frames."
    if settings["joint"]:
        yield (
            f"A subject's runs lost their first {JOINT_DROPPED_FRAMES} frames, and were detrended "
            "and fitted together, as in Ito et al. 2022."
        )
    else:
        yield f"Each run was fitted alone, with cosine drifts down to {HIGH_PASS:g} s."
    yield from GlmSettings.sentences({**settings, "select": {}, "subject_column": None})
    if settings["baseline"]:
        yield f"Events with {in_words(settings['baseline'], 'or')} formed the baseline."
    if settings["select"]:
        yield f"Events with {in_words(settings['select'], 'and')} gave the patterns."


def _timing(runs: Mapping[str, Any]) -> Iterator[str]:
    if runs["t_r"]:
        yield f"The repetition time was {_seconds(runs['t_r'])}."
    if runs["n_uneven"]:
        yield f"In {counted(runs['n_uneven'], 'run')}, the frames' times came from VolumeTiming."
    if runs["start_sources"]:
        sources = joined(map(_START_SOURCES.get, runs["start_sources"]), "or")
        delay = _seconds(runs["starts"])
        yield f"Regressors were sampled {delay} after each frame's nominal time, {sources}."


def _seconds(values: Sequence[float]) -> str:
    return f"{values[0]:g} to {values[-1]:g} s" if values[1:] else f"{values[0]:g} s"
