"""The tidy tables of a parallelism analysis. Rows go region by region, and factor by factor."""

from itertools import combinations

import numpy as np
import pandas as pd

from neuroabstract.api.ps_analysis import Analysis
from neuroabstract.geometry.parallelism import mean_of_scores


def main_table(analysis: Analysis) -> pd.DataFrame:
    """A row per region and factor."""
    n_features = np.rint(np.mean([scores.n_features for scores in analysis.tested], axis=0))
    n_subjects = np.sum([~np.isnan(scores.ps) for scores in analysis.each], axis=0)
    columns = {
        "ps": analysis.ps,
        "p": analysis.p,
        "p_fwe": analysis.p_fwe,
        "n_features": np.broadcast_to(n_features.astype(int), analysis.ps.shape),
        "n_subjects": n_subjects,
    }
    return pd.DataFrame(_keys(analysis, 1) | {name: v.T.ravel() for name, v in columns.items()})


def subject_table(analysis: Analysis) -> pd.DataFrame:
    """A row per subject, region and factor."""
    subjects = pd.Index([subject.name for subject in analysis.sample.subjects])
    n_features = np.concatenate([scores.n_features for scores in analysis.each])
    return pd.DataFrame(
        {
            "subject": subjects.repeat(analysis.ps.size),
            **_keys(analysis, len(subjects)),
            "ps": np.concatenate([scores.ps.T.ravel() for scores in analysis.each]),
            "n_features": n_features.repeat(len(analysis.ps)),
        }
    )


def pair_table(analysis: Analysis) -> pd.DataFrame:
    """A row per region, factor and pair of levels."""
    design = analysis.sample.design
    pairs = pd.DataFrame(
        [
            (factor, *pair)
            for factor, levels in zip(design.factors, design.levels, strict=True)
            for pair in combinations(levels, 2)
        ],
        columns=["factor", "level_a", "level_b"],
    )
    ps = mean_of_scores(np.array([np.vstack(scores.pairs) for scores in analysis.tested]))
    table = pairs.take(np.tile(np.arange(len(pairs)), len(analysis.regions)))
    table.insert(0, "region", pd.Index(analysis.regions).repeat(len(pairs)))
    return table.assign(ps=ps.T.ravel()).reset_index(drop=True)


def _keys(analysis: Analysis, n_copies: int) -> dict[str, object]:
    _, region, factor = np.indices((n_copies, *analysis.ps.T.shape)).reshape(3, -1)
    return {
        "region": pd.Index(analysis.regions).take(region),
        "factor": pd.Index(analysis.sample.design.factors).take(factor),
    }
