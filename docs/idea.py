"""Draws the pictures of idea.md from simulated data.

python docs/idea.py docs/images
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import neuroabstract as na

COLOURS, SHAPES = {"red": "#d55e00", "blue": "#0072b2"}, {"square": "s", "circle": "o"}
FACTORS = ["colour", "shape"]

# Two neurons' mean rates for the red square, the red circle, the blue square and the blue circle.
CODES = {
    "Parallel": [[1, 1], [1.4, 4], [4, 1], [4.4, 4]],
    "Conjunctive": [[1.7, 0.8], [0.8, 1.7], [4.7, 0.8], [0.8, 4.7]],
    "Reversed": [[1, 1], [4, 4], [4, 1], [1, 4]],
}


def trials(colours, shapes, n_runs):
    cells = itertools.product(range(n_runs), colours, shapes)
    return pd.DataFrame(cells, columns=["run", *FACTORS])


def three_codes():
    """The figure, and the PS, the accuracy and the CCGP of colour under each code."""
    figure, found = Figure((9.6, 4), dpi=130, layout="constrained"), {}
    conditions, rng = trials(COLOURS, SHAPES, 40), np.random.default_rng(0)
    options = {"factors": FACTORS, "permutations": 0}
    for axes, (name, means) in zip(figure.subplots(1, 3), CODES.items(), strict=True):
        rates = np.tile(means, (40, 1)) + 0.2 * rng.normal(size=(160, 2))
        ps = na.parallelism(rates, conditions, **options).table["ps"][0]
        each = (measure(rates, conditions, **options) for measure in (na.decode, na.ccgp))
        found[name] = ps, *(result.table["accuracy"][0] for result in each)
        for (colour, shape), rows in conditions.groupby(FACTORS):
            axes.plot(*rates[rows.index].T, SHAPES[shape], c=COLOURS[colour], ms=4, alpha=0.5)
        for red, blue in zip(means[:2], means[2:], strict=True):
            axes.annotate("", blue, red, arrowprops={"arrowstyle": "-|>", "lw": 2, "color": "k"})
        title = "{}\nPS {:z.2f}, decoding {:.0%}, CCGP {:.0%}".format(name, *found[name])
        axes.set(xlabel="Neuron 1", ylabel="Neuron 2", xlim=(0, 5.4), ylim=(0, 5.4), aspect=1)
        axes.set_title(title.replace("-", "−"), size=10)
        axes.spines[["top", "right"]].set_visible(False)
    key = "Simulated trials. An arrow is a coding vector: from red to blue, for one shape."
    figure.supxlabel(key, size=10, color="0.3")
    return figure, found


if __name__ == "__main__":
    three_codes()[0].savefig(Path(sys.argv[1], "idea.png"))
    design = trials(range(2), range(4), 6)
    options = {"effect": 0.14, "subjects": 16, "n_regions": 12, "features": 50, "simulations": 100}
    planned = na.power(design, factors=FACTORS, **options)
    planned.plot().savefig(Path(sys.argv[1], "power.png"), dpi=110)
