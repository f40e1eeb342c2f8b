"""The commands of the two papers."""

from functools import partial
from pathlib import Path
from typing import Any

import neuroabstract as na
from neuroabstract.cli.options import Parser, save
from neuroabstract.studies.cpro.hierarchy.run import HierarchyOptions
from neuroabstract.studies.cpro.networks.settings import AnnOptions
from neuroabstract.studies.semantics.run import GdlnOptions


def behavior(parser: Parser) -> None:
    parser.add_argument("bids_dir", nargs="?", metavar="BIDS_DIR", help="Default: here.")
    parser.add_out("behavior")
    parser.runs(partial(save, "behavior", out=Path("behavior")), "ds003701")


def hierarchy(parser: Parser) -> None:
    parser.add_options(HierarchyOptions)
    parser.add_out("hierarchy")
    parser.runs(
        partial(save, "hierarchy", out=Path("hierarchy")),
        "--brain ps --network ann",
        "--brain ps --gradient my-map.dscalar.nii",
        "--brain ps --order V1,V4,IT --network layers --untrained untrained-layers",
    )


def ann(parser: Parser) -> None:
    def command(out: Path = Path("ann"), train_only: bool = False, **options: Any) -> str:
        if train_only:
            return f"{na.run_ann(checkpoints=out, **options)}\nKept the seeds in {out}."
        return save("run_ann", out=out, checkpoints=out, **options)

    parser.add_options(AnnOptions)
    parser.add_out("ann. A killed run resumes from it")
    parser.add_argument("--train-only", action="store_true", help="Keep the seeds, with no tables.")
    parser.runs(
        command,
        "zero-shot --seeds 4",
        "layers --hidden-layers 5 --activation tanh --stop all-99 --keep-models --out layers",
        "incremental --sizes 4,8,16 --seeds 2",
    )


def gdln(parser: Parser) -> None:
    parser.add_options(GdlnOptions)
    parser.add_out("gdln")
    examples = "--seeds 20", "--contexts 4 --blocks tree", "--pathways 111,100,010,001"
    parser.runs(partial(save, "run_gdln", out=Path("gdln")), *examples)
