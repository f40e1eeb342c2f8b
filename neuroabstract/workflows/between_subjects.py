"""The test that a comparison of subjects calls for, and the words that describe it."""

from collections import Counter
from dataclasses import dataclass, replace
from math import factorial, prod

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.errors import joined
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import Naming
from neuroabstract.inference.correction import ALPHA
from neuroabstract.inference.linear import Model
from neuroabstract.inference.second_level import SecondLevel
from neuroabstract.workflows.participants import Predictor


@dataclass(frozen=True, eq=False)
class BetweenSubjects:
    """Welch's t or Pearson's r where they suffice, and otherwise the linear `model`.

    A `robust` test lets the variance differ between subjects, as Welch's always does.
    """

    predictor: Predictor
    covariates: pd.DataFrame
    model: Model

    @property
    def statistic(self) -> str:
        """The column that holds the effect."""
        return {0: "r", 2: "difference"}.get(len(self.predictor.groups), "f")

    def ask(self, tests: SecondLevel, sides: Floats, robust: bool = False) -> dict[str, Floats]:
        """Test (n_sides, n_subjects, n_regions) scores, where each subject is on one side."""
        scores, statistic = mean_of_scores(sides), self.statistic
        if not self._needs_model(robust):
            if statistic == "r":
                return tests.correlation(scores, self.predictor.values.astype(float))
            return tests.groups(scores, self.predictor.tested[:, 0])
        found = tests.linear(scores, replace(self.model, robust=robust))
        other = "difference" if statistic == "r" else "r"
        return {key: values for key, values in found.items() if not key.startswith(other)}

    def naming(self, measured: Naming) -> Naming:
        """Of the comparison of what was measured."""
        by = self.predictor
        title, label = f"against {by.column}", "Correlation"
        if self.statistic == "difference":
            title = f"by {by.column} ({' less '.join(by.groups)})"
            label = f"{measured['label']}: difference"
        elif by.groups:
            title, label = f"by {by.column} ({', '.join(by.groups)})", f"{measured['label']}: F"
        elif len(self.covariates.columns):
            label = "Partial correlation"
        title = f"{measured['title']} {title}"
        return Naming(name="compare", column=self.statistic, title=title, label=label)

    def method(self, options: CorrectionOptions, *, robust: bool) -> str:
        """One line on the test."""
        test = "Welch t-test" if self.predictor.groups else "Pearson correlation"
        if self._needs_model(robust):
            test = f"{'F' if self.statistic == 'f' else 't'}-test of a linear model"
            test += f" with {joined(self.covariates)}" if len(self.covariates.columns) else ""
        test += "" if self.statistic == "f" else ", two-sided"
        if options.fdr or not options.permutations:
            return f"{test}. {'Correction: FDR.' if options.fdr else 'Uncorrected.'}"
        return f"{test}, seed {options.seed}. Correction: {options.correction}."

    def sentences(self, options: CorrectionOptions, *, robust: bool) -> list[str]:
        """For the methods."""
        by, modelled = self.predictor, self._needs_model(robust)
        sizes = f"n = {joined(map(str, by.members.sum(axis=1)))}"
        what = {
            "r": f"related to {by.column}",
            "difference": f"compared by {by.column} ({' less '.join(by.groups)}; {sizes})",
            "f": f"compared by {by.column} ({joined(by.groups)}; {sizes})",
        }[self.statistic]
        letter = "F" if self.statistic == "f" else "t"
        test = "an F-test" if letter == "F" else "a two-sided t-test"
        if modelled:
            test += " in a linear model"
        else:
            test = "Welch's two-sided t-test" if by.groups else "Pearson's r, tested two-sided"
        terms = [
            name if column.dtype == float else f"{name} (as categories)"
            for name, column in self.covariates.items()
        ]
        test += f" that adjusted for {joined(terms)}" if terms else ""
        lines = [
            f"Subjects' scores were {what} with {test}, and p came from the {letter} distribution."
        ]
        if modelled and robust:
            lines.append(
                "Standard errors allowed for unequal variances (HC3; MacKinnon and White 1985)."
            )
        if terms and options.permutations and not options.fdr:
            lines.append(
                "Permutations moved the scores' residuals from the covariates, as Freedman and "
                "Lane proposed (Winkler et al. 2014)."
            )
        if letter == "F" and options.clusters and not options.fdr:
            lines.append("The statistic that formed clusters was the square root of F.")
        return lines

    def unreachable(self, options: CorrectionOptions) -> list[str]:
        """A warning if there are too few distinct permutations."""
        design = self.model.design
        counts = np.unique(design, axis=0, return_counts=True)[1].tolist()
        if len(self.covariates.columns):
            n_alike = 1
        elif self.predictor.groups:  # Groups of one size can trade names.
            n_alike = prod(map(factorial, Counter(counts).values()))
        else:
            n_alike = 1 + np.allclose(np.sort(design[:, -1]), np.sort(-design[:, -1]))
        n_orders = factorial(len(design)) // prod(map(factorial, counts)) // n_alike
        floor = 1 / min(n_orders, options.permutations + 1)
        if options.fdr or not options.permutations or floor <= ALPHA:
            return []
        return [
            f"p_fwe cannot reach {ALPHA}: it cannot fall below {floor:.3g}. "
            "It needs more subjects or permutations."
        ]

    def _needs_model(self, robust: bool) -> bool:
        has_covariates = len(self.covariates.columns) > 0
        return has_covariates or self.statistic == "f" or (robust and self.statistic == "r")
