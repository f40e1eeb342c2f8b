"""The depth of a network beside the hierarchy of the cortex: the options, call and result."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from neuroabstract.core.declared import REQUIRED, option, takes
from neuroabstract.core.errors import InputError, counted, joined, listed, named, warn
from neuroabstract.core.limits import MAX_SPINS
from neuroabstract.core.options import PathLike, PresetOption, SeedOption
from neuroabstract.core.record import Record
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.record import paths_among
from neuroabstract.regions.builtin import GRADIENTS, is_builtin, read_gradient
from neuroabstract.results.result import Result, made_from
from neuroabstract.studies.cpro.hierarchy import statistics
from neuroabstract.studies.cpro.hierarchy.sources import brain_source, network_sources, side_by_side

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class HierarchyOptions(SeedOption, PresetOption):
    """See `hierarchy`."""

    brain: Result | PathLike = option(
        REQUIRED,
        "A result of ps: in the Glasser parcels, in cabnp or systems, or in any regions that are "
        "given an order.",
        flag="--brain",
        recorded=False,
    )
    network: Result | PathLike | None = option(
        None,
        "A result of `ann layers`, which brings its untrained networks. Or one of ps on a model's "
        "layers, in order, with a subject per seed.",
        flag="--network",
        recorded=False,
    )
    _: KW_ONLY
    untrained: Result | PathLike | None = option(
        None, "With your own model: the same layers before training, in any order.", recorded=False
    )
    order: Sequence[str] = option((), "The brain's regions to follow, from first to last.")
    gradient: PathLike = option(
        GRADIENTS[0],
        "visual-motor (the paper's), principal (from the senses to the default network), a CIFTI "
        "or GIFTI map, or a table with the columns `region` and `gradient`.",
    )
    gradient_map: int | None = option(None, "Which map of that file, from 1, if it has several.")
    permutations: int = option(1000, "The number of spins of the cortex.", span=(1, MAX_SPINS))


class HierarchyRecord(Record):
    """A built-in gradient has sources to cite."""

    builtin_gradient: bool


@takes(HierarchyOptions)
def hierarchy(options: HierarchyOptions) -> Result:
    """Follow PS over the cortex's systems or over regions in order, and over a network's layers.

    The preset normalises as (PS - min) / max, and judges systems by the plain t-test.

    Returns
    -------
    A result with the table `hierarchy`, which has a row for each source, factor and stage. Others
    end in `_values`, `_pairs`, `_tests`, for parcels `_gradient`, and for networks
    `_correspondence`.

    Examples
    --------
    >>> na.hierarchy("ps", permutations=20).table["stage"].unique().tolist()
    ['sensory', 'association', 'motor']
    """
    gradient = read_gradient(options.gradient, options.gradient_map)
    brain = brain_source(options.brain, options.order, gradient)
    if "gradient" not in brain.values and options.gradient != GRADIENTS[0]:
        raise InputError(f"Only Glasser parcels lie on a gradient. Leave out {named('gradient')}.")
    sources = {"brain": brain} | network_sources(options.network, options.untrained)
    values, pairs, cautions = side_by_side(sources)
    tables = statistics.scores(values, pairs, published=bool(options.preset))
    tables |= statistics.tests(values, options.permutations, options.seed)
    results = [source.result for source in sources.values()]
    warn(cautions)
    record = HierarchyRecord(
        simulated=any(result.record["simulated"] for result in results),
        inputs=paths_among(options.brain, options.network, options.untrained),
        made_from=made_from(*results),
        settings=options.settings() | {"gradient": str(options.gradient)},
        builtin_gradient=is_builtin(options.gradient),
        warnings=cautions,
    )
    return HierarchyResult(tables, record)


class HierarchyResult(Result):
    """See `hierarchy`."""

    record: HierarchyRecord
    _options = HierarchyOptions
    kinds = "systems", "pairs"

    def __repr__(self) -> str:
        stages = "Regions" if self.record["settings"]["order"] else "Systems"
        p = "p_spin" if self._is_map and not self.record["settings"]["preset"] else "p"
        lines, rule = [], f"differ where {p} ≤ {ALPHA}, uncorrected"
        if not (tested := self._count("brain") > 1):
            rule = "are not tested, since that needs a score for each of several subjects"
        tests = self.tables["hierarchy_tests"].query(f"source == 'brain' and {p} <= {ALPHA}")
        for factor, rows in self.table.groupby("factor", sort=False):
            highest = rows.sort_values("ps", ascending=False).groupby("source")["stage"].first()
            differing = tests.loc[tests["factor"] == factor, ["first", "second", "t"]].to_numpy()
            orders = [f"{a} > {b}" if t > 0 else f"{b} > {a}" for a, b, t in differing]
            found = listed(orders) if orders else f"no difference between {stages.lower()}"
            line = f"  {factor}: {found if tested else 'the brain peaks in ' + highest['brain']}"
            if "trained" in highest:
                line += f"; the network peaks in {highest['trained']}"
            lines.append(line)
        return "\n".join([self._title(), f"{stages} {rule}.", *lines, *self._correspondence()])

    @property
    def _is_map(self) -> bool:
        return "hierarchy_gradient" in self.tables

    def _count(self, source: str) -> int:
        """Its parcels, subjects or seeds."""
        values = self.tables["hierarchy_values"]
        return values["unit"][values["source"] == source].nunique()

    def _correspondence(self) -> Iterator[str]:
        if not self._count("trained"):
            return
        mean = self.tables["hierarchy_correspondence"].iloc[-1]
        p = "p_spin" if self._is_map else "p_subjects"
        line = f"Correspondence over factors: r = {mean['r']:.3f}, {p} = {mean[p]:.3g}. Untrained "
        line += f"networks: r = {mean['r_untrained']:.3f}, p_untrained = {mean['p_untrained']:.3g}."
        yield line.replace("nan", "n/a")
        if not self._count("untrained"):
            yield "Without untrained networks, nothing shows that the match comes from training."
        elif self._count("trained") == self._count("untrained") == 1:
            yield "One network against one has no spread to test by. Give several untrained seeds."

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.studies.cpro.figures import plot_pairs, plot_systems

        if kind == "pairs":
            return plot_pairs(self.tables["hierarchy_pairs"], self._title())
        return plot_systems(self.tables["hierarchy_values"], self.record["settings"], self._title())

    def _methods(self) -> Iterator[str]:
        settings = self.record["settings"]
        if settings["order"]:
            yield f"We followed the regions {joined(settings['order'])}, in that order."
        else:
            yield (
                f"{'Parcels' if self._is_map else 'Regions'} were grouped into sensory, "
                "association and motor systems by their networks (Ji et al. 2019), as in Ito et "
                "al. 2022."
            )
        divisor = "maximum" if settings["preset"] else "range"
        yield f"Each factor's parallelism score, less its minimum, was divided by its {divisor}."
        if self._is_map:
            cited = " (Margulies et al. 2016; maps of Vos de Wael et al. 2020)"
            number = f" (map {settings['gradient_map']})" if settings["gradient_map"] else ""
            yield (
                "Systems were compared by two-sided t-tests over parcels, and scores were "
                f"correlated with the gradient {settings['gradient']}"
                f"{cited if self.record['builtin_gradient'] else number} and with an arch over it. "
                "To allow for spatial smoothness, these statistics were also tested against "
                f"{counted(settings['permutations'], 'spin')} of the cortex (Alexander-Bloch et "
                f"al. 2018; seed {settings['seed']}), without correction."
            )
        elif (n := self._count("brain")) > 1:
            yield (
                f"Scores were compared by two-sided paired t-tests over {n} subjects, without "
                "correction."
            )
        trained, untrained = self._count("trained"), self._count("untrained")
        if not trained:
            return
        if max(trained, untrained) > 1:
            yield "Layers were compared by uncorrected two-sided paired t-tests over networks."
        over, test = "parcels", ", tested one-sidedly against the same spins"
        if not self._is_map:
            over = "regions" if settings["order"] else "systems"
            test = ". Subjects' own correlations were tested against 0 by a one-sided t-test"
        yield (
            f"Correspondence was the correlation over {over} between the brain's score and that of "
            f"a network's layer at the same relative depth, averaged over "
            f"{counted(trained, 'trained network')}{test if self._count('brain') > 1 else ''}."
        )
        if self.tables["hierarchy_correspondence"]["p_untrained"].notna().any():
            single = "t-test for a single case (Crawford and Howell 1998)"
            yield (
                f"It was compared with that of {counted(untrained, 'untrained network')} by a "
                f"one-sided {single if 1 in (trained, untrained) else 'Welch test'}."
            )

    def _title(self) -> str:
        order = self.record["settings"]["order"]
        along = "the given regions" if order else "the cortical hierarchy"
        both = " and the network's layers" if self._count("trained") else ""
        return f"{self._prefix()}PS along {along}{both}"
