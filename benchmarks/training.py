"""Training against a plain torch.nn loop of the same model, and seeds over cores.

python benchmarks/training.py
"""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from measure import describe_machine
from threadpoolctl import threadpool_limits
from torch import nn

import neuroabstract as na
from neuroabstract.studies.cpro.networks import compiled, tasks
from neuroabstract.studies.cpro.networks.settings import NetworkSettings

WORK = {
    "primitives": (tasks.batches("primitives", 27), 60),
    "simple tasks": (tasks.batches("simple", 27), 10),
    "four contexts": (tasks.batches("contexts", 27)[:4], 40),
}
DENSE = 2 * (2 * (28 * 128 + 129 * 128 + 129 * 6) + 128 * 128 + 6 * 128)
"""The operations of a sample's dense products: forward, for the gradients, and backward."""


def plain(chosen, width=128):
    model = nn.Sequential(
        *(nn.Linear(27, width), nn.ReLU(), nn.Dropout(0.2)),
        *(nn.Linear(width, width), nn.ReLU(), nn.Dropout(0.5)),
        nn.Linear(width, 6),
    )
    adam = torch.optim.Adam(model.parameters())
    batches = [(torch.tensor(task.inputs), torch.tensor(task.targets)) for task in chosen]

    def one_round():
        for inputs, targets in batches:
            adam.zero_grad()
            outputs = model(inputs)
            nn.functional.cross_entropy(outputs, targets).backward()
            adam.step()
            (outputs.argmax(dim=1) == targets).float().mean().item()

    return one_round


def ours(chosen, width=128):
    settings = NetworkSettings(width=width)
    update = compiled.CompiledNetwork(settings, np.random.default_rng(0), "cpu").trainer(1e-3)

    def one_round():
        for task in chosen:
            update(task)

    return one_round


def operations(one_round, samples):
    """Those that a sample's products really do, with the zeros skipped."""
    counts, multiply = [], compiled.multiply

    def counting(left, right, out, add):
        counts.append(2 * 128 * np.count_nonzero(left[: len(out), : len(right)]))
        multiply(left, right, out, add)

    with patch.object(compiled, "multiply", counting):
        one_round()
    return sum(counts) / samples + 2 * 2 * 129 * 6  # The output layer's two are dense.


def seconds(function, times=1, clock=time.process_time):
    start = clock()
    for _ in range(times):
        function()
    return clock() - start


def on_one_core():
    square = np.ones((768, 768), np.float32)
    for name, (chosen, rounds) in WORK.items():
        loops, samples = (plain(chosen), ours(chosen)), sum(len(t.targets) for t in chosen)
        turns = []
        for _ in range(9):  # In turns, so that a change in the machine's load meets all alike.
            theirs, own = (seconds(loop, rounds) / rounds / samples for loop in loops)
            limit = 4 * 2 * len(square) ** 3 / seconds(lambda: square @ square, 4)
            shares = np.array([operations(loops[1], samples), DENSE]) / own / limit
            turns.append([own * 1e6, theirs * 1e6, theirs / own, limit / 1e9, *shares])
        print(
            "{}: {:.2f} µs a sample, against {:.2f}: {:.1f} times as fast. Of {:.0f} GFLOPS it "
            "reaches {:.0%}, or {:.0%} if skipped zeros count.".format(name, *np.median(turns, 0))
        )


def at_ten_times_the_weights():
    chosen, turns = WORK["simple tasks"][0], []
    loops = [make(chosen, width) for width in (128, 448) for make in (plain, ours)]
    for _ in range(9):
        _, usual, theirs, own = (seconds(loop, 3) for loop in loops)
        turns.append([own / usual, theirs / own])
    print(
        "simple tasks at width 448, with 10 times the weights: {:.1f} times the time, and {:.1f} "
        "times as fast as torch.nn".format(*np.median(turns, 0))
    )


def over_cores():
    run = partial(na.run_ann, "zero-shot", regimes=["combined"])
    na.run_ann("zero-shot", regimes=["primitives"], seeds=4, n_jobs=2)  # Start the workers.
    one, two = (seconds(partial(run, seeds=6, n_jobs=n), clock=time.perf_counter) for n in (1, 2))
    print(f"6 combined seeds: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} times")


if __name__ == "__main__":
    describe_machine()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        on_one_core()
        at_ten_times_the_weights()
    over_cores()
