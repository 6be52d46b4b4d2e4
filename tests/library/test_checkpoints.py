import json
import pickle

import pytest
import torch
import transformers

import minibert
from helpers import HUB_REFUSED, python
from minibert import MinibertError

TEXTS = ["The cat purrs at the Café!", "The owl hoots near the old barn, by the river."]


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_saved_model_comes_back_exactly(tiny, tmp_path):
    model, tokenizer = tiny
    minibert.save(model, tokenizer, tmp_path / "modèle à moi")
    loaded, its_tokenizer = minibert.load(tmp_path / "modèle à moi")
    assert loaded.config == model.config and not loaded.training
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert its_tokenizer(TEXTS).tokens == tokenizer(TEXTS).tokens
    assert all(parameter.requires_grad for parameter in loaded.parameters())


def test_transformers_opens_an_export_with_the_same_outputs(tiny, tmp_path):
    model, tokenizer = tiny
    minibert.export(model, tokenizer, tmp_path)
    is_bert = isinstance(model, minibert.Bert)
    auto = transformers.AutoModelForPreTraining if is_bert else transformers.AutoModelForCausalLM
    theirs, report = auto.from_pretrained(tmp_path, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]

    inputs = tokenizer(TEXTS)
    their_inputs = transformers.AutoTokenizer.from_pretrained(tmp_path)(TEXTS, padding=True)
    assert {name: tensor.tolist() for name, tensor in inputs.items()} == dict(their_inputs)

    real = inputs["attention_mask"].bool()
    ours, out = model(**inputs), theirs(**inputs, output_hidden_states=True)
    for our_states, their_states in zip(ours.hidden_states, out.hidden_states, strict=True):
        torch.testing.assert_close(our_states[real], their_states[real], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        model.token_logits(ours.last_hidden_state)[real], out[0][real], atol=1e-4, rtol=1e-4
    )
    if is_bert:
        torch.testing.assert_close(model.next_sentence_logits(ours.last_hidden_state), out[1])

    again, _ = minibert.load(tmp_path)
    torch.testing.assert_close(again.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "kind", ["BertModel", "BertForMaskedLM", "BertForTokenClassification", "GPT2Model"]
)
def test_what_transformers_saved_loads_with_the_same_attention(kind, corpora, tmp_path):
    tokenizer = corpora["gpt" if kind == "GPT2Model" else "bert"].tokenizer
    their_class = getattr(transformers, kind)
    sizes = {"hidden_size": 24, "num_attention_heads": 3, "num_hidden_layers": 2}
    config = their_class.config_class(
        vocab_size=400, initializer_range=0.3, attn_implementation="eager", **sizes
    )
    theirs = their_class(config).eval()
    theirs.save_pretrained(tmp_path)
    tokenizer.backend.model.save(str(tmp_path))  # vocab.txt, or vocab.json and merges.txt

    model, loaded_tokenizer = minibert.load(tmp_path)
    inputs = (
        loaded_tokenizer(TEXTS, pairs=TEXTS[::-1])
        if kind == "BertModel"
        else loaded_tokenizer(TEXTS)
    )
    assert loaded_tokenizer(TEXTS).tokens == tokenizer(TEXTS).tokens
    ours = model(**inputs, output_attentions=True)
    reference = theirs.base_model(**inputs, output_attentions=True)
    torch.testing.assert_close(ours.attentions, reference.attentions, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.last_hidden_state, reference[0], atol=1e-4, rtol=1e-4)
    if kind in ("BertModel", "BertForTokenClassification"):
        with pytest.raises(MinibertError, match="without its masked-token head"):
            minibert.fill_mask(model, tokenizer, "the [MASK]")


@pytest.mark.parametrize("tiny", ["bert"], indirect=True)
class TestBadFolders:
    @pytest.fixture
    def folder(self, tiny, tmp_path):
        minibert.save(*tiny, tmp_path / "model")
        return tmp_path / "model"

    @pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
    def test_a_cut_off_or_missing_file_is_named(self, folder, name):
        content = (folder / name).read_bytes()
        (folder / name).write_bytes(content[: len(content) // 2])
        with pytest.raises(MinibertError, match=f"{name} is cut off"):
            minibert.load(folder)
        (folder / name).unlink()
        with pytest.raises(MinibertError, match=f"has no {name}"):
            minibert.load(folder)

    def test_a_pickle_is_never_opened(self, folder, tmp_path):
        class Trap:
            def __reduce__(self):
                return open, (str(tmp_path / "opened"), "w")

        (folder / "model.safetensors").unlink()
        (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Trap()))
        with pytest.raises(MinibertError, match="is a pickle"):
            minibert.load(folder)
        assert not (tmp_path / "opened").exists()

    def test_a_newer_format_is_refused(self, folder):
        change_config(folder, minibert_format=3)
        with pytest.raises(MinibertError, match="Upgrade minibert"):
            minibert.load(folder)

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"model_type": "t5"}, "model type is 't5'"),
            ({"hidden_act": "silu"}, "uses silu"),
            ({"position_embedding_type": "relative_key"}, "relative_key"),
            ({"hidden_size": 48}, "do not fit"),
            ({"num_hidden_layers": 3}, "do not fit"),
        ],
    )
    def test_a_model_that_we_would_get_wrong_is_refused(self, tiny, tmp_path, change, message):
        minibert.export(*tiny, tmp_path)
        change_config(tmp_path, **change)
        with pytest.raises(MinibertError, match=message):
            minibert.load(tmp_path)

    @pytest.mark.parametrize("write", [minibert.save, minibert.export])
    def test_nothing_is_overwritten(self, tiny, folder, write):
        before = {path: path.read_bytes() for path in folder.iterdir()}
        with pytest.raises(MinibertError, match="already exists"):
            write(*tiny, folder)
        assert {path: path.read_bytes() for path in folder.iterdir()} == before
        assert list(folder.parent.iterdir()) == [folder]


def test_the_shipped_model_uses_context():
    model, tokenizer = minibert.load("bert-small")
    (guesses,) = minibert.fill_mask(model, tokenizer, "the president of the united [MASK] spoke.")
    assert guesses[0][0] == "states"


PARITY = """
import sys, torch, transformers, minibert
name, texts = sys.argv[1], ["Short.", "A longer text, so that the first has padding: naive 1,024!"]
try:
    model, tokenizer = minibert.load(name)
except minibert.errors.UnavailableError:
    sys.exit(print("unavailable"))
inputs = tokenizer(texts)
their_ids = transformers.AutoTokenizer.from_pretrained(name)(texts[1]).input_ids
assert inputs["input_ids"][1].tolist() == their_ids
with torch.no_grad():
    theirs = transformers.AutoModel.from_pretrained(name)(**inputs, output_hidden_states=True)
    for attentions in (False, True):
        ours = model(**inputs, output_attentions=attentions)
        for a, b in zip(ours.hidden_states, theirs.hidden_states, strict=True):
            print(float((a - b).abs().max() / b.abs().max()))
"""


@pytest.mark.online
@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "openai-community/gpt2"])
def test_real_weights_give_transformers_hidden_states(name, online):
    printed = python("-c", PARITY, name, env=online).split()
    if printed == ["unavailable"]:
        pytest.skip(f"{HUB_REFUSED} {name}")
    assert len(printed) == 26 and max(map(float, printed)) < 1e-4
