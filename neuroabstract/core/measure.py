"""What a result needs to know of its measure, to be summarised, drawn and described."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from neuroabstract.core import catalogue
from neuroabstract.core.declared import Declared
from neuroabstract.core.errors import InputError
from neuroabstract.core.record import Naming, RegionRecord


@dataclass(frozen=True, eq=False, kw_only=True)
class Description:
    """The words of a measure, and what its values mean.

    Attributes
    ----------
    name, column
        Of its command and files, and of its values in their tables.
    title, label, short
        For headings, for an axis, and for a line of the summary (by default the column).
    meaning
        A sentence on what it is, for a reader who does not know it.
    claim
        What a significant target is called, unless it is `about_abstraction`.
    chance
        The value that means no effect, the column that holds it, or None if there is none.
    two_sided
        Whether a value below chance is a finding too.
    accuracies
        The columns that are shares of correct answers, and so get an interval.
    about_abstraction
        Whether it should stay at chance under a conjunctive code.
    averages_runs
        Whether it sees only means over runs, in which a run's baseline cancels.
    methods, references
        Its sentence, which may name options in braces, or a function of the record that gives it.
        And what that cites beyond the report's own list, each as `Author year, title`.
    extras
        Further columns to map, each with its label and its sentence.
    """

    name: str
    column: str
    title: str
    label: str
    short: str = ""
    meaning: str
    claim: str = "significant"
    chance: float | str | None
    two_sided: bool = False
    accuracies: tuple[str, ...] = ()
    about_abstraction: bool = False
    averages_runs: bool = True
    options: type[Declared]
    methods: str | Callable[[RegionRecord], str]
    references: tuple[str, ...] = ()
    extras: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def naming(self) -> Naming:
        """As a record holds it."""
        return Naming(name=self.name, column=self.column, title=self.title, label=self.label)


def described(name: str) -> Description:
    """The measure with this name."""
    if name not in catalogue.MEASURES:
        raise InputError(f"This release has no measure '{name}'. Upgrade neuroabstract.")
    return catalogue.load(catalogue.MEASURES[name][0])
