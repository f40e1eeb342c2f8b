"""The C-PRO network: its hand-written training against torch's, and its tasks."""

from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from neuroabstract.studies.cpro.networks import compiled, tasks
from neuroabstract.studies.cpro.networks.settings import NetworkSettings
from neuroabstract.studies.cpro.task import CONTEXTS


def untrained(rates, rng, width=128):
    settings = NetworkSettings(hidden_layers=len(rates), dropout=rates[:2], width=width)
    return compiled.CompiledNetwork(settings, rng, "cpu")


def trainable(network):
    return [values.detach().clone().requires_grad_() for values in network.module.parameters()]


def torch_loss(parameters, task, masks=None, rates=()):
    values, last = torch.tensor(task.inputs), len(parameters) // 2 - 1
    for layer in range(last + 1):
        values = nn.functional.linear(values, *parameters[2 * layer : 2 * layer + 2])
        if layer < last:
            values = values.relu() * (masks[layer] / (1 - rates[layer]) if masks else 1)
    return nn.functional.cross_entropy(values, torch.tensor(task.targets)), values


@pytest.fixture
def drawn(monkeypatch):
    """The masks in use, for each tile and layer, by the definition in `rectify`'s docstring."""
    masks, rectify = [], compiled.rectify

    def watched(hidden, width, kept, start, gain):
        trial, unit = np.ogrid[: len(hidden), :width]
        masks.append(kept.T.ravel()[start + trial + unit * len(kept)])
        rectify(hidden, width, kept, start, gain)

    monkeypatch.setattr(compiled, "rectify", watched)
    return masks


@pytest.mark.parametrize(
    ("rates", "width"), [((0, 0), 64), ((0.2, 0.5), 128), ((0.2,), 30), ((0.2, 0.5, 0.5, 0.5), 170)]
)
@pytest.mark.parametrize("stage", ["primitives", "simple"])
def test_gradients_equal_autograd_under_the_same_masks(rng, drawn, rates, width, stage):
    task, network = tasks.batches(stage, 27)[0], untrained(rates, rng, width)
    network.find_gradients(tasks.batches("contexts", 27)[0])  # Nothing of this may stay behind.
    drawn.clear()
    right = network.find_gradients(task)
    masks = [torch.tensor(np.vstack(drawn[layer :: len(rates)])) for layer in range(len(rates))]
    for mask, rate in zip(masks, rates, strict=True):
        assert mask.float().mean().item() == pytest.approx(1 - rate, abs=0.04)
    parameters = trainable(network)
    loss, logits = torch_loss(parameters, task, masks, rates)
    loss.backward()
    assert right == np.mean(logits.argmax(dim=1).numpy() == task.targets)
    for ours, weight, bias in zip(
        network.gradients, parameters[::2], parameters[1::2], strict=True
    ):
        expected = np.vstack([weight.grad.T, bias.grad])
        np.testing.assert_allclose(ours[:, : len(bias)], expected, rtol=1e-4, atol=1e-6)
        assert not ours[:, len(bias) :].any()


def test_updates_and_outputs_equal_those_of_torch_and_its_adam(rng):
    network, task = untrained((0, 0), rng), tasks.batches("contexts", 27)[5]
    parameters, start = trainable(network), trainable(network)
    ours, theirs = network.trainer(1e-3), torch.optim.Adam(parameters, 1e-3)
    for _ in range(5):
        ours(task)
        theirs.zero_grad()
        torch_loss(parameters, task)[0].backward()
        theirs.step()
    for values, first, other in zip(trainable(network), start, parameters, strict=True):
        assert (values - first).abs().max() > 4e-3
        torch.testing.assert_close(values, other, atol=2e-5, rtol=0)
    logits = torch_loss(parameters, task)[1].detach()
    np.testing.assert_allclose(network.outputs(task.inputs), logits, atol=1e-4)


@pytest.mark.parametrize(("n_rows", "depth", "n_columns"), [(1, 1, 1), (7, 160, 64), (9, 333, 130)])
def test_the_product_that_skips_zeros_equals_a_dense_one(rng, n_rows, depth, n_columns):
    left = (rng.normal(size=(n_rows, depth)) * (rng.random((n_rows, depth)) < 0.4)).astype("f")
    left[0] = 1
    right, out = compiled.matrix(depth, n_columns), compiled.matrix(n_rows, n_columns)
    right[:, :n_columns], out[:, :n_columns] = rng.normal(size=(depth, n_columns)), 5
    for times, given in enumerate([left, np.asfortranarray(left)], start=1):
        compiled.multiply(given, right, out, times > 1)
        np.testing.assert_allclose(out, times * left @ right, atol=1e-4)


def test_masks_differ_between_steps_and_have_no_structure(rng, drawn):
    network, task = untrained((0.5,), rng), tasks.batches("contexts", 27)[0]
    for _ in range(200):
        network.find_gradients(task)
    masks = np.array(drawn, dtype=float) - 0.5
    for axis in range(3):
        assert abs(4 * (masks * np.roll(masks, 1, axis)).mean()) < 0.01
    assert abs(masks.mean(axis=(0, 1))).max() < 0.02


@pytest.mark.parametrize("n_inputs", [27, 28])
def test_every_trial_has_the_answer_that_the_rules_ask_for(n_inputs):
    names = tasks.units(n_inputs)
    logic = {"**BOTH**": all, "*EITHER*": any}
    logic |= {"NOT*BOTH": lambda x: not all(x), "NEITHER*": lambda x: not any(x)}
    feature = {
        "HI*PITCH": "high",
        "CONSTANT": "constant",
        "**RED***": "red",
        "VERTICAL": "vertical",
    }
    assert len(names) == n_inputs
    for (rule, sense, motor), task in zip(
        CONTEXTS, tasks.batches("contexts", n_inputs), strict=True
    ):
        assert len(np.unique(task.inputs, axis=0)) == 256
        hand, named = ("left" if "LEFT" in motor else "right"), "INDEX" in motor
        has = task.inputs[:, [names.index(f"{feature[sense]} {slot}") for slot in (1, 2)]]
        expected = [f"{hand}_{'index' if logic[rule](x) == named else 'middle'}" for x in has]
        assert [tasks.OUTPUTS[target] for target in task.targets] == expected


def test_pretraining_never_shows_a_whole_context():
    for stage, n_inputs in product(("primitives", "simple"), (27, 28)):
        rules = slice(n_inputs - 24, n_inputs - 16)  # The sensory and motor rules.
        for task in tasks.batches(stage, n_inputs):
            logic = task.inputs[:, n_inputs == 27 : rules.start].any(axis=1)
            n_domains = logic + task.inputs[:, rules].sum(axis=1)
            assert (n_domains == (1 if stage == "primitives" else 2)).all()
