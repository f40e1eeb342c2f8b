"""The command of each measure, `geometry` before them, and `compare` and `codes` after."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuroabstract.analysis.checkpoint import forget
from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import measure_named
from neuroabstract.analysis.options import GeometryOptions
from neuroabstract.cli.options import Parser, save
from neuroabstract.core.declared import takes
from neuroabstract.io.files import check_folder
from neuroabstract.io.readers.stores import beside_stores
from neuroabstract.workflows.compare import CompareOptions
from neuroabstract.workflows.geometry import OFFERED, geometry_of


def measure(parser: Parser) -> None:
    declared = measure_named(parser.prog.split()[-1])

    def command(patterns: Sequence[str] = (), out: Path | None = None, **options: Any) -> str:
        patterns = list(patterns or ["."])
        out = out or beside_stores(Path(patterns[0]), declared.name)
        function = declared.public(declared.options)(lambda given: run(declared, given, out))
        said = save(function, patterns, out=out, **options)
        forget(out, declared.name)
        return said

    parser.add_options(declared.offered)
    parser.add_out(f"{declared.name}, beside a run-glm folder or here")
    parser.runs(command, *declared.examples)


def geometry(parser: Parser) -> None:
    def command(patterns: Sequence[str] = (), out: Path | None = None, **options: Any) -> str:
        patterns = list(patterns or ["."])
        check_folder(folder := out or beside_stores(Path(patterns[0]), "geometry"))
        read = takes(GeometryOptions, offered=OFFERED)(lambda given: geometry_of(given, folder))
        return f"{read(patterns, **options)}\nWrote a file for each subject in {folder}."

    parser.add_options(OFFERED)
    parser.add_out("geometry, beside a run-glm folder or here")
    example = "sub-*.npy --conditions conditions.tsv --factors a,b"
    parser.runs(command, "--region-set glasser", example)


def compare(parser: Parser) -> None:
    def command(result: str, out: Path | None = None, **options: Any) -> str:
        return save("compare", result, out=out or _folder(result), **options)

    parser.add_options(CompareOptions)
    parser.add_out("the result's folder")
    parser.runs(command, "ps participants.tsv --groups sex", "ps behaviour.tsv --score accuracy")


def codes(parser: Parser) -> None:
    def command(results: Sequence[str], out: Path | None = None) -> str:
        return save("codes", *results, out=out or _folder(results[0]))

    parser.add_argument("results", nargs="+", metavar="RESULT", help="Of decode, and ps or ccgp.")
    parser.add_out("the first result's folder")
    parser.runs(command, "ps decode", "derivatives/neuroabstract")


def _folder(result: str) -> Path:
    return Path(result) if Path(result).is_dir() else Path(result).parent
