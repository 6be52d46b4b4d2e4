"""Each measure of attention, on a model or on maps whose answer is known."""

import itertools
import json
import math

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

import minibert
from helpers import HUB_REFUSED, python
from minibert import MinibertError, analysis
from minibert.analysis import rows, surveying
from minibert.analysis.maps import between_words, divergences
from minibert.data import Sentence
from minibert.training import untrained
from minibert_course.data.pronouns import Case, attended, pronoun_cases
from minibert_course.experiments.parsing import parsing_probe
from planted import planted, tree

NEAR = tree("the/DET/2/det dog/NOUN/3/nsubj saw/VERB/0/root cat/NOUN/3/obj ./PUNCT/3/punct")
FAR = tree("the/DET/3/det old/ADJ/3/amod dog/NOUN/4/nsubj saw/VERB/0/root not/PART/4/advmod")
only_bert = pytest.mark.parametrize("tiny", ["bert"], indirect=True)


def close(value, wanted):
    return float(value) == pytest.approx(wanted, abs=1e-3)


@pytest.fixture
def known():
    return planted((+1, "[SEP]"), (None, "dog"))


def test_shares_and_entropy_find_the_planted_heads(known):
    found = analysis.survey(*known, [NEAR, FAR])
    assert close(found.shares["next"][0, 0], 6 / 7) and close(found.shares["[SEP]"][0, 1], 1)
    assert close(found.shares["nouns"][1, 1], 1) and close(found.shares["subjects"][1, 1], 1)
    assert close(found.entropy[0, 1], 0) and close(found.entropy[1, 0], math.log(7))
    positions = {"[CLS]": 2, "punctuation": 1, "nouns": 3, "verbs": 2, "objects": 1, "negation": 1}
    for kind, count in positions.items():
        assert close(found.shares[kind][1, 0], count / 14) and close(found.even[kind], count / 14)
    assert found.types["vertical"].tolist() == [[0, 1], [0, 1]]
    assert found.types["heterogeneous"][1, 0] == 1 and close(found.divergences[1, 3], math.log(2))


def test_layers_whose_heads_agree_are_apart_only_from_each_other():
    found = analysis.survey(*planted(("dog", "dog"), ("saw", "saw")), [NEAR])
    assert found.layer_divergences() == pytest.approx((0, math.log(2)), abs=1e-3)


def test_a_relation_goes_to_the_head_that_follows_it_and_not_to_the_offset(known):
    found = analysis.survey(*known, [NEAR, NEAR, FAR, NEAR])
    det = found.relation("det")
    assert (det.head, det.accuracy, det.offset, det.offset_baseline) == ("2-2", 1, 1, 0.75)
    assert found.accuracies("det")[0, 0] == 0.75 and found.relations["all"] == 16
    assert found.accuracies("obj")[0, 0] == 0
    for direction in ("from head", "column", "either"):
        assert found.accuracies("obj", direction=direction)[0, 0] == 1
    assert found.relation("amod").held_out is None
    with pytest.raises(MinibertError, match="No arc is marked 'dobj'"):
        found.relation("dobj")


def test_the_held_out_score_is_of_the_other_halfs_winner():
    det = analysis.survey(*planted((+1, +2)), [NEAR, FAR, NEAR, FAR, FAR]).relation("det")
    assert (det.head, det.accuracy, det.offset) == ("1-2", 0.6, 2)
    assert det.held_out == det.held_out_offset_baseline == 0


def test_words_sum_the_pieces_looked_at_and_average_those_that_look():
    maps = torch.arange(25.0).view(5, 5)
    merged = between_words(maps, torch.tensor([-1, 0, 0, 1, -1]))
    assert merged.tolist() == [[(6 + 7 + 11 + 12) / 2, (8 + 13) / 2], [16 + 17, 18]]


def test_a_word_with_no_piece_or_in_another_script_keeps_its_place(known):
    maps = analysis.word_maps(*known, ["\u200b", "猫", "كلب", "dogs"])
    assert maps[0, 0, :3].argmax(dim=-1).tolist() == [1, 2, 3] and close(maps[0, 0, 3, 3], 0.5)


def test_divergences_are_scipys():
    maps = torch.randn(3, 4, 4).mul(3).softmax(dim=-1)
    wanted = [[(jensenshannon(a, b, axis=1) ** 2).mean() for b in maps] for a in maps.numpy()]
    assert torch.allclose(divergences(maps), torch.tensor(wanted), atol=1e-5)


def test_each_of_the_five_types_is_told_apart():
    segments = torch.arange(20) // 10
    stripe, band = torch.eye(20)[-1].expand(20, 20), torch.eye(20).roll(1, dims=1)
    maps = {
        "both": (stripe + band) / 2,
        "vertical": stripe,
        "diagonal": band,
        "block": (segments[:, None] == segments) / 10,
        "heterogeneous": torch.full((20, 20), 1 / 20),
    }
    found = analysis.map_types(torch.stack([*maps.values()]), segments=segments)
    assert torch.equal(torch.stack([found[name] for name in maps]), torch.eye(5).bool())
    assert analysis.map_types(maps["block"])["heterogeneous"]


@given(st.integers(1, 12), st.integers(0, 1000), st.booleans())
def test_the_best_trees_are_networkxs(count, seed, with_ties):
    scores = torch.randn(3, count, count, generator=torch.Generator().manual_seed(seed))
    scores, root = scores.round() if with_ties else scores, seed % count
    children = [word for word in range(count) if word != root]
    for each, parents in zip(scores, analysis.best_trees(scores, root).tolist(), strict=True):
        graph = nx.DiGraph()
        graph.add_node(root)
        for child, parent in itertools.product(children, range(count)):
            if child != parent:
                graph.add_edge(parent, child, weight=float(each[child, parent]) + 100)
        ours = graph.edge_subgraph((parents[child], child) for child in children)
        assert parents[root] == root and (count == 1 or nx.is_arborescence(ours))
        best = nx.maximum_branching(graph).size("weight")
        assert ours.size("weight") == pytest.approx(best, abs=1e-4)


def test_a_trees_direction_matters():
    """Every word attends to "saw", which is their parent: only one reading sees that."""
    star = tree("dog/NOUN/3/nsubj not/PART/3/advmod saw/VERB/0/root cat/NOUN/3/obj ./X/3/punct")
    found = analysis.survey(*planted(("saw", +1)), [star], trees=True)
    assert found.chain == 0.5 and found.trees["undirected"].tolist() == [[1, 0.5]]
    assert found.trees["child attends"][0, 0] == 1
    last = tree("the/DET/2/det dog/NOUN/3/nsubj saw/VERB/0/root")
    first = tree("saw/VERB/0/root dog/NOUN/1/obj cat/NOUN/2/appos not/X/3/dep")
    ways = [analysis.survey(*planted((+1, +1)), [s], trees=True).trees for s in (last, first)]
    assert ways[0]["child attends"][0, 0] == ways[1]["parent attends"][0, 0] == 1
    assert ways[0]["parent attends"][0, 0] < 1 and ways[1]["child attends"][0, 0] < 1


def test_the_parsing_probe_joins_two_heads_that_each_know_half():
    def sentence(informed):
        heads = (torch.arange(9) + torch.randint(1, 9, (9,))) % 9
        arcs, maps = torch.eye(9)[heads] * informed, torch.rand(3, 9, 9) / 10
        maps[0, :4] += arcs[:4]
        maps[1, :, 4:] += arcs.T[:, 4:]  # this head looks from the parent
        return maps, [None, *heads[1:].tolist()]

    for informed, least, most in ((True, 1, 1), (False, 0, 0.3)):
        data = [sentence(informed) for _ in range(30)]
        assert least <= parsing_probe(data[:15], data[15:]) <= most


def test_a_pronoun_is_credited_to_the_head_that_finds_its_person():
    case = Case("", ["dog", "saw", "cat", "the", "old"], pronoun=4, meant=2, other=0)
    hits = attended(*planted(("dog", "cat"), (-1, -2)), [case])
    assert hits["meant"].tolist() == [[0, 1, 0, 1]] and hits["other"].tolist() == [[1, 0, 0, 0]]
    meant = [case.words[case.meant] for case in pronoun_cases()[:4]]
    assert meant == ["baker", "guest", "pilot", "tourist"]


def test_gradients_vanish_at_a_token_whose_value_is_zero():
    model, tokenizer = planted((None, None))
    with torch.no_grad():
        attention = model.encoder.blocks[0].attention
        attention.out.weight.normal_(std=0.1)
        model.embeddings.token.weight[:, -9:].normal_(std=0.1)
        ids = tokenizer("the dog saw")["input_ids"]
        values = attention.qkv.weight.chunk(3)[2].normal_(std=0.1)
        attention.qkv.bias.chunk(3)[2].copy_(-values @ model(ids).hidden_states[0][0, -1])
    sizes = analysis.attention_gradients(model, tokenizer, ["the dog saw"])
    assert sizes["[SEP]"][0] < 1e-4 * sizes["words"][0]
    assert all(parameter.grad is None for parameter in model.parameters())


@only_bert
def test_a_disabled_head_is_even_over_real_tokens_and_comes_back(tiny):
    model, tokenizer = tiny
    inputs = tokenizer(["The cat purrs by the river.", "The cat."])
    before = model(**inputs, output_attentions=True).attentions
    with pytest.raises(KeyboardInterrupt), analysis.disabled(model, ["2-3", "2-3"]):
        during = model(**inputs, output_attentions=True).attentions
        raise KeyboardInterrupt
    real = inputs["attention_mask"][:, None]
    assert torch.allclose(during[1][:, 2], real / real.sum(dim=-1, keepdim=True))
    assert torch.equal(during[1][:, :2], before[1][:, :2]) and torch.equal(during[0], before[0])
    assert torch.equal(model(**inputs, output_attentions=True).attentions[1], before[1])
    with pytest.raises(MinibertError, match='"1-1" to "2-3"'), analysis.disabled(model, ["0-1"]):
        pass


def test_only_the_head_that_was_changed_has_moved():
    (before, tokenizer), (after, _) = planted(("dog", "cat")), planted(("dog", "saw"))
    alike = analysis.head_similarity(before, after, tokenizer, ["dog saw cat", "cat saw the dog"])
    assert close(alike[0, 0], 1) and close(alike[0, 1], 0)


def test_the_local_start_looks_at_neighbours_and_the_random_one_nowhere():
    model, tokenizer = minibert.load("bert-small")
    local, random = (
        analysis.survey(untrained(model, local_heads=planted), tokenizer, [NEAR, FAR]).shares
        for planted in (True, False)
    )
    assert local["previous"][0].argmax() == 0 and local["next"][0].argmax() == 1
    assert local["next"][0, 1] > 2 * random["next"].max()


@only_bert
def test_batches_change_nothing_and_long_sentences_are_counted(tiny, monkeypatch):
    long = Sentence(("cat",) * 31, ("X",) * 31, (None,) * 31, ("_",) * 31)
    together = analysis.survey(*tiny, [NEAR, FAR, NEAR, long])
    monkeypatch.setattr(rows, "POSITIONS_AT_ONCE", 1)
    alone = analysis.survey(*tiny, [NEAR, FAR, NEAR])
    assert (together.sentences, together.too_long, alone.too_long) == (3, 1, 0)
    assert torch.allclose(together.entropy, alone.entropy, atol=1e-5)
    with pytest.raises(MinibertError, match="None of the 1 sentences fits"):
        analysis.survey(*tiny, [long])


def test_the_cache_goes_by_weights_and_sentences_and_mends_itself(known, monkeypatch, tmp_path):
    passes = []
    monkeypatch.setenv("MINIBERT_CACHE", str(tmp_path))
    monkeypatch.setattr(
        surveying, "outputs", lambda *a, **k: passes.append(1) or rows.outputs(*a, **k)
    )
    first = analysis.survey(*known, [NEAR])
    assert analysis.survey(*known, [NEAR]).relation("det") == first.relation("det")
    assert len(passes) == 1
    (stored,) = (tmp_path / "surveys").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert torch.equal(analysis.survey(*known, [NEAR]).entropy, first.entropy)
    analysis.survey(*known, [FAR])
    with analysis.disabled(known[0], ["1-1"]):
        assert not torch.equal(analysis.survey(*known, [NEAR]).entropy, first.entropy)
    assert len(passes) == 4


def test_a_diverged_model_and_a_gpt_are_explained(known):
    known[0].embeddings.norm.weight.data[0] = math.nan
    with pytest.raises(MinibertError, match="not finite"):
        analysis.survey(*known, [NEAR])
    with pytest.raises(MinibertError, match="Use a BERT"):
        analysis.survey(*minibert.load("gpt-small"), [NEAR])


REAL = """
import json, minibert
from minibert.analysis import head_name, survey
from minibert.data.samples import pud
from minibert.errors import UnavailableError
try:
    found = survey(*minibert.load("google-bert/bert-base-uncased"), pud(), trees=True)
except UnavailableError:
    raise SystemExit(print("null"))
scores = {name: found.accuracies(name) for name in found.relations} | found.trees
best = {name: [head_name(heads), 100 * float(heads.max())] for name, heads in scores.items()}
print(json.dumps(best | {"chain": [None, 100 * found.chain]}))
"""
# From a separate implementation, on transformers' BERT.
REFERENCE = {
    "nsubj": ("8-2", 55.3),
    "obj": ("8-10", 86.1),
    "det": ("8-11", 95.3),
    "amod": ("4-10", 90.6),
    "case": ("8-11", 82.5),
    "advmod": ("6-8", 58.0),
    "aux": ("4-10", 78.0),
    "nmod:poss": ("7-6", 76.1),
    "all": ("7-6", 45.2),
    "chain": (None, 38.3),
    "parent attends": ("10-4", 44.0),
    "child attends": ("8-11", 54.5),
    "undirected": ("8-11", 54.9),
}


@pytest.mark.online
def test_bert_base_on_pud_gives_the_reference(online, tmp_path):
    found = json.loads(python("-c", REAL, env=online | {"MINIBERT_CACHE": str(tmp_path)}))
    if found is None:
        pytest.skip(f"{HUB_REFUSED} bert-base")
    for name, (head, score) in REFERENCE.items():
        assert found[name] == [head, pytest.approx(score, abs=0.2)], name
