"""The command of each measure, and `geometry`, which reads the same inputs."""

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
from neuroabstract.workflows.geometry import OFFERED, geometry_of


def measure(parser: Parser) -> None:
    declared = measure_named(parser.command)

    def command(patterns: Sequence[str] = (".",), out: Path | None = None, **options: Any) -> str:
        out = out or beside_stores(Path(patterns[0]), declared.name)
        function = declared.public(declared.options)(lambda given: run(declared, given, out))
        said = save(out, lambda: function(list(patterns), **options))
        forget(out, declared.name)
        return said

    parser.add_options(declared.offered)
    parser.add_out(f"{declared.name}, beside a run-glm folder or here")
    parser.runs(command, *declared.examples)


def geometry(parser: Parser) -> None:
    def command(patterns: Sequence[str] = (".",), out: Path | None = None, **options: Any) -> str:
        check_folder(folder := out or beside_stores(Path(patterns[0]), "geometry"))
        read = takes(GeometryOptions, offered=OFFERED)(lambda given: geometry_of(given, folder))
        return f"{read(list(patterns), **options)}\nWrote a file for each subject in {folder}."

    parser.add_options(OFFERED)
    parser.add_out("geometry, beside a run-glm folder or here")
    example = "sub-*.npy --conditions conditions.tsv --factors a,b"
    parser.runs(command, "--region-set glasser", example)
