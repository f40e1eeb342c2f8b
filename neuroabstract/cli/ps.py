"""`ps`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neuroabstract.cli.options import add_command, add_factors, add_filter, add_n_jobs, add_seed


def register(commands: Any) -> None:
    """Add the command."""
    purpose = "map the parallelism score, with family-wise corrected p-values"
    examples = (
        "--region-set glasser",
        "sub-*.npy --conditions conditions.tsv --factors finger,hand",
        "activations.tsv --factors load,category --region-set cabnp",
    )
    parser = add_command(commands, "ps", _run, purpose, *examples)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a run-glm folder (default: this study's), pattern files, or an activation table",
    )
    add("--conditions", metavar="TABLE", help="a row for each row of the pattern files")
    add("--template", metavar="IMAGE", help="says where the columns of .npy or GLMsingle files lie")
    add_factors(parser, "a store knows its own")
    add_filter(parser, "--select", "keep only these observations")
    add(
        "--region-set",
        dest="regions",
        metavar="NAME|FILE",
        help="glasser, cabnp, systems, all, or your own (default: glasser if it fits, else all)",
    )
    add("--min-coverage", type=float, metavar="X", help="least usable share of a region (0.5)")
    add("--out", type=Path, metavar="DIR", help="default: ps, beside a run-glm folder or else here")
    add_n_jobs(parser)

    test = parser.add_argument_group("the test")
    add = test.add_argument
    add("--preset", choices=["ito2022"], help="the published level, null and correction")
    add("--level", choices=["subject", "group-mean"], help="default: subject")
    add("--null", choices=["within", "within-run", "free"], help="default: within")
    add("--shuffle", choices=["independent", "shared"], help="over subjects (default: independent)")
    add("--permutations", type=int, metavar="N", help="default: 1000; 0 for no test")
    add("--correction", choices=["step-down", "max", "ito2022"], help="default: step-down")
    add("--family", choices=["regions", "regions-and-factors"], help="default: regions")
    add_seed(test)


def _run(inputs: Sequence[str] = (), out: Path | None = None, **options: Any) -> str:
    from neuroabstract.api.parallelism import parallelism
    from neuroabstract.io.files import check_folder
    from neuroabstract.io.inputs import beside_stores

    inputs = inputs or ["."]
    out = out or beside_stores(Path(inputs[0]), "ps")
    check_folder(out)
    result = parallelism(list(inputs), **options)
    result.save(out)
    return f"{result}\nWrote {out / 'ps.tsv'}, with the other tables and pictures beside it."
