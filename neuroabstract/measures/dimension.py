"""The participation ratio: how many dimensions a region's cell means fill."""

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Measure, all_cells
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.analysis.options import Options
from neuroabstract.core.arrays import Floats
from neuroabstract.geometry.grams import Grams
from neuroabstract.results.region_result import RegionResult


def _participation_ratio(grams: Grams) -> Floats:
    # The eigenvalues sum to the trace, and their squares to the sum of the squared entries.
    gram = grams.centred
    return gram.trace(axis1=1, axis2=2) ** 2 / (gram**2).sum(axis=(1, 2))


DIMENSION = Measure(
    name="dimension",
    column="dimension",
    title="Dimensionality",
    label="Participation ratio",
    meaning="The participation ratio counts the dimensions that the conditions' mean patterns "
    "fill.",
    plan=on_geometry(_participation_ratio, targets=all_cells),
    chance=None,
    methods="Dimensionality was the participation ratio of the centred condition means: the "
    "squared sum of their covariance's eigenvalues over the sum of the squares (Gao et al. 2017).",
    references=(
        "Gao et al. 2017, A theory of multineuronal dimensionality, dynamics and measurement, "
        "bioRxiv, doi:10.1101/214262",
    ),
)


@DIMENSION.public(Options)
def dimension(options: Options) -> RegionResult:
    """Measure the participation ratio of each region's centred cell means, (Σλ)² / Σλ².

    It runs from 1, for cells on a line, to one less than their number. Noise raises it. It has no
    chance level and so no test, but `compare` relates it to groups or scores.

    Returns
    -------
    RegionResult
        A row per region, with its `dimension`.

    Examples
    --------
    >>> square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> na.dimension(square, {"item": [*"abcd"]}, factors=["item"]).table["dimension"].tolist()
    [2.0]
    """
    return run(DIMENSION, options)
