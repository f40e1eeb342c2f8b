"""An analysis of regions in a few lines."""

from typing import Any

import pandas as pd

from neuroabstract.core.axes import as_label
from neuroabstract.core.errors import counted, listed
from neuroabstract.core.regions import TIME
from neuroabstract.report.region_methods import shuffles_in_words
from neuroabstract.results.region_view import RegionView

_SIGNAL = "signal"


def summary(view: RegionView) -> str:
    """What was measured, how it was tested, and a line per factor."""
    record = view.record
    size = counted(len(view.places), "region")
    size += "" if view.undivided and len(view.axes) > 1 else f" ({record['region_set']['name']})"
    size += f" × {counted(len(view.axes[TIME]), 'time')}" if view.timed else ""
    size += f" × {len(view.axes['train']) ** 2:,} pairs of train and test" if view.transfers else ""
    lines = [f"{view.title}, {size}", record["method"]]
    width = max(map(len, view.factors))
    lines += ["  " + f"{f:<{width}}  {_finding(view, f)}".lstrip() for f in view.factors]
    counts = view.table["n_subjects"][view.table[view.column].notna()]
    if len(counts) and counts.min() < len(record["subjects"]):
        span = " to ".join(map(str, dict.fromkeys([counts.min(), counts.max()])))
        lines.append(f"A score rests on {span} of the {view.unit}s (see n_subjects).")
    if "features" in record:
        lines.append(record["features"])
    lost = {
        noun: sum(entry.get(f"{noun}s", 0) for entry in record["left_out"])
        for noun in ("observation", "feature")
    }
    if parts := [counted(n, noun) for noun, n in lost.items() if n]:
        lines.append(f"Left out, summed over {view.unit}s: {listed(parts)}. The record says why.")
    return "\n".join(lines)


def _finding(view: RegionView, factor: str) -> str:
    rows = view.shown[view.shown["factor"] == factor]
    scored, test = rows.dropna(subset=view.column), view.record["tests"].get(factor)
    if scored.empty:
        return "no score"
    name = (view.column == view.measure.column and view.measure.short) or view.column
    if len(rows) == 1:
        row = scored.iloc[0].dropna()
        text = f"{name} {row[view.column]:{_form(view, 4)}}{_details(view, row)}"
    else:
        parts = [_count(view, rows)] if view.threshold else []
        parts += [_means(view, scored, name)] if view.transfers and len(view.places) == 1 else []
        text = "; ".join([*parts, _largest(view, scored, name)])
    return f"{text} ({shuffles_in_words(test)})" if test else text


def _count(view: RegionView, rows: pd.DataFrame) -> str:
    passed = rows[rows["significant"]]
    parts = [f"{len(passed):,} of {rows[view.column].count():,} significant"]
    if len(passed) and "cluster" in rows:
        parts.append(f"in {counted(passed['cluster'].nunique(), 'cluster')}")
    if len(passed) and view.timed and len(view.regions) == len(view.axes[TIME]):
        parts.append(f"at {_stretches(rows)}")
    return ", ".join(parts)


def _means(view: RegionView, rows: pd.DataFrame, name: str) -> str:
    same = rows["train"] == rows["test"]
    on, off = rows[view.column][same].mean(), rows[view.column][~same].mean()
    chance = f" (chance {rows['chance'].mean():.3g})" if "chance" in rows else ""
    return f"mean {name} {on:.3f} where trained and {off:.3f} elsewhere{chance}"


def _largest(view: RegionView, rows: pd.DataFrame, name: str) -> str:
    """The best three. Those of a transfer are tested away from where they were trained."""
    if view.transfers:
        rows, name = rows[rows["train"] != rows["test"]], "transfer"
    size = rows[view.column].abs() if view.two_sided else rows[view.column]
    best = rows.loc[size.nlargest(3).index].to_dict("records")
    return f"largest {name} {listed(_placed(view, row) for row in best)}"


def _placed(view: RegionView, row: dict[Any, Any]) -> str:
    value = f"{row[view.column]:{_form(view)}}"
    if len(view.axes) == 1:
        return f"{row['place']} {value}"
    words = {"place": "in", "train": "from", "test": "to", TIME: "at"}
    keys = list(view.axes)[view.undivided :]
    return " ".join([value, *(f"{words[key]} {as_label(row[key])}" for key in keys)])


def _stretches(rows: pd.DataFrame) -> str:
    """The first and the last time of each run of significant ones."""
    runs = rows[rows["significant"]].groupby((~rows["significant"]).cumsum())[TIME]
    ends = runs.agg(["first", "last"]).to_numpy().tolist()
    return listed((" to ".join(map(as_label, dict.fromkeys(pair))) for pair in ends), 3)


def _form(view: RegionView, places: int = 3) -> str:
    """Of the main value. A signal is in the data's units, and so may be of any size."""
    return ".3g" if view.record["settings"].get("measure") == _SIGNAL else f".{places}f"


def _details(view: RegionView, row: "pd.Series[Any]") -> str:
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
