"""Pooling, probes and ranking, on vectors whose answer is known."""

import numpy as np
import pytest
import torch

import minibert
from minibert import MinibertError, analysis
from minibert.tasks import Answer, Example, Task
from minibert_course.experiments.sweeps import unit09_layer_probes
from planted import LENGTH, WIDTH, planted


def test_each_pooling_reads_its_own_positions_and_keeps_the_texts_order():
    model, tokenizer = planted((None, None))
    texts = ["the old dog saw", "cats"]
    pooled = analysis.text_vectors(model, tokenizer, texts)
    for index, text in enumerate(texts):
        states = torch.cat(model(**tokenizer(text)).hidden_states)
        inside = states[:, 1:-1]
        wanted = [states[:, 0], states[:, -1], inside.mean(dim=1), inside.amax(dim=1)]
        for vectors, right in zip(pooled.values(), wanted, strict=True):
            assert torch.allclose(vectors[index], right, atol=1e-6)


@pytest.mark.parametrize("name", ["bert-small", "gpt-small", "elmo-small"])
def test_every_kind_of_model_gives_a_vector_for_each_word(name):
    model, tokenizer = minibert.load(name)
    sentences = [("The", "unspeakably", "well-made", "\u200b", "film"), ("Go",)]
    vectors = analysis.word_vectors(model, tokenizer, sentences)
    assert vectors.shape == (6, model.config.layers + 1, model.config.width)
    assert torch.allclose(vectors[5:], analysis.word_vectors(model, tokenizer, ["Go"]), atol=1e-5)


def test_a_words_vector_is_the_mean_of_its_pieces():
    model, tokenizer = planted((None, None))
    states = model(**tokenizer("the dogs")).last_hidden_state[0]
    vectors = analysis.word_vectors(model, tokenizer, ["the dogs"])[:, -1]
    assert torch.allclose(vectors, torch.stack([states[1], states[2:4].mean(dim=0)]), atol=1e-6)


def test_a_probe_finds_the_layer_that_holds_the_label_at_any_scale():
    vectors, labels = torch.randn(400, 3, 8), torch.arange(400) % 2
    vectors[:, 1, 0] += 8 * labels
    below, planted_layer, above = unit09_layer_probes.by_layer(vectors / 100, labels.tolist(), 200)
    assert planted_layer > 98 and max(below, above) < 62
    with pytest.raises(MinibertError, match="one label for each vector"):
        analysis.linear_probe(vectors[:, 0], [0, 1], vectors[:, 0], [0, 1])


def test_a_control_task_is_learned_from_spellings_and_not_from_real_classes():
    numbers = torch.randint(60, (1200,))
    words, tags = [f"{'wW'[i % 2]}{n}" for i, n in enumerate(numbers.tolist())], numbers % 4
    control = analysis.control_labels(words, tags.tolist())
    spelled, classed = (torch.eye(60)[each][:, None] for each in (numbers, tags))
    assert unit09_layer_probes.by_layer(spelled, control, 800) == [100]
    assert unit09_layer_probes.by_layer(classed, control, 800)[0] < 55
    assert unit09_layer_probes.by_layer(classed, tags.tolist(), 800) == [100]


def test_a_tie_earns_the_lower_rank():
    scores = np.array([[3, 2, 1], [3, 2, 1], [1, 1, 1]])
    assert unit09_layer_probes.reciprocal_rank(scores, [0, 1, 0]) == pytest.approx(
        (1 + 1 / 2 + 1 / 3) / 3
    )


def test_a_bag_of_words_in_disguise_ranks_and_judges_as_one_should(monkeypatch):
    model, tokenizer = planted((None, None))
    model.embeddings.position.weight.data[:] = torch.zeros(LENGTH, WIDTH)
    passage = "Dog dog. Cat cat. Old old. Saw saw."
    questions = [
        Example(text=word, pair=passage, label=(Answer(word, passage.index(word)),))
        for word in ("dog", "cat", "old", "saw")
    ]
    seconds = ["cat not", "the old cat not", "the old dog not", "the old dog saw"]
    pairs = [Example(text=seconds[-1], pair=text, label=n) for n, text in enumerate(seconds)]
    tasks = {
        "squadshifts": Task(name="", shape="spans", train=questions, test=questions),
        "sick": Task(name="", shape="similarity", train=pairs, test=pairs),
    }
    monkeypatch.setattr(unit09_layer_probes, "task_or_stand_in", tasks.get)
    reader = unit09_layer_probes.Reader(model, tokenizer)
    ranked, judged = (
        unit09_layer_probes.ranking(reader, 0, 4),
        unit09_layer_probes.similarity(reader, 0, 4),
    )
    assert (ranked["ranking"], ranked["BM25"], ranked["candidates"]) == ([100, 100], 100, 4)
    assert judged["similarity"] == [100, 100] and judged["overlap"] == pytest.approx(100)
