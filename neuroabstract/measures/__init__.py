"""One file a measure, with its public function."""

from neuroabstract.core.catalogue import MEASURES

MEASURES |= {
    "ps": ("measures.parallelism:PS", "map the parallelism score, with corrected p-values"),
    "decode": ("measures.decoding:DECODE", "classify levels in held-out runs or subjects"),
    "ccgp": ("measures.generalisation:CCGP", "classify levels in held-out contexts"),
    "shatter": ("measures.shattering:SHATTER", "average the decoding of splits of the cells"),
    "transfer": ("measures.transfer:TRANSFER", "train in one context or moment, and test in each"),
    "dichotomies": ("measures.dichotomies:DICHOTOMIES", "score every split of the cells in half"),
    "dimension": ("measures.dimension:DIMENSION", "count the dimensions that the cell means fill"),
    "angles": ("measures.angles:ANGLES", "see whether two factors share their coding directions"),
    "components": ("measures.components:COMPONENTS", "share the code out among terms and models"),
    "project": ("measures.projection:PROJECT", "place each trial on each factor's coding axis"),
    "score": ("measures.score:SCORE", ""),
    "contrast": ("measures.contrast:CONTRAST", "compare two kinds of trial, regions or epochs"),
}
