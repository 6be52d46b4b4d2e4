"""What `show_heads` gives its page. The browser tests look at what is drawn from it."""

import html
import json
import re
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch

import minibert
from minibert import MinibertError
from minibert.config import BertConfig
from minibert_course.views import heads

pytestmark = pytest.mark.filterwarnings("error")

A, B = "the film was long .", "it was good ."


@pytest.fixture(scope="module")
def bert():
    return minibert.load("bert-small")


def shown(*arguments, **options):
    """The page, and the data in it."""
    with patch.object(heads, "display") as display:
        heads.show_heads(*arguments, **options)
    bundle = display.call_args.args[0]
    assert bundle["image/png"].startswith("iVBOR")
    page = html.unescape(re.search(r'srcdoc="([^"]*)"', bundle["text/html"])[1])
    return page, json.loads(re.search(r"const data = (.*?);</script>", page)[1])


def assert_same(given, layers):
    torch.testing.assert_close(torch.tensor(given), torch.cat(layers), rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["bert-small", "gpt-small"])
def test_the_page_gets_the_models_numbers_and_no_tags(name):
    model, tokenizer = minibert.load(name)
    tokenizer.backend.add_tokens(["</script>"])
    model.embeddings.token = torch.nn.Embedding(tokenizer.vocab_size + 1, model.config.width)
    page, data = shown(model, tokenizer, "a </script> film", view="neuron")
    assert "</script>" in data["tokens"] and page.count("</script>") == page.count("<script>")
    assert not data["second"] and data["causal"] == (name == "gpt-small")
    out = model(**tokenizer("a </script> film"), output_attentions=True)
    for key, layers in (("weights", out.attentions), ("queries", out.queries), ("keys", out.keys)):
        assert_same(data[key], layers)


@pytest.mark.parametrize("text", [f"{A} [SEP] {B}", (A, B)])
def test_the_page_gets_both_texts_of_a_pair(bert, text):
    (model, tokenizer), (_, data) = bert, shown(*bert, text)
    inputs = tokenizer(A, pairs=B)
    assert data["tokens"] == inputs.tokens[0]
    assert data["tokens"][data["second"] :] == [*B.split(), "[SEP]"]
    assert_same(data["weights"], model(**inputs, output_attentions=True).attentions)


def test_no_text_is_dropped_in_silence(bert):
    with pytest.raises(MinibertError, match="3 texts"):
        heads.show_heads(*bert, [A, B, A])
    with pytest.raises(MinibertError, match="takes one text"):
        heads.show_heads(*minibert.load("gpt-small"), [A, B])


def test_a_view_too_large_is_refused_before_the_model_runs(bert):
    base = BertConfig(vocab_size=100, layers=12, heads=12, width=768, max_length=512)
    large = BertConfig(vocab_size=100, layers=24, heads=16, width=1024, max_length=512)
    assert [heads.most_tokens(base, view) for view in ("head", "model", "neuron")] == [41, 26, 22]
    assert heads.most_tokens(large, "head") == 40
    unrunnable = SimpleNamespace(config=base, parameters=bert[0].parameters)
    with pytest.raises(MinibertError, match="the model view takes 26"):
        heads.show_heads(unrunnable, bert[1], "a " * 30, view="model")
    with pytest.raises(MinibertError, match="no attention heads"):
        heads.show_heads(*minibert.load("ulmfit-small"), "a film")
