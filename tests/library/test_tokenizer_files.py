"""A folder with only the older tokenizer files gives transformers' ids, or is refused."""

import json

import pytest
import transformers

from minibert import MinibertError
from minibert.checkpoints.tokenizer_files import read_tokenizer, tokenizer_file

VOCAB = "[PAD] [UNK] [CLS] [SEP] [MASK] [E] cafe café Café Cafe 北 京 北京 co ##vid the".split()  # noqa: SIM905
TEXT = "the Café café 北京 Covid covid [E] <x> [MASK]"
DECODER = {
    "16": {"content": "covid", "normalized": True, "special": False},
    "17": {"content": "<x>", "normalized": False, "special": True},
}


def folder_with(path, **files):
    (path / "vocab.txt").write_text("\n".join(VOCAB) + "\n", encoding="utf-8")
    for name, content in files.items():
        (path / f"{name}.json").write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"tokenizer_config": {"strip_accents": False}},
        {"tokenizer_config": {"do_lower_case": False, "strip_accents": True}},
        {"tokenizer_config": {"tokenize_chinese_chars": False, "never_split": None}},
        {"tokenizer_config": {"added_tokens_decoder": DECODER}},
        {"added_tokens": {"covid": 16}},
        {"special_tokens_map": {"additional_special_tokens": ["[E]"]}},
        {
            "added_tokens": {"<x>": 17, "covid": 16},
            "special_tokens_map": {"additional_special_tokens": ["<x>"], "unk_token": "[UNK]"},
        },
    ],
)
def test_a_vocab_txt_is_read_with_its_settings_and_added_tokens(tmp_path, files):
    theirs = transformers.BertTokenizer.from_pretrained(folder_with(tmp_path, **files))
    ours = read_tokenizer(tokenizer_file(tmp_path))
    assert ours(TEXT)["input_ids"][0].tolist() == theirs(TEXT)["input_ids"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer_config": {"tokenizer_class": "BertJapaneseTokenizer"}}, "tokenizer_class"),
        ({"tokenizer_config": {"do_basic_tokenize": False}}, "do_basic_tokenize"),
        ({"tokenizer_config": {"never_split": ["a-b"]}}, "never_split"),
        ({"special_tokens_map": {"cls_token": {"content": "[E]"}}}, "cls_token"),
        ({"added_tokens": {"covid": 99}}, "has the id 99"),
    ],
)
def test_a_setting_that_we_cannot_follow_is_refused(tmp_path, files, message):
    with pytest.raises(MinibertError, match=message):
        read_tokenizer(tokenizer_file(folder_with(tmp_path, **files)))
