"""An analysis of regions in a few lines."""

from neuroabstract.core.axes import TIME, TRAIN
from neuroabstract.core.errors import counted, joined, listed
from neuroabstract.core.record import unit_of
from neuroabstract.report.findings import findings, limits
from neuroabstract.report.methods import groups_in_words, n_lost, shuffles_in_words
from neuroabstract.viz.view import View


def summary(view: View) -> str:
    """What was measured, what was found, and how it was tested."""
    record = view.record
    size = counted(len(view.regions), "region")
    size += "" if view.undivided and len(view.axes) > 1 else f" ({record['region_set']['name']})"
    size += f" × {counted(len(view.axes[TIME]), view.time.noun)}" if view.timed else ""
    size += f" × {len(view.axes[TRAIN]) ** 2:,} pairs of train and test" if view.transfers else ""
    lines = [f"{view.title}, {size}"]
    for claim, *rest in findings(view):
        lines += [f"  {claim}", *(f"    {sentence}" for sentence in rest)]
    drawn = joined(dict.fromkeys(map(shuffles_in_words, record["tests"].values())))
    lines += [*limits(view), record["method"] + (f" Used {drawn}." if drawn else "")]
    lines += filter(None, [groups_in_words(record), record.get("features")])
    if parts := [counted(n, noun) for noun, n in n_lost(record).items()]:
        lost = f"Left out, summed over {unit_of(record)}s: {listed(parts)}."
        lines.append(f"{lost} The record says why.")
    return "\n".join(lines)
