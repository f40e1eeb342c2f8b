"""`fetch` and `link-fieldmaps`: the steps before preprocessing."""

from pathlib import Path

from neuroabstract.cli.options import Parser
from neuroabstract.core.declared import declarations
from neuroabstract.io.fieldmaps import working_copy
from neuroabstract.io.study import StudyOptions
from neuroabstract.workflows import fetch as fetching

_PARTICIPANTS = {"participant_label": declarations(StudyOptions)["participant_label"]}


def fetch(parser: Parser) -> None:
    add = parser.add_argument
    add("accession", metavar="ACCESSION", help="ds003701 is the C-PRO study: 449 GB in all.")
    add("folder", type=Path, metavar="DIR", help="The BIDS folder to fill.")
    add("--events-only", action="store_true", help="No images: 12 MB for ds003701.")
    parser.add_options(_PARTICIPANTS)
    add("--task", metavar="T", help="Leave out the runs of other tasks.")
    add("--dry-run", action="store_true", help="Only state the size.")
    examples = "ds003701 cpro --events-only", "ds003701 cpro --task cpro --participant-label 013"
    parser.runs(fetching.fetch, *examples)


def link(parser: Parser) -> None:
    parser.add_argument("root", type=Path, metavar="BIDS_DIR", help="It is left as it is.")
    parser.add_argument("out", type=Path, metavar="DIR", help="A new folder. Images become links.")
    parser.add_options(_PARTICIPANTS)
    parser.runs(working_copy, "cpro work/sub-013 --participant-label 013")
