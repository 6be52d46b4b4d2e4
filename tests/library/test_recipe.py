"""The start for pairs does what it says before any training, and training leaves it in place."""

import pytest
import torch

from minibert.training import Pretraining, recipe, recipe_groups, train


@pytest.fixture
def task(corpora):
    return Pretraining(corpora["bert"], length=32, batch_size=4, mask_rate=0.3)


def pair(shared):
    """Twelve tokens in each text, of which the first `shared` of B are A's last."""
    ids = torch.tensor([[*range(20, 32), *range(32 - shared, 44 - shared)]])
    return {"input_ids": ids, "token_type_ids": (torch.arange(24) >= 12).long()[None]}


@pytest.mark.parametrize(("width", "heads"), [(128, 4), (192, 6), (256, 4)])
def test_heads_find_neighbours_and_each_text(task, width, heads):
    model = task.new_model(width=width, heads=heads, layers=3, pairs=True)
    first, second, third = (maps[0] for maps in model(**pair(4), output_attentions=True).attentions)
    for local in (first[:-1], second[:-2], third):
        offsets = local[:, 3:-3].argmax(dim=-1) - torch.arange(3, 21)
        assert (offsets == torch.tensor([-1, 1, -2, 2, -3, 3])[: len(local), None]).all()
    assert second[-2, 0, :12].sum() > 0.9 and second[-1, 0, 12:].sum() > 0.9


@pytest.mark.parametrize("width", [128, 256])
def test_tokens_find_their_twin_or_else_themselves_at_every_position(task, width):
    model, inputs = task.new_model(width=width, pairs=True), pair(4)
    ids = torch.stack([5 + torch.randperm(80)[inputs["input_ids"][0]] for _ in range(100)])
    segments = inputs["token_type_ids"].expand(100, -1)
    maps = model(ids, token_type_ids=segments, output_attentions=True).attentions[0]
    wanted = torch.tensor([*range(8), *range(12, 16), *range(8, 12), *range(16, 24)])
    found = (maps[:, -1].argmax(dim=-1) == wanted).float()
    assert found.mean(dim=0).min() > 0.9


def test_a_token_notes_whether_the_other_text_has_it(task):
    note = task.new_model(pairs=True)(**pair(4)).hidden_states[1][0, :, -1]
    assert note[8:12].mean() - note[:8].mean() > 1 and note[16:].mean() - note[12:16].mean() > 1


@pytest.mark.parametrize("shape", [{"layers": 1}, {"heads": 2}, {"width": 8}, {"width": 4}])
def test_a_model_too_small_for_the_circuit_still_starts(task, shape):
    assert task.held_out_loss(task.new_model(pairs=True, **shape)) < 10


@pytest.mark.parametrize("muon", [True, False])
def test_only_the_positions_segments_and_matching_head_stay_as_they_were(task, muon):
    model = task.new_model(width=32, pairs=True)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    groups = recipe_groups(model, 1e-2, muon=muon)
    list(train(model, groups, recipe.schedule, task.batch, task.loss, steps=5))
    moved = {name: weight != before[name] for name, weight in model.state_dict().items()}
    fixed = [name for name in moved if not moved[name].any()]
    assert fixed == ["embeddings.position.weight", "embeddings.segment.weight"]
    by_head = moved["encoder.blocks.0.attention.qkv.weight"].view(3, 4, -1).any(dim=-1)
    assert (~by_head).nonzero().tolist() == [[0, 3], [1, 3], [2, 3]]
    for writer in ("attention.out", "feed_forward.down"):
        rows = moved[f"encoder.blocks.0.{writer}.weight"].any(dim=1)
        assert (~rows).nonzero().tolist() == [[31]]  # the note
