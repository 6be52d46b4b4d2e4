"""Training an embedder from a file of pairs."""

import json
import random
import signal

import numpy as np
import pytest
import torch

import minibert
from minibert import MinibertError
from minibert.retrieval import (
    Embedder,
    Pair,
    PairTask,
    collection,
    load_embedder,
    open_pairs,
    train_embedder,
    with_hard_negatives,
)
from minibert.retrieval.pairs import holds_pairs
from minibert.tasks import running
from minibert.tokenizer import train_wordpiece

ASKED, TOLD = ([f"{side}{letter}" for letter in "abcdefghijkl"] for side in "qz")


def translations():
    """A query and its passage name the same three things, in words that the other never uses."""
    draws = {tuple(sorted(random.Random(n).sample(range(12), 3))) for n in range(400)}
    return [[" ".join(side[i] for i in it) for side in (ASKED, TOLD)] for it in sorted(draws)]


def tiny():
    tokenizer = train_wordpiece(ASKED + TOLD, 99)
    config = minibert.BertConfig(vocab_size=tokenizer.vocab_size, layers=1, width=32, max_length=16)
    return minibert.Bert(config).eval(), tokenizer


def table(path, header, rows):
    path.write_text("\n".join([header, *map(",".join, rows)]))
    return path


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINIBERT_PRECISION", "float32")
    minibert.save(*tiny(), "model")
    table(tmp_path / "pairs.csv", "query,passage", translations())
    return tmp_path


def test_finetune_makes_an_embedder_that_searches_and_exports(here, cli):
    command = ("finetune", "model", "--task", "pairs.csv", "--out", "tuned", "--rate", 0.01)
    code, out, err = cli(*command)
    assert code == 0 and "held-out passages" in out and "hybrid less bm25" in out, err
    report = json.loads((here / "tuned" / "report.json").read_text())
    assert report["shape"] == "retrieval" and report["baselines"]["bm25"]["recall"] == 0
    assert (
        report["scores"]["mrr"] > 70
        and report["comparison_intervals"]["gain_over_raw"]["mrr"][0] > 30
    )
    assert json.loads(cli(*command, "--resume", "--json")[1]) == report
    hits = json.loads(cli("search", "tuned", "pairs.csv", translations()[5][0], "--json")[1])
    assert translations()[5][1] in [hit["text"] for hit in hits]
    assert "sentence-transformers" in cli("export", "tuned", "exported")[1]
    ours, exported = (load_embedder(name).embed(ASKED) for name in ("tuned", "exported"))
    assert torch.allclose(ours, exported) and torch.allclose(ours.norm(dim=1), torch.ones(12))


def test_a_stopped_run_resumes_to_the_same_model(here, cli, monkeypatch):
    command = ("finetune", "model", "--task", "pairs.csv", "--epochs", 3, "--batch-size", 32)
    assert cli(*command, "--out", "whole")[0] == 0
    watch = running._TuningRun.watch

    def interrupted(self, tuned, step):
        if step.number == 6:
            signal.raise_signal(signal.SIGINT)
        watch(self, tuned, step)

    with monkeypatch.context() as patch:
        patch.setattr(running._TuningRun, "watch", interrupted)
        assert cli(*command, "--out", "parts")[0] == 130
    assert "started with the seed 0" in cli(*command, "--out", "parts", "--resume", "--seed", 1)[2]
    assert cli(*command, "--out", "parts", "--resume")[0] == 0
    assert torch.equal(*(load_embedder(name).embed(ASKED) for name in ("whole", "parts")))


def test_no_right_passage_is_ever_a_negative():
    pairs = [Pair("qa", "za"), Pair("qa", "zb"), Pair("qb", "za", "zc"), Pair("qc", "zd", "za")]
    seen = set()

    def objective(model, queries, passages, answers, ignored):
        assert sorted(passages) == ["za", "zb", "zc", "zd"]
        for query, answer, row in zip(queries, answers, ignored, strict=True):
            seen.add((query, passages[answer], *(passages[n] for n in row.nonzero())))
        return model(queries).sum()

    raw = Embedder(*tiny())
    before = raw.embed(ASKED)
    train_embedder(raw, PairTask(name="", train=pairs), steps=1, objective=objective)
    assert seen == {("qa", "za", "zb"), ("qa", "zb", "za"), ("qb", "za"), ("qc", "zd")}
    assert torch.equal(raw.embed(ASKED), before)


def test_a_hard_negative_shares_words_and_is_never_an_answer():
    pairs = [Pair("ferry times", it) for it in ("ferry times are posted", "ferry times change")]
    pairs += [Pair("price", "ferry tickets"), Pair("bees", "honey", "wax")]
    assert [it.negative for it in with_hard_negatives(pairs)][::3] == ["ferry tickets", "wax"]


@pytest.mark.parametrize("titled", [False, True])
def test_what_is_held_out_shares_nothing_whatever_the_order(titled, tmp_path):
    rows = [[f"q{n // 2}", f"p{(n + 1) // 4}", f"t{n // 24}", f"p{n * 7 % 90}"] for n in range(600)]
    rows = [row for n, row in enumerate(rows) if n % 12 != 11]
    header = f"question,context,{'title' if titled else 'id'},negative"
    task = open_pairs(table(tmp_path / "a.csv", header, rows))
    assert vars(open_pairs(table(tmp_path / "a.csv", header, rows[::-1]))) == vars(task)
    assert sum(map(len, (task.train, task.dev, task.test))) == len(rows) and task.dev
    assert 0.15 < len(task.test) / len(rows) < 0.25
    for held in (task.dev, task.test):
        assert {it.passage for it in held}.isdisjoint(collection(task.train).passages)
        assert {it.query for it in held}.isdisjoint(it.query for it in task.train)
        assert not titled or {it.document for it in held}.isdisjoint(p.document for p in task.train)


@pytest.mark.parametrize(
    ("header", "is_pairs"),
    [
        ("query,passage", True),
        ("ID,Anchor,Positive,Negative", True),
        ("question,answer", True),
        ("sentence1,sentence2,label", False),
        ("premise,hypothesis,verdict", False),
        ("question,context,answer", False),
        ("text,label", False),
    ],
)
def test_two_texts_with_no_label_are_taken_for_pairs(header, is_pairs, tmp_path):
    rows = [[f"{name} {n}" for name in header.split(",")] for n in range(30)]
    assert holds_pairs(table(tmp_path / "a.csv", header, rows), {}) == is_pairs


def test_answers_that_are_classes_are_no_passages(tmp_path):
    rows = [[f"q{n}", ("yes", "no")[n % 2]] for n in range(60)]
    assert not holds_pairs(table(tmp_path / "a.csv", "question,answer", rows), {})


def test_a_named_column_wins_over_one_that_is_spelled_alike(tmp_path):
    rows = [[f"q{n}", f"right {n}", f"wrong {n}"] for n in range(30)]
    path = table(tmp_path / "a.csv", "query,passage,passage_", rows)
    task = open_pairs(path, columns={"pair": "passage"})
    assert all(pair.passage.startswith("right") for pair in task.train)


def test_rows_labelled_as_no_pair_are_left_out_and_other_labels_refused(tmp_path):
    rows = [[f"q{n}", f"p{n}", ("1.0", "0")[n % 2]] for n in range(40)]
    task = open_pairs(table(tmp_path / "a.csv", "question1,question2,is_duplicate", rows))
    assert task.left_out == 20 and all(int(p.query[1:]) % 2 == 0 for p in [*task.train, *task.test])
    with pytest.raises(MinibertError, match=r"row 2 .* the label is '3\.5'"):
        open_pairs(table(tmp_path / "a.csv", "text1,text2,score", [["a", "b", "3.5"]]))


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("", [], "no examples"),
        ("query,passage\na,b\nc,d", [], "too few"),
        ("query,passage\na,b\nc,", [], "row 3"),
        ("query,other\na,b", [], "--pair"),
        ("query,passage\na,b", ["--text", "title"], "'title'"),
        ("query,passage\na,b", ["--test", "pairs.csv"], "only one passage"),
        ("query,passage\na,b", ["--frozen"], "leave out --frozen"),
    ],
)
def test_bad_pairs_get_a_message(content, options, said, here, cli):
    (here / "bad.csv").write_text(content)
    code, _, err = cli(
        "finetune", "model", "--task", "bad.csv", "--shape", "retrieval", "--out", "o", *options
    )
    assert code == 1 and said in err and not (here / "o").exists()


def test_a_column_counts_even_if_the_first_line_of_json_lacks_it(tmp_path):
    rows = [{"query": "q", "passage": "p"}, {"query": "r", "passage": "s", "label": 0}]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert not holds_pairs(path, {})
    with pytest.raises(MinibertError, match="line 1"):
        open_pairs(path)


def test_pairs_beside_an_unknown_column_are_told_how_to_train_an_embedder(here, cli):
    table(here / "a.csv", "question,context,topic", [["a", "b", "c"]])
    assert "--shape retrieval" in cli("finetune", "model", "--task", "a.csv", "--out", "o")[2]


@pytest.mark.gpu
def test_an_embedder_trains_and_embeds_on_a_gpu(gpu):
    raw, pairs = Embedder(*tiny()), [Pair(*row) for row in translations()[:12]]
    expected = raw.embed(ASKED)
    assert np.allclose(raw.to(gpu).embed(ASKED), expected, atol=1e-3)
    tuned = train_embedder(raw, PairTask(name="", train=pairs, dev=pairs), steps=2)
    assert tuned.embed(ASKED).is_cpu and len(tuned.dev_scores) == 2
