"""`minibert probe`, on a BERT whose heads were set by hand, so that the answers are known."""

import json
import re

import pytest
import torch

import minibert
from helpers import python
from minibert.analysis.findings import Comparison
from minibert.bert import Bert
from minibert.config import BertConfig
from minibert.tokenizer import train_wordpiece
from minibert.training.head_start import start_heads_local

pytestmark = pytest.mark.filterwarnings("error")

HOSTILE = "<script>$x^$"
# Each word, its parent from 1, and its relation.
SHORT = [("the", 2, "det"), ("cat", 3, "nsubj"), ("purrs", 0, "root"), (".", 3, HOSTILE)]
LONG = [("the", 0, "root"), *[("cat", 1, "conj")] * 20]


def write_treebank(path, sentences):
    lines = (
        "".join(f"{n}\t{w}\t_\tX\t_\t_\t{p}\t{r}\t_\t_\n" for n, (w, p, r) in enumerate(words, 1))
        for words in sentences
    )
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def save_bert(folder, *, layers, heads):
    """In each layer, head 1 looks one token back and head 2 one ahead."""
    torch.manual_seed(0)
    tokenizer = train_wordpiece(["the cat purrs ."] * 5, 64)
    shape = {"layers": layers, "heads": heads, "width": 128, "max_length": 16}
    model = Bert(BertConfig(vocab_size=tokenizer.vocab_size, **shape))
    start_heads_local(model)
    minibert.save(model, tokenizer, folder)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_bert(tmp_path_factory.mktemp("probed") / "R&D's bért", layers=2, heads=2)


@pytest.fixture
def treebank(tmp_path):
    return write_treebank(tmp_path / "trees.conllu", [SHORT] * 4 + [LONG])


def test_the_library_alone_prints_the_known_answers(model, treebank):
    found = json.loads(
        python("-m", "minibert", "probe", model, "--treebank", treebank, "--trees", "--json")
    )
    assert (found["sentences"], found["too_long"]) == (4, 1)
    assert found["relations"]["det"] == {
        "arcs": 4,
        "head": "1-2",
        "accuracy": 1,
        "offset": 1,
        "offset_baseline": 1,
        "held_out": 1,
        "held_out_offset_baseline": 1,
        "from_head": {"head": "1-1", "accuracy": 1, "held_out": 1},
    }
    assert found["relations"]["all"]["offset_baseline"] == 0.667 and found["specialists"] == []
    assert "1-1" in found["positional_heads"]["previous"]
    assert "1-2" in found["positional_heads"]["next"]
    assert found["divergence"]["within_layers"] > found["divergence"]["between_layers"]
    assert len(found["entropy"]) == len(found["shares"]["[SEP]"]) == 2
    assert sum(found["map_types"].values()) == pytest.approx(1, abs=0.01)
    assert found["trees"]["undirected"] == {"head": "1-1", "score": 1, "chain": 1}


def test_the_page_stands_alone_and_text_stays_text(cli, model, treebank, tmp_path, monkeypatch):
    monkeypatch.setattr(Comparison, "specialists", lambda _: [HOSTILE, "det"])
    path = tmp_path / "pörtrait.html"
    path.write_text("<!DOCTYPE html>an older one")
    code, out, _ = cli("probe", model, "--treebank", treebank, "--trees", "--json", "--html", path)
    assert code == 0 and json.loads(out)["too_long"] == 1
    page = path.read_text(encoding="utf-8")
    assert "R&amp;D&#39;s bért" in page and "&lt;script&gt;$x^$" in page and "<script" not in page
    for said in ("too long for it: 1 sentence", "On one sentence", "Whole trees", "local start"):
        assert said in page
    addresses = re.findall(r'(?:src|href)="(.{15})', page)
    assert addresses == ["data:image/png;"] * 4 and len(re.findall(r'alt="[^"]', page)) == 4


def test_one_head_and_no_arcs_still_give_the_rest(cli, tmp_path):
    bare = write_treebank(tmp_path / "bare.conllu", [[(w, "_", "_") for w, _, _ in SHORT], LONG])
    lone, path = save_bert(tmp_path / "lone", layers=1, heads=1), tmp_path / "page.html"
    code, out, _ = cli("probe", lone, "--treebank", bare, "--trees", "--html", path)
    assert code == 0 and "marks no arcs" in out and "1 too long" in out and "entropy" in out
    assert "Where attention goes" in path.read_text(encoding="utf-8")
    found = json.loads(cli("probe", lone, "--treebank", bare, "--json")[1])
    assert found["relations"] == {} and set(found["divergence"].values()) == {None}


def test_a_bad_page_path_is_refused_before_any_work(cli, treebank, tmp_path):
    notes, before = tmp_path / "notes.html", treebank.read_bytes()
    notes.write_text("my notes")
    for path, said in (
        (tmp_path / "none" / "page.html", "Cannot write"),
        (tmp_path, "is no HTML page"),
        (notes, "is no HTML page"),
        (treebank, "is the treebank"),
    ):
        code, _, err = cli("probe", tmp_path / "no model", "--treebank", treebank, "--html", path)
        assert code == 1 and said in err
    assert (notes.read_text(), treebank.read_bytes()) == ("my notes", before)
    assert sorted(tmp_path.iterdir()) == [notes, treebank]


def test_what_cannot_be_probed_is_said_plainly(cli, model, treebank):
    code, out, err = cli("probe", model, "--json")
    assert (code, out) == (1, "") and "--treebank" in err
    code, _, err = cli("probe", "gpt-small", "--treebank", treebank)
    assert code == 1 and "Use a BERT" in err
