"""The record of what ran. It is a plain dict, with the keys of its JSON file."""

from typing import Any, NotRequired, Required, TypedDict


class FirstLevel(TypedDict):
    """How subjects were fitted: each distinct model, and each distinct number of confounds.

    `runs` says what was done in the runs, where the settings alone do not tell.
    """

    settings: list[dict[str, Any]]
    confounds: list[int]
    left_out: list[dict[str, Any]]
    warnings: list[str]
    runs: NotRequired[dict[str, Any]]


class Record(TypedDict, total=False):
    """Of any result. `settings` holds its options, and `left_out` what was not used and why.

    `made_from` has the fingerprints of the results that it was made from, by their names. Saving
    adds the keys from `format` on: `tables` has the type of each column, `files` all that was
    written, and `replaces` the `fingerprint` of each result that stood in its place before.
    """

    simulated: Required[bool]
    settings: Required[dict[str, Any]]
    warnings: Required[list[str]]
    inputs: list[str]
    made_from: dict[str, list[str]]
    left_out: list[dict[str, Any]]
    first_level: FirstLevel
    format: str
    format_version: int
    created: str
    versions: dict[str, str]
    summary: str
    tables: dict[str, dict[str, str]]
    rows: dict[str, int]
    files: list[str]
    fingerprint: str
    replaces: list[str]


class Naming(TypedDict):
    """The name of a result's files and of its column, and its words in headings and on an axis."""

    name: str
    column: str
    title: str
    label: str


class Shuffling(TypedDict):
    """How one target was tested.

    The default test names the `kinds` of test that it is made of, and which of them `smallest_p`
    is `limited_by`.
    """

    shuffles: int
    exact: bool
    smallest_p: float
    regions_in_family: int
    kinds: NotRequired[list[str]]
    limited_by: NotRequired[str]


class Groups(TypedDict):
    """What was never multiplied, or trained and tested on: each subject's `units`, and any `items`.

    Those named in `unrepeated` have no repeats, so their plain products were used.
    """

    units: list[str]
    items: list[str]
    unrepeated: list[str]


class Axes(TypedDict):
    """The key columns of the sites that make one family, and of what is scored at each site."""

    family: list[str]
    targets: list[str]
    time_unit: NotRequired[str]


class Folds(TypedDict):
    """The kinds of group and the columns of items that were held out, and if runs were centred."""

    groups: list[str]
    items: list[str]
    centred: bool


class Compared(TypedDict):
    """The analysis whose scores a comparison of subjects used."""

    measure: Naming
    settings: dict[str, Any]
    first_level: NotRequired[FirstLevel]
    repeats: NotRequired[str]
    folds: NotRequired[Folds]
    sides: NotRequired[list[str]]


class RegionRecord(Record):
    """Of an analysis of regions. `factors` has their levels, and `method` the test in one line.

    `repeats` is that of the `Sample`. `test_sentences` describe a test that the settings do not.
    `distances` is the kind that was given in the place of patterns. `runs_in_sets` says that a fold
    held out several runs at once. `not_computed` says why values are n/a. A contrast names its
    `sides` and their `empty_cells`. A saved result names its `maps` in their order, since NIfTI
    cannot. `spans_targets` says that the draws, and not Bonferroni's rule, corrected over targets.
    """

    measure: Naming
    axes: Axes
    subjects: list[str]
    factors: dict[str, list[Any]]
    region_set: dict[str, Any]
    method: str
    tests: dict[str, Shuffling]
    compared: NotRequired[Compared]
    folds: NotRequired[Folds]
    runs_in_sets: NotRequired[bool]
    spans_targets: NotRequired[bool]
    repeats: NotRequired[str]
    groups: NotRequired[Groups]
    features: NotRequired[str]
    distances: NotRequired[str]
    pseudo_trials: NotRequired[int]
    test_sentences: NotRequired[list[str]]
    sides: NotRequired[list[str]]
    maps: NotRequired[list[str]]
    empty_cells: NotRequired[list[dict[str, Any]]]
    not_computed: NotRequired[list[dict[str, Any]]]


def simulated_prefix(record: Record) -> str:
    """What titles and summaries start with. Empty unless the data are simulated."""
    return "Simulated data. " if record["simulated"] else ""


def unit_of(record: RegionRecord) -> str:
    """What the record's `subjects` are."""
    return "session" if record["settings"]["level"] == "pseudo-population" else "subject"
