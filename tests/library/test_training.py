import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from minibert import MinibertError
from minibert.training import Pretraining, loop, parameter_groups, train, trapezoid
from minibert.training.baselines import Counts
from minibert.training.optimizer import Optimizer
from minibert.utils.cross_entropy import IGNORE, summed


def trained(task, steps, *, muon=False):
    model = task.new_model(width=64, heads=2, layers=1)
    groups = parameter_groups(model, 3e-3, muon=muon)
    assert len(list(train(model, groups, trapezoid, task.batch, task.loss, steps=steps))) == steps
    return model


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("arch", "muon"), [("bert", False), ("bert", True), ("gpt", False)])
def test_training_learns_to_use_context(corpora, arch, muon, device):
    task = Pretraining(corpora[arch], batch_size=16, length=24, device=device)
    baselines = task.baselines()
    assert baselines["neighbours"] < baselines["frequency"] - 1
    assert task.held_out_loss(trained(task, 150, muon=muon)) < baselines["frequency"] - 1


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


def test_minutes_count_from_the_end_of_the_first_update_and_go_on_after_resuming(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    model, groups, _, loss = line()

    def batch(step):
        clock.now += 10
        return {}

    steps = list(train(model, groups, trapezoid, batch, loss, minutes=0.5))
    assert [step.seconds for step in steps] == [0, 10, 20, 30]
    rest = train(model, groups, trapezoid, batch, loss, minutes=0.5, resume=steps[2])
    assert [(step.number, step.seconds) for step in rest] == [(4, 20), (5, 30)]


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 1e-2), (torch.float16, 2e-3)]
)
def test_cross_entropy_and_its_gradient_are_torchs(dtype, tolerance):
    logits, labels = (3 * torch.randn(3, 5, 70)).to(dtype), torch.randint(70, (3, 5))
    labels[0, :2], logits[1, 0, labels[1, 0]] = IGNORE, -900
    ours, theirs = logits.clone().requires_grad_(), logits.double().clone().requires_grad_()
    total, count = summed(ours, labels)
    expected = torch.nn.functional.cross_entropy(theirs.flatten(0, 1), labels.flatten())
    (total / count + expected).backward()
    assert count == 13 and (total / count).item() == pytest.approx(expected.item(), abs=tolerance)
    torch.testing.assert_close(ours.grad.double(), theirs.grad, rtol=0, atol=tolerance / 10)


@pytest.mark.parametrize("parts", [2, 5])
def test_accumulating_gives_the_whole_batchs_gradient(corpora, parts):
    task = Pretraining(corpora["bert"], batch_size=11, length=48)
    batch = task.batch(0)
    batch["labels"][:4] = IGNORE  # a mean of the parts' means would now be far off

    def first_step(accumulate):
        model = task.new_model(width=32, layers=1).double()
        groups = parameter_groups(model, 1e-3)
        options = {"steps": 1, "accumulate": accumulate, "precision": torch.float32}
        (step,) = train(model, groups, trapezoid, lambda _: batch, task.loss, **options)
        return step.losses, [parameter.grad for parameter in model.parameters()]

    torch.testing.assert_close(first_step(parts), first_step(1))


def test_scoring_only_the_listed_positions_changes_nothing(corpora):
    task = Pretraining(corpora["bert"], batch_size=60, length=40, mask_rate=0.3)
    model, batch = task.new_model(width=32, layers=1), task.batch(0)
    assert batch["positions"].shape == (60, 11)
    listed = task.loss(model, batch)
    del batch["positions"]
    torch.testing.assert_close(listed, task.loss(model, batch))


def test_nine_batches_in_ten_are_short_and_as_large(corpora):
    task = Pretraining(corpora["bert"], batch_size=3, length=32, short_length=8)
    shapes = Counter(task.batch(step)["input_ids"].shape for step in range(20))
    assert shapes == {(3, 32): 2, (12, 8): 18}


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
def test_muon_takes_the_steps_that_torchs_does():
    ours = [
        torch.nn.Parameter(torch.randn(shape)) for shape in ((8, 32), (32, 8), (8, 32), (24, 8))
    ]
    theirs = [torch.nn.Parameter(p.detach().clone()) for p in (*ours[:3], *ours[3].chunk(3))]
    start = torch.cat([p.detach().flatten() for p in ours])
    optimizers = (
        Optimizer([{"params": ours, "lr": 0.1, "weight_decay": 0.1, "muon": True}]),
        torch.optim.Muon(theirs, lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        gradients = [torch.randn_like(p) for p in ours]
        for p, gradient in zip(
            ours + theirs, [*gradients, *gradients[:3], *gradients[3].chunk(3)], strict=True
        ):
            p.grad = gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    moves = [torch.cat([p.detach().flatten() for p in side]) - start for side in (ours, theirs)]
    assert (moves[0] - moves[1]).norm() < 0.05 * moves[1].norm()  # torch's works in bf16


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
