"""What is built on the measures or on the GLM."""

from neuroabstract.core.catalogue import RESULTS

RESULTS |= {"codes": "results.codes:CodesResult", "power": "workflows.power:PowerResult"}
