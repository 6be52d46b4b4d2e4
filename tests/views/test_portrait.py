"""The portrait says nothing of a model that its baselines do as well."""

import html
import itertools
import random
import re
from dataclasses import replace

import pytest

import minibert
from minibert.analysis.findings import Comparison
from minibert.analysis.report import Probed, report_lines, summary
from minibert.training import untrained
from minibert_course.data.stand_ins import example_trees
from minibert_course.views import portrait_words
from minibert_course.views.portrait import portrait
from planted import planted, tree

CLAIMS = ("follows grammar", "rests on [SEP]", "clearly beats")


def sentences(parent, count=120):
    """All different. "the" depends on `parent`, which is one to four words after it."""
    fillers = [*itertools.product(("old", "cat", "saw", "not"), repeat=4)]
    random.Random(0).shuffle(fillers)
    for number, others in enumerate(fillers[:count]):
        at = number // 2 % 4
        words = [f"{word}/X/{at + 2}/dep" for word in others]
        words.insert(at, f"{parent}/NOUN/0/root")
        yield tree(" ".join([f"the/DET/{at + 2}/det", *words]))


def probed(model, tokenizer, given, *, trees=False):
    compared = Comparison.of(model, tokenizer, list(given), trees=trees)
    names = {"model": "it", "treebank": "some"}
    return Probed(model, tokenizer, compared, names | summary(compared, trees=trees))


def assert_silent(found):
    assert found.report["specialists"] == found.report["findings"] == []
    assert not list(portrait_words.headlines(found))
    assert "nothing about it is clearly ahead" in portrait_words.lead(found)
    assert not any(line.endswith("*") for line in report_lines(found.report))


def test_a_head_that_knows_a_word_is_told_of_with_its_baselines():
    found = probed(*planted(("dog", "[SEP]")), sentences("dog"), trees=True)
    assert found.report["specialists"] == ["dep", "det"]
    assert {"[SEP]", "all arcs", "trees, child attends"} <= {*found.report["findings"]}
    assert "positional heads" not in found.report["findings"]
    page = html.unescape(portrait(found).decode())
    assert all(claim in page for claim in CLAIMS)
    facts = re.findall(r"1-1|“dep”|\d+%", portrait_words.lead(found))
    assert (facts[0], facts[2:6]) == ("50%", ["1-1", "“dep”", "100%", "25%"])
    assert re.search(r"\ndet .* 100\.0% +25\.0% .* \*\n", "\n".join(report_lines(found.report)))


def test_random_weights_find_a_long_parent_and_that_is_no_grammar():
    """A word gets the attention of all its pieces, so even attention picks the longest."""
    model, tokenizer = planted((None, None))
    found = probed(untrained(model, seed=5), tokenizer, sentences("dogss"), trees=True)
    det = found.report["relations"]["det"]
    assert (det["held_out"], det["held_out_offset_baseline"]) == (1, 0.25)
    assert_silent(found)
    page = html.unescape(portrait(found).decode())
    assert not any(claim in page for claim in CLAIMS)
    assert "On one sentence" not in page and "heads in a plane" not in page
    assert "at head" not in page and not re.search(r"[1-9]\d* of 2 heads are", page)


def test_a_head_that_counts_pieces_beats_an_offset_and_that_is_no_grammar():
    """The parent is always five pieces on, in one to four words. No untrained head looks there."""
    gaps = ["oldsss", "olds cats", "olds cat saw", "old cat saw not"]
    tails = itertools.product(("old", "cat", "saw", "not"), repeat=3)
    given = []
    for tail, gap, noun in itertools.product(tails, gaps, ("dog", "cat")):
        between = [f"{word}/X/0/root" for word in gap.split()]
        after = [f"{word}/X/0/root" for word in (noun, *tail)]
        given.append(tree(" ".join([f"the/DET/{len(between) + 2}/det", *between, *after])))
    found = probed(*planted((+5, None)), given)
    controls = {name: c["relations"]["det"] for name, c in found.report["controls"].items()}
    assert found.report["relations"]["det"]["held_out"] == 1
    assert [name for name, det in controls.items() if det["held_out"] > 0.3] == [
        "shuffled vocabulary"
    ]
    assert_silent(found)


def test_a_lead_needs_enough_different_sentences():
    both, few = planted(("dog", None)), list(sentences("dog", 16))
    for given in (few, few * 20):
        found = probed(*both, given)
        assert found.report["relations"]["det"]["held_out"] == 1
        assert "det" not in found.report["specialists"]


def test_a_lead_within_noise_is_none():
    """In the later sentences the parent is another word, so the head is right in 33% or 90%."""
    every = list(sentences("dog", 240))
    missed = [replace(s, heads=(s.heads[0] % 4 + 1, *s.heads[1:])) for s in every]
    for right, expected in ((80, False), (216, True)):
        given = every[:right] + missed[right:]
        found = probed(*planted(("dog", "dog")), given)
        det = found.report["relations"]["det"]
        assert det["held_out"] > det["held_out_offset_baseline"] + 0.05
        assert ("det" in found.report["specialists"]) == expected


def test_positional_heads_must_outnumber_the_planted_ones():
    model, tokenizer = planted((+1, -1), (+1, None))
    assert_silent(probed(model, tokenizer, sentences("dog")))
    found = probed(*planted((+1, -1)), sentences("dog"))
    assert_silent(found)
    without_start = found.compared.controls | {
        "local start": found.compared.controls["random weights"]
    }
    assert "positional heads" in replace(found.compared, controls=without_start).findings()


@pytest.mark.parametrize(("layers", "heads", "width"), [(1, 1, 8), (2, 4, 64), (1, 12, 48)])
def test_no_untrained_model_has_a_finding(layers, heads, width):
    small, tokenizer = minibert.load("bert-small")
    shape = minibert.Bert(replace(small.config, layers=layers, heads=heads, width=width))
    for seed, local in ((1, False), (2, True), (3, True)):
        model = untrained(shape, seed=seed, local_heads=local)
        assert_silent(probed(model, tokenizer, example_trees()))
