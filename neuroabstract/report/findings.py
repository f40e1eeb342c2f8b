"""What an analysis of regions found, in plain sentences. The summary and the report share them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from neuroabstract.core import claims
from neuroabstract.core.axes import REGION, TEST, TIME, TRAIN, as_label, target_noun
from neuroabstract.core.errors import counted, joined, listed
from neuroabstract.core.record import unit_of
from neuroabstract.inference.correction import ALPHA
from neuroabstract.viz.view import STRONG, WEAK, View

_SIGNAL, _REVERSED = "signal", "p_reversed_fwe"
_PLAIN = _SIGNAL, "variance", "effective_features"
_BESIDE = "Beside it, "
_MOST_NAMED = 4


def findings(view: View, *, brief: bool = False) -> list[list[str]]:
    """For each target that is shown: its claim, its size and, unless `brief`, its other columns."""
    each = (_of_target(view, target) for target in view.shown)
    found = [[x for x in own if not (brief and x.startswith(_BESIDE))] for own in each]
    if n := len(view.targets) - len(view.shown):
        rest = [
            rows["significant"].any() for t, rows in view.targets.items() if t not in view.shown
        ]
        noun = target_noun(view.record["axes"]["targets"], plural=True)
        found.append([f"Of the {n:,} other {noun}, {sum(rest) or 'none'} had a finding."])
    return found


def limits(view: View) -> Iterator[str]:
    """What the findings cannot speak for."""
    record, settings, unit = view.record, view.record["settings"], unit_of(view.record)
    if not view.threshold:
        return
    narrow = [t for t in view.shown if view.about_abstraction and t not in view.reaching]
    if narrow:
        whose = f"For {joined(narrow)}, p" if view.reaching else "The p"
        why = "the design has too few levels and contexts to speak for others"
        if settings.get("contexts") == "fixed":
            why = "they were taken to be the only ones of interest"
        elif settings.get("null"):
            why = f"the null {settings['null']} says nothing of others"
        yield f"{whose} holds for these contexts alone: {why}."
    kinds = {kind for test in record["tests"].values() for kind in test.get("kinds", ())}
    if kinds & {claims.CHANCE, claims.OWN_CONTEXTS, claims.JACKKNIFE}:
        yield f"Where a p comes from within a few {unit}s, it speaks only for those."
    if settings.get("correction") == "cluster" and view.p == "p_fwe":
        yield "A corrected p is that of a whole cluster, and not of its edges or any one place."
    counts = view.table["n_subjects"][view.table[view.column].notna()].astype(int)
    if len(counts) and counts.min() < len(record["subjects"]):
        span = " to ".join(map(str, dict.fromkeys([counts.min(), counts.max()])))
        yield f"A score rests on {span} of the {unit}s (see n_subjects)."


def _of_target(view: View, target: str) -> Iterator[str]:
    rows = view.targets[target].dropna(subset=view.column)
    subject = target or "The result"
    if rows.empty:
        yield f"{subject} has no score."
        return
    if not (view.about_abstraction or view.claims[STRONG] == "decodable"):
        subject = f"The {view.short} for {target}" if target else f"The {view.short}"
    tested = bool(view.threshold and rows[view.p].notna().any())
    reasons = [e["reason"] for e in view.record.get("not_computed", ()) if _is_of(e, "p", target)]
    verdict = f"{subject} cannot be tested: {reasons[0]}." if reasons else ""
    if len(view.targets[target]) == 1:
        row = rows.iloc[0].dropna()
        value = _value(view, row)
        value = value if tested and subject != target else f"{view.short} {value}"
        if tested:
            yield f"{subject} is {_verdict(view, target, row)}: {value}, {_p(view, target, row)}."
        else:
            yield f"{target}: {value}." if target else f"{value[0].upper()}{value[1:]}."
            yield from filter(None, [verdict])
        yield from _beside(view, row)
        return
    if tested:
        verdict = (_transfers if view.transfers else _claims)(view, subject, target, rows)
    size = [*_means(view, rows), *_largest(view, rows, tested=tested)]
    yield from (
        [verdict, *size]
        if verdict
        else [f"For {target}, t{size[0][1:]}" if target else size[0], *size[1:]]
    )


def _is_of(entry: dict[str, Any], column: str, target: str) -> bool:
    return entry.get("column") == column and entry.get("factor") == target


def _verdict(view: View, target: str, row: "pd.Series[Any]") -> str:
    """Of a single site."""
    words = view.claims_of(target)
    if row["tier"] and row["tier"] < max(words):
        return f"{words[row['tier']]}, but not shown to be {words[STRONG]}"
    if row["tier"]:
        return words[row["tier"]]
    if row.get(_REVERSED, 1) <= ALPHA:
        return "reversed between contexts"
    return (
        f"not {'' if view.claims[STRONG] == 'significant' else 'shown to be '}{words[min(words)]}"
    )


def _p(view: View, target: str, row: "pd.Series[Any]") -> str:
    aligned = f" (aligned: p = {row[view.p_aligned]:.3g})" if target in view.reaching else ""
    return f"p = {row[view.p]:.3g}{aligned}"


def _claims(view: View, subject: str, target: str, rows: pd.DataFrame) -> str:
    """Of many sites: each claim, the strongest first, with where it holds."""
    words = view.claims_of(target)
    parts = [f"{words[tier]} {_where(view, rows, rows['tier'] >= tier)}" for tier in words]
    if parts[1:] and (rows["tier"] != WEAK).all() and rows["significant"].any():
        del parts[1]  # What is abstract is aligned.
    elif not rows["significant"].any():
        parts = parts[-1:]
    if _REVERSED in rows and (turned := rows[_REVERSED] <= ALPHA).any():
        parts.append(f"reversed {_where(view, rows, turned)}")
    return f"{subject} is {', and '.join(parts)}."


def _where(view: View, rows: pd.DataFrame, hit: "pd.Series[bool]") -> str:
    passed, n = rows[hit], rows[REGION].nunique()
    regions = counted(n, "region") + " with a score" * (n < len(view.regions))
    if len(view.regions) == 1:
        words = f"at {len(passed) or 'none'} of {counted(len(rows), view.time.noun)}"
        words += " with a score" * (len(rows) < len(view.axes[TIME]))
        return f"{words} ({_stretches(view, rows, hit)})" if len(passed) else words
    if passed.empty:
        return f"in none of {regions}"
    names = passed.sort_values("strength", ascending=False)[REGION].unique()
    words = f"in {len(names):,} of {regions}"
    if not (view.footprint and view.footprint.dense):
        words += f" ({listed(names, _MOST_NAMED)})"
    if view.timed:
        first, last = passed[TIME].min(), passed[TIME].max()
        words += f" {'at' if first == last else 'within'} {view.time.words(first, last)}"
    if "cluster" in passed and passed["cluster"].all() and hit.equals(rows["tier"] == STRONG):
        words += f", as {counted(passed['cluster'].nunique(), 'cluster')}"
    return words


def _stretches(view: View, rows: pd.DataFrame, hit: "pd.Series[bool]") -> str:
    ends = rows[hit].groupby((~hit).cumsum())[TIME].agg(["first", "last"]).to_numpy().tolist()
    return listed((view.time.words(*pair) for pair in ends), 3)


def _transfers(view: View, subject: str, target: str, rows: pd.DataFrame) -> str:
    """Only a pair that differs in train and test shows a transfer."""
    same, passed = rows[TRAIN] == rows[TEST], rows["significant"]
    summed = [f"{key}s" for key in (REGION, TIME) if len(view.axes.get(key, ())) > 1]
    words = f"{target} transfers for {(passed & ~same).sum():,} of {counted((~same).sum(), 'pair')}"
    words += f" of {view.slices}" + (f", counted over {joined(summed)}" if summed else "")
    if same.any():
        words += f", and is decodable in {(passed & same).sum():,} of {same.sum():,} where trained"
    return f"{words}."


def _means(view: View, rows: pd.DataFrame) -> Iterator[str]:
    if view.transfers and len(view.regions) == 1:
        means = rows[view.column].groupby(rows[TRAIN] != rows[TEST]).mean()
        places = {False: "where trained", True: "elsewhere"}
        parts = joined(f"{mean:.3f} {places[bool(key)]}" for key, mean in means.items())
        chance = f" (chance {rows['chance'].mean():.3g})" if "chance" in rows else ""
        yield f"The mean {view.short} is {parts}{chance}."


def _largest(view: View, rows: pd.DataFrame, *, tested: bool) -> Iterator[str]:
    """Among the findings, if there are any. A transfer counts only away from its training."""
    away = rows[rows[TRAIN] != rows[TEST]] if view.transfers else rows
    rows = away if len(away) else rows
    best = rows[rows["tier"] == rows["tier"].max()]
    row = best.loc[best["strength"].idxmax()].dropna()
    where = [f"in {row[REGION]}"] * (not view.undivided)
    if view.transfers:
        name = view.time.words if view.across == TIME else as_label
        where.append(f"from {name(row[TRAIN])} to {name(row[TEST])}")
    where += [f"at {view.time.words(row[TIME])}"] if view.timed else []
    kind = f"Where it is {view.claims[row['tier']]}, the" if row["tier"] else "The"
    doubt = ", and is not significant" if tested and not row["tier"] else ""
    noun = view.short + " of a transfer" * (view.transfers and len(away) > 0)
    yield f"{kind} largest {noun} is {_value(view, row)}, {' '.join(where)}{doubt}."
    yield from _beside(view, row)


def _value(view: View, row: "pd.Series[Any]") -> str:
    """A signal is in the data's units, and so may be of any size."""
    form = ".3g" if view.record["settings"].get("measure") == _SIGNAL else ".3f"
    chance = f" (chance {row['chance']:.3g})" if "chance" in row else ""
    return f"{_with_interval(row, view.column, form)}{chance}"


def _beside(view: View, row: "pd.Series[Any]") -> Iterator[str]:
    """The other columns of a site, under the names that the table gives them."""
    forms = {name: ".3g" if name in _PLAIN else ".3f" for name in view.measure.extras}
    parts = [f"{name} is {_with_interval(row, name, forms[name])}" for name in forms if name in row]
    parts += [f"prevalence is above {row['prevalence']:.2f}"] if "prevalence" in row else []
    for name in (_SIGNAL, "ps_cv"):
        if (key := f"{name}_{view.column}") in row:
            p = f" (p = {row[f'{name}_p']:.3g})" if f"{name}_p" in row else ""
            parts.append(f"{key} is {row[key]:.3g}{p}")
    if parts:
        yield f"{_BESIDE}{joined(parts)}."


def _with_interval(row: "pd.Series[Any]", name: str, form: str) -> str:
    ends = [f"{row[key]:{form}}" for key in (f"{name}_low", f"{name}_high") if key in row]
    return f"{row[name]:{form}}" + (f" [{', '.join(ends)}]" if len(ends) == 2 else "")
