"""PS through the layers of DistilGPT2, for sentences that cross agent, tense and negation.

It needs `pip install transformers`, and downloads the model (350 MB) from Hugging Face.
"""

import itertools

import pandas as pd
from transformers import AutoModel, AutoTokenizer

import neuroabstract as na

AGENTS = ["doctor", "farmer", "teacher", "pilot"]
ACTIONS = ["open the door", "read the letter", "paint the wall", "sell the car"]
AUXILIARIES = {"past": "did", "future": "will"}

cells = itertools.product(AGENTS, ACTIONS, AUXILIARIES, ["indeed", "not"])
conditions = pd.DataFrame(cells, columns=["agent", "action", "tense", "negation"])
sentences = [
    f"The {row.agent} {AUXILIARIES[row.tense]} {row.negation} {row.action}."
    for row in conditions.itertuples()
]

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
tokenizer.pad_token = tokenizer.eos_token
patterns = na.layer_patterns(
    AutoModel.from_pretrained("distilbert/distilgpt2"),
    tokenizer(sentences, padding=True, return_tensors="pt"),
    conditions,
    layers=[f"h.{number}" for number in range(6)],
    pool="last",
)
result = na.parallelism(patterns, factors=list(conditions))
print(result.table.pivot(index="factor", columns="region", values="ps").round(2))
result.save("language-model")
