"""The declaration of a measure, from which its command, tables, figures and report follow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from neuroabstract.analysis.options import Options
from neuroabstract.core import catalogue
from neuroabstract.core.declared import Option, P, R, T, declarations, takes
from neuroabstract.core.measure import Description, described
from neuroabstract.core.options import OVER_NEIGHBOURS, CorrectionOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class Measure(Description):
    """Something that is computed in every region.

    Attributes
    ----------
    bind
        Sets it up for one sample: `bind(measure, sample, options)` gives a `Scoring`.
    nulls, nulls_across_subjects
        How its labels can be shuffled, the default first.
    refuses
        Options that it has no use for, with the reason.
    """

    bind: Callable[..., Any]
    nulls: tuple[str, ...]
    nulls_across_subjects: tuple[str, ...] = ()
    levels: tuple[str, ...] = ("subject", "group-mean", "pseudo-population")
    corrections: tuple[str, ...] = ("step-down", "max", *OVER_NEIGHBOURS)
    options: type[Options] = Options
    refuses: Mapping[str, str] = field(default_factory=dict)
    examples: tuple[str, ...] = ("sub-*.npy --conditions conditions.tsv --factors finger,hand",)

    def public(self, options: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
        """Give its public function the keywords. Naming their class again shows them to mypy."""
        return takes(options, self.name, self.offered)

    @property
    def tests(self) -> tuple[str, ...]:
        """The tests that it allows, the default first. Each needs a null or a chance level."""
        over_subjects = () if self.chance is None else ("random-effects",)
        return ("permutation", *over_subjects, "prevalence") if self.nulls else over_subjects

    @property
    def offered(self) -> dict[str, Option]:
        """Its options, with its own choices, and with a reason on those that it lacks."""
        declared, refuses = dict(declarations(self.options)), dict(self.refuses)
        nulls = tuple(dict.fromkeys(self.nulls + self.nulls_across_subjects))
        narrowed = {"level": self.levels, "null": nulls, "correction": self.corrections}
        for name, choices in narrowed.items():
            declared[name] = replace(declared[name], choices=choices)
        if not self.nulls:
            reason = f"{self.name} has no null: no labels are shuffled."
            refuses |= dict.fromkeys(["null", "shuffle", "test"], reason)
            declared["correction"] = declarations(CorrectionOptions)["correction"]
            declared["test"] = replace(declared["test"], default=[*self.tests, "permutation"][0])
        if not self.tests:
            reason = f"{self.name} has no chance level and no null, so there is nothing to test."
            refuses |= dict.fromkeys({"test", *declarations(CorrectionOptions)} - {"seed"}, reason)
            declared["permutations"] = replace(declared["permutations"], default=0)
        if "pseudo-population" not in self.levels:
            refuses["pseudo_trials"] = f"{self.name} takes no pseudo-population."
        if len(self.levels) == 1:
            refuses["level"] = f"{self.name} has only the level {self.levels[0]}."
        if not any(self.name in preset for preset in catalogue.PRESETS.values()):
            refuses["preset"] = f"No paper's choices are known for {self.name}."
        return {key: replace(item, refusal=refuses.get(key, "")) for key, item in declared.items()}


def measure_named(name: str) -> Measure:
    """The declaration behind a command."""
    return cast(Measure, described(name))
