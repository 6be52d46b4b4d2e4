"""From a question in a student's words to the passage that answers it."""

import shutil

import numpy as np
import pytest
import torch
import transformers

from helpers import ROOT
from labelled_logs import QUESTIONS, tally_of_pointers
from minibert import MinibertError
from minibert_course import notebook as course
from minibert_course.data import sentence_encoder
from minibert_course.logs import ready_made
from minibert_course.logs.search import for_question

SCALING = "why do they divide by the square root"


@pytest.mark.parametrize("file", sorted(path.name for path in QUESTIONS.iterdir()))
def test_most_questions_lead_to_a_right_section_and_few_others_lead_anywhere(encoder, file):
    tally = tally_of_pointers(QUESTIONS / file)
    assert tally["answered", "right"] >= 4 * (
        tally["answered", "nowhere"] + tally["answered", "elsewhere"]
    )
    assert 13 * tally["unanswered", "elsewhere"] <= 2 * tally["unanswered", "nowhere"]


@pytest.mark.parametrize("has_encoder", [True, False])
def test_a_pointer_has_its_passage_and_nonsense_has_none(request, has_encoder):
    if has_encoder:
        request.getfixturevalue("encoder")
    best = for_question(SCALING)[0]
    assert best.unit == "04_attention" and "divide" in best.section and best.says
    assert [it.about for it in for_question("What is perplexity?")] == ["perplexity"]
    for text in ("when does the canteen open", "zzzq", "???", "先生"):
        assert for_question(text) == []


def test_asking_from_the_start_page(encoder, workspace):
    assert "course.ask(" in (workspace / "start_here.ipynb").read_text("utf-8")
    assert '<a href="lessons/04_attention.ipynb#' in course.ask(SCALING).data
    assert "does not seem to answer" in course.ask("<b>is lunch free</b>").data
    for question in ("", 3, "why " * 300):
        with pytest.raises(MinibertError, match="1,000 characters"):
            course.ask(question)


def test_the_vectors_are_the_encoders_own_and_come_ready_made(encoder):
    texts = ready_made.texts()
    with np.load(ROOT.joinpath(*sentence_encoder.READY_MADE)) as stored:
        keys = set(stored["keys"].tolist())
    stale = [text for text in texts if sentence_encoder.key_of(text) not in keys]
    assert len(stale) < 50, "Run: python -m minibert_course.logs.ready_made"
    some, folder = (
        [texts[0], texts[-1], "A sentence that is not ready-made."],
        sentence_encoder.folder(),
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    model = transformers.BertModel.from_pretrained(folder)
    for text, ours in zip(some, sentence_encoder.embed(some), strict=True):
        theirs = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0)
        assert torch.cosine_similarity(theirs, torch.tensor(ours), dim=0) > 0.999


def test_a_copy_with_another_checksum_is_not_run(encoder, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("MINIBERT_DATA_MIRROR", str(shutil.copytree(encoder, tmp_path / "shared")))
    (sentence_encoder.folder() / "config.json").write_text("{}")
    assert sentence_encoder.folder() is None
    code, _, err = cli("fetch", "--encoder")
    assert code == 1 and "Check the network" in err
