"""Context-controlled semantic learning, after Jarvis, Klein, Rosman and Saxe."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroabstract.core.declared import option, takes
from neuroabstract.core.errors import InputError, check_count, counted, joined, listed, named, warn
from neuroabstract.core.limits import MAX_CONTEXTS, MAX_LOSSES, MAX_SEEDS, MAX_WIDTH
from neuroabstract.core.options import CoresOption
from neuroabstract.core.options.inputs import path_of
from neuroabstract.core.record import Record
from neuroabstract.results.result import Result
from neuroabstract.studies.semantics.models import PATHWAY_WIDTH, Training
from neuroabstract.studies.semantics.study import run_study
from neuroabstract.studies.semantics.task import BLOCKS, build_task
from neuroabstract.studies.semantics.theory import default_gates, is_default

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PATHWAYS = 64
_UNFINISHED, _NEGLIGIBLE, _BEHIND = 0.005, 0.001, 3
"""Shares of the initial loss. Between them, the gated network may have so many times the ReLU's."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GdlnOptions(CoresOption):
    """See `run_gdln`."""

    contexts: int | None = option(None, "By default as many as there are blocks.")
    blocks: Any = option(
        None,
        "The features of each context, taken in turn: tree, ring and cross (the default), or table "
        "files with a `feature` column and a column per item. In Python also features × items.",
        form="names",
    )
    common: Any = option("tree", "The block that holds in every context.")
    pathways: Sequence[str] = option(
        (),
        "The gated network's, with a digit per context: 011 is off in the first. By default a "
        "common one, and one that is off in each context.",
    )
    seeds: int = option(3, "The number of networks of each kind.", span=(1, MAX_SEEDS))
    seed: int = option(0, "The first one's seed.", span=(0,))
    steps: int = option(8000, "Of full-batch gradient descent on half the summed squared error.")
    rate: float = option(0.001, "The size of those steps.", span=(1e-12, 1))
    width: int = option(700, "The ReLU network's hidden units.", span=(1, MAX_WIDTH))
    init_sd: float = option(0.005 / 700, "The SD of its initial weights.", span=(1e-12, 1))


@takes(GdlnOptions)
def run_gdln(options: GdlnOptions) -> Result:
    """Train a ReLU, a gated deep linear and a linear network on items in contexts.

    They are set beside the closed form of the gated network's learning. Its two starting values,
    and with them the gated network's initial scales, are fitted on other networks than the
    reported ones.

    Returns
    -------
    A result whose main table, `loss`, has a row for each seed and step. The manual lists the rest.

    Examples
    --------
    >>> result = na.run_gdln(contexts=2, seeds=1, steps=800, rate=0.02, width=40, n_jobs=1)
    >>> list(result.table)
    ['seed', 'step', 'relu', 'gdln', 'theory', 'linear']
    """
    blocks, seeds, n_jobs = options.blocks, options.seeds, options.n_jobs
    is_one = isinstance(blocks, str | os.PathLike | pd.DataFrame)
    given = [blocks] if is_one else list(BLOCKS if blocks is None else blocks)
    contexts = len(given) if options.contexts is None else options.contexts
    check_count("contexts", contexts, 2, MAX_CONTEXTS)
    if blocks is not None and not 0 < len(given) <= contexts:
        raise InputError(f"There are {len(given)} blocks for {contexts} contexts. Give one each.")
    check_count("steps", options.steps, 1, MAX_LOSSES // seeds)
    given = list(islice(cycle(given), contexts))
    chosen = sorted(options.pathways or default_gates(contexts), key=lambda gate: "0" in gate)
    check_count("The number of pathways", len(chosen), 1, _MOST_PATHWAYS)
    for gate in chosen:
        if len(gate) != contexts or not {"1"} <= set(gate) <= {"0", "1"} or chosen.count(gate) > 1:
            raise InputError(
                f"The pathway '{gate}' does not fit {contexts} contexts. Name each once, with 1 "
                f"where it is on and 0 where it is off, as in {','.join(default_gates(contexts))}."
            )
    task = build_task(options.common, given)
    training = Training(task, float(options.rate), options.steps, options.width, options.init_sd)

    tables, fitted = run_study(training, chosen, range(options.seed, options.seed + seeds), n_jobs)
    warn(cautions := list(_unconverged(tables["loss"], chosen)))
    common, *names = (path_of(block) or "a table" for block in (options.common, *given))
    used = {"contexts": contexts, "blocks": names, "common": common, "pathways": chosen}
    settings = options.settings() | used
    record = GdlnRecord(simulated=False, settings=settings, fitted=fitted, warnings=cautions)
    return GdlnResult(tables, record)


def _unconverged(loss: pd.DataFrame, pathways: Sequence[str]) -> Iterator[str]:
    """Each network is judged by its worst seed. The linear control cannot solve the task."""
    by_step = loss.groupby("step")[["relu", "gdln"]].max()
    final, left = by_step.iloc[-1], by_step.iloc[-1] / by_step.iloc[0]
    if left["relu"] > _UNFINISHED:
        yield (
            f"The ReLU network still has {left['relu']:.1%} of its initial loss, so the fitted "
            f"constants and all that is read at the end are unreliable. Give more {named('steps')}."
        )
    elif left["gdln"] > min(_UNFINISHED, max(_NEGLIGIBLE, _BEHIND * left["relu"])):
        usual = is_default(pathways)
        other = "" if usual else f", or other {named('pathways')} if these cannot solve it"
        yield (
            f"The gated network has not converged: its loss ends at {final['gdln']:.2g}, against "
            f"the ReLU network's {final['relu']:.2g}, so what is read from it at the end is "
            f"unreliable. Give more {named('steps')}{other}."
        )


class GdlnRecord(Record):
    """`fitted` holds the constants, and the number of networks that they were fitted on."""

    fitted: dict[str, float]


class GdlnResult(Result):
    """See `run_gdln`."""

    record: GdlnRecord
    _options = GdlnOptions
    kinds = "summary", "modes", "gates", "pathways", "geometry"

    def __init__(self, tables: dict[str, pd.DataFrame], record: GdlnRecord) -> None:
        super().__init__(tables, record)
        self._name = "gdln"

    def __repr__(self) -> str:
        gap = self.tables["gdln_gaps"].groupby("model")["mean"].mean()
        fitted, n_seeds = self.record["fitted"], self.record["settings"]["seeds"]
        shares = self.tables["gdln_gates"].groupby("pathway")["share"].sum() / n_seeds
        heaviest = shares.nlargest(self.record["settings"]["contexts"] + 1)
        geometry = self.tables["gdln_geometry"].query("factor == 'item' and step == step.max()")
        ps = geometry.groupby("model")["ps"].mean()
        findings = self.tables["gdln_phenomena"]
        passed = findings.pivot_table("passed", ["phenomenon", "seed"], "model", "all", sort=False)
        lines = [
            self._title(),
            f"Mean gap from the ReLU network's loss, in percent of the initial loss: gated "
            f"{gap['gdln']:.2f}, closed form {gap['theory']:.2f}, linear {gap['linear']:.2f}.",
            f"The closed form's a0 = {fitted['a0']:.2g} and b0 = {fitted['b0']:.2g} were fitted "
            f"on {fitted['networks']} other ReLU networks.",
            f"The ReLU network's heaviest gates are {listed(heaviest.index, len(heaviest))}, with "
            f"{heaviest.sum():.0%} of its activity.",
            f"Final PS of items: ReLU {ps['relu']:.3f}, gated {ps['gdln']:.3f}, predicted "
            f"{geometry['ps_theory'].iloc[0]:.3f}, linear {ps['linear']:.3f}.",
            f"{'Seeds that show':<30}" + "".join(f"{model:>8}" for model in passed),
        ]
        for name, counts in passed.groupby("phenomenon", sort=False).sum().iterrows():
            lines.append(f"  {name:<28}" + "".join(f"{n}/{n_seeds}".rjust(8) for n in counts))
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.studies.semantics import figures

        return getattr(figures, f"plot_{kind}")(self._parts(), self._title())

    def _methods(self) -> Iterator[str]:
        settings, fitted = self.record["settings"], self.record["fitted"]
        yield (
            "Following Jarvis et al., networks learned the features of items in "
            f"{settings['contexts']} contexts (blocks {joined(settings['blocks'])}; in common, "
            f"{settings['common']}) by {counted(settings['steps'], 'step')} of full-batch "
            f"gradient descent on half the summed squared error, at rate {settings['rate']:g}. "
            f"With {counted(settings['seeds'], 'seed')} (from {settings['seed']}) we trained a "
            f"ReLU network of {settings['width']} units with initial weights of SD "
            f"{settings['init_sd']:.3g}, a gated deep linear network with the pathways "
            f"{joined(settings['pathways'])} of {PATHWAY_WIDTH} units each, and a linear control. "
            "The two starting values of the closed form (after Saxe et al. 2014) were fitted on "
            f"{fitted['networks']} other ReLU networks (a0 = {fitted['a0']:.2g}, b0 = "
            f"{fitted['b0']:.2g}), and set the initial scales of the gated network and the control."
        )
        if not is_default(settings["pathways"]):
            yield "The closed form describes the default pathways, and not these."
        yield (
            "The parallelism score and cross-condition generalisation (Bernardi et al. 2020) were "
            "measured in the hidden layer."
        )

    def _title(self) -> str:
        settings = self.record["settings"]
        seeds = counted(settings["seeds"], "seed")
        return f"Semantic learning in {settings['contexts']} contexts, {seeds}"
