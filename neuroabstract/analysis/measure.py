"""The declaration of a measure, from which its command, tables, figures and report follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from neuroabstract.analysis.options import Options, TestOptions
from neuroabstract.analysis.plan import Plan, check_crossed
from neuroabstract.analysis.sample import Sample
from neuroabstract.core import catalogue
from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import Option, P, R, T, declarations, takes
from neuroabstract.core.errors import InputError, check_choice, named
from neuroabstract.core.measure import Description, described
from neuroabstract.core.options import OVER_NEIGHBOURS, CorrectionOptions
from neuroabstract.inference.engine import Scores

if TYPE_CHECKING:
    from neuroabstract.analysis.loop import Analysis


@dataclass(frozen=True, eq=False, kw_only=True)
class Measure(Description):
    """Something that is computed in every region.

    Attributes
    ----------
    plan
        Sets it up for one sample: `on_geometry(function)`, or `on_folds()` for a classifier.
    pooled
        From some subjects' scores to the columns that are not plain means of theirs.
    conclude
        Adds to a finished analysis what is particular to this measure.
    shows_geometry
        Whether its result has the group's geometry, as tables and figures.
    beside
        Whether the signal and the group's geometry are gathered beside it.
    nulls, nulls_across_subjects
        How its labels can be shuffled, the default first.
    refuses
        Options that it has no use for, with the reason.
    """

    plan: Callable[["Measure", Sample, Any], Plan]
    pooled: Callable[[Sequence[Scores]], dict[str, Floats]] = lambda each: {}
    conclude: Callable[["Analysis"], None] = lambda analysis: None
    shows_geometry: bool = False
    beside: bool = True
    nulls: tuple[str, ...] = ()
    nulls_across_subjects: tuple[str, ...] = ()
    levels: tuple[str, ...] = ("subject", "group-mean", "pseudo-population")
    corrections: tuple[str, ...] = ("step-down", "max", *OVER_NEIGHBOURS)
    options: type[Options] = Options
    refuses: Mapping[str, str] = field(default_factory=dict)
    examples: tuple[str, ...] = ("sub-*.npy --conditions conditions.tsv --factors finger,hand",)

    def public(self, options: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
        """Give its public function the keywords. Naming their class again shows them to mypy."""
        return takes(options, self.name, self.offered)

    def planned(self, sample: Sample, options: Options) -> Plan:
        """Check that the design and the options suit it, and set it up."""
        if options.test == "random-effects" and self.chance is None:
            raise InputError(
                f"{self.name} has no chance level for a t-test to compare it with. "
                f"Leave out {named('test')}."
            )
        check_choice("level", options.level, self.levels)
        check_choice("correction", options.correction, self.corrections)
        if self.about_abstraction:
            check_crossed(sample, self.name.upper())
        return self.plan(self, sample, options)

    def null(self, options: TestOptions) -> str:
        """The null that was asked for, or else the default at that level."""
        nulls = self.nulls_across_subjects if options.level == "across-subjects" else self.nulls
        if not nulls:
            return "sign flips" if self.tests else "none"
        check_choice("null", null := options.null or nulls[0], nulls)
        return null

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
