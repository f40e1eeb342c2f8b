"""The test that a comparison of subjects calls for, and the words that describe it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import factorial, prod
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.core.errors import InputError, counted, joined, named
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import Naming
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.linear import Model, has_full_rank
from neuroabstract.inference.second_level import SecondLevel


@dataclass(frozen=True, eq=False)
class BetweenSubjects:
    """Welch's t or Pearson's r where they suffice, and otherwise a linear model.

    Attributes
    ----------
    predictor, covariates
        Named columns with a value for each subject. The categories of a predictor are its groups.
    robust
        Let the variance differ between subjects, as Welch's test always does.
    """

    predictor: "pd.Series[Any]"
    covariates: Sequence["pd.Series[Any]"]
    robust: bool = False

    def __post_init__(self) -> None:
        design = _design(*self.covariates, self.predictor)
        if len(design) <= design.shape[1]:
            raise InputError(
                f"{counted(len(design), 'subject')} cannot support a model of {design.shape[1]} "
                f"columns. Give fewer {named('covariates')}, or ones with fewer categories."
            )
        for covariate in self.covariates:
            if not has_full_rank(_design(covariate, self.predictor)):
                raise InputError(
                    f"The covariate '{covariate.name}' tells the same as '{self.predictor.name}', "
                    "so their effects cannot be told apart. Leave it out."
                )
        if not has_full_rank(design):
            terms = joined(term.name for term in (*self.covariates, self.predictor))
            raise InputError(f"Of {terms}, one follows from the others. Leave out a covariate.")

    @property
    def groups(self) -> list[str]:
        """Their names. Empty for a score."""
        return [] if self.predictor.dtype == float else self.predictor.cat.categories.tolist()

    @property
    def members(self) -> Bools:
        """(n_sides, n_subjects): who is in each group. For a score, all are on one side."""
        everyone = np.ones((1, len(self.predictor)), bool)
        return pd.get_dummies(self.predictor).to_numpy().T if self.groups else everyone

    @property
    def statistic(self) -> str:
        """The column that holds the effect."""
        return {0: "r", 2: "difference"}.get(len(self.groups), "f")

    def ask(self, tests: SecondLevel, sides: Floats) -> dict[str, Floats]:
        """Test (n_sides, n_subjects, n_regions) scores, where each subject is on one side."""
        scores = mean_of_scores(sides)
        if not self._needs_model:
            if self.groups:
                return tests.groups(scores, self.members[0].astype(float))
            return tests.correlation(scores, self.predictor.to_numpy())
        design, n_tested = _design(*self.covariates, self.predictor), max(1, len(self.groups) - 1)
        found = tests.linear(scores, Model(design, n_tested, self.robust))
        other = "r" if self.groups else "difference"
        return {key: values for key, values in found.items() if not key.startswith(other)}

    def naming(self, measured: Naming) -> Naming:
        """Of the comparison of what was measured."""
        title = f"by {self.predictor.name} ({self._sides})"
        label = f"{measured['label']}: {'F' if self.statistic == 'f' else 'difference'}"
        if not self.groups:
            title = f"against {self.predictor.name}"
            label = "Partial correlation" if self.covariates else "Correlation"
        title = f"{measured['title']} {title}"
        return Naming(name="compare", column=self.statistic, title=title, label=label)

    def method(self, options: CorrectionOptions) -> str:
        """One line on the test."""
        if options.fdr or not options.permutations:
            return f"By {self._test}. {'Correction: FDR.' if options.fdr else 'Uncorrected.'}"
        return f"By {self._test}, seed {options.seed}. Correction: {options.correction}."

    def sentences(self, options: CorrectionOptions) -> Iterator[str]:
        """For the methods."""
        letter, sizes = "F" if self.statistic == "f" else "t", joined(self.members.sum(axis=1))
        what = f"related to {self.predictor.name}"
        if self.groups:
            what = f"compared by {self.predictor.name} ({self._sides}; n = {sizes})"
        yield (
            f"Subjects' scores were {what} with {self._test}, and p came from the {letter} "
            "distribution."
        )
        if self.robust and self._needs_model:
            yield "Standard errors allowed for unequal variances (HC3; MacKinnon and White 1985)."
        if self.covariates and options.permutations and not options.fdr:
            yield (
                "Permutations moved the scores' residuals from the covariates, as Freedman and "
                "Lane proposed (Winkler et al. 2014)."
            )
        if letter == "F" and options.clusters and not options.fdr:
            yield "The statistic that formed clusters was the square root of F."

    def unreachable(self, options: CorrectionOptions) -> Iterator[str]:
        """A warning if there are too few distinct permutations."""
        design = _design(*self.covariates, self.predictor)
        counts = np.unique(design, axis=0, return_counts=True)[1].tolist()
        if self.covariates:
            n_alike = 1
        elif self.groups:  # Groups of one size can trade names.
            n_alike = prod(map(factorial, Counter(counts).values()))
        else:
            n_alike = 1 + np.allclose(np.sort(design[:, -1]), np.sort(-design[:, -1]))
        n_orders = factorial(len(design)) // prod(map(factorial, counts)) // n_alike
        floor = 1 / min(n_orders, options.permutations + 1)
        if floor > ALPHA and options.permutations and not options.fdr:
            yield (
                f"p_fwe cannot reach {ALPHA}: it cannot fall below {floor:.3g}. "
                "It needs more subjects or permutations."
            )

    @property
    def _sides(self) -> str:
        return (" less " if self.statistic == "difference" else ", ").join(self.groups)

    @property
    def _needs_model(self) -> bool:
        return bool(self.covariates) or self.statistic == "f" or (self.robust and not self.groups)

    @property
    def _test(self) -> str:
        if not self._needs_model:
            return "Welch's two-sided t-test" if self.groups else "Pearson's r, tested two-sided"
        test = f"{'an F' if self.statistic == 'f' else 'a two-sided t'}-test in a linear model"
        terms = [
            c.name if c.dtype == float else f"{c.name} (as categories)" for c in self.covariates
        ]
        return f"{test} that adjusted for {joined(terms)}" if terms else test


def _design(*terms: "pd.Series[Any]") -> Floats:
    """The intercept, and the centred columns of each term. Its last category is the reference."""
    parts = [term if term.dtype == float else pd.get_dummies(term).iloc[:, :-1] for term in terms]
    columns = np.column_stack(parts).astype(float)
    return np.column_stack([np.ones(len(columns)), columns - columns.mean(axis=0)])
