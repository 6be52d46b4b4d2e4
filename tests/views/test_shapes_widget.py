"""Lesson 13's widget, driven as a browser drives it."""

import pytest

import minibert
from driven import driven
from minibert_course.views.widgets import canine_shapes

pytestmark = pytest.mark.filterwarnings("error")  # a warning would be printed under the widget


@pytest.fixture(scope="module")
def shown():
    return driven(canine_shapes.shapes_widget, *minibert.load("canine-small"), "birds sing at dawn")


def test_the_still_picture_is_described_by_its_shapes(shown):
    assert "deep stack (1, 5, 128); repeated (1, 20, 128)" in shown[0]["text/plain"]
    assert "concatenated (1, 20, 256); convolution (1, 20, 128)" in shown[0]["text/plain"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("", "0 code points"),
        ("<", "<bdi>&lt;</bdi>&nbsp;60"),
        ("👩‍👩‍👧 e\u0301 שלום $x$\t", "18 code points"),
        ("a\ud83d", "2 code points"),
        ("long " * 10_000, "Only the first 40"),
    ],
    ids=["empty", "markup", "scripts", "half an emoji", "long"],
)
def test_any_text_is_drawn(shown, text, note):
    box, said, picture = shown[1]
    before, box.value = picture.value, text
    assert note in said.value and picture.value != before


def test_another_model_is_refused():
    with pytest.raises(minibert.MinibertError, match="needs a CANINE"):
        canine_shapes.shapes_widget(*minibert.load("bert-small"), "a")
