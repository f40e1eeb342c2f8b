"""What a table of participants says of the subjects, the test that calls for, and its words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import factorial, prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.declared import as_names
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, counted, joined, listed, named
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import Naming
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.linear import Model, has_full_rank
from neuroabstract.inference.second_level import SecondLevel
from neuroabstract.io.columns import comparable
from neuroabstract.io.conditions import read_conditions
from neuroabstract.io.names import bare_subject
from neuroabstract.io.tables import as_label, numbers, require_columns

Column: TypeAlias = "pd.Series[Any]"
"""Of the table. Once it is read, it is either categorical or of floats."""

_MISSING = {"n/a", "na", "<na>", "null"}


def rows_of(subjects: list[str], given: Any, columns: Sequence[str], path: Path) -> pd.DataFrame:
    """The rows of those subjects who are listed, in their order and under their own names."""
    is_table = isinstance(given, pd.DataFrame)
    table = given.reset_index(drop=True) if is_table else read_conditions(path, columns)
    table = table.rename(columns={"participant_id": SUBJECT})
    require_columns(table, [SUBJECT, *columns], path)
    labels = pd.Index(table[SUBJECT].astype(str).map(bare_subject))
    if not labels.is_unique:
        raise InputError(f"Subject {labels[labels.duplicated()][0]} has two rows. Keep one.")
    rows = labels.get_indexer(pd.Index(map(bare_subject, subjects)))
    if (rows < 0).all():
        raise InputError(f"None of subjects {listed(subjects, 3)} is listed. Name them alike.")
    table = table.iloc[rows[rows >= 0]].astype(object)
    return table.where(table.notna(), None).assign(**{SUBJECT: np.array(subjects)[rows >= 0]})


def as_groups(cells: Column, values: Sequence[Any] | None) -> Column:
    """The group of each row that has a value, or NaN if it is none of `values`.

    By default the groups are all of the column's values, in sorted order.
    """
    spelling = {comparable(value): as_label(str(value)) for value in cells.dropna().unique()}
    groups = as_names(values) or tuple(spelling[key] for key in sorted(spelling))
    keys, column = list(map(comparable, groups)), cells.name
    doubtful = not values and len(keys) > 2 and _MISSING & set(keys)
    if len(set(keys)) < max(2, len(keys)) or not set(keys) <= set(spelling) or doubtful:
        raise InputError(
            f"Name two values of column '{column}' or more, as in {column}=A,B. "
            f"It has {listed(sorted(spelling.values()))}."
        )
    text = cells.dropna().map(comparable)
    names = text[~text.isin(_MISSING - set(keys))].map(dict(zip(keys, groups, strict=True)))
    found = names.astype(pd.CategoricalDtype(list(groups)))
    if (sizes := found.value_counts(sort=False)).min() < 2:
        raise InputError(
            f"Group '{sizes.idxmin()}' of column '{column}' has one subject, and needs two. Name "
            f"the others, as in {column}=A,B, or use {named('score')} for numbers."
        )
    return found


def as_numbers(cells: Column, path: Path) -> Column:
    """NaN for a row that has none."""
    values = pd.Series(numbers(cells.to_frame(), path)[:, 0], cells.index, name=cells.name)
    return values.where(np.isfinite(values))


def as_covariate(rows: pd.DataFrame, column: str, path: Path) -> Column:
    """Numbers if the column has any number in it, and otherwise categories."""
    text = rows[column].map(comparable)
    has_number = pd.to_numeric(text.str.replace(",", "."), errors="coerce").notna().any()
    categories = text.mask(text.isin(_MISSING)).astype("category")
    values = as_numbers(rows[column], path) if has_number else categories
    if absent := rows[SUBJECT][values.isna()].tolist():
        raise InputError(
            f"The covariate '{column}' has no value for subject {listed(absent)}. Fill it in, or "
            "remove their row to leave them out."
        )
    return values


class BetweenSubjects:
    """A linear model, in which each group has its own variance. Pearson's r where that suffices.

    Parameters
    ----------
    predictor, covariates
        A value for each subject. The categories of a predictor are its `groups`.
    robust
        For a score: let the variance differ between subjects.

    Attributes
    ----------
    members : (n_sides, n_subjects)
        Who is in each group. For a score, all are on one side.
    statistic
        The column that holds the effect.
    """

    def __init__(self, predictor: Column, covariates: Sequence[Column], *, robust: bool) -> None:
        self.predictor, self._others, self._robust = predictor, covariates, robust
        self.groups = [] if predictor.dtype == float else predictor.cat.categories.tolist()
        self.members = np.array([predictor == name for name in self.groups] or [predictor.notna()])
        self.statistic = {0: "r", 2: "difference"}.get(len(self.groups), "f")
        self._sides = (" less " if len(self.groups) == 2 else ", ").join(self.groups)
        self._in_model = bool(covariates or self.groups or robust)
        if len(predictor) < 3 or len(predictor) <= _design(*covariates, predictor).shape[1]:
            raise InputError(
                f"{counted(len(predictor), 'subject')} with a value of '{predictor.name}' cannot "
                f"support the model. Give more subjects, or fewer {named('covariates')}."
            )
        for n, term in enumerate(terms := [predictor, *covariates]):
            if term.nunique() < 2 or not has_full_rank(_design(*terms[: n + 1])):
                cause = f"follows from {joined(other.name for other in terms[:n])}"
                raise InputError(
                    f"Column '{term.name}' {'is constant' if term.nunique() < 2 else cause}, so it "
                    "can explain nothing of its own. Leave it out, or name another."
                )
        self._design = _design(*covariates, predictor)

    def ask(self, tests: SecondLevel, sides: Floats) -> dict[str, Floats]:
        """Test (n_sides, n_subjects, n_regions) scores, where each subject is on one side."""
        scores = mean_of_scores(sides)
        if self._in_model:
            model = Model(self._design, 1, robust=self._robust)
            if self.groups:
                model = Model(self._design, len(self.groups) - 1, members=self.members)
            other = "r" if self.groups else "difference"
            return {k: v for k, v in tests.linear(scores, model).items() if not k.startswith(other)}
        return tests.correlation(scores, self.predictor.to_numpy())

    def __str__(self) -> str:
        if not self._in_model:
            return "Pearson's r, tested two-sided"
        test = "a two-sided t-test in a linear model"
        if self.groups:
            test = "Welch's F-test" if self.statistic == "f" else "Welch's two-sided t-test"
            test += " in a linear model" if self._others else ""
        terms = [f"{c.name}{'' if c.dtype == float else ' (as categories)'}" for c in self._others]
        return f"{test} that adjusted for {joined(terms)}" if terms else test

    def naming(self, measured: Naming) -> Naming:
        """Of the comparison of what was measured."""
        title = f"{measured['title']} by {self.predictor.name} ({self._sides})"
        label = f"{measured['label']}: {'F' if self.statistic == 'f' else 'difference'}"
        if not self.groups:
            title = f"{measured['title']} against {self.predictor.name}"
            label = "Partial correlation" if self._others else "Correlation"
        return Naming(name="compare", column=self.statistic, title=title, label=label)

    def method(self, options: CorrectionOptions) -> str:
        """One line on the test."""
        if options.fdr or not options.permutations:
            return f"By {self}. {'Correction: FDR.' if options.fdr else 'Uncorrected.'}"
        return f"By {self}, seed {options.seed}. Correction: {options.correction}."

    def sentences(self, options: CorrectionOptions) -> Iterator[str]:
        """For the methods."""
        letter, sizes = "F" if self.statistic == "f" else "t", joined(self.members.sum(axis=1))
        what = f"related to {self.predictor.name}"
        if self.groups:
            what = f"compared by {self.predictor.name} ({self._sides}; n = {sizes})"
        source = f"p came from the {letter} distribution"
        yield f"Subjects' scores were {what} with {self}, and {source}."
        if self.groups and options.permutations and not options.fdr:
            yield (
                "Since groups may differ in spread, the corrected p was the larger of that from "
                "permuting the subjects and that from flipping the signs of their residuals."
            )
        if self._robust and not self.groups:
            yield "Standard errors allowed for unequal variances (HC3; MacKinnon and White 1985)."
        if self._others and options.permutations and not options.fdr:
            yield (
                "Permutations moved the scores' residuals from the covariates, as Freedman and "
                "Lane proposed (Winkler et al. 2014)."
            )
        if letter == "F" and options.clusters and not options.fdr:
            yield "The statistic that formed clusters was the square root of F."

    def unreachable(self, options: CorrectionOptions) -> Iterator[str]:
        """A warning if there are too few distinct permutations."""
        counts, last = np.unique(self._design, axis=0, return_counts=True)[1], self._design[:, -1]
        n_orders = factorial(len(last)) // prod(map(factorial, counts.tolist()))
        if self.groups and not self._others:  # Groups of one size can trade names.
            n_orders //= prod(map(factorial, Counter(counts).values()))
        elif not self._others and np.allclose(np.sort(last), np.sort(-last)):
            n_orders //= 2
        floor = 1 / min(n_orders, options.permutations + 1)
        if floor > ALPHA and options.permutations and not options.fdr:
            yield (
                f"p_fwe cannot reach {ALPHA}: it cannot fall below {floor:.3g}. "
                "It needs more subjects or permutations."
            )


def _design(*terms: Column) -> Floats:
    """The intercept, and the centred columns of each term. Its last category is the reference."""
    parts = [term if term.dtype == float else pd.get_dummies(term).iloc[:, :-1] for term in terms]
    columns = np.column_stack(parts).astype(float)
    return np.column_stack([np.ones(len(columns)), columns - columns.mean(axis=0)])
