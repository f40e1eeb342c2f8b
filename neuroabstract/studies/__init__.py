"""The two published studies, and all that general code may know of them."""

from neuroabstract.core import catalogue
from neuroabstract.studies.cpro import task

_DECODE = {
    "level": "across-subjects",
    "classifier": "correlation",
    "normalize": "feature",
    "keep_baselines": True,
    "correction": "max",
}
catalogue.PRESETS["ito2022"] = {
    "ps": [
        ({}, {"level": "group-mean", "null": "free"}),
        ({"null": "free"}, {"correction": "ito2022"}),
        ({}, {"correction": "max"}),
    ],
    "decode": [({}, _DECODE)],
    "ccgp": [({}, _DECODE)],
    "shatter": [({}, _DECODE)],
    "run-glm": [({}, {"confounds": ["ito2022"], "hrf_model": "ito2022", "joint": True})],
}
catalogue.TASKS[task.TASK] = catalogue.KnownTask(
    task.FACTORS, task.SELECT, task.BASELINE, task.T_R, "studies.cpro.timing:subject_events"
)
catalogue.PUBLISHED.append("studies.cpro.published:published")
catalogue.RESULTS |= {
    "behavior": "studies.cpro.behavior:BehaviorResult",
    "hierarchy": "studies.cpro.hierarchy.run:HierarchyResult",
    "gdln": "studies.semantics.run:GdlnResult",
} | dict.fromkeys(
    ["zero_shot", "practice", "efficiency", "incremental", "dynamics", "layers"],
    "studies.cpro.networks.run:NetworkResult",
)
