"""The works that a methods paragraph can cite."""

from collections.abc import Iterable

_WORKS = {
    "Alexander-Bloch et al. 2018": "On testing for spatial correspondence between maps of human "
    "brain structure and function, NeuroImage 178",
    "Allefeld et al. 2016": "Valid population inference for information-based imaging, "
    "NeuroImage 141",
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate, Journal of the Royal "
    "Statistical Society B 57",
    "Bernardi et al. 2020": "The geometry of abstraction in the hippocampus and prefrontal "
    "cortex, Cell 183",
    "Chen et al. 2010": "Shrinkage algorithms for MMSE covariance estimation, IEEE Transactions "
    "on Signal Processing 58",
    "Fieller 1954": "Some problems in interval estimation, Journal of the Royal Statistical "
    "Society B 16",
    "Ito et al. 2022": "Compositional generalization through abstract representations in human "
    "and artificial neural networks, NeurIPS",
    "Jarvis et al.": "A mathematical theory of context controlled semantic development",
    "Ji et al. 2019": "Mapping the human brain's cortical-subcortical functional network "
    "organization, NeuroImage 185",
    "Margulies et al. 2016": "Situating the default-mode network along a principal gradient of "
    "macroscale cortical organization, PNAS 113",
    "Mumford et al. 2012": "Deconvolving BOLD activation in event-related designs for multivoxel "
    "pattern classification analyses, NeuroImage 59",
    "Rissman et al. 2004": "Measuring functional connectivity during distinct stages of a "
    "cognitive task, NeuroImage 23",
    "Saxe et al. 2014": "Exact solutions to the nonlinear dynamics of learning in deep linear "
    "neural networks, ICLR",
    "Vos de Wael et al. 2020": "BrainSpace: a toolbox for the analysis of macroscale gradients in "
    "neuroimaging and connectomics datasets, Communications Biology 3",
    "Walther et al. 2016": "Reliability of dissimilarity measures for multi-voxel pattern "
    "analysis, NeuroImage 137",
    "Westfall and Young 1993": "Resampling-based multiple testing, Wiley",
}


def cited_in(text: str, others: Iterable[str]) -> list[str]:
    """The references of a text. `others` are more of them, each as `Author year, title`."""
    works = dict(work.partition(", ")[::2] for work in others) | _WORKS
    return [f"{key}, {works[key]}." for key in sorted(works) if key and key in text]
