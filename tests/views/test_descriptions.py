"""A text alternative says what its figure shows."""

import math
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch

import minibert
from driven import driven
from minibert_course import notebook as course
from minibert_course.experiments.runner import Results
from minibert_course.views import head_plots, plots, style
from minibert_course.views.descriptions import describe_map, describe_trend

pytestmark = pytest.mark.filterwarnings("error")


def facts_in(description):
    """Its names, numbers and directions, whatever words join them."""
    return " ".join(re.findall(r"“[^”]*”|\d+(?:[.,]\d+)?|rises|falls", description))


@pytest.fixture
def shown(monkeypatch):
    pictures = []
    monkeypatch.setattr(style, "display", pictures.append)
    with matplotlib.rc_context():
        style.use_style()
        yield pictures


@pytest.mark.parametrize(
    ("x", "y", "facts"),
    [
        (range(5), [0, 1, 2, 3, 4], "0 0 rises 4 4"),
        (range(5), [4, 2, 0, 1, 2], "4 0 falls 0 2 rises 2 4"),
        (range(5), [0, 4, 4, 4, 0], "0 0 rises 4 1 4 3 falls 0 4"),
        (["a, b", "c\nd"], torch.tensor([1.0, 2500]), "1 “a, b” 2,500 “c d”"),
        (range(3), np.ma.masked_equal([0, 2, 0], 0), "2 1"),
        (range(2), [math.nan, math.inf], ""),
    ],
)
def test_a_line_is_told_by_its_turns(x, y, facts):
    assert facts_in(describe_trend(x, y, span=4)) == facts


def test_a_zigzag_is_not_told_as_a_smooth_line():
    assert "ups and downs" in describe_trend(range(20), [0, 4] * 10, span=4)


@pytest.mark.parametrize(
    ("matrix", "said"),
    [
        (np.tri(6, dtype=bool), "dark on and below the diagonal"),
        (
            np.array([[0, 1, 1], [0, 0, 0]]) > 0,
            "row 0 is dark in columns 1 to 2; row 1 is dark in no",
        ),
        (np.array([[0.5, 2], [0, 1]]), "row 0 is 0.5, 2; row 1 is 0, 1"),
        (np.kron(np.eye(2), np.full((3, 3), 0.3)), "bottom right quarters hold 100%"),
        (np.full((6, 6), 0.25), "every cell is 0.25"),
        (np.eye(6, k=-1), "0 above the diagonal; 5 of 6 rows peak just left of the diagonal"),
        (np.outer(range(1, 7), [1, 1, 3, 1, 0]), "0 in column 4; 6 of 6 rows peak in column 2"),
        (np.outer(range(1, 7), [1, 1, 3, 1, 0]), "from 0 to 18, highest at row 5, column 2"),
        (np.cos(np.subtract.outer(*[[0, 1, 1.1, 2, 3]] * 2)), "highest are 1 with 2 0.995"),
        (np.full((6, 6), math.nan), "36 of 36 cells are not finite"),
    ],
)
def test_a_map_is_told_by_its_pattern(matrix, said):
    assert said in describe_map(matrix, None, None)


def test_seeds_are_told_by_condition_and_the_text_stays_text(shown):
    runs = pd.DataFrame({"condition": ["a, <b>", "a, <b>", "c"], "score": [1.0, 2, 5]})
    course.show_seeds(
        Results(runs, "recorded"), "score", xlabel="%", live=Results(runs[2:], "live")
    )
    assert facts_in(shown[0].description) == "“%” “a, <b>” 1.5 1 2 “c” 5 “c” 5"
    assert "&lt;b&gt;" in shown[0].html() and "<b>" not in shown[0].html()


def test_kinds_with_no_order_get_marks_side_by_side_and_no_line(monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "show", lambda *both: drawn.extend(both))
    scores = {"a": (["det", "obj"], [5, 7]), "b": (["obj", "conj"], torch.tensor([7.0, -1]))}
    course.show_lines(scores, xlabel="relation", ylabel="gain", joined=False)
    (axes,), said = drawn[0].axes, drawn[1]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["det", "obj", "conj"]
    assert {line.get_linestyle() for line in axes.lines} == {"None"}
    first, second = (line.get_xdata() for line in axes.lines)
    assert 0.5 < first[1] < second[0] < 1.5  # equal scores do not hide each other
    assert axes.get_ylim()[0] < -1
    assert said.startswith("Marks of gain") and "7 at “obj”, -1 at “conj”" in said


def test_heads_are_counted_from_one():
    grid = torch.tensor([[1.0, 3], [0, 8]])
    said = head_plots.describe_heads({"x": grid}, "nats", even={"x": 2})
    assert (
        "highest 8 at head 2-2, lowest 0 at head 2-1" in said and "2 of 4 heads are above" in said
    )
    places = torch.tensor([[0.0], [1], [3], [9]])
    said = head_plots.describe_clusters(torch.cdist(places, places), heads=2)
    assert "same layer for 3 of them, in the layer above or below for 1" in said


def test_a_widgets_picture_is_told_afresh_after_each_move(shown):
    bert = minibert.load("bert-small")
    bundle, parts = driven(course.influence_widget, *bert, "she sat down", word="up")
    text, _, _, mask, words, picture = parts
    assert "After layer 1 all move" in bundle["text/plain"]
    mask.value = "left to right"
    assert "After layer 6 only these move: “down → up”, “[SEP]”" in picture.value
    text.value = "half an emoji \ud83d" + " a" * 20
    assert "Give a sentence of 1 to 18 tokens" in words.value and not picture.value
