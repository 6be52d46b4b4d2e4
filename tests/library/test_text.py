"""Tokenizers, documents, and the batches that are cut from them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from minibert.data import documents as reading
from minibert.data import read_documents
from minibert.data.documents import sentences_of, split_documents
from minibert.data.tokenized import TokenizedText, tokenize
from minibert.objectives import IGNORE, IS_NEXT, bert_batch, gpt_batch, mask_tokens, sentence_pairs
from minibert.tokenizer import train_bpe, train_wordpiece


@pytest.mark.parametrize("train", [train_wordpiece, train_bpe])
def test_the_same_text_gives_the_same_vocabulary(train, text_file):
    documents = read_documents([text_file])
    assert len({train(documents, 280).backend.to_str() for _ in range(4)}) == 1


def test_a_large_alphabet_keeps_within_the_vocabulary_size():
    letters = "".join(map(chr, range(0x430, 0x450))) + "".join(map(chr, range(0x3B1, 0x3C9)))
    assert train_wordpiece([letters, " ".join(letters)], 64).vocab_size <= 64


@given(text=st.text())
def test_any_string_survives_bpe(corpora, text):
    tokenizer = corpora["gpt"].tokenizer
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_a_pair_has_segments_and_words(corpora):
    inputs = corpora["bert"].tokenizer(["the cats", "dog"], pairs=["purrs", "barks"])
    assert inputs.tokens[0] == ["[CLS]", "the", "cat", "##s", "[SEP]", "purrs", "[SEP]"]
    assert inputs.word_ids[0] == [None, 0, 1, 1, None, 0, None]
    assert inputs["token_type_ids"].tolist() == [[0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0]]
    assert inputs["attention_mask"][1].tolist() == [1, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n"])
def test_a_file_reads_the_same_however_it_was_saved(text_file, tmp_path, encoding, line_end):
    text = "\n" + text_file.read_text(encoding="utf-8") + "\n"
    (tmp_path / "saved.TXT").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_documents([tmp_path / "saved.TXT"]) == read_documents([text_file])


def test_one_short_paragraph_is_enough(text_file, tmp_path):
    paragraph = " ".join(text_file.read_text(encoding="utf-8").split())[:5200]
    (tmp_path / "short.txt").write_text(paragraph, encoding="utf-8")
    assert all(map(len, split_documents(read_documents([tmp_path / "short.txt"]))))


def test_wrapped_lines_and_combining_accents_make_no_difference(text_file, tmp_path):
    wrapped = (
        text_file.read_text(encoding="utf-8").replace(" the ", "\nthe ").replace("é", "e\u0301")
    )
    (tmp_path / "wrapped.txt").write_text(wrapped, encoding="utf-8")
    assert read_documents([tmp_path / "wrapped.txt"]) == read_documents([text_file])


@given(st.text('ab .!?"。', max_size=900))
def test_splitting_into_sentences_loses_nothing(text):
    text = " ".join((text * 3).split())
    assert "".join(sentences_of(text)).replace(" ", "") == text.replace(" ", "")
    assert all(len(sentence) <= reading.LONGEST_SENTENCE for sentence in sentences_of(text))


def test_no_copy_of_a_held_out_document_is_trained_on(text_file):
    def split(documents):
        return [[documents[number] for number in part] for part in split_documents(documents)]

    documents = read_documents([text_file])
    train, held_out = split(documents * 2)
    assert held_out and not set(held_out) & set(train)
    assert set(train) | set(held_out) == set(documents)
    assert split(documents[::-1] * 2) == [train, held_out]


def tokenized(documents, tokenizer, folder):
    tokenize(documents, tokenizer, folder / "text")
    return TokenizedText(folder / "text")


def test_special_tokens_in_a_corpus_stay_text(corpora, tmp_path):
    tokenizer = corpora["bert"].tokenizer
    tokens = tokenized(["the [MASK] cat. [SEP] the dog."], tokenizer, tmp_path).tokens
    assert not {tokenizer.mask_id, tokenizer.id("[SEP]")} & set(tokens)


def test_masking_keeps_to_80_10_10(corpora):
    tokenizer = corpora["bert"].tokenizer
    ids = torch.randint(5, tokenizer.vocab_size, (2000, 44))
    ids[:, 0], ids[:, -3], ids[:, -2:] = (
        tokenizer.id("[CLS]"),
        tokenizer.id("[SEP]"),
        tokenizer.pad_id,
    )
    ids[0, 2:] = tokenizer.pad_id
    corrupted, labels = mask_tokens(ids, tokenizer)
    selected = labels != IGNORE
    assert selected.sum(dim=1).tolist() == [1] + [6] * 1999
    assert (ids[selected] >= 5).all() and torch.equal(labels[selected], ids[selected])
    assert torch.equal(corrupted[~selected], ids[~selected])
    masked, kept = corrupted[selected] == tokenizer.mask_id, (corrupted == ids)[selected]
    assert masked.float().mean() == pytest.approx(0.8, abs=0.02)
    assert kept.float().mean() == pytest.approx(0.1, abs=0.02)
    assert (corrupted[selected][~masked] >= 5).all()


@pytest.mark.parametrize("length", [8, 13, 20])
def test_b_follows_a_or_comes_from_another_document(corpora, tmp_path, length):
    tokenizer = corpora["bert"].tokenizer
    text = tokenized(["The cat purrs. The dog barks. The owl hoots."] * 5, tokenizer, tmp_path)
    text.tokens = 12 + np.arange(len(text.tokens))  # so that a token tells where it came from
    pairs = sentence_pairs(text, tokenizer, 400, length, np.random.default_rng(0))
    labels = pairs["next_sentence_labels"]
    for ids, in_b, label in zip(pairs["input_ids"], pairs["token_type_ids"], labels, strict=True):
        a, b = (ids[(ids >= 12) & (in_b == segment)] for segment in (0, 1))
        assert (a.diff() == 1).all() and (b.diff() == 1).all()
        assert a[0] // 12 == a[-1] // 12 and b[0] // 12 == b[-1] // 12
        assert (a[-1] + 1) % 4 == b[0] % 4 == 0  # they meet where sentences do
        assert a[0] % 4 == 0 or len(a) < 4
        assert b[0] == a[-1] + 1 if label == IS_NEXT else b[0] // 12 != a[0] // 12
    assert labels.float().mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("length", [8, 33])
def test_a_bert_row_is_laid_out_as_the_tokenizer_would(corpora, length):
    corpus = corpora["bert"]
    batch = bert_batch(corpus.train, corpus.tokenizer, 50, length, np.random.default_rng(0))
    original = torch.where(batch["labels"] == IGNORE, batch["input_ids"], batch["labels"])
    for ids, segments, real in zip(
        original, batch["token_type_ids"], batch["attention_mask"], strict=True
    ):
        tokens, end = corpus.tokenizer.tokens(ids), int(real.sum())
        joint = tokens.index("[SEP]") + 1
        assert tokens[0] == "[CLS]" and tokens[end - 1 :] == ["[SEP]"] + ["[PAD]"] * (length - end)
        assert segments.tolist() == [0] * joint + [1] * (end - joint) + [0] * (length - end)


def test_gpts_label_is_the_next_token(corpora):
    corpus = corpora["gpt"]
    batch = gpt_batch(corpus.train, corpus.tokenizer, 3, 9, np.random.default_rng(0))
    assert torch.equal(batch["input_ids"][:, 1:], batch["labels"][:, :-1])
