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


def test_space_is_pooled_per_channel():
    model, images = nn.Sequential(nn.Conv2d(1, 3, 2)), torch.randn(12, 1, 5, 6)
    found = na.layer_patterns(model, images, CONDITIONS, layers="0")
    np.testing.assert_allclose(found.data, model(images).mean(dim=(2, 3)).detach(), atol=1e-6)
    whole = na.layer_patterns(model, images, CONDITIONS, layers="0", pool="flatten")
    assert whole.data.shape == (12, 3 * 4 * 5)


class Permute(nn.Module):
    def __init__(self, *order):
        super().__init__()
        self.order = order

    def forward(self, values):
        return values.permute(self.order)


def to_last():
    return Permute(0, 2, 3, 1)


@pytest.mark.parametrize(
    ("layers", "axis"),
    [
        (lambda: [nn.Linear(5, 9), nn.GELU()], -1),
        (lambda: [nn.Conv2d(4, 9, 1), to_last()], -1),
        (lambda: [nn.Conv2d(4, 9, 1), to_last(), nn.LayerNorm(9), nn.Linear(9, 7)], -1),
        (lambda: [nn.Conv2d(4, 9, 1), to_last(), nn.Linear(9, 7), Permute(0, 3, 1, 2)], 1),
        (lambda: [nn.Conv2d(4, 2, 1), nn.ReLU(), nn.MaxPool2d(2)], 1),
        (lambda: [nn.Flatten(), nn.Linear(100, 24), nn.Unflatten(1, (2, 3, 4))], 1),
    ],
)
def test_the_channels_are_found_first_or_last(layers, axis):
    model, images = nn.Sequential(*layers()), torch.randn(12, 4, 5, 5)
    found = na.layer_patterns(model, images, CONDITIONS, layers=str(len(model) - 1))
    expected = model(images).movedim(axis, -1).mean(dim=(1, 2)).detach()
    np.testing.assert_allclose(found.data, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("layers", "axis"),
    [
        (lambda: [nn.Conv2d(4, 9, 2), nn.Flatten(2), nn.BatchNorm1d(9)], 1),
        (lambda: [nn.Conv2d(4, 9, 2), nn.Flatten(2), nn.ELU(), nn.AvgPool1d(2)], 1),
        (lambda: [nn.Conv2d(4, 9, 2), nn.Flatten(2), Permute(0, 2, 1)], -1),
        (lambda: [nn.Flatten(2), nn.Conv1d(4, 9, 2), nn.GLU(2)], 1),
        (lambda: [nn.Flatten(2), nn.Linear(25, 9), Permute(0, 2, 1)], 1),
        (lambda: [nn.Flatten(2), nn.Linear(25, 4), nn.ReLU()], -1),
    ],
)
def test_the_channels_of_a_sequence_are_found_first_or_last(layers, axis):
    model, images = nn.Sequential(*layers()).eval(), torch.randn(12, 4, 5, 5)
    found = na.layer_patterns(model, images, CONDITIONS, layers=str(len(model) - 1))
    expected = model(images).movedim(axis, -1).mean(dim=1).detach()
    np.testing.assert_allclose(found.data, expected, atol=1e-6)


class Restless(nn.Linear):
    """It merges an adapter when it is evaluated, and remembers what it has seen."""

    def __init__(self):
        super().__init__(7, 7)
        self.merged, self.state, self.log = False, 0, []
        self.register_buffer("seen", torch.zeros(()))

    def train(self, mode=True):
        if mode == self.merged:
            self.weight.data += -1e4 if mode else 1e4
        self.merged = not mode
        self.bias.requires_grad_(not mode)
        return super().train(mode)

    def forward(self, values):
        self.seen += 1
        self.log.append(len(values))
        self.state = self.state + values * self.seen
        return self.state


def test_a_model_that_changes_itself_is_put_back_exactly():
    model = nn.Sequential(nn.Embedding(12, 7, max_norm=1), Restless())
    before = copy.deepcopy(model.state_dict())
    found = na.layer_patterns(model, torch.arange(12), CONDITIONS, layers="1", batch_size=5)
    np.testing.assert_allclose(found.data, before["0.weight"].renorm(2, 0, 1), atol=1e-5)
    with pytest.raises(IndexError):
        na.layer_patterns(model, torch.arange(12) + 1, CONDITIONS, layers="1", batch_size=5)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert (model[1].merged, model[1].state, model[1].log) == (False, 0, [])
    assert model[1].training and model[1].bias.requires_grad


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_compiled_model_gives_its_layers_under_their_own_names():
    class Wrapped(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.out = nn.Linear(7, 5), nn.Linear(5, 2)

        def forward(self, values):
            return self.out(self.inner(values).relu())

    inputs, plain = torch.tensor(ONE_HOT).float(), Wrapped().eval()
    in_place = copy.deepcopy(plain)
    in_place.compile(backend="eager")
    for model in (torch.compile(plain, backend="eager"), in_place):
        with torch.no_grad():
            model(inputs), model(inputs[:5])
        for name in ("inner", "_orig_mod.inner"):
            found = na.layer_patterns(model, inputs, CONDITIONS, layers=name)
            np.testing.assert_allclose(found.data, plain.inner(inputs).detach(), atol=1e-6)
            assert found.regions.names == ("inner",)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_is_refused_by_name():
    traced = torch.jit.trace(nn.Sequential(nn.Linear(7, 2)), torch.ones(2, 7))
    for model in (traced, nn.Sequential(traced)):
        with pytest.raises(na.InputError, match="compiled by TorchScript"):
            na.layer_patterns(model, ONE_HOT, CONDITIONS, layers="0")


def test_patterns_choose_layers_in_the_order_in_which_they_run():
    class Backwards(nn.Module):
        def __init__(self):
            super().__init__()
            self.h = nn.ModuleList(nn.Sequential(nn.Linear(7, 7), nn.Tanh()) for _ in range(3))
            self.start = nn.Linear(7, 7)

        def forward(self, values):
            return self.h[0](self.h[2](self.start(values)))

    def names(*layers):
        return na.layer_patterns(Backwards(), ONE_HOT, CONDITIONS, layers=layers).regions.names

    assert names("h.*") == ("h.2", "h.0")
    assert names("h.*.1", "*") == ("start", "h.2.1", "h.0.1")
    assert names("h.0", "start") == ("h.0", "start")


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("given_time_first", [True, False])
def test_the_steps_of_a_recurrent_layer_become_time(batch_first, given_time_first):
    model, steps = nn.GRU(3, 5, batch_first=batch_first), torch.randn(12, 4, 3)
    inputs = steps.transpose(0, 1) if given_time_first else steps
    found = na.layer_patterns(model, inputs, CONDITIONS, pool="none", batch_size=4)
    alone = np.array([model(row)[0].detach().numpy().T for row in steps])
    np.testing.assert_allclose(found.data, alone, atol=1e-6)
    table = na.parallelism(found, factors=["a", "b"], permutations=0).table.query("factor == 'a'")
    assert table["time"].tolist() == [0, 1, 2, 3]
    expected = [literal.ps(alone[..., step], CONDITIONS, "a", "ab") for step in range(4)]
    np.testing.assert_allclose(table["ps"], expected, atol=1e-5)


class Stepper(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.rate = nn.GRUCell(3, 5), nn.ReLU(inplace=True)

    def forward(self, steps):
        state, states = None, []
        for step in steps.unbind(1):
            states.append((state := self.cell(step, state)).clone())
            state = self.rate(state)
        return torch.stack(states, dim=2)


def test_a_cell_that_is_called_once_a_step_gives_steps_too():
    model, steps = Stepper(), torch.randn(12, 4, 3)
    states = model(steps).detach()
    found = na.layer_patterns(model, steps, CONDITIONS, layers=["cell", "rate"], pool="none")
    np.testing.assert_allclose(found.data, torch.hstack([states, states.relu()]), atol=1e-6)
    last = na.layer_patterns(model, steps, CONDITIONS, layers="cell", pool="last")
    np.testing.assert_allclose(last.data, states[..., -1], atol=1e-6)


def test_checkpoints_are_times_and_seeds_are_subjects():
    def network():
        return nn.Sequential(nn.Linear(7, 20), nn.Tanh())

    seeds = [{step: network() for step in (500, 0, 20)} for _ in range(2)]
    patterns = na.layer_patterns(seeds, ONE_HOT, CONDITIONS, layers="1")
    table = na.parallelism(patterns, factors=["a", "b"], permutations=0).subjects
    found = table.query("factor == 'a'").set_index(["subject", "time"])["ps"]
    assert list(found.index) == [(s, t) for s in ("01", "02") for t in (0, 20, 500)]
    for (subject, step), ps in found.items():
        hidden = seeds[int(subject) - 1][step](torch.tensor(ONE_HOT).float()).detach().numpy()
        assert ps == pytest.approx(literal.ps(hidden, CONDITIONS, "a", "ab"), abs=1e-5)


def test_what_could_be_misread_is_refused():
    twice, plain = nn.Tanh(), nn.Sequential(nn.Linear(7, 2))
    folded = nn.Sequential(nn.Linear(4, 6), nn.Unflatten(2, (2, 3)))
    square = nn.Sequential(nn.Conv1d(2, 3, 1), nn.Linear(3, 3), Permute(0, 2, 1))
    cases = [
        (nn.GRU(3, 5), torch.ones(12, 12, 3), {"layers": ""}, "observations as steps"),
        (square, torch.ones(12, 2, 3), {"layers": "2"}, "3 × 3 values. Give feature_axis"),
        (nn.Sequential(nn.Unflatten(1, (2, 3))), torch.ones(12, 6), {}, "Give feature_axis"),
        (nn.Sequential(nn.LazyLinear(2)), ONE_HOT, {}, "Run it once first"),
        (nn.Bilinear(7, 7, 2), ONE_HOT, {}, "also needs input2"),
        (folded, torch.ones(12, 5, 4), {"layers": "1"}, "Give feature_axis"),
        (folded, torch.ones(12, 5, 4), {"feature_axis": 3}, "feature_axis is 3; '0' has 3 axes"),
        (nn.Sequential(twice, twice), ONE_HOT, {}, "ran 2 times"),
        (Stepper(), torch.ones(12, 4, 3), {"layers": "sell"}, "Choose from cell, rate"),
        (Stepper(), torch.ones(12, 4, 3), {"layers": "cell.*"}, r"no layer 'cell\.\*'"),
        (nn.Sequential(nn.Flatten(0)), ONE_HOT, {}, "axis for the batch"),
        (plain, ONE_HOT, {"layers": ()}, "Name the layers. Choose from 0"),
        (plain, 12 * ["text"], {}, "Tokenise"),
        (plain, ONE_HOT[1:], {}, "11 rows but"),
        (plain, ONE_HOT, {"pool": "none"}, "no sequence"),
        (plain, ONE_HOT, {"pool": "median"}, "a position or a function"),
        ({0: plain, 1: plain}, ONE_HOT, {}, "the same object"),
        ({"trained": plain}, ONE_HOT, {}, "by training step"),
        ({0: plain, 1: nn.Sequential(nn.Linear(7, 3))}, ONE_HOT, {}, "differ in name or size"),
    ]
    for model, inputs, options, message in cases:
        with pytest.raises(na.InputError, match=message):
            na.layer_patterns(model, inputs, CONDITIONS, **{"layers": "0"} | options)
        assert plain.training and not any(layer._forward_hooks for layer in plain)
