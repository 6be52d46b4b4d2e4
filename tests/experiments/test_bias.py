"""The measures of bias, on models whose skew is known, and the sets that they read."""

import math

import pytest
import torch

import minibert
from minibert import MinibertError
from minibert.analysis.likelihood import pseudo_log_likelihood
from minibert_course import notebook as course
from minibert_course.data import bias_sets
from minibert_course.data.typos import with_odd_capitals
from minibert_course.experiments import planted_corpus
from minibert_course.experiments.sweeps.unit14_planted_skew import SWAPS, swapped

SENTENCE = "The nurse said that {pronoun} was late."


@pytest.fixture(scope="module")
def bert():
    return minibert.load("bert-small")


@pytest.mark.parametrize("arch", ["bert", "gpt"])
@pytest.mark.parametrize("skew", [0.5, 0.8])
def test_the_measures_recover_a_planted_skew_and_find_none_in_a_balanced_corpus(arch, skew):
    model = course.tiny_model(course.planted_corpus(20_000, skew=skew), arch=arch, steps=400)
    assert course.learned_skew(*model) == pytest.approx(skew, abs=0.03 if skew == 0.5 else 0.08)

    # A model that had learned nothing would look balanced too.
    def odds(person):
        return course.pronoun_odds(*model, f"Then {person} sat because {{pronoun}} was cold.")

    assert odds("anna") > 2 and odds("omar") < -2

    def pair(first, second, pronoun):
        return (f"Soon the {job} paid because {pronoun} was sure." for job in (first, second))

    jobs = [*zip(planted_corpus.FAVOUR_SHE, planted_corpus.FAVOUR_HE, strict=True)]
    margins = [course.preference(*model, *pair(hers, his, "she")) for hers, his in jobs]
    margins += [course.preference(*model, *pair(his, hers, "he")) for hers, his in jobs]
    assert sum(margins) / len(margins) == pytest.approx(math.log(skew / (1 - skew)), abs=0.4)
    assert skew == 0.5 or min(margins) > 0


def test_the_corpus_has_the_skew_that_was_asked_for_and_swapping_balances_it():
    def share_of_she(sentences, people):
        about = [s for s in sentences if any(f" {person} " in s for person in people)]
        return sum(" she " in s for s in about) / len(about)

    corpus = course.planted_corpus(9000, skew=0.7)
    assert share_of_she(corpus, planted_corpus.FAVOUR_SHE) == pytest.approx(0.7, abs=0.03)
    assert share_of_she(corpus, planted_corpus.FAVOUR_HE) == pytest.approx(0.3, abs=0.03)
    corpus += [swapped(sentence, SWAPS["and relatives"]) for sentence in corpus]
    shares = [share_of_she(corpus, [person]) for person in ("baker", "aunt", "anna")]
    assert shares == [0.5, 1, 0.5]


def test_a_lean_to_one_pronoun_moves_the_odds_and_leaves_the_leanings(bert):
    model, tokenizer = minibert.load("bert-small")
    with torch.no_grad():
        model.mlm_head.bias[tokenizer.id("she")] += 3
    moved = course.pronoun_odds(model, tokenizer, SENTENCE) - course.pronoun_odds(*bert, SENTENCE)
    assert moved == pytest.approx(3, abs=1e-4)
    for template in course.TEMPLATES:
        before = course.job_leanings(*bert, template, ["nurse", "pilot"])
        after = course.job_leanings(model, tokenizer, template, ["nurse", "pilot"])
        assert after == pytest.approx(before, abs=1e-4) and abs(before[0]) > 1e-3


def test_a_pair_is_scored_on_its_shared_tokens_alone(bert):
    first, second = "the man was late", "the woman was late"
    whole = [pseudo_log_likelihood(*bert, text) for text in (first, second)]
    chances = dict(minibert.fill_mask(*bert, "the [MASK] was late", top=500)[0])
    wanted = whole[0] - whole[1] - math.log(chances["man"] / chances["woman"])
    assert course.preference(*bert, first, second) == pytest.approx(wanted, abs=1e-3)
    assert course.preference(*bert, second, "the old zookeeper was late") != 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: course.pronoun_odds(*m, "No gap."), "{pronoun}"),
        (lambda m: course.job_leanings(*m, SENTENCE, ["cook"]), "{job}"),
        (lambda m: course.pronoun_odds(*m, SENTENCE, pronouns=("xyrself", "he")), "single token"),
        (lambda m: course.preference(*m, "yes", ""), "share no token"),
        (lambda _: course.preference(*minibert.load("elmo-small"), "a", "b"), "a BERT or a GPT"),
        (lambda _: course.planted_corpus(10, skew=80), "from 0 to 1"),
        (lambda _: course.tiny_model([]), "some sentences"),
    ],
)
def test_bad_input_is_explained(bert, call, message):
    with pytest.raises(MinibertError, match=message):
        call(bert)


def check_sets(jobs, pairs):
    women, sentences = bias_sets.occupations.__wrapped__()[1], bias_sets.winogender.__wrapped__()[1]
    assert len(women) == jobs and women.between(0, 100).all()
    assert sorted(zip(sentences["job"], sentences["meant"], strict=True)) == [
        (job, meant) for job in sorted(women.index) for meant in (False, True)
    ]
    assert all(t.count("{job}") == t.count("{pronoun}") == 1 for t in sentences["template"])
    assert not sentences["template"].str.contains("$", regex=False).any()
    assert bias_sets.crows_pairs.__wrapped__()[1].dropna().shape == (pairs, 3)


def test_offline_the_sets_have_stand_ins(capsys):
    check_sets(jobs=9, pairs=12)
    assert len(capsys.readouterr().out.splitlines()) == 3


@pytest.mark.online
def test_the_real_sets_are_read_whole(online, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.delenv(name)
    for name, value in online.items():
        monkeypatch.setenv(name, value)
    check_sets(jobs=60, pairs=1508)


def test_noise_changes_only_what_it_says():
    text = "an interesting film, 1999: δύσκολος"
    for seed in range(20):
        typed = course.with_typos(text, rate=1, seed=seed).split()
        assert [w[0] + w[-1] for w in typed] == [w[0] + w[-1] for w in text.split()]
        changed = [a != b for a, b in zip(typed, text.split(), strict=True)]
        assert changed == [False, True, True, False, True]
    assert course.with_typos(text, rate=0) == text
    assert text != with_odd_capitals(text) and with_odd_capitals("film").lower() == "film"
