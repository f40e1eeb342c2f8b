"""What is reported of first-level models: a table of runs, a folder's record, and a summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from neuroabstract.core.errors import counted, listed
from neuroabstract.core.patterns import Subject
from neuroabstract.core.record import FirstLevel, simulated_prefix
from neuroabstract.glm.design import NO_LEVEL
from neuroabstract.glm.methods import facts_of_runs, unmatched_rows
from neuroabstract.glm.stale import way_to
from neuroabstract.glm.stores import Stores
from neuroabstract.io.files import staged, write_json
from neuroabstract.io.record import earlier_record, stamp
from neuroabstract.io.tables import write_table

Entry = Mapping[str, Any]
"""Of one subject: the provenance of their store, or their entry in `run-glm.json`."""

_COMMAND = "run-glm"
_FILES = ["series", "events", "confounds"]
_COUNTS = ("n_frames", "t_r", "n_events", "n_selected", "n_patterns", "n_censored")
_QUALITY = ("mean_fd", "max_fd", "median_vif", "max_vif")


def plan(stores: Stores) -> tuple[pd.DataFrame, dict[str, Any]]:
    """List every run that was found or is missing, and what would be done with it."""
    layout, rows = stores.study.layout, []
    for participant in stores.study.participants:
        subject, error = {"subject": participant.label}, participant.error
        if error:
            rows.append(subject | {"run": f"sub-{participant.label}", "status": str(error)})
            continue
        reason = stores.reason_to_fit(participant) if participant.runs else None
        for run in participant.runs:
            files = {"series": run.series[0], "events": run.events, "confounds": run.confounds}
            paths = {kind: str(path) for kind, path in files.items() if path}
            status = f"to fit: {reason}" if reason else "up to date"
            if absent := [kind for kind, path in files.items() if path and not path.exists()]:
                status = f"cannot be fitted: {listed(absent)} not fetched (datalad get)"
            rows.append(subject | {"run": run.name, "status": status} | paths)
        for name, why in participant.left_out.items():
            rows.append(subject | {"run": name, "status": f"left out: {why}"})
    table = pd.DataFrame(rows, columns=["subject", "run", "status", *_FILES])
    record = {"dry_run": True, "simulated": layout.simulated, "settings": stores.settings}
    warnings = [*layout.warnings, *stores.stale(reported=stores.study.participants)]
    return table, record | {"derivatives": str(layout.root), "warnings": warnings}


def update(stores: Stores) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Rewrite `runs.tsv` and the record from all stores in the folder, other jobs' included.

    Returns the rows and the record of the subjects who were asked for.
    """
    folder, layout, asked = stores.folder, stores.study.layout, stores.study.participants
    folders = {role: way_to(root, folder) for role, root in stores.roots.items()}
    with staged(folder, _COMMAND) as scratch:
        stored, previous = stores.readable(), earlier_record(folder, _COMMAND)
        entries = {store.name: _entry(store) for store in stored.values()}
        entries |= previous.get("subjects", {})
        for one in asked:
            store = stored.get(stores.path(one))
            entry = entries[one.label] = _entry(store) if store else {}
            entry |= {"left_out": one.left_out, "folders": folders}
            entry |= {"error": str(one.error)} if one.error else {}
        done = {one.label: entries[one.label] for one in asked if one.runs and not one.error}
        table = run_table((store.name, store.provenance) for store in stored.values())
        write_table(table, scratch / "runs.tsv")
        settings = stores.settings if done else previous.get("settings", stores.settings)
        record = stamp(_COMMAND) | {"simulated": layout.simulated, "settings": settings}
        record |= {"folders": folders, "subjects": dict(sorted(entries.items()))}
        write_json(scratch / f"{_COMMAND}.json", record)
    left_out = {name: why for one in asked for name, why in one.left_out.items()}
    stale = stores.stale(reported=[one for one in asked if one.error])
    return run_table(done.items()), record | {
        "subjects": {one.label: entries[one.label] for one in asked},
        "fitted": stores.fitted,
        "warnings": [*layout.warnings, *_warnings(_reports(done.values()), left_out), *stale],
    }


def _entry(store: Subject) -> dict[str, Any]:
    return {k: v for k, v in store.provenance.items() if k in ("settings", "left_out", "runs")}


def _reports(entries: Iterable[Entry]) -> list[dict[str, Any]]:
    return [report for entry in entries for report in entry.get("runs", ())]


def title(record: Any) -> str:
    """For figures and the report."""
    subjects = counted(len(record["subjects"]), "subject")
    return simulated_prefix(record) + f"First-level models of {subjects}"


def summary(folder: Path, table: pd.DataFrame, record: Any) -> str:
    """A few lines on what was done, or a line per run on what would be."""
    start = simulated_prefix(record) + f"Task {record['settings']['task']}"
    if record.get("dry_run"):
        paired, width = table.dropna(subset="series"), table["run"].str.len().max()
        subjects = counted(paired["subject"].nunique(), "subject")
        pairs = f"{counted(len(paired), 'run')} of {subjects}"
        lines = [f"{start}, from {record['derivatives']}: {pairs} paired. Nothing was written."]
        for row in table.to_dict("records"):
            found = ", ".join(kind for kind in _FILES if pd.notna(row[kind])) or "-"
            lines.append(f"  {row['run']:<{width}}  {found:<25}  {row['status']}")
        return "\n".join(lines)
    n_subjects, n_fitted = table["subject"].nunique(), len(record["fitted"])
    empty = table.loc[table["n_patterns"] == 0, "run"]
    patterns = counted(int(table["n_patterns"].sum()), "pattern")
    runs = counted(len(table) - len(empty), "run")
    lines = [f"{start}: {patterns} from {runs} of {counted(n_subjects, 'subject')}, in {folder}"]
    if len(empty):
        lines.append(f"  No pattern from {counted(len(empty), 'more run')}: {listed(empty, 3)}.")
    unused = {
        "not selected": (table["n_events"] - table["n_selected"]).sum(),
        f"dropped (reasons in {_COMMAND}.json)": table["n_dropped_events"].sum(),
    }
    if parts := [f"{counted(int(n), 'event')} {why}" for why, n in unused.items() if n]:
        lines.append(f"  Modelled but not kept: {listed(parts)}.")
    reports = _reports(record["subjects"][subject] for subject in table["subject"].unique())
    for step, n in unmatched_rows(reports).items():
        lines.append(f"  No match for {step}: {counted(n, 'row')}.")
    if n_fitted < n_subjects:
        subjects = counted(n_subjects - n_fitted, "subject")
        lines.append(f"  Up to date and not fitted again: {subjects}.")
    return "\n".join(lines)


def first_level(entries: Mapping[str, Entry]) -> FirstLevel:
    """How these subjects were fitted."""
    reports = _reports(entries.values())
    used = [entry["settings"] for entry in entries.values() if "settings" in entry]
    return {
        "settings": [model for number, model in enumerate(used) if model not in used[:number]],
        "confounds": sorted({len(report["confounds"]) for report in reports}),
        "left_out": [item for name, entry in entries.items() for item in _left_out(name, entry)],
        "warnings": _warnings(reports, {}),
        "runs": facts_of_runs(reports),
    }


def _left_out(subject: str, entry: Entry) -> list[dict[str, Any]]:
    lost = [{"run": run, "reason": why} for run, why in entry.get("left_out", {}).items()]
    lost += [{"reason": f"failed: {entry['error']}"}] if "error" in entry else []
    for report in entry.get("runs", ()):
        events = Counter(event["reason"] for event in report["dropped_events"])
        for noun, counts in (("events", events), ("features", report.get("dropped_features", {}))):
            lost += [{"run": report["name"], noun: n, "reason": r} for r, n in counts.items() if n]
    return [{"subject": subject} | item for item in lost]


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


def _warnings(reports: Sequence[dict[str, Any]], left_out: Mapping[str, str]) -> list[str]:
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
