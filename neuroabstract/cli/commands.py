"""Every command but those of `measures.py`. Each gives a parser its flags, and says what it runs.

Most are a public function, whose options are their flags. Each imports only what it needs.
"""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import neuroabstract as na
from neuroabstract.cli.options import Parser, save
from neuroabstract.core.errors import InputError, counted, listed, named

_FORMATS = (".png", ".svg", ".pdf")


def demo(parser: Parser) -> None:
    from neuroabstract.inference.correction import ALPHA
    from neuroabstract.workflows.simulate import SimulateOptions, run_demo

    def command(out: Path = Path("neuroabstract-demo"), **options: Any) -> str:
        result, truth = run_demo(SimulateOptions(out, short=True, **options))
        both = result.table.merge(truth)
        found, planted = both["p_fwe"] <= ALPHA, both["code"] == "parallel"
        return (
            f"{result}\nFound {(found & planted).sum()} of the {planted.sum()} planted parallel "
            f"codes, with {(found & ~planted).sum()} false among the other {(~planted).sum():,} "
            f"tests.\nThese data are simulated. The tables, maps and pictures are in {out}.\n"
            f"Open the report in a browser: {na.write_report(out)}"
        )

    parser.add_out("neuroabstract-demo")
    parser.add_options(SimulateOptions, "seed", "n_jobs")
    parser.runs(command, "--out my-demo")


def simulate(parser: Parser) -> None:
    def command(out: str, **options: Any) -> str:
        counts = na.simulate(out, **options).groupby("code")["region"].nunique()
        return (
            f"Wrote a simulated study to {out}, with a parallel code in "
            f"{counted(int(counts['parallel']), 'parcel')} and a conjunctive one in "
            f"{counts['conjunctive']} (see truth.tsv).\n"
            f"Next: neuroabstract run-glm {shlex.quote(out)}"
        )

    parser.add_options(na.simulate)
    parser.runs(command, "study --subjects 2 --short", "study --events ds003701")


def fetch(parser: Parser) -> None:
    from neuroabstract.io.study import StudyOptions
    from neuroabstract.workflows.fetch import fetch as download

    add = parser.add_argument
    add("accession", metavar="ACCESSION", help="ds003701 is the C-PRO study: 449 GB in all.")
    add("folder", type=Path, metavar="DIR", help="The BIDS folder to fill.")
    add("--events-only", action="store_true", help="No images: 12 MB for ds003701.")
    parser.add_options(StudyOptions, "participant_label")
    add("--task", metavar="T", help="Leave out the runs of other tasks.")
    add("--dry-run", action="store_true", help="Only state the size.")
    examples = "ds003701 cpro --events-only", "ds003701 cpro --task cpro --participant-label 013"
    parser.runs(download, *examples)


def link_fieldmaps(parser: Parser) -> None:
    from neuroabstract.io.fieldmaps import working_copy
    from neuroabstract.io.study import StudyOptions

    parser.add_argument("root", type=Path, metavar="BIDS_DIR", help="It is left as it is.")
    parser.add_argument("out", type=Path, metavar="DIR", help="A new folder. Images become links.")
    parser.add_options(StudyOptions, "participant_label")
    parser.runs(working_copy, "cpro work/sub-013 --participant-label 013")


def check(parser: Parser) -> None:
    def command(**options: Any) -> str:
        return "\n".join(
            f"{'PROBLEM' if problem else 'ok':<8}{topic + ':':<12}{finding}"
            for topic, problem, finding in na.check(**options).itertuples(index=False)
        )

    parser.add_options(na.check)
    parser.runs(command, "my-study --factors limb,side", "conditions.tsv --factors finger,hand")


def power(parser: Parser) -> None:
    parser.saves(na.power, "conditions.tsv --factors finger,hand --effect 0.05 --n-regions 12")


def run_glm(parser: Parser) -> None:
    parser.add_options(na.run_glm)
    examples = "", "my-study --factors limb,side --confounds 24p", "my-study --dry-run"
    parser.runs(na.run_glm, *examples)


def compare(parser: Parser) -> None:
    def command(result: str, out: Path | None = None, **options: Any) -> str:
        return save(out or _folder(result), lambda: na.compare(result, **options))

    parser.add_options(na.compare)
    parser.add_out("the result's folder")
    parser.runs(command, "ps participants.tsv --groups sex", "ps behaviour.tsv --score accuracy")


def codes(parser: Parser) -> None:
    def command(results: Sequence[str], out: Path | None = None) -> str:
        return save(out or _folder(results[0]), lambda: na.codes(*results))

    parser.add_argument("results", nargs="+", metavar="RESULT", help="Of decode, and ps or ccgp.")
    parser.add_out("the first result's folder")
    parser.runs(command, "ps decode", "derivatives/neuroabstract")


def _folder(result: str) -> Path:
    return Path(result) if Path(result).is_dir() else Path(result).parent


def behavior(parser: Parser) -> None:
    parser.add_argument("bids_dir", nargs="?", metavar="BIDS_DIR", help="Default: here.")
    parser.saves(na.behavior, "ds003701")


def hierarchy(parser: Parser) -> None:
    ordered = "--brain ps --order V1,V4,IT --network layers --untrained untrained-layers"
    examples = "--brain ps --network ann", "--brain ps --gradient my-map.dscalar.nii", ordered
    parser.saves(na.hierarchy, *examples)


def ann(parser: Parser) -> None:
    def command(out: Path = Path("ann"), train_only: bool = False, **options: Any) -> str:
        train = partial(na.run_ann, checkpoints=out, **options)
        return f"{train()}\nKept the seeds in {out}." if train_only else save(out, train)

    parser.add_options(na.run_ann)
    parser.add_out("ann. A killed run resumes from it")
    parser.add_argument("--train-only", action="store_true", help="Keep the seeds, with no tables.")
    layers = "layers --hidden-layers 5 --activation tanh --stop all-99 --keep-models --out layers"
    parser.runs(command, "zero-shot --seeds 4", layers, "incremental --sizes 4,8,16 --seeds 2")


def gdln(parser: Parser) -> None:
    examples = "--seeds 20", "--contexts 4 --blocks tree", "--pathways 111,100,010,001"
    parser.saves(na.run_gdln, *examples)


def plot(parser: Parser) -> None:
    from neuroabstract.io.files import staged
    from neuroabstract.viz.view import IN_WORDS, KINDS

    def command(result: Path, out: Path, dpi: int = 300, **choice: Any) -> str:
        if out.suffix.lower() not in _FORMATS:
            raise InputError(f"{out} names no format. End it in one of {listed(_FORMATS)}.")
        loaded, kind = na.load(result), choice.pop("kind", None)
        if choice and not isinstance(loaded, na.RegionResult):
            raise InputError(f"{result} is no analysis of regions. Leave out {named(min(choice))}.")
        figure = loaded.plot(kind, **choice)
        with staged(out.parent, "plot") as scratch:
            figure.savefig(scratch / out.name, dpi=dpi)
        return f"Wrote {out}."

    add = parser.add_argument
    add("result", type=Path, metavar="RESULT", help="Its folder, or its main table.")
    add("--kind", metavar="KIND", help=f"Default: the main figure. For regions, {IN_WORDS}.")
    add("--factor", metavar="NAME", help="Or another target, by its name. Default: all.")
    single = [name for name, kind in KINDS.items() if "region" in kind.takes]
    add("--region", metavar="NAME", help=f"For {listed(single, 20)}. Default: the highest.")
    add("--time", type=float, metavar="TIME", help="The moment to show. Default: the highest.")
    add("--dpi", type=int, choices=[150, 300, 600], help="Default: 300.")
    add("--out", type=Path, required=True, metavar="FILE", help=f"Ends in {listed(_FORMATS)}.")
    examples = "ps --kind flat --out flat.pdf", "ps --kind geometry --region L_V1 --out v1.svg"
    parser.runs(command, *examples)


def report(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="Holds results, or their folders.")
    parser.runs(lambda folder: f"Wrote {na.write_report(folder)}.", "derivatives/neuroabstract")


def export(parser: Parser) -> None:
    from neuroabstract.io.readers.stores import beside_stores

    def command(inputs: Sequence[str] = (".",), out: Path | None = None, **options: Any) -> str:
        out = out or beside_stores(Path(inputs[0]), "export")
        return f"Wrote {listed((p.name for p in na.export(inputs, out, **options)), 4)} in {out}."

    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="A run-glm folder. Default: this study's.")
    add("--to", choices=["table", "dscalar"], help="Region means (the default), or every vertex.")
    add("--region-set", dest="regions", metavar="NAME|FILE", help="For a table. Default: glasser.")
    parser.add_out("export, beside the run-glm folder")
    parser.runs(command, "", "--to dscalar --out betas")
