"""Likelihoods, and the scorecard that is made of them."""

import json
import math

import pytest
import torch

import minibert
from helpers import python
from minibert.analysis import scorecard
from minibert.analysis.likelihood import pseudo_log_likelihood
from minibert.data import samples
from minibert.data.treebanks import Sentence
from minibert.training import Pretraining, parameter_groups, train, trapezoid
from minibert.training.zero_shot import zero_shot_sentiment

only_bert = pytest.mark.parametrize("tiny", ["bert"], indirect=True)


def tagged(text):
    words, tags = zip(*(word.split("/") for word in text.split()), strict=True)
    return Sentence(words, tags, (None,) * len(words), ("_",) * len(words))


ANIMALS = [tagged("the/D cats/N hum/V"), tagged("the/D old/A dog/N barks/V")]


@only_bert
@pytest.mark.parametrize("hide", [True, False])
def test_pseudo_log_likelihood_matches_filling_each_gap(tiny, hide):
    model, tokenizer = tiny
    assert tokenizer("the cats purrs").tokens[0][1:-1] == ["the", "cat", "##s", "purrs"]

    def chance(tokens, at, answer):
        ids = torch.tensor([[tokenizer.id(t) for t in f"[CLS] {tokens} [SEP]".split()]])
        logits = model.token_logits(model(ids).last_hidden_state[0, at])
        return logits.softmax(-1)[tokenizer.id(answer)].item()

    chances = [
        chance("[MASK] cat ##s purrs", 1, "the"),
        chance("the [MASK] [MASK] purrs" if hide else "the [MASK] ##s purrs", 2, "cat"),
        chance("the cat [MASK] purrs", 3, "##s"),
        chance("the cat ##s [MASK]", 4, "purrs"),
    ]
    found = pseudo_log_likelihood(model, tokenizer, "the cats purrs", hide_rest_of_word=hide)
    assert found == pytest.approx(math.log(math.prod(chances)), abs=1e-4)


@pytest.mark.parametrize("tiny", ["gpt2"], indirect=True)
def test_zero_shot_sentiment_follows_the_models_leaning(tiny):
    model, tokenizer = tiny
    good, bad = (tokenizer.encode(word)[0] for word in (" good", " bad"))

    def leaning(text):
        ids = torch.tensor([tokenizer.encode(f" {text} It is very")])
        logits = model.token_logits(model(ids).last_hidden_state[0, -1])
        return logits[good] - logits[bad]

    texts = sorted(["The cat purrs.", "A dog.", "By the river!", "Hoots"], key=leaning)
    assert (
        zero_shot_sentiment(*tiny, list(zip(texts, [False, False, True, True], strict=True))) == 100
    )
    assert (
        zero_shot_sentiment(*tiny, list(zip(texts, [True, False, True, False], strict=True))) == 50
    )
    assert sum(label for _, label in samples.short_reviews(1000)) == 500


@pytest.fixture
def two_models(corpora, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        scorecard, "held_out_sentences", lambda: ["The cat purrs.", "The 猫 purrs."]
    )
    task = Pretraining(corpora["bert"], batch_size=16, length=24)
    model = task.new_model(width=64, heads=2, layers=1)
    minibert.save(model, task.corpus.tokenizer, "untrained")
    list(train(model, parameter_groups(model, 3e-3), trapezoid, task.batch, task.loss, steps=120))
    minibert.save(model, task.corpus.tokenizer, "trained")


def test_the_scorecard_ranks_and_says_what_it_could_not_get(cli, two_models, monkeypatch):
    monkeypatch.setattr(samples, "blimp_pairs", lambda _: [("The cow moos.", "The moos cow.")])
    monkeypatch.setattr(samples, "ewt", lambda _: ANIMALS)
    monkeypatch.setattr(scorecard, "TAGGING_SEEDS", 1)
    card = json.loads(cli("evaluate", "untrained", "trained", "--json")[1])
    assert [(row["rank"], row["model"]) for row in card["models"]] == [
        (1, "trained"),
        (2, "untrained"),
    ]
    best = card["models"][0]["scores"]
    assert best["blimp"] == best["tagging"] == 100
    per_word = pseudo_log_likelihood(*minibert.load("trained"), "The cat purrs.") / 3
    assert best["pll_held_out"] == pytest.approx(per_word, abs=1e-4)  # the one with [UNK] is out
    assert list(card["skipped"]) == ["pll_plots"]
    code, out, _ = cli("evaluate", "untrained", "trained")
    assert (
        code == 0 and f"{per_word:.2f}" in out.splitlines()[1] and "pll_plots was left out" in out
    )


@pytest.mark.parametrize("tiny", ["gpt2"], indirect=True)
def test_the_scorecard_is_for_berts(cli, tiny, tmp_path):
    minibert.save(*tiny, tmp_path / "gpt")
    assert "cannot fill masks" in cli("evaluate", "bert-small", tmp_path / "gpt")[2]


@pytest.mark.online
def test_the_real_samples_are_what_the_scorecard_says(online):
    script = (
        "from minibert.data.samples import *\n"
        "print(len(blimp_pairs(15)), len(plot_summaries()), sum(len(s.words) for s in ewt('test')))"
    )
    assert python("-c", script, env=online).split() == ["1005", "5000", "25094"]
