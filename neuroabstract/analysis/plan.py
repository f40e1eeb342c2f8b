"""A measure, set up for the design of one sample before any data is read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Source
from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.axes import FACTOR, UNNAMED, Axis
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, errors_in, listed
from neuroabstract.core.regions import Places
from neuroabstract.geometry.grams import SubjectGrams
from neuroabstract.geometry.group import GroupGeometry
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.inference.second_level import SecondLevel


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """What the loop carries out. `on_geometry` and `on_folds` make one for most measures.

    Attributes
    ----------
    jobs
        From the subjects in turn to a job for each who is scored alone, and then for any pool.
    places
        From the input's regions and times to those of the result.
    null, movable
        The null. And from a target and a null to the keys of what it moves, in each tested subject.
    moves_cells
        Whether the null `free` lets any mean trade places with any other.
    qualify
        Adjusts one target's columns of the permutation test, where a finding depends on others.
    over_subjects
        Gives each target's columns, where the test over subjects is no t-test against chance.
    group, grams
        The group's geometry, which fills as the jobs are done. And the means to read that again.
    warnings, record
        What the design gives reason to say.
    """

    targets: Axis
    jobs: Callable[[Source], Iterator[Job]]
    places: Callable[[Places], Places] = lambda places: places
    null: str
    movable: Callable[[int, str], list[Ints]] = lambda target, null: []
    moves_cells: bool = False
    qualify: Callable[[dict[str, Floats], Places], dict[str, Floats]] = lambda columns, _: columns
    over_subjects: Callable[[SecondLevel, list[Scores]], list[dict[str, Floats]]] | None = None
    group: GroupGeometry | None = None
    grams: Callable[[Source], Iterable[SubjectGrams]] = lambda subjects: ()
    warnings: list[str] = field(default_factory=list)
    record: dict[str, object] = field(default_factory=dict)


def each_factor(design: Design) -> Axis:
    """The targets of a measure that has a value for each factor."""
    return Axis.of(FACTOR, design.factors)


def all_cells(design: Design) -> Axis:
    """The one target of a measure of all cells together."""
    return UNNAMED


def check_crossed(sample: Sample, measure: str) -> None:
    """Refuse a design in which no factor can be compared across contexts."""
    factors = sample.design.factors
    if len(factors) == 1:
        raise InputError(
            f"{measure} compares a factor across the levels of others, and only '{factors[0]}' is "
            "named. Give at least two factors."
        )
    if not any(has_pair(grid) for cells in sample.cells for grid in cells.grids):
        with errors_in(sample.subjects[0].table_origin):
            raise InputError(
                f"The factors {listed(factors)} are not crossed: no two levels of one occur "
                "together with two combinations of the others. Choose factors that are."
            )
