"""The user's text in every form that --corpus takes, and the cache that it goes into."""

import csv
import json
import os
import shutil
import sys

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from minibert import MinibertError
from minibert.data import read_documents, readers
from minibert.errors import UnavailableError
from minibert.training import corpus, open_corpus, prepare


@pytest.fixture
def texts():
    """Each is just long enough to be a document, and has no sentence end to be cut at."""
    quoted = 'She said, "no; never" | 007 at the café, ' * 13
    return [*(f"{quoted}{number}" for number in range(6)), "NA"]


def write_table(path, rows, *, separator=",", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


@pytest.mark.parametrize(
    ("name", "separator", "encoding"),
    [
        ("a.csv", ",", "utf-8"),
        ("b [1].CSV", ";", "cp1252"),
        ("c.tsv", "\t", "utf-16"),
        ("é.csv", "|", "utf-8-sig"),
    ],
)
@pytest.mark.parametrize("title", [[], [["My reviews, 2024"], []]])
def test_a_spreadsheet_reads_the_same_however_it_was_saved(
    texts, tmp_path, name, separator, encoding, title
):
    rows = [
        [text.replace(", ", ",\n", 1), number or "none", ""] for number, text in enumerate(texts)
    ]
    rows = [*title, [" Text", "id", ""], rows[0], [], ["", "", ""], *rows[1:]]
    path = write_table(tmp_path / name, rows, separator=separator, encoding=encoding)
    assert read_documents([path]) == texts


def test_in_a_table_of_one_column_commas_are_text(texts, tmp_path):
    path = write_table(tmp_path / "a.csv", [["review"], *([t] for t in texts)], separator=";")
    assert read_documents([path], column="Review") == texts


def test_a_folder_may_mix_the_formats(texts, tmp_path):
    (tmp_path / "b" / ".hidden").mkdir(parents=True)
    (tmp_path / "a.TXT").write_text(texts[0], encoding="utf-8")
    lines = [json.dumps({"id": 1, "Text": text}) for text in (texts[1], None, texts[2])]
    (tmp_path / "b" / "1.jsonl").write_text("\r\n\r\n".join(lines), encoding="utf-8-sig")
    (tmp_path / "b" / "2.json").write_text(json.dumps([{"text": texts[3]}], indent=1))
    pyarrow.parquet.write_table(pyarrow.table({"text": texts[4:]}), tmp_path / "c.parquet")
    for name in ("README.md", "b/.hidden/x.txt", "picture.png"):
        (tmp_path / name).write_text("Not for training.")
    (tmp_path / "empty.csv").touch()
    assert read_documents([tmp_path]) == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"body": "words"}', "no column 'text'; it has 'body'"),
        ("a.jsonl", b'{"text": 5}', "In row 1 of .* is not text"),
        ("a.jsonl", b'{"text": "a"}\n{"text": "cut o', "not readable as .jsonl"),
        ("a.parquet", b"PAR1 cut off", "not readable as .parquet"),
        ("a.csv", b"id,text\n1,fine\n2,commas, with no quotes", "more cells than the header"),
        ("a.csv", b"id,text\n1,commas, with no quotes\n2,fine", "line 2: the row has more cells"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MinibertError, match=message):
        read_documents([tmp_path / name])


def test_a_hub_data_set_is_streamed_by_its_name_and_config(texts, tmp_path, monkeypatch):
    import datasets

    for config, rows in {"small": texts[:1], "large": texts}.items():
        pyarrow.parquet.write_table(pyarrow.table({"text": rows}), tmp_path / f"{config}.parquet")
    configs = "".join(
        f"- config_name: {c}\n  data_files: {c}.parquet\n" for c in ("small", "large")
    )
    (tmp_path / "README.md").write_text(f"---\nconfigs:\n{configs}---\n")

    def from_the_folder(name, *args, load=datasets.load_dataset, **options):
        return load({"lab/animals": str(tmp_path)}[name], *args, **options)

    monkeypatch.setattr(datasets, "load_dataset", from_the_folder)
    assert read_documents(["lab/animals:large"]) == texts


def test_a_table_without_the_datasets_library_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(UnavailableError, match="pip install datasets"):
        read_documents([write_table(tmp_path / "a.jsonl", [["{}"]])])
    assert read_documents([write_table(tmp_path / "a.csv", [["text"]])]) == []


def test_too_large_a_corpus_is_refused_unread(text_file, monkeypatch):
    monkeypatch.setattr(readers, "LARGEST_CORPUS_MB", 0)
    with pytest.raises(MinibertError, match="over the limit"):
        read_documents([text_file])


def test_one_accent_at_the_end_of_a_long_file_decides_its_encoding(tmp_path):
    text = (
        "The cat sleeps by the river.\n" * 20_000 + "She drinks a café crème at the hôtel.\n" * 20
    )
    for encoding in ("utf-8", "cp1252"):
        (tmp_path / "long.txt").write_bytes(text.encode(encoding))
        assert "café crème at the hôtel" in read_documents([tmp_path / "long.txt"])[-1]


def test_text_is_tokenized_once_and_again_when_it_changes(text_file, tmp_path, monkeypatch):
    path = shutil.copy(text_file, tmp_path / "mine.txt")
    first = open_corpus([path], vocab_size=200)
    assert first.checksum == prepare(read_documents([path]), vocab_size=200).checksum
    with monkeypatch.context() as patch:
        patch.setattr(corpus, "_build", None)
        again = open_corpus([path], vocab_size=200)
    assert isinstance(again.train.tokens.base, np.memmap)
    assert np.array_equal(again.train.tokens, first.train.tokens)
    assert open_corpus([path], vocab_size=70).checksum != first.checksum
    path.write_bytes(path.read_bytes().replace(b"cat", b"rat"))
    os.utime(path, (1, 1))
    assert open_corpus([path], vocab_size=200).checksum != first.checksum


def test_a_broken_off_preparation_is_made_again_and_damage_is_named(
    text_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("MINIBERT_CACHE", str(tmp_path))
    checksum = open_corpus([text_file]).checksum
    (folder,) = (tmp_path / "corpora").iterdir()
    folder.rename(folder.with_suffix(".partial"))
    assert open_corpus([text_file]).checksum == checksum
    assert list((tmp_path / "corpora").iterdir()) == [folder]
    os.truncate(folder / "train" / "tokens", 400)
    with pytest.raises(MinibertError, match="Delete that folder"):
        open_corpus([text_file])
