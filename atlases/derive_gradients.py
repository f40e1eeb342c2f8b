"""Write `gradients.tsv`: Glasser parcel means of BrainSpace's two connectivity gradients.

pip download --no-deps brainspace==0.3.0
python atlases/derive_gradients.py brainspace-0.3.0-py3-none-any.whl
"""

import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

from neuroabstract.io import hcp
from neuroabstract.regions.builtin import builtin_atlas

# Each gradient's number in BrainSpace, a parcel at its low end, and one at its high end.
GRADIENTS = {"principal": (0, "L_V1", "L_PGi"), "visual-motor": (1, "L_V1", "L_4")}
MEMBER = "brainspace/datasets/matrices/main_group/conte69_32k_fc_gradient{}.csv"

if __name__ == "__main__":
    atlas, (left, right) = builtin_atlas("glasser"), hcp.cortex().structures
    vertices = np.r_[left.indices, hcp.N_VERTICES + right.indices]
    parcels, columns = np.array(atlas.names)[atlas.codes], {}
    with ZipFile(sys.argv[1]) as wheel:
        for name, (number, low, high) in GRADIENTS.items():
            values = np.loadtxt(wheel.open(MEMBER.format(number)))[vertices]
            means = pd.Series(values).groupby(parcels).mean()[list(atlas.names)]
            columns[name] = means * np.sign(means[high] - means[low])
    table = pd.DataFrame(columns).rename_axis("region")
    table.to_csv(
        Path(__file__).with_name("gradients.tsv"), sep="\t", float_format="%.4f", na_rep="n/a"
    )
