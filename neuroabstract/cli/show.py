"""`plot` and `report`, which show saved results."""

from pathlib import Path
from typing import Any

import neuroabstract as na
from neuroabstract.cli.options import Parser
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.io.files import staged
from neuroabstract.viz.kinds import IN_WORDS, KINDS

_FORMATS = (".png", ".svg", ".pdf")


def plot(parser: Parser) -> None:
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
    parser.runs(_plot, *examples)


def report(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="Holds results, or their folders.")
    parser.runs(lambda folder: f"Wrote {na.write_report(folder)}.", "derivatives/neuroabstract")


def _plot(result: Path, out: Path, kind: str | None = None, dpi: int = 300, **choice: Any) -> str:
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"{out} names no format. End it in one of {listed(_FORMATS)}.")
    loaded = na.load(result)
    if choice and not isinstance(loaded, na.RegionResult):
        raise InputError(f"{result} is no analysis of regions. Leave out {named(min(choice))}.")
    figure = loaded.plot(kind, **choice)
    with staged(out.parent, "plot") as scratch:
        figure.savefig(scratch / out.name, dpi=dpi)
    return f"Wrote {out}."
