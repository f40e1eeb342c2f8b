"""`run-glm` and `export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import neuroabstract as na
from neuroabstract.cli.options import Parser
from neuroabstract.core.errors import listed
from neuroabstract.io.readers.stores import beside_stores
from neuroabstract.workflows.run_glm import GlmOptions


def run_glm(parser: Parser) -> None:
    parser.add_options(GlmOptions)
    examples = "", "my-study --factors limb,side --confounds 24p", "my-study --dry-run"
    parser.runs(na.run_glm, *examples)


def export(parser: Parser) -> None:
    def command(inputs: Sequence[str] = (), out: Path | None = None, **options: Any) -> str:
        inputs = inputs or ["."]
        out = out or beside_stores(Path(inputs[0]), "export")
        return f"Wrote {listed((p.name for p in na.export(inputs, out, **options)), 4)} in {out}."

    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="A run-glm folder. Default: this study's.")
    add("--to", choices=["table", "dscalar"], help="Region means (the default), or every vertex.")
    add("--region-set", dest="regions", metavar="NAME|FILE", help="For a table. Default: glasser.")
    parser.add_out("export, beside the run-glm folder")
    parser.runs(command, "", "--to dscalar --out betas")
