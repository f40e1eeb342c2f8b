"""Measure how abstract a representation is, in brains and in neural networks.

The names in `__all__` are the public interface, and every submodule is private. Each name is loaded
on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroabstract.core.version import VERSION as __version__

if TYPE_CHECKING:
    from neuroabstract.api.behavior import behavior
    from neuroabstract.api.check import check
    from neuroabstract.api.codes import codes
    from neuroabstract.api.compare import compare
    from neuroabstract.api.contrast import contrast
    from neuroabstract.api.decoding import ccgp, decode, shatter
    from neuroabstract.api.exchange import from_nilearn, from_rsatoolbox, to_nilearn, to_rsatoolbox
    from neuroabstract.api.export import export
    from neuroabstract.api.gdln import run_gdln
    from neuroabstract.api.glm import GlmResult, run_glm
    from neuroabstract.api.hierarchy import hierarchy
    from neuroabstract.api.layers import layer_patterns
    from neuroabstract.api.networks import run_ann
    from neuroabstract.api.parallelism import parallelism
    from neuroabstract.api.power import power
    from neuroabstract.api.region_result import RegionResult
    from neuroabstract.api.report import write_report
    from neuroabstract.api.result import Result
    from neuroabstract.api.saved import load
    from neuroabstract.api.simulate import simulate
    from neuroabstract.api.subjects import read_patterns
    from neuroabstract.core.design import Design
    from neuroabstract.core.errors import AnalysisWarning, InputError
    from neuroabstract.core.patterns import Patterns
    from neuroabstract.core.regions import Regions

_HOMES = {
    "AnalysisWarning": "core.errors",
    "Design": "core.design",
    "GlmResult": "api.glm",
    "InputError": "core.errors",
    "Patterns": "core.patterns",
    "RegionResult": "api.region_result",
    "Regions": "core.regions",
    "Result": "api.result",
    "behavior": "api.behavior",
    "ccgp": "api.decoding",
    "check": "api.check",
    "codes": "api.codes",
    "compare": "api.compare",
    "contrast": "api.contrast",
    "decode": "api.decoding",
    "export": "api.export",
    "from_nilearn": "api.exchange",
    "from_rsatoolbox": "api.exchange",
    "hierarchy": "api.hierarchy",
    "layer_patterns": "api.layers",
    "load": "api.saved",
    "parallelism": "api.parallelism",
    "power": "api.power",
    "read_patterns": "api.subjects",
    "run_ann": "api.networks",
    "run_gdln": "api.gdln",
    "run_glm": "api.glm",
    "shatter": "api.decoding",
    "simulate": "api.simulate",
    "to_nilearn": "api.exchange",
    "to_rsatoolbox": "api.exchange",
    "write_report": "api.report",
}

__all__ = [
    "AnalysisWarning",
    "Design",
    "GlmResult",
    "InputError",
    "Patterns",
    "RegionResult",
    "Regions",
    "Result",
    "__version__",
    "behavior",
    "ccgp",
    "check",
    "codes",
    "compare",
    "contrast",
    "decode",
    "export",
    "from_nilearn",
    "from_rsatoolbox",
    "hierarchy",
    "layer_patterns",
    "load",
    "parallelism",
    "power",
    "read_patterns",
    "run_ann",
    "run_gdln",
    "run_glm",
    "shatter",
    "simulate",
    "to_nilearn",
    "to_rsatoolbox",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neuroabstract' has no attribute '{name}'")
    return getattr(import_module(f"neuroabstract.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
