"""`ps`, `decode`, `ccgp`, `shatter` and `contrast`: the analyses of regions."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from neuroabstract.cli.options import (
    Parser,
    add_command,
    add_correction,
    add_factors,
    add_filter,
    add_n_jobs,
    add_two_values,
    save,
)

_FILES = "sub-*.npy --conditions conditions.tsv --factors finger,hand"
_TABLE = "activations.tsv --factors load,category --region-set cabnp"


def register(commands: Any) -> None:
    """Add the commands."""
    purpose = "map the parallelism score, with family-wise corrected p-values"
    parser = _analysis(commands, "ps", purpose, "--region-set glasser", _FILES, _TABLE)
    _add_test(parser, ["group-mean"], ["within", "within-run", "free"], ["ito2022"])

    purpose = "classify each factor's levels in held-out runs or subjects"
    parser = _analysis(commands, "decode", purpose, _FILES, f"{_TABLE} --level across-subjects")
    _add_classifier(parser, ["within-run", "free", "whole-subject", "within"])

    purpose = "classify each factor's levels in held-out contexts"
    parser = _analysis(commands, "ccgp", purpose, "--region-set glasser --classifier ridge", _FILES)
    _add_classifier(parser, ["within", "within-run", "whole-subject"])

    purpose = "average the decoding of balanced splits of the cells (200 shuffles by default)"
    parser = _analysis(commands, "shatter", purpose, "--region-set cabnp", _FILES)
    parser.add_argument("--splits", type=int, metavar="N", help="the most to use (default: 50)")
    _add_classifier(parser, ["within-run", "free", "whole-subject", "within"])

    purpose = "test whether PS differs between two subsets of trials, at equal counts"
    parser = _analysis(commands, "contrast", purpose, "--by accuracy=1,0", "--by half")
    add_two_values(parser, "--by", "the subsets; `half` is late less early", required=True)
    add_correction(parser.add_argument_group("the test"))


def _analysis(commands: Any, name: str, purpose: str, *examples: str) -> Parser:
    parser = add_command(commands, name, partial(_run, name), purpose, *examples)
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
        help="glasser, cabnp, systems, all, searchlight[:VERTICES] or your own "
        "(default: glasser if it fits, else all)",
    )
    add("--min-coverage", type=float, metavar="X", help="least usable share of a region (0.5)")
    add("--remove-mean", action="store_true", help="take off each pattern's mean over the region")
    add("--out", type=Path, metavar="DIR", help=f"default: {name}, beside a run-glm folder or here")
    add_n_jobs(parser)
    return parser


def _add_classifier(parser: Parser, nulls: list[str]) -> None:
    add = parser.add_argument_group("the classifier").add_argument
    add(
        "--classifier",
        choices=["nearest-mean", "correlation", "ridge", "svm", "logistic"],
        help="default: nearest-mean; the last two are slow",
    )
    add("--alpha", type=float, metavar="X", help="the penalty of ridge (default: 1)")
    add("--average", action="store_true", help="classify cell means, and not single observations")
    _add_test(parser, ["across-subjects", "group-mean"], nulls, [])


def _add_test(parser: Parser, levels: list[str], nulls: list[str], corrections: list[str]) -> None:
    parser.add_argument("--normalize", choices=["feature", "shrinkage"], help="even out the noise")
    test = parser.add_argument_group("the test")
    add = test.add_argument
    add("--preset", choices=["ito2022"], help="the published choices")
    add("--level", choices=["subject", *levels], help="default: subject")
    across = "; across subjects, whole-subject" * ("whole-subject" in nulls)
    add("--null", choices=nulls, help=f"default: {nulls[0]}{across}")
    add("--shuffle", choices=["independent", "shared"], help="over subjects (default: independent)")
    add(
        "--test", choices=["permutation", "random-effects", "prevalence"], help="default: the first"
    )
    add("--correction", choices=["step-down", "max", *corrections], help="default: step-down")
    add_correction(test)


def _run(name: str, inputs: Sequence[str] = (), out: Path | None = None, **options: Any) -> str:
    import neuroabstract
    from neuroabstract.io.inputs import beside_stores

    inputs = list(inputs or ["."])
    analysis = getattr(neuroabstract, "parallelism" if name == "ps" else name)
    return save(partial(analysis, inputs, **options), out or beside_stores(Path(inputs[0]), name))
