"""Measure how abstract a representation is, in brains and in neural networks.

The names in `__all__` are the public interface, and every submodule is private. Each name is loaded
on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroabstract.core.version import VERSION as __version__

if TYPE_CHECKING:
    from neuroabstract.api.export import export
    from neuroabstract.api.glm import GlmResult, run_glm
    from neuroabstract.api.parallelism import parallelism
    from neuroabstract.api.result import ParallelismResult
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
    "ParallelismResult": "api.result",
    "Patterns": "core.patterns",
    "Regions": "core.regions",
    "export": "api.export",
    "parallelism": "api.parallelism",
    "read_patterns": "api.subjects",
    "run_glm": "api.glm",
    "simulate": "api.simulate",
}

__all__ = [
    "AnalysisWarning",
    "Design",
    "GlmResult",
    "InputError",
    "ParallelismResult",
    "Patterns",
    "Regions",
    "__version__",
    "export",
    "parallelism",
    "read_patterns",
    "run_glm",
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neuroabstract' has no attribute '{name}'")
    return getattr(import_module(f"neuroabstract.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
