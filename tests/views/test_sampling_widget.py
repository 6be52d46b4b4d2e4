"""Lesson 05's widget, driven as a browser drives it."""

import re

import pytest
import torch

import minibert
from driven import driven
from minibert_course.experiments import live_measures
from minibert_course.views.widgets import sampling

pytestmark = pytest.mark.filterwarnings("error")  # a warning would be printed under the widget


@pytest.fixture(scope="module")
def gpt():
    return minibert.load("gpt-small")


@pytest.fixture
def controls(gpt, monkeypatch):
    monkeypatch.setattr(live_measures, "NEW_TOKENS", 4)
    bundle, parts = driven(sampling.sampling_widget, *gpt, "It was")
    assert bundle["image/png"].startswith("iVBOR")
    return parts


def texts(written):
    return set(re.findall(r"</b>(.*?)</p>", written.value, flags=re.DOTALL))


def test_texts_differ_unless_the_draw_is_greedy(controls):
    _, temperature, top_k, again, written, _ = controls
    first = texts(written)
    again.click()
    assert len(first) > 1 and texts(written) != first
    top_k.value = "1"
    greedy = texts(written)
    temperature.value, top_k.value = 0, "all"
    assert len(greedy) == 1 and texts(written) == greedy


def test_any_prompt_is_shown_as_text_or_refused(controls):
    prompt, *_, written, _ = controls
    for refused in ("", "a " * 500):
        prompt.value = refused
        assert "Give a prompt of 1 to 60 tokens" in written.value
    prompt.value = "<i>你好 $x$ \ud83d"
    assert "&lt;i&gt;你好 $x$ ?" in written.value


@pytest.mark.parametrize(("temperature", "top_k"), [(0.0, None), (0.5, None), (2.0, 5)])
def test_the_bars_are_how_often_each_token_is_drawn(gpt, temperature, top_k):
    model, tokenizer = gpt
    ids, generator = torch.tensor([tokenizer.encode(" It")]), torch.Generator().manual_seed(0)
    ranked, order = model.token_logits(model(ids).last_hidden_state[0, -1]).sort(descending=True)
    drawn = model.generate(
        ids.repeat(1000, 1), 1, temperature=temperature, top_k=top_k, generator=generator
    )
    shares = drawn[:, -1].bincount(minlength=len(order))[order] / len(drawn)
    assert (shares - sampling.probabilities(ranked, temperature, top_k)).abs().max() < 0.06
