"""The C-PRO experiments on other networks than the paper's, their weights, and the task as data."""

import pickle
from functools import cache
from pathlib import Path

import literal
import numpy as np
import pandas as pd
import pytest
import torch
from pickling import assert_survives_pickling
from torch import nn

import neuroabstract as na
from neuroabstract.studies.cpro.networks import learner, modules, store
from neuroabstract.studies.cpro.networks.store import load_network
from neuroabstract.studies.cpro.networks.tasks import cpro_task, order_of_contexts
from neuroabstract.studies.cpro.task import FACTORS

pytestmark = pytest.mark.filterwarnings("ignore:.*before the stop rule")

SHORT = {"seeds": 1, "regimes": "primitives", "max_rounds": 4, "max_epochs": 2, "n_jobs": 1}


def small(n_inputs, n_outputs):
    return nn.Sequential(
        *(nn.Linear(n_inputs, 24), nn.Tanh(), nn.Dropout(0.1)),
        *(nn.Linear(24, 12), nn.ELU(), nn.Linear(12, n_outputs)),
    )


class Attending(nn.Module):
    def __init__(self, n_inputs, n_outputs):
        super().__init__()
        self.embed = nn.Linear(n_inputs, 3 * 8)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(8, 2, 8, batch_first=True) for _ in range(2)
        )
        self.head = nn.Linear(8, n_outputs)

    def forward(self, trials):
        tokens = self.embed(trials).unflatten(1, (3, 8))
        for block in self.blocks:
            tokens = block(tokens)
        return self.head(tokens.mean(dim=1))


@pytest.mark.parametrize(
    ("part", "sizes"),
    [
        ("primitives", {"logic": 64, "sensory": 256, "motor": 256}),
        ("simple", {"logic-sensory": 4096, "sensory-motor": 1024}),
    ],
)
def test_the_pretraining_tasks_are_data(part, sizes):
    task = cpro_task(part)
    assert task.conditions["task"].value_counts().to_dict() == sizes
    assert [task.output_names[n] for n in task.targets] == task.conditions["answer"].tolist()
    assert task.inputs[task.conditions["negated"], task.input_names.index("not")].all()


def test_the_conditions_describe_the_inputs():
    task = cpro_task(inputs=28)
    assert task.inputs.shape == (64 * 256, 28) and not task.conditions.duplicated().any()
    for number in (0, 777, 16383):
        row = task.conditions.iloc[number]
        shown = [f"{name} {slot}" for slot in (1, 2) for name in row[f"stimulus{slot}"].split()]
        on = np.array(task.input_names)[task.inputs[number] == 1]
        assert set(on) == {*row[list(FACTORS)], *shown}


@pytest.mark.parametrize(
    "network",
    [
        {"hidden_layers": 1, "width": 20},
        {"hidden_layers": 4, "width": 20, "activation": "tanh", "optimizer": "sgd"},
        {"model": small},
    ],
)
def test_kept_weights_give_the_reported_accuracy_and_ps(network, tmp_path):
    options = SHORT | network | {"ps_noise": 0, "readout": "motor-only"}
    result = na.run_ann("layers", checkpoints=tmp_path, keep_models=True, **options)
    (name,) = result.record["models"]
    module = load_network(tmp_path / name, network.get("model"))
    task, rules = cpro_task(), cpro_task("rules")
    with torch.no_grad():
        right = module(torch.tensor(task.inputs))[:, :4].argmax(dim=1).numpy() == task.targets
    novel = right.reshape(64, 256)[order_of_contexts(0)[4:]]
    reported = result.tables["layers_networks"]["accuracy"].item()
    assert reported == pytest.approx(100 * novel.mean(), abs=0.05)
    layers = result.record["settings"]["layers"] or "hidden*"
    patterns = na.layer_patterns(module, rules.inputs, rules.conditions, layers=layers)
    expected = [
        literal.ps(patterns.data[:, units], rules.conditions, factor, FACTORS)
        for units in patterns.regions.members
        for factor in FACTORS
    ]
    assert len(expected) == 3 * network.get("hidden_layers", 2)
    found = result.table.set_index(["layer", "factor"])["ps"].unstack()[list(FACTORS)]
    np.testing.assert_allclose(found.to_numpy().ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "rmsprop"])
def test_a_users_model_is_trained_as_a_plain_torch_loop_would(optimizer, tmp_path):
    def fixed(n_inputs, n_outputs):
        torch.manual_seed(1)
        return nn.Sequential(nn.Linear(n_inputs, 9), nn.Tanh(), nn.Linear(9, n_outputs))

    options = SHORT | {"optimizer": optimizer, "learning_rate": 0.01, "keep_models": True}
    result = na.run_ann("zero-shot", model=fixed, checkpoints=tmp_path, **options)
    model, task = fixed(27, 6), cpro_task("primitives")
    kinds = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD, "rmsprop": torch.optim.RMSprop}
    rule = kinds[optimizer](model.parameters(), lr=0.01)
    for rows in 4 * list(task.conditions.groupby("task", sort=False).indices.values()):
        rule.zero_grad()
        logits = model(torch.tensor(task.inputs[rows]))
        nn.functional.cross_entropy(logits, torch.tensor(task.targets[rows])).backward()
        rule.step()
    kept = load_network(tmp_path / result.record["models"][0], fixed)
    torch.testing.assert_close(kept.state_dict(), model.state_dict(), atol=1e-4, rtol=0)


def test_a_users_model_follows_the_seed_and_leaves_torchs_randomness_alone():
    before = torch.get_rng_state()
    both = na.run_ann("zero-shot", model=Attending, **SHORT | {"seeds": 2, "max_rounds": 1})
    second = na.run_ann("zero-shot", model=Attending, **SHORT | {"seed": 1, "max_rounds": 1})
    assert torch.equal(before, torch.get_rng_state()) and both.table["ps"].is_unique
    pd.testing.assert_frame_equal(both.table[1:].reset_index(drop=True), second.table)
    assert both.record["settings"]["layers"] == ("embed", "blocks.0", "blocks.1")


@pytest.mark.parametrize(
    ("experiment", "options", "endings"),
    [
        ("practice", {}, [""]),
        ("dynamics", {"rounds": [1, 2]}, ["_rounds-1", "_rounds-2"]),
        (
            "incremental",
            {"sizes": [4], "epochs": 1},
            ["_size-0", "_size-4_fixed", "_size-4_criterion"],
        ),
    ],
)
def test_every_scored_network_is_kept(experiment, options, endings, tmp_path):
    options = options | SHORT | {"checkpoints": tmp_path, "keep_models": True}
    files = na.run_ann(experiment, model=small, **options).record["models"]
    assert files == [f"models/{experiment}_primitives_seed-0{ending}.npz" for ending in endings]
    biases = {load_network(tmp_path / name, small)[0].bias[0].item() for name in files}
    assert len(biases) == len(files)


def test_kept_seeds_serve_only_the_same_model_and_its_own_weights(tmp_path, monkeypatch):
    trainings, train = [], learner.train
    monkeypatch.setattr(learner, "train", lambda *a, **k: trainings.append(1) or train(*a, **k))

    def trains(**options):
        trainings.clear()
        na.run_ann("zero-shot", checkpoints=tmp_path, **SHORT | {"regimes": "vanilla"} | options)
        return bool(trainings)

    def doubled(*sizes):
        model = small(*sizes)
        model.register_forward_hook(lambda _module, _inputs, logits: 2 * logits)
        return model

    assert [trains(model=model) for model in (small, small, doubled)] == [True, False, True]
    kept = [trains(model=model, keep_models=True) for model in (small, small, doubled, small)]
    assert kept == [True, False, True, True]
    monkeypatch.setattr(store, "VERSION", "another")
    assert trains(model=small)


@pytest.mark.usefixtures("blank_pictures")
def test_the_command_shapes_the_network_and_keeps_it(cli):
    words = "--hidden-layers 4 --width 10 --activation gelu --optimizer adamw --learning-rate 0.01"
    out = cli(
        "ann", "layers", "--seeds", 1, "--regimes", "vanilla", *words.split(), "--keep-models"
    )
    assert "4 hidden layers of 10 GELU units" in out.out
    module = load_network("ann/models/layers_vanilla_seed-0.npz")
    assert isinstance(module.hidden4, nn.GELU) and module.output.weight.shape == (6, 10)


@pytest.mark.parametrize(
    ("experiment", "options"),
    [
        ("zero-shot", {"model": lambda *sizes: small(*sizes)}),
        ("practice", {}),
        ("efficiency", {}),
        ("incremental", {"sizes": [4], "epochs": 1}),
        ("dynamics", {"rounds": [1]}),
        ("layers", {}),
    ],
)
def test_a_result_can_be_pickled_even_if_its_model_cannot(experiment, options):
    assert_survives_pickling(na.run_ann(experiment, **SHORT | options))


def test_a_file_of_weights_that_would_run_code_is_refused(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.savez(tmp_path / "objects.npz", weight=np.array([Touch()]))
    (tmp_path / "model.pt").write_bytes(pickle.dumps(Touch()))
    for name in ("objects.npz", "model.pt"):
        with pytest.raises(na.InputError, match="cannot be read as a network's weights"):
            load_network(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("n_jobs", "expected"), [(-1, 1), (2, 2)])
def test_a_gpu_gets_one_process_unless_more_are_asked_for(monkeypatch, n_jobs, expected):
    """The device is only called cuda: the networks train on the CPU."""
    asked, pool = [], store.Parallel
    monkeypatch.setattr(modules, "device_kind", lambda device: "cuda")
    monkeypatch.setattr(store, "effective_n_jobs", lambda n: 16 if n < 0 else n)
    monkeypatch.setattr(
        store, "Parallel", lambda n, **options: asked.append(n) or pool(1, **options)
    )
    na.run_ann("zero-shot", seeds=3, regimes="vanilla", n_jobs=n_jobs)
    assert asked == [expected]


SHARED = small(27, 6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": lambda i, o: small(i + 1, o)}, "does not run on the task .*27 and 6"),
        ({"model": lambda i, o: small(i, 4)}, r"gives shape \(52, 4\) .* 52 × 6 logits"),
        ({"model": nn.GRU}, "gives a tuple"),
        ({"model": lambda: None}, "does not run on the task"),
        ({"model": SHARED}, "each seed needs a new one"),
        ({"model": lambda i, o: SHARED}, "new weights"),
        ({"model": nn.Linear}, "no hidden layer"),
        ({"model": small, "layers": "h.*"}, "no layer 'h.*'"),
        ({"model": small, "width": 64}, "`width` is an option of our networks"),
        ({"layers": "1"}, "your own `model`"),
        ({"keep_models": True}, "a run with `checkpoints`"),
        ({"width": 5000, "hidden_layers": 50}, "the limit is"),
        ({"learning_rate": 0}, "learning_rate is 0"),
    ],
)
def test_what_does_not_fit_is_refused_before_training(options, cause, monkeypatch):
    monkeypatch.setattr(learner, "train", None)
    with pytest.raises(na.InputError, match=cause):
        na.run_ann("zero-shot", **options)


def test_divergence_is_an_error():
    options = {"activation": "linear", "optimizer": "sgd", "learning_rate": 100, "max_rounds": 50}
    with pytest.raises(na.InputError, match=r"diverged.*smaller `learning_rate`"):
        na.run_ann("zero-shot", **SHORT | options)


@cache
def methods(experiment="zero-shot", **options):
    return " ".join(na.run_ann(experiment, **SHORT | {"width": 8} | options)._methods())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hidden_layers": 5}, "5 hidden layers"),
        ({"width": 9}, "of 9 ReLU units"),
        ({"activation": "tanh"}, "Tanh units"),
        ({"optimizer": "sgd"}, "with SGD"),
        ({"learning_rate": 0.02}, "learning rate of 0.02"),
        ({"dropout": 0}, "no dropout"),
        ({"inputs": 28}, "28 inputs"),
        ({"regimes": "simple", "stop": "all-99", "max_rounds": 1}, "both tasks were 99% right"),
        ({"max_rounds": 3}, "at most 3 rounds"),
        ({"readout": "motor-only"}, "four fingers"),
        ({"ps_noise": 0}, "without noise"),
        ({"ps_draws": 2}, "2 draws"),
        ({"seed": 7}, "seeds from 7"),
        ({"seeds": 2}, "one-sample t) were two-sided and uncorrected"),
        ({"experiment": "practice"}, "rate of 0.0001, to the criterion"),
        ({"model": small, "width": None}, "measured in the layers 1 and 4"),
    ],
)
def test_the_methods_say_each_choice(options, words):
    assert words in methods(**options) and words not in methods()


def test_the_methods_claim_nothing_that_did_not_run():
    untrained = methods(regimes="vanilla")
    assert not any(word in untrained for word in ("Adam", "99%", "tests", "limit"))
    assert "99%" not in methods("dynamics", rounds=(1,)) and "sensory-motor" not in methods()
    assert "dropout" not in methods(model=small, width=None)
