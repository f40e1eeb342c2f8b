"""A methods paragraph, written from the record of what ran."""

from collections.abc import Collection, Iterator

from neuroabstract.core.errors import counted
from neuroabstract.report import brain_methods
from neuroabstract.report.brain_methods import Record, joined
from neuroabstract.report.references import cited_in

_PRETRAINING = {
    "vanilla": "none",
    "primitives": "single rules",
    "simple": "pairs of rules",
    "combined": "single rules and then pairs",
    "reversed": "pairs of rules and then single rules",
}
_EXPERIMENTS = {
    "zero-shot": "Accuracy was then measured in 60 novel contexts with no further training.",
    "practice": "Networks then learned four contexts, and were tested on the other 60.",
    "efficiency": "We counted the samples that vanilla networks took to learn 60 contexts, and "
    "that the others took in pretraining.",
    "incremental": "Networks then learned sets of {sizes} contexts, both to a criterion and for "
    "{epochs} epochs, and were tested on the rest.",
    "dynamics": "Each stage of pretraining ran for a fixed number of rounds ({rounds}), and PS "
    "was related to zero-shot accuracy.",
    "layers": "PS was compared between layers by paired t-tests over networks.",
}


def methods(command: str, record: Record, columns: Collection[str]) -> tuple[str, list[str]]:
    """The paragraph and its references. `columns` are those of the main table that have values."""
    sentences = ["The data were simulated."] if record["simulated"] else []
    if "first_level" in record:
        sentences += brain_methods.first_level(record["first_level"])
    if "measure" in record:
        sentences += brain_methods.analysis(record, columns)
    elif "experiment" in record:
        sentences += _networks(record)
    elif command in _OTHERS:
        sentences += _OTHERS[command](record)
    sentences.append(f"Analyses used neuroabstract {record['versions']['neuroabstract']}.")
    text = " ".join(sentences)
    return text, cited_in(text, [record.get("region_set", {}).get("citation", "")])


def _behavior(record: Record) -> Iterator[str]:
    yield (
        f"We scored {counted(record['trials'], 'trial')} of the C-PRO task in "
        f"{counted(len(record['subjects']), 'subject')}, following Ito et al. 2022. Accuracy and "
        "the reaction time of correct trials were averaged within subjects over each context's "
        "first miniblock, and conditions were compared by Wilcoxon tests. Accuracy was regressed "
        "on exposure for each rule, controlling the false discovery rate over rules (Benjamini "
        "and Hochberg 1995)."
    )


def _networks(record: Record) -> Iterator[str]:
    settings = record["settings"]
    regimes = joined(f"{name} ({_PRETRAINING[name]})" for name in settings["regimes"])
    first, later = settings["dropout"]
    yield (
        f"Following Ito et al. 2022, we ran {counted(settings['seeds'], 'ReLU network')} (seeds "
        f"from {settings['seed']}) under each regime of pretraining: {regimes}. They had "
        f"{settings['inputs']} inputs and {settings['hidden_layers']} hidden layers, with dropout "
        f"of {first:g} in the first and {later:g} after it, and were trained with Adam in torch "
        f"{record['torch']} (stop rule: {settings['stop']}; readout: {settings['readout']})."
    )
    lists = {key: joined(settings.get(key, ())) for key in ("sizes", "rounds")}
    yield _EXPERIMENTS[record["experiment"]].format_map(settings | lists)
    if record["experiment"] in ("zero-shot", "dynamics", "layers"):
        yield (
            "The parallelism score (Bernardi et al. 2020) of the hidden layers was measured under "
            f"input noise of SD {settings['ps_noise']:g} ({counted(settings['ps_draws'], 'draw')})."
        )


def _hierarchy(record: Record) -> Iterator[str]:
    settings = record["settings"]
    source = (
        " (Margulies et al. 2016; maps of Vos de Wael et al. 2020)" * record["builtin_gradient"]
    )
    yield (
        "Parcels were grouped into sensory, association and motor systems by their networks (Ji et "
        "al. 2019), as in Ito et al. 2022. Each factor's parallelism score, less its minimum, was "
        f"divided by its {'maximum' if settings['preset'] else 'range'}. Systems were compared by "
        "two-sided t-tests over parcels, and scores were correlated with the gradient "
        f"{settings['gradient']}{source}. To allow for spatial smoothness, these statistics were "
        f"also tested against {counted(settings['permutations'], 'spin')} of the cortex "
        f"(Alexander-Bloch et al. 2018; seed {settings['seed']}), without correction."
    )
    if "hierarchy_correspondence" in record["tables"]:
        yield (
            "Correspondence was the correlation over parcels between the brain's score and that of "
            "a network's layer at the same relative depth, tested against the same spins."
        )


def _gdln(record: Record) -> Iterator[str]:
    settings, fitted = record["settings"], record["fitted"]
    yield (
        "Following Jarvis et al., networks learned the features of items in "
        f"{settings['contexts']} contexts (blocks {joined(settings['blocks'])}; in common, "
        f"{settings['common']}) by "
        f"{counted(settings['steps'], 'step')} of full-batch gradient descent at rate "
        f"{settings['rate']:g}. With {counted(settings['seeds'], 'seed')} we trained a ReLU "
        f"network of {settings['width']} units, a gated deep linear network with the pathways "
        f"{joined(settings['pathways'])}, and a linear control. The two starting values of the "
        f"closed form (after Saxe et al. 2014) were fitted on {fitted['networks']} other ReLU "
        f"networks (a0 = {fitted['a0']:.2g}, b0 = {fitted['b0']:.2g}). The parallelism score and "
        "cross-condition generalisation (Bernardi et al. 2020) were measured in the hidden layer."
    )


def _power(record: Record) -> Iterator[str]:
    settings = record["settings"]
    yield (
        f"Power was estimated from {counted(settings['simulations'], 'simulation')} of a parallel "
        f"code (effect {settings['effect']:g}) in {settings['features']} features with independent "
        f"noise, with family-wise error controlled over {counted(settings['n_regions'], 'region')} "
        "by a permutation test (Westfall and Young 1993)."
    )


def _codes(record: Record) -> Iterator[str]:
    abstraction = joined(name for name in record["settings"]["measures"] if name != "decode")
    yield (
        f"A region was called abstract if it was significant in {abstraction}, and otherwise "
        "decodable only if decoding was significant."
    )


_OTHERS = {
    "behavior": _behavior,
    "codes": _codes,
    "gdln": _gdln,
    "hierarchy": _hierarchy,
    "power": _power,
}
