import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from minibert import MinibertError
from minibert.training import Pretraining, loop, parameter_groups, train, trapezoid
from minibert.training.baselines import Counts


def trained(task, steps, *, device="cpu"):
    model = task.new_model(width=64, heads=2, layers=1).to(device)
    groups = parameter_groups(model, 3e-3)
    assert len(list(train(model, groups, trapezoid, task.batch, task.loss, steps=steps))) == steps
    return model


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("arch", ["bert", "gpt"])
def test_training_learns_to_use_context(corpora, arch, device):
    task = Pretraining(corpora[arch], batch_size=16, length=24)
    baselines = task.baselines()
    assert baselines["neighbours"] < baselines["frequency"] - 1
    assert task.held_out_loss(trained(task, 150, device=device)) < baselines["frequency"] - 1


def test_the_seed_alone_decides_a_run(corpora):
    first, again, other = (
        trained(Pretraining(corpora["bert"], batch_size=4, length=16, seed=seed), 3).pooler.weight
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again) and not torch.equal(first, other)


def line():
    model = torch.nn.Linear(1, 1, bias=False)
    groups = [{"params": [model.weight], "lr": 0.1, "weight_decay": 0.0}]
    return (
        model,
        groups,
        lambda step: {},
        lambda model, _: {"y": (model.weight.sum(), torch.tensor(4))},
    )


def test_each_step_uses_its_share_of_the_peak_rate():
    model, groups, batch, loss = line()
    weights = [model.weight.item()]
    for step in train(model, groups, lambda progress: 1 - progress, batch, loss, steps=4):
        assert step.losses["y"].item() == pytest.approx(weights[-1] / 4)
        weights.append(model.weight.item())
    assert -np.diff(weights) == pytest.approx([0.1, 0.075, 0.05, 0.025], abs=1e-5)


def test_minutes_count_only_the_updates(monkeypatch):
    clock = itertools.count(step=10)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    model, groups, batch, loss = line()
    seconds = []
    for step in train(model, groups, trapezoid, batch, loss, minutes=0.5):
        seconds.append(step.seconds)
        next(clock)
    assert seconds == [10, 20, 30]


@pytest.mark.parametrize("budget", [{}, {"steps": 0}, {"steps": 1, "minutes": 1}, {"minutes": -1}])
def test_a_run_needs_one_budget(budget):
    model, groups, batch, loss = line()
    with pytest.raises(MinibertError, match="how long"):
        next(train(model, groups, trapezoid, batch, loss, **budget))


def test_the_schedule_rises_holds_and_falls():
    assert [trapezoid(p) for p in (0, 0.025, 0.3, 0.75, 1)] == pytest.approx(
        [0.01, 0.51, 1, 0.5, 0]
    )


@pytest.mark.parametrize("width", [64, 128, 256])
def test_heads_start_on_their_neighbours(corpora, width):
    task = Pretraining(corpora["bert"], length=64)
    out = task.new_model(width=width, heads=4)(task.batch(0)["input_ids"], output_attentions=True)
    for layer in out.attentions:
        offsets = layer[:, :, 2:-2].argmax(dim=-1) - torch.arange(2, 62)
        assert (
            (offsets == torch.tensor([-1, 1, -2, 2])[:, None]).float().mean(dim=(0, 2)) > 0.9
        ).all()


def test_counting_baselines_match_a_worked_example():
    counts = Counts(np.array([0, 1, 0, 1, 0, 2]), 3)  # with one added: 4, 3 and 2 of 9
    zero, one, unknown = np.array([0]), np.array([1]), np.array([-1])
    assert counts.frequency_loss(one) == pytest.approx(math.log(3))
    assert counts.neighbour_loss(one, unknown, unknown) == pytest.approx(math.log(3))
    # After 0 came 1 twice and 2 once. Discounting frees 1.5 of those 3 counts.
    after_zero = np.array([0.5 * 4 / 9, 1.25 / 3 + 0.5 * 3 / 9, 0.25 / 3 + 0.5 * 2 / 9])
    assert counts.neighbour_loss(one, zero, unknown) == pytest.approx(-math.log(after_zero[1]))
    both = after_zero * [0.5 * 4 / 9, 1.25 / 2 + 0.375 * 4 / 9, 4 / 9]
    assert counts.neighbour_loss(one, zero, zero) == pytest.approx(-math.log(both[1] / both.sum()))
