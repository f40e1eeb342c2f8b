"""Sizes past which input is refused at once, instead of exhausting memory or patience."""

MAX_CELLS = 4_096
"""Cells of one design; under the `within-run` null, cells counted once per run."""

MAX_LEVELS = 256
"""Levels of one factor. A column with more is almost surely an identifier or a measurement."""

MAX_FEATURES = 20_000_000
"""Features of one subject. A 1 mm whole-head volume has about 8,500,000."""

MAX_OBSERVATIONS = 20_000
"""Observations of one subject that are classified."""

MAX_BINS = 100_000
"""Bins of one trial in which spikes are counted."""

MAX_SPLITS = 10_000
"""Splits of the cells in shattering."""

MAX_DICHOTOMIES, MAX_SPLIT_CELLS = 2_000, 32
"""Dichotomies that are each scored and tested, and the cells that they split."""

MAX_COMPONENT_VALUES = 20_000_000
"""Terms × cells × cells of `components`."""

MAX_PROJECTIONS = 20_000_000
"""Observations × regions × factors of `project`."""

MAX_TRANSFERS = 2_000_000
"""Regions × train × test of `transfer`."""

MAX_MAPPED_TRANSFERS = 100_000_000
"""Its maps × their voxels or vertices, past which only the tables are written."""

MAX_PERMUTATIONS = 1_000_000

MAX_NULL_VALUES = 2_000_000_000
"""Shuffles × regions × factors. Each takes 8 bytes of scratch disk."""

MAX_DETAILED_REGIONS, MAX_DETAILED_VALUES = 2_000, 10_000_000
"""Regions whose null and geometry are kept for figures; regions × pairs of cells of a geometry."""

MAX_KEPT_BY_RUN = 4_000_000
"""Regions × pairs of the cells of single runs, past which a stored geometry has none of them."""

MAX_SEEDS = 10_000
"""Networks of one kind in one experiment."""

MAX_SPINS = 100_000

MAX_CONTEXTS, MAX_ITEMS, MAX_TARGETS, MAX_WIDTH = 12, 64, 2_000, 5_000
"""Of the semantic task: its contexts, items and output features, and the ReLU network's units."""

MAX_LOSSES = 10_000_000
"""Its seeds × steps."""
