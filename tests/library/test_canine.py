"""CANINE: parity with transformers, what a prediction can see, its masking, and any string."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st

import minibert
from helpers import HUB_REFUSED, python
from minibert import MinibertError
from minibert.canine import hash_buckets, repeat
from minibert.characters import MARKS, CharacterTokenizer, bytes_alone
from minibert.objectives import IGNORE
from minibert.spans import character_loss, mask_characters, mask_subwords
from minibert.tasks import task_model
from minibert.training import Pretraining
from toy_tasks import toy_task

SCRIPTS = ["The cat sleeps.", "قطة تنام في البيت", "Кошка спит дома", "猫在家里睡觉。"]
TEXT = "the cat purrs by the old river and the dog barks near the barn"
CHARACTERS = CharacterTokenizer(bytes_alone().backend)
MASK = MARKS["[MASK]"]

canines = pytest.mark.parametrize("tiny", ["canine", "canine-s"], indirect=True)
canine_c = pytest.mark.parametrize("tiny", ["canine"], indirect=True)


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(("stride", "window"), [(4, 4), (2, 3)])
def test_transformers_class_with_random_weights_gives_the_same_states(tmp_path, stride, window):
    config = transformers.CanineConfig(
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=40,
        num_hash_functions=4,
        num_hash_buckets=256,
        local_transformer_stride=32,
        downsampling_rate=stride,
        upsampling_kernel_size=window,
    )
    theirs = transformers.CanineModel(config).eval()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    theirs.save_pretrained(tmp_path)
    ours, tokenizer = minibert.load(tmp_path)
    alone = [tokenizer(text * times) for text in SCRIPTS for times in (1, 5)]
    padded = tokenizer(SCRIPTS, pairs=SCRIPTS[::-1][:1] * 4)
    for inputs in [*alone, padded]:
        wanted = theirs(**inputs, output_hidden_states=True).hidden_states
        found = ours(**inputs, keep_padding=inputs is padded).hidden_states
        for mine, other in zip(found, wanted, strict=True):
            torch.testing.assert_close(mine, other, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("stride", "window"), [(4, 4), (2, 3), (8, 1)])
def test_a_padded_row_gives_what_it_gives_alone(stride, window):
    config = minibert.CanineConfig(
        width=16, heads=2, layers=2, stride=stride, window=window, local_length=16
    )
    model = minibert.Canine(config).double().eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    texts = [TEXT[:length] for length in range(40)]
    together = model(**CHARACTERS(texts)).hidden_states
    for row, text in enumerate(texts):
        for batched, alone in zip(together, model(**CHARACTERS(text)).hidden_states, strict=True):
            torch.testing.assert_close(batched[row, : alone.size(1)], alone[0])


def test_the_tokenizer_gives_transformers_inputs():
    wanted = transformers.CanineTokenizer()(SCRIPTS, SCRIPTS[::-1], padding=True)
    found = CHARACTERS(SCRIPTS, pairs=SCRIPTS[::-1])
    assert all(found[name].tolist() == wanted[name] for name in ("input_ids", "attention_mask"))
    assert CHARACTERS("ab", pairs="c")["token_type_ids"].tolist() == [[0, 0, 0, 0, 1, 1]]
    assert CHARACTERS("a bc").word_ids == [[None, 0, None, 1, 1, None]]


PARITY = f"""
import torch, transformers, minibert
try:
    ours, tokenizer = minibert.load("google/canine-c")
except minibert.errors.UnavailableError:
    raise SystemExit(print("unavailable"))
theirs = transformers.CanineModel.from_pretrained("google/canine-c").eval()
with torch.no_grad():
    for text in {SCRIPTS!a}:
        for inputs in tokenizer(text), tokenizer(text * (1 + 128 // len(text))):
            gap = ours(**inputs).last_hidden_state - theirs(**inputs).last_hidden_state
            print(float(gap.abs().max()))
"""


@pytest.mark.online
def test_canine_c_gives_transformers_outputs_in_four_scripts_within_and_beyond_a_block(online):
    printed = python("-c", PARITY, env=online).split()
    if printed == ["unavailable"]:
        pytest.skip(f"{HUB_REFUSED} google/canine-c")
    assert len(printed) == 8 and max(map(float, printed)) < 1e-3


def test_code_points_a_table_apart_collide_in_every_hash_and_no_others_in_any():
    rows = hash_buckets(torch.arange(2 * 16384))
    assert rows[ord("A")].tolist()[:2] == [66 * 31, 66 * 43]
    assert torch.equal(rows[:16384], rows[16384:])
    assert all(len(table.unique()) == 16384 for table in rows[:16384].T)


def test_repeating_skips_cls_and_the_last_window_fills_the_tail():
    deep = torch.tensor([9.0, 1.0, 2.0]).view(1, 3, 1)
    assert repeat(deep, stride=2, length=7).flatten().tolist() == [1, 1, 2, 2, 2, 2, 2]


@canine_c
def test_the_local_layer_does_not_see_beyond_its_stretch(tiny):
    model, tokenizer = tiny
    before, after = (model(**tokenizer(start + TEXT[1:40])).hidden_states[1] for start in "tT")
    changed = (before != after).any(dim=-1)[0]
    stretch = model.config.local_length
    assert changed[:stretch].all() and not changed[stretch:].any()


@canine_c
def test_a_hidden_character_reaches_every_later_question_and_never_its_own(tiny, monkeypatch):
    model, tokenizer = tiny[0].double(), tiny[1]
    answered, head = [], model.character_logits

    def noting(*parts):
        answered.append(head(*parts))
        return answered[-1]

    monkeypatch.setattr(model, "character_logits", noting)

    def ask(text):
        batch = mask_characters([text], tokenizer, length=64, rng=rng(), rate=0.3)
        return batch, character_loss(model, batch)["token"][1]

    batch, count = ask(TEXT)
    assert count > 10
    for at in batch["positions"][0, :count] - 1:
        ask(f"{TEXT[:at]}Z{TEXT[at + 1 :]}")
    reached = torch.stack([(other != answered[0]).any(dim=-1)[0, :count] for other in answered[1:]])
    assert torch.equal(reached, torch.ones_like(reached).triu(1))


def test_whole_words_are_hidden_and_asked_in_a_shuffled_order():
    batch = mask_characters([TEXT] * 20, CHARACTERS, length=64, rng=rng(), rate=0.25)
    assert torch.equal(batch["input_ids"] == MASK, batch["labels"] != IGNORE)
    for ids, labels, positions in zip(
        *map(batch.get, ("input_ids", "labels", "positions")), strict=True
    ):
        shown = "".join("_" if id == MASK else chr(id) for id in ids[1:-1]).split()
        pairs = zip(shown, TEXT.split(), strict=True)
        assert all(seen in (word, "_" * len(word)) for seen, word in pairs)
        assert CHARACTERS.decode(torch.where(ids == MASK, labels, ids)[1:-1]) == TEXT
        asked = positions[positions > 0].tolist()
        assert sorted(asked) == (ids == MASK).nonzero()[:, 0].tolist() != asked
        assert 13 <= len(asked) <= 16


@pytest.mark.parametrize("text", ["猫在家里睡觉" * 10, "", "   ", "a"])
def test_text_without_spaces_or_without_words_can_be_masked(text, corpora):
    for mask in mask_characters, mask_subwords:
        batch = mask([text], corpora["canine-s"].tokenizer, length=32, rng=rng())
        assert (batch["labels"] != IGNORE).any() == bool(text.strip())


def test_a_subword_is_asked_at_one_of_its_own_places_and_all_of_those_are_hidden(corpora):
    tokenizer = corpora["canine-s"].tokenizer
    batch = mask_subwords([TEXT] * 20, tokenizer, length=64, rng=rng())
    cut = tokenizer.backend.encode(TEXT)
    for row, position in (batch["labels"] != IGNORE).nonzero().tolist():
        index = cut.char_to_token(position - 1)
        start, end = cut.offsets[index]
        assert batch["labels"][row, position] == cut.ids[index]
        assert set(batch["input_ids"][row, 1 + start : 1 + end].tolist()) <= {MASK, ord(" ")}


@pytest.mark.parametrize("arch", ["canine", "canine-s"])
def test_both_losses_fall_below_counting_through_the_one_loop(arch, cli, text_file, tmp_path):
    sizes = ["--width", 32, "--heads", 2, "--layers", 1, "--vocab", 300, "--length", 32]
    options = ["--arch", arch, "--corpus", text_file, "--steps", 150, "--rate", 0.01, *sizes]
    code, printed, _ = cli("pretrain", "--out", tmp_path / "run", *options)
    frequency, _, loss = (float(line.split()[-1]) for line in printed.splitlines()[2:5])
    assert code == 0 and loss < frequency - 0.3
    model, tokenizer = minibert.load(tmp_path / "run")
    assert (model.subwords is None) == (arch == "canine")
    assert model(**tokenizer("Ünï")).last_hidden_state.shape == (1, 5, 32)


def test_an_untrained_model_starts_near_the_frequency_baseline_and_counting_beats_it(corpora):
    task = Pretraining(corpora["canine"], length=32)
    baselines, loss = task.baselines(), task.held_out_loss(task.new_model(width=32))
    assert baselines["neighbours"] < baselines["frequency"] == pytest.approx(loss, abs=0.2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(text=st.text(st.characters(), max_size=40))
@example(text="")
@example(text="a")
@example(text="👩‍👩‍👧 e\u0301 \u202eשלום \ud800")
def test_any_string_gets_one_finite_vector_for_each_character(text):
    out = minibert.Canine(minibert.CanineConfig(width=16, heads=2, layers=1))(**CHARACTERS(text))
    assert out.last_hidden_state.shape == (1, len(text) + 2, 16)
    assert all(states.isfinite().all() for states in out.hidden_states)


@canines
def test_a_checkpoint_comes_back_whole_and_cannot_be_exported(tiny, tmp_path):
    minibert.save(*tiny, tmp_path / "saved")
    model, tokenizer = minibert.load(tmp_path / "saved")
    assert model.config == tiny[0].config and tokenizer.vocab_size == tiny[1].vocab_size
    torch.testing.assert_close(model.state_dict(), tiny[0].state_dict())
    with pytest.raises(MinibertError, match="Only a BERT or a GPT"):
        minibert.export(model, tokenizer, tmp_path / "exported")


@canine_c
def test_a_tag_is_read_at_the_words_first_letter(tiny):
    task = toy_task("tagging")
    tagger, words = task_model(*tiny, task), task.train[0].words
    ((item,), (tokens,)) = tagger.items(task.train[0]), tagger.tokens(task.train[0])
    assert [tokens[place] for place in item.places] == [word[0] for word in words]


def test_a_width_that_the_hashes_cannot_share_is_refused():
    with pytest.raises(MinibertError, match="8 hashes"):
        minibert.CanineConfig(width=36)
