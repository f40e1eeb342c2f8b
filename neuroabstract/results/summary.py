"""An analysis of regions in a few lines."""

from typing import Any

import pandas as pd

from neuroabstract.core.axes import REGION, TEST, TIME, TRAIN, as_label
from neuroabstract.core.errors import counted, listed
from neuroabstract.core.record import unit_of
from neuroabstract.report.methods import shuffles_in_words
from neuroabstract.viz.view import View

_SIGNAL = "signal"


def summary(view: View) -> str:
    """What was measured, how it was tested, and a line per target."""
    record, unit = view.record, unit_of(view.record)
    size = counted(len(view.regions), "region")
    size += "" if view.undivided and len(view.axes) > 1 else f" ({record['region_set']['name']})"
    size += f" × {counted(len(view.axes[TIME]), 'time')}" if view.timed else ""
    size += f" × {len(view.axes[TRAIN]) ** 2:,} pairs of train and test" if view.transfers else ""
    lines = [f"{view.title}, {size}", record["method"]]
    width = max(map(len, view.targets))
    lines += ["  " + f"{name:<{width}}  {_finding(view, name)}".lstrip() for name in view.targets]
    counts = view.table["n_subjects"][view.table[view.column].notna()].astype(int)
    if len(counts) and counts.min() < len(record["subjects"]):
        span = " to ".join(map(str, dict.fromkeys([counts.min(), counts.max()])))
        lines.append(f"A score rests on {span} of the {unit}s (see n_subjects).")
    if "features" in record:
        lines.append(record["features"])
    lost = {
        noun: sum(entry.get(f"{noun}s", 0) for entry in record["left_out"])
        for noun in ("observation", "feature")
    }
    if parts := [counted(n, noun) for noun, n in lost.items() if n]:
        lines.append(f"Left out, summed over {unit}s: {listed(parts)}. The record says why.")
    return "\n".join(lines)


def _finding(view: View, target: str) -> str:
    rows, test = view.targets[target], view.record["tests"].get(target)
    if (scored := rows.dropna(subset=view.column)).empty:
        return "no score"
    if len(rows) == 1:
        row = scored.iloc[0].dropna()
        text = f"{view.short} {row[view.column]:{_form(view, 4)}}{_details(view, row)}"
    else:
        parts = [_count(view, rows)] if view.threshold else []
        parts += [_means(view, scored)] if view.transfers and len(view.regions) == 1 else []
        text = "; ".join([*parts, _largest(view, scored)])
    return f"{text} ({shuffles_in_words(test)})" if test else text


def _count(view: View, rows: pd.DataFrame) -> str:
    passed = rows[rows["significant"]]
    parts = [f"{len(passed):,} of {rows[view.column].count():,} significant"]
    if len(passed) and "cluster" in rows:
        parts.append(f"in {counted(passed['cluster'].nunique(), 'cluster')}")
    if len(passed) and view.timed and len(rows) == len(view.axes[TIME]):
        parts.append(f"at {_stretches(rows)}")
    return ", ".join(parts)


def _means(view: View, rows: pd.DataFrame) -> str:
    same = rows[TRAIN] == rows[TEST]
    on, off = rows[view.column][same].mean(), rows[view.column][~same].mean()
    chance = f" (chance {rows['chance'].mean():.3g})" if "chance" in rows else ""
    return f"mean {view.short} {on:.3f} where trained and {off:.3f} elsewhere{chance}"


def _largest(view: View, rows: pd.DataFrame) -> str:
    """The best three. Those of a transfer are tested away from where they were trained."""
    rows = rows[rows[TRAIN] != rows[TEST]] if view.transfers else rows
    size = rows[view.column].abs() if view.two_sided else rows[view.column]
    words, best = {REGION: "in", TRAIN: "from", TEST: "to", TIME: "at"}, []
    for row in rows.loc[size.nlargest(3).index].to_dict("records"):
        value = f"{row[view.column]:{_form(view)}}"
        where = [f"{words[key]} {as_label(row[key])}" for key in view.axes][view.undivided :]
        best.append(" ".join([row[REGION], value] if len(view.axes) == 1 else [value, *where]))
    return f"largest {'transfer' if view.transfers else view.short} {listed(best)}"


def _stretches(rows: pd.DataFrame) -> str:
    """The first and the last time of each run of significant ones."""
    runs = rows[rows["significant"]].groupby((~rows["significant"]).cumsum())[TIME]
    ends = runs.agg(["first", "last"]).to_numpy().tolist()
    return listed((" to ".join(map(as_label, dict.fromkeys(pair))) for pair in ends), 3)


def _form(view: View, places: int = 3) -> str:
    """Of the main value. A signal is in the data's units, and so may be of any size."""
    return ".3g" if view.record["settings"].get("measure") == _SIGNAL else f".{places}f"


def _details(view: View, row: "pd.Series[Any]") -> str:
    """What follows the value of a single region, and then what was compared beside it."""
    forms = {"chance": " (chance {:.3g})"} | _interval(view.column, _form(view))
    for name in view.measure.extras:
        form = ".3g" if name == _SIGNAL else ".3f"
        forms |= {name: f", {name} {{:{form}}}"} | _interval(name, form)
    forms |= {"prevalence": ", prevalence above {:.2f}", view.p: ", p = {:.3g}"}
    for name in _SIGNAL, "ps_cv":
        forms[f"{name}_{view.column}"] = f"; of {name} {{:.3g}}"
        forms[f"{name}_p"] = ", p = {:.3g}"
    return "".join(form.format(row[key]) for key, form in forms.items() if key in row)


def _interval(name: str, form: str) -> dict[str, str]:
    return {f"{name}_low": f" [{{:{form}}}", f"{name}_high": f", {{:{form}}}]"}
