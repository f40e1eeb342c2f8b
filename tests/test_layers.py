"""Patterns from torch models."""

import copy

import literal
import numpy as np
import pytest
import torch
from literal import factorial
from torch import nn

import neuroabstract as na

CONDITIONS = factorial(3, 4)
ONE_HOT = np.hstack([np.eye(3)[CONDITIONS["a"]], np.eye(4)[CONDITIONS["b"]]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_layers_are_regions_and_the_model_is_left_as_it_was():
    model = nn.Sequential(nn.Linear(7, 20), nn.ReLU(inplace=True), nn.Dropout(), nn.BatchNorm1d(20))
    model[1].eval()
    before = copy.deepcopy(model.state_dict())
    patterns = na.layer_patterns(model, ONE_HOT, CONDITIONS, layers=["0", "2"], batch_size=5)
    assert [module.training for module in model] == [True, False, True, True]
    assert not any(module._forward_hooks for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before)
    table = na.parallelism(patterns, factors=["a", "b"]).table
    hidden = model[:2](torch.tensor(ONE_HOT).float()).detach().numpy()
    assert table["region"].tolist() == ["0", "0", "2", "2"]
    expected = [1, 1, *(literal.ps(hidden, CONDITIONS, f, "ab") for f in "ab")]
    np.testing.assert_allclose(table["ps"], expected, atol=1e-6)


def test_networks_of_different_widths_are_subjects():
    models = [nn.Sequential(nn.Linear(7, n), nn.Linear(n, 9 - n), nn.Tanh()) for n in (3, 6)]
    networks = [na.layer_patterns(m, ONE_HOT, CONDITIONS, layers=["0", "2"]) for m in models]
    found = na.parallelism(networks, factors=["a", "b"], permutations=0).subjects
    assert found["n_features"].tolist() == [3, 3, 6, 6, 6, 6, 3, 3]


class Reader(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        self.embed, self.read = nn.Embedding(9, 5), nn.GRU(5, 5, batch_first=batch_first)

    def forward(self, tokens, attention_mask=None):
        embedded = self.embed(tokens)
        return self.read(embedded if self.read.batch_first else embedded.transpose(0, 1))


@pytest.mark.parametrize("pool", ["mean", "max", "first", "last"])
def test_padding_on_either_side_is_not_pooled(pool):
    model, tokens = Reader(), torch.randint(9, (12, 6))
    spans = [slice(i % 3, 4 + i % 2) for i in range(12)]
    mask = torch.zeros(12, 6, dtype=torch.long)
    for row, span in zip(mask, spans, strict=True):
        row[span] = 1
    inputs = {"tokens": tokens, "attention_mask": mask}
    found = na.layer_patterns(model, inputs, CONDITIONS, layers=["read"], pool=pool, batch_size=4)
    rule = {"mean": np.mean, "max": np.max}.get(pool, lambda x, _: x[-(pool == "last")])
    states = model(tokens)[0].detach().numpy()
    expected = [rule(state[span], 0) for state, span in zip(states, spans, strict=True)]
    np.testing.assert_allclose(found.data, expected, atol=1e-6)


def test_space_is_pooled_per_channel():
    model, images = nn.Sequential(nn.Conv2d(1, 3, 2)), torch.randn(12, 1, 5, 6)
    found = na.layer_patterns(model, images, CONDITIONS, layers="0")
    np.testing.assert_allclose(found.data, model(images).mean(dim=(2, 3)).detach(), atol=1e-6)
    whole = na.layer_patterns(model, images, CONDITIONS, layers="0", pool="flatten")
    assert whole.data.shape == (12, 3 * 4 * 5)


def test_what_could_be_misread_is_refused():
    twice = nn.Tanh()
    cases = [
        (
            Reader(batch_first=False),
            torch.ones(12, 12, dtype=int),
            "read",
            "first axis is the batch",
        ),
        (nn.Sequential(nn.Conv1d(2, 3, 1)), torch.ones(12, 2, 4), "0", "Give feature_axis"),
        (nn.Sequential(twice, twice), ONE_HOT, "0", "ran 2 times"),
        (Reader(), ONE_HOT, "reed", "Choose from embed, read"),
        (Reader(), 12 * ["text"], "read", "Tokenise"),
        (nn.Sequential(twice), ONE_HOT[1:], "0", "11 rows but"),
    ]
    for model, inputs, layer, message in cases:
        with pytest.raises(na.InputError, match=message):
            na.layer_patterns(model, inputs, CONDITIONS, layers=[layer], batch_size=12)
        assert model.training
