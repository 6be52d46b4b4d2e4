"""Fine-tuning: layouts, each shape on each model, the options, the measures and the baselines."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from seqscore.scoring import score_label_sequences
from sklearn.metrics import f1_score

import minibert
from minibert import MinibertError
from minibert.data.examples import SHAPES
from minibert.tasks import (
    Answer,
    Example,
    answer_f1,
    baselines,
    entities,
    entity_f1,
    exact_match,
    finetune,
    language_model_loss,
    load_tuned,
    save_tuned,
    score,
    task_model,
    tune_language_model,
)
from minibert.tasks.tuning import default_rate
from minibert.training import untrained
from toy_tasks import toy_task

EVERY_MODEL = ("bert", "gpt2", "elmo", "ulmfit", "canine")
every_shape = pytest.mark.parametrize("shape", SHAPES)


def models(*names):
    return pytest.mark.parametrize("tiny", names, indirect=True)


def fresh(tiny):
    return untrained(tiny[0]), tiny[1]


@models(*EVERY_MODEL)
@every_shape
def test_padding_and_company_change_no_prediction_and_no_loss(tiny, shape):
    task = toy_task(shape)
    tuned = task_model(tiny[0].double(), tiny[1], task).double()
    torch.nn.init.normal_(tuned.head.weight)
    examples = task.train[:12]
    items = [item for example in examples for item in tuned.items(example)]
    assert not tuned.batch(items)["attention_mask"].all()
    for together, example in zip(tuned.predict(examples), examples, strict=True):
        [alone] = tuned.predict([example])
        assert together.label == pytest.approx(alone.label)
        assert together.confidence == pytest.approx(alone.confidence)
    weight = 0.5 * isinstance(tiny[0], minibert.Gpt | minibert.AwdLstm)
    for name, (total, count) in tuned.loss(tuned.batch(items), lm_weight=weight).items():
        parts = [tuned.loss(tuned.batch([item]), lm_weight=weight)[name] for item in items]
        assert total.item() == pytest.approx(sum(part.item() for part, _ in parts), rel=1e-5)
        assert count == sum(part for _, part in parts)


@models(*EVERY_MODEL)
@every_shape
def test_each_model_learns_each_shape_and_is_the_same_when_loaded(tiny, shape, tmp_path):
    task = toy_task(shape)
    rate = 2e-2 if isinstance(tiny[0], minibert.AwdLstm) else 5e-3
    options = {"steps": 50, "batch_size": 8, "rate": rate}
    if isinstance(tiny[0], minibert.Canine) and shape in ("pair", "similarity"):
        # A word falls anywhere among its windows, and it would learn 60 examples by heart.
        task, options = toy_task(shape, train=600), {"steps": 300, "batch_size": 16, "rate": 2e-3}
    tuned = finetune(*fresh(tiny), task, **options, precision=torch.float32)
    scores, majority = tuned.score(task.test), baselines(task)["majority"]
    measure = next(iter(scores))
    assert scores[measure] > max(80, majority[measure] + 20)
    save_tuned(tuned, tmp_path / "t")
    assert load_tuned(tmp_path / "t").predict(task.test) == tuned.predict(task.test)


@models("gpt2")
def test_gpts_input_transformations(tiny):
    def rows(shape, **fields):
        tokens = task_model(*tiny, toy_task(shape)).tokens(Example(text="cat", **fields))
        return ["".join(row).replace("Ġ", " ") for row in tokens]

    both = ["<start> cat<delimiter> dog<extract>", "<start> dog<delimiter> cat<extract>"]
    assert rows("single") == ["<start> cat<extract>"]
    assert rows("pair", pair="dog") == both[:1] and rows("similarity", pair="dog") == both
    assert rows("choice", choices=("dog", "owl")) == [both[0], both[0].replace("dog", "owl")]
    assert tiny[0].config.vocab_size == tiny[1].vocab_size  # only the copy grew


@models("bert")
def test_berts_input_is_its_tokenizers_and_the_longer_text_is_cut_first(tiny):
    tuned, short = task_model(*tiny, toy_task("pair")), Example(text="the cat", pair="a dog barks")
    batch = tuned.batch(tuned.items(short))
    for name, tensor in tiny[1](short.text, pairs=short.pair).items():
        assert torch.equal(batch[name], tensor)
    long = Example(text="cat " * 50, pair="dog dog")
    assert tuned.tokens(long) == [["[CLS]", *["cat"] * 27, "[SEP]", "dog", "dog", "[SEP]"]]
    assert tuned.truncated([short, long, replace(long, text=long.pair, pair=long.text)]) == 2


@models("bert")
def test_each_word_is_labelled_once_on_its_first_piece_however_long_the_sentence(tiny):
    tagger = task_model(*tiny, toy_task("tagging"))
    example = Example(words=("cats", "hums", "\u200b") * 20, label=("B-ANIMAL", "O", "O") * 20)
    batch = tagger.batch(tagger.items(example))
    ids, labels = batch["input_ids"][batch["attention_mask"] == 1], batch["labels"]
    assert batch["input_ids"].shape == (3, 32) and tagger.truncated([example]) == 0
    assert tiny[1].tokens(ids[labels >= 0]) == ["cat", "hums", "[UNK]"] * 20
    assert labels[labels >= 0].tolist() == [0, 1, 1] * 20
    assert len(tagger.predict([example])[0].label) == 60


@models(*EVERY_MODEL)
@pytest.mark.parametrize("before", [0, 3, 14, 40])
def test_an_answer_anywhere_in_a_long_passage_is_a_target_and_is_read_back(tiny, before):
    margin = 12 * isinstance(tiny[0], minibert.Canine)
    finder = task_model(*tiny, toy_task("spans"), length=24 + margin)
    passage = "owl " * before + "the Café" + " dog" * (40 - before)
    example = Example(text="the cat", pair=passage, label=(Answer("the Café", 4 * before),))
    items = finder.items(example)
    assert len(items) > 2 and max(len(item.rows[0].ids) for item in items) == 24
    logits = [9.0 * torch.nn.functional.one_hot(item.target, 24) for item in items]
    assert finder.answer(example, items, logits).label == "the Café"


@models("bert", "gpt2", "elmo", "ulmfit")
def test_frozen_leaves_the_body_and_unfreezing_frees_it_from_the_top(tiny):
    def moved(tuned, _=None):
        pairs = zip(start.layer_groups(), tuned.layer_groups(), strict=True)
        history.append([not all(map(torch.equal, *pair)) for pair in pairs])

    task, history = toy_task("single"), []
    start = finetune(*tiny, task, steps=1, rate=0)
    moved(finetune(*tiny, task, steps=2, frozen=True))
    assert history.pop() == [False, False, False, True]
    finetune(*tiny, task, steps=4, unfreeze=True, watch=moved)
    assert history == [[False] * (4 - n) + [True] * n for n in (1, 2, 3, 4)]
    assert all(map(torch.equal, tiny[0].layer_groups()[1], start.layer_groups()[1]))


@models("elmo")
def test_the_mix_learns_over_a_frozen_body_and_is_saved(tiny, tmp_path):
    tuned = finetune(*tiny, toy_task("tagging"), steps=3, frozen=True, mix=True)
    save_tuned(tuned, tmp_path / "t")
    assert tuned.mix.scores.abs().min() > 0
    assert torch.equal(load_tuned(tmp_path / "t").mix.scores, tuned.mix.scores)


@models("ulmfit")
def test_a_seed_repeats_a_run_and_an_epoch_shows_each_example_once(tiny, monkeypatch):
    task = toy_task("single")
    heads = [finetune(*tiny, task, steps=3, seed=seed).head.weight for seed in (0, 0, 1)]
    assert torch.equal(heads[0], heads[1]) and not torch.equal(heads[0], heads[2])
    shown, batch = [], minibert.tasks.TaskModel.batch
    monkeypatch.setattr(
        minibert.tasks.TaskModel, "batch", lambda m, items: shown.extend(items) or batch(m, items)
    )
    finetune(*tiny, task, epochs=1, batch_size=3)
    assert len(shown) == len({*map(id, shown)}) == len(task.train)


@models("gpt2", "ulmfit")
def test_tuning_the_language_model_suits_it_to_the_text(tiny):
    (model, tokenizer), texts = fresh(tiny), [e.text for e in toy_task("single").train]
    tuned = tune_language_model(model, tokenizer, texts, steps=25, batch_size=4, rate=0.02)
    before, after = (language_model_loss(m, tokenizer, texts) for m in (model, tuned))
    assert before == pytest.approx(math.log(tokenizer.vocab_size), abs=0.2)
    assert after < before - 2
    assert finetune(tuned, tokenizer, toy_task("single"), steps=1).body is not tuned


@pytest.mark.gpu
@models(*EVERY_MODEL)
@every_shape
def test_tuning_on_a_gpu_follows_the_cpu(tiny, shape, gpu):
    def losses(device):
        seen, task = [], toy_task(shape)
        model, tokenizer = fresh(tiny)
        tuned = finetune(
            model.to(device),
            tokenizer,
            task,
            steps=5,
            watch=lambda _, s: seen.append(s.losses["task"].item()),
        )
        assert len(tuned.predict(task.test)) == len(task.test)
        return seen

    assert losses(gpu) == pytest.approx(losses("cpu"), abs=0.15)


@models("bert")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lm_weight": 0.5}, "GPT or an ULMFiT"),
        ({"length": 33}, "from 8 to 32"),
        ({"steps": 1, "epochs": 1}, "not both"),
        ({"pooling": "sum"}, "Pool by"),
        ({"frozen": True, "unfreeze": True}, "Choose one"),
    ],
)
def test_options_that_cannot_work_are_refused(tiny, options, message):
    with pytest.raises(MinibertError, match=message):
        finetune(*tiny, toy_task("single"), **options)


def test_a_model_with_a_config_of_its_own_is_told_which_to_use():
    model = torch.nn.Linear(1, 1)
    model.config = {"width": 1}
    with pytest.raises(MinibertError, match=r"is a dict.*BertConfig"):
        finetune(model, None, toy_task("single"))


TAGS = st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B", "I-a-b"])


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=9), min_size=1, max_size=4))
def test_entity_f1_is_conlls(sentences):
    right, predicted = ([[pair[i] for pair in row] for row in sentences] for i in (0, 1))
    reference, _ = score_label_sequences(predicted, right, "BIO", repair="conlleval")
    assert entity_f1(right, predicted) == pytest.approx(reference.f1)


def test_tags_that_mark_an_entitys_end_are_read_too():
    tags = ["B-A", "E-A", "I-A", "S-B", "S-B", "B-A", "L-A", "U-A"]
    spans = [(start, end) for _, start, end in entities(tags)]
    assert spans == [(0, 2), (2, 3), (3, 4), (4, 5), (5, 7), (7, 8)]


WORDS = ["The", "a", "an", "cat", "Cat,", "cats", "U.S.", "us", "-", "1,000", "é", "a-the"]
ANSWERS = st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join)


@given(ANSWERS, ANSWERS)
def test_the_measures_of_answers_are_squads(right, predicted):
    from torchmetrics.functional.text import squad

    answers = {"answer_start": [0], "text": [right]}
    theirs = squad({"prediction_text": predicted, "id": "1"}, {"answers": answers, "id": "1"})
    assert 100 * answer_f1(right, predicted) == pytest.approx(theirs["f1"].item())
    assert 100 * exact_match(right, predicted) == theirs["exact_match"].item()


@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2), min_size=1))
def test_macro_f1_is_scikit_learns(pairs):
    right, predicted = zip(*pairs, strict=True)
    ours = score("single", [Example(label=label) for label in right], predicted)["macro_f1"]
    assert ours == pytest.approx(100 * f1_score(right, predicted, average="macro"))


def test_an_answer_is_scored_against_the_nearest_of_several():
    example = Example(label=(Answer("red barn", 0), Answer("the old barn", 0)))
    scores = score("spans", [example] * 2, ["Old barn.", "barn"])
    assert scores == pytest.approx({"f1": 100 * (1 + 2 / 3) / 2, "exact_match": 50})


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_words_alone_solve_the_toy_tasks_and_the_majority_does_not(shape):
    majority, words = (next(iter(x.values())) for x in baselines(toy_task(shape)).values())
    assert majority < 70 and words > 90


def test_a_deep_model_gets_a_lower_rate_for_a_long_run():
    """At 5e-4 for 1,500 steps, bert-small's correlation on SICK falls to about 20."""
    model, tokenizer = minibert.load("bert-small")
    assert [default_rate(model, steps) for steps in (600, 1000, 1600)] == [5e-4, 3.2e-4, 2e-4]
    assert finetune(model, tokenizer, toy_task("single"), steps=1).peak_rate == 5e-4
