"""Lesson 01's widget, driven as a browser drives it."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import minibert
from driven import driven
from minibert_course.views.widgets import splits

pytestmark = pytest.mark.filterwarnings("error")  # a warning would be printed under the widget


@pytest.fixture(scope="module")
def widget():
    """What is displayed, and a function that types a text and gives the HTML under the box."""
    tokenizer = minibert.load("bert-small")[1]
    splitters = {
        "<i>characters": list,
        "WordPiece": lambda text: tokenizer.tokens(tokenizer.encode(text)),
    }
    bundle, (box, view, _) = driven(splits.split_widget, splitters, "the 🐧")

    def typed(text):
        box.value = text
        return view.value

    return bundle, typed


def test_it_leaves_a_still_picture_and_a_summary(widget):
    assert widget[0]["image/png"].startswith("iVBOR")
    for fact in ("5 tokens", "“t h e 🐧”", "1 unknown", "“the [UNK]”"):
        assert fact in widget[0]["text/plain"]


@given(text=st.text(max_size=40))
@example(text="")
@example(text="👩‍👩‍👧 你好 [MASK] $x$")
@example(text="<b>bold</b> &amp; </span>")
def test_any_text_is_shown_as_text(widget, text):
    page = widget[1](text)
    boxes = re.findall(r"<span [^>]*>([^<]*)</span>", page)
    assert "".join(map(html.unescape, boxes[: len(text)])) == text
    assert f"&lt;i&gt;characters: {len(text)} token" in page and "Only the first" not in page


def test_half_an_emoji_does_not_stop_it(widget):
    assert "characters: 2 tokens" in widget[1]("a\ud83d")


def test_a_long_text_is_cut_at_the_stated_limit(widget):
    page = widget[1]("a " * 50_000)
    assert "100,000 (the limit is 300)" in page and "Only the first 300 are split" in page
    assert "WordPiece: 150 tokens" in page
