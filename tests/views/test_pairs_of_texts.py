"""Each view and measure of a pair of texts, against the model's own pass over that pair."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

import minibert
from driven import driven
from minibert import analysis
from minibert.analysis.likelihood import pseudo_log_likelihood
from minibert.analysis.rows import inputs_of, row_of
from minibert.bert import Bert
from minibert.data import Sentence
from minibert_course.views.widgets import explorer, influence, one_head

A, B = "the film was long .", "it was good ."
PAIR = f"{A} [SEP] {B}"
SEPS, WORDS = [6, 11], [1, 2, 3, 4, 5, 7, 8, 9, 10]


@pytest.fixture(scope="module")
def bert():
    return minibert.load("bert-small")


@pytest.fixture(scope="module")
def own(bert):
    model, tokenizer = bert
    with torch.no_grad():
        return model(**tokenizer(A, pairs=B), output_attentions=True)


@pytest.mark.parametrize("text", [PAIR, f"{A}[SEP]{B}", f"[CLS] {PAIR} [SEP]"])
def test_a_pair_is_laid_out_as_the_tokenizer_lays_it_out(bert, text):
    wanted, row = bert[1](A, pairs=B), row_of(*bert, text)
    torch.testing.assert_close(dict(inputs_of(*bert, text)), dict(wanted))
    assert row.ids.tolist() == wanted["input_ids"][0].tolist()
    assert row.segments.tolist() == [0] * 7 + [1] * 5


def test_a_bert_with_one_segment_keeps_to_it(bert):
    model, tokenizer = Bert(replace(bert[0].config, layers=1, segments=1)), bert[1]
    assert not inputs_of(model, tokenizer, PAIR)["token_type_ids"].any()
    assert not row_of(model, tokenizer, PAIR).segments.any()


def test_the_explorer_counts_both_seps_and_draws_no_arc_to_one(bert, own):
    on_sep = torch.cat(own.attentions)[..., SEPS].sum(dim=-1).mean(dim=-1)
    name = analysis.head_name(on_sep)
    _, parts = driven(explorer.explorer_widget, {"small": bert}, head=name)
    text, masked, status = parts[0], parts[5], parts[6]
    for text.value in (PAIR, f"[CLS]{A}[SEP]{B}[SEP]"):
        assert f"gives {on_sep.max():.0%} of its attention to the 2 [SEP] tokens" in status.value
        assert [label.split()[1] for label, _ in masked.options] == f"{A} {B}".split()
    text.value = "[SEP]"
    assert "no words" in status.value
    at = tuple(map(int, name.split("-")))
    _, picture = one_head.look_at_head(*bert, PAIR.split(), at, 0, None)
    arcs = picture.description.partition("Arrows from")[2]
    assert arcs.count(" to “") == len(WORDS) and "[SEP]" not in arcs


def test_the_explorer_fills_a_gap_in_the_second_text(bert):
    model, tokenizer = bert
    states = model(**tokenizer(A, pairs="it was [MASK] .")).last_hidden_state
    wanted = model.token_logits(states[0, 9]).softmax(dim=0).tolist()
    for token, (chance, _) in one_head.mask_predictions(*bert, PAIR.split(), 8, "2-1").items():
        assert chance == pytest.approx(wanted[tokenizer.id(token)], abs=1e-5)


def test_influence_is_measured_in_the_right_segments(bert, own):
    model, tokenizer = bert
    edited = model(**tokenizer(A, pairs="it was bad .")).last_hidden_state
    moved = influence.changes(model, inputs_of(*bert, PAIR), 9, tokenizer.id("bad"), "both ways")
    torch.testing.assert_close(moved[-1], (edited - own.last_hidden_state)[0].norm(dim=-1))


def test_vectors_and_maps_are_the_models_own(bert, own):
    states, maps = torch.cat(own.hidden_states), torch.cat(own.attentions)
    same = {"rtol": 0, "atol": 1e-4}
    pooled = analysis.text_vectors(*bert, [PAIR])["mean"][0]
    torch.testing.assert_close(pooled, states[:, WORDS].mean(dim=1), **same)
    torch.testing.assert_close(analysis.word_vectors(*bert, [PAIR])[-1], states[:, 10], **same)
    torch.testing.assert_close(analysis.word_maps(*bert, PAIR), maps[..., 1:-1, 1:-1], **same)
    blank = ("_",) * 10
    sentence = Sentence(words=tuple(PAIR.split()), tags=blank, heads=(None,) * 10, relations=blank)
    on_sep = analysis.survey(*bert, [sentence]).shares["[SEP]"]
    torch.testing.assert_close(on_sep, maps[..., SEPS].sum(dim=-1).mean(dim=-1), **same)


def test_gradients_are_of_both_seps(bert):
    model, tokenizer = bert
    found, wanted = analysis.attention_gradients(*bert, ["good [SEP] film"])["[SEP]"], []
    for at, word, texts in ((1, "good", ("[MASK]", "film")), (3, "film", ("good", "[MASK]"))):
        out = model(**tokenizer(texts[0], pairs=texts[1]), output_attentions=True)
        logits = model.token_logits(out.last_hidden_state[0, at])
        loss = F.cross_entropy(logits, torch.tensor(tokenizer.id(word)))
        sizes = torch.cat(torch.autograd.grad(loss, out.attentions)).abs()
        wanted.append(sizes[..., [2, 4]].mean(dim=(1, 2, 3)))
    assert any(torch.allclose(found, either, atol=1e-5) for either in wanted)


def test_a_pairs_likelihood_hides_one_word_at_a_time(bert):
    model, tokenizer = bert
    inputs, wanted = tokenizer(A, pairs=B), 0.0
    for at in WORDS:
        ids = inputs["input_ids"].index_fill(1, torch.tensor(at), tokenizer.mask_id)
        state = model(**inputs | {"input_ids": ids}).last_hidden_state[0, at]
        wanted += model.token_logits(state).log_softmax(dim=0)[inputs["input_ids"][0, at]].item()
    assert pseudo_log_likelihood(*bert, PAIR) == pytest.approx(wanted, abs=1e-3)
