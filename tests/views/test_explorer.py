"""The explorer, driven as a browser drives it, and the other views of heads."""

import copy
import html
import json
import re
from types import SimpleNamespace

import matplotlib
import pytest
import torch

import minibert
from driven import driven
from minibert.bert import Bert
from minibert.config import BertConfig
from minibert.errors import MinibertError
from minibert_course.views import arcs, bertviz_views, head_plots, style
from minibert_course.views.widgets import explorer, one_head

# A warning would be printed under the widget, but not the one on files that bertviz leaves open.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

CONTROLS = ("text", "example", "model", "layer", "head", "masked", "status", "picture")


@pytest.fixture(autouse=True)
def _styled():
    with matplotlib.rc_context():
        style.use_style()
        yield


@pytest.fixture(scope="module")
def bert():
    return minibert.load("bert-small")


def tiny(tokenizer):
    shape = {"layers": 1, "heads": 2, "width": 16, "max_length": 12}
    return Bert(BertConfig(vocab_size=tokenizer.vocab_size, **shape))


@pytest.fixture
def shown(monkeypatch):
    bundles = []
    monkeypatch.setattr(bertviz_views, "display", lambda bundle, raw: bundles.append(bundle))
    return bundles


@pytest.fixture
def explore(shown):
    def opened(models, **options):
        bundle, parts = driven(explorer.explorer_widget, models, **options)
        shown.append(bundle)
        return SimpleNamespace(**dict(zip(CONTROLS, parts, strict=True)))

    return opened


def test_a_known_sentence_is_scored_against_its_tree(bert, explore, shown):
    view = explore({"small": bert}, head="2-2")
    assert shown[0]["image/png"].startswith("iVBOR") and "head 2-2" in shown[0]["text/plain"]
    view.text.value = "birds sing."
    assert view.text.value == "birds sing."
    assert view.example.value == "Birds sing ." and "of 2 words attend most" in view.status.value
    before, view.masked.value = view.picture.value, 0
    assert "In place of 'Birds'" in html.unescape(view.status.value)
    assert view.picture.value != before
    view.text.value = "a [MASK] of my own"
    assert view.example.value is None and "parent" not in view.status.value
    assert view.masked.label == "2. [MASK]"
    view.example.value = "Birds sing ."
    assert view.text.value == "Birds sing ." and "parent" in view.status.value


def test_the_fillers_are_the_models_and_it_is_left_whole(bert):
    model, tokenizer = bert
    before, words = copy.deepcopy(model.state_dict()), ["a", "very", "unbelievable", "film"]
    chances = one_head.fillers(model, tokenizer, words, 2, "2-1")
    for token, chance in minibert.fill_mask(model, tokenizer, "a very [MASK] film", top=4)[0]:
        assert chances[token][0] == pytest.approx(chance, abs=1e-4)
    assert max(abs(on - off) for on, off in chances.values()) > 1e-3
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_any_text_is_shown_as_text_or_refused(bert, explore):
    view = explore({"small": bert}, sentences=[])
    for text, said in (
        ("  ", "no words"),
        ("a " * 100, "this view takes 40"),
        ("a" * 100_000, "over 1,000 characters"),
        ("\u200b", "Head 3-1"),
        ("你好 नमस्ते $x^$ \ud83d", "你好"),
        ("<img>", "&lt;img&gt;"),
    ):
        view.text.value = text
        assert said in view.status.value
        assert (not view.picture.value) == view.status.value.startswith("<b>")


def test_models_of_other_shapes_and_broken_ones(bert, explore):
    tokenizer = bert[1]
    headless, broken = tiny(tokenizer), tiny(tokenizer)
    headless.mlm_head = None
    broken.embeddings.norm.weight.data.fill_(torch.nan)
    models = {"broken": (broken, tokenizer), "headless": (headless, tokenizer), "small": bert}
    view = explore(models, head="6-6")
    assert "not finite" in view.status.value
    view.model.value = "headless"
    assert "Head 1-2" in view.status.value and "fills no masks" in view.status.value
    view.text.value = "a " * 11
    assert "this view takes 12" in view.status.value
    view.model.value = "small"
    assert (view.layer.max, view.head.max) == (6, 6) and "Head 1-2" in view.status.value
    with pytest.raises(MinibertError, match="counted from 1"):
        explore(models, head="0-1")


@pytest.mark.parametrize("name", ["bert-small", "gpt-small"])
def test_bertviz_gets_the_models_numbers_and_no_tags(name, shown):
    model, tokenizer = minibert.load(name)
    tokenizer.backend.add_tokens(["</script>"])
    model.embeddings.token = torch.nn.Embedding(tokenizer.vocab_size + 1, model.config.width)
    for view in ("head", "model", "neuron"):
        bertviz_views.show_heads(model, tokenizer, "a </script> film", view=view)
        page = html.unescape(shown[-1]["text/html"])
        assert '"\\u2039/script>"' in page and "<script src" not in page
        assert shown[-1]["image/png"].startswith("iVBOR")
    given = json.loads(re.search(r"bertviz_params = (\{.*\})", page)[1])["attention"]["all"]
    out = model(**tokenizer("a </script> film"), output_attentions=True)
    for key, layers in (("attn", out.attentions), ("queries", out.queries), ("keys", out.keys)):
        torch.testing.assert_close(torch.tensor(given[key]), torch.cat(layers), rtol=0, atol=1e-3)


def test_a_view_too_large_is_refused_before_the_model_runs(bert):
    base = BertConfig(vocab_size=100, layers=12, heads=12, width=768, max_length=512)
    large = BertConfig(vocab_size=100, layers=24, heads=16, width=1024, max_length=512)
    assert [bertviz_views.most_tokens(base, view) for view in bertviz_views.MOST_NUMBERS] == [
        41,
        26,
        22,
    ]
    assert bertviz_views.most_tokens(large, "head") == 40
    unrunnable = SimpleNamespace(config=base, parameters=bert[0].parameters)
    with pytest.raises(MinibertError, match="the model view takes 26"):
        bertviz_views.show_heads(unrunnable, bert[1], "a " * 30, view="model")
    with pytest.raises(MinibertError, match="no attention heads"):
        bertviz_views.show_heads(*minibert.load("ulmfit-small"), "a film")


def test_arcs_that_the_first_tree_lacks_are_dashed():
    words, trees = ["a", "red", "ball"], {"gold": [2, 2, None], "head": torch.tensor([1, 1, 0])}
    axes = arcs.tree_figure(words, trees).axes[0]
    assert [arc.get_linestyle() == "-" for arc in axes.patches] == [True, True, False, True]
    said = "“head”: 1 of 2 match the first tree, direction aside; not “red” to “a”."
    assert arcs.describe_tree(words, trees).endswith(said)
    with pytest.raises(MinibertError, match="a parent from 0 to 2"):
        arcs.tree_figure(words, {"counted from 1": [3, 3, 0]})


def test_grids_share_a_scale_that_diverges_about_zero():
    for least, limits in ((0.5, (0, 2)), (-0.5, (-2, 2))):
        grids = {"one": torch.full((2, 3), least), "other": torch.full((4, 1), 2.0)}
        panels = head_plots.head_grid_figure(grids, scale="change").axes[:2]
        assert [axes.images[0].get_clim() for axes in panels] == [limits] * 2


def test_clusters_keep_the_distances():
    places = torch.tensor([[0.0, 0], [0.3, 0], [0, 0.4], [0.3, 0.4]])
    distances = torch.cdist(places, places)
    labels = head_plots.head_clusters_figure(distances**2, heads=2).axes[0].texts
    assert [label.get_text() for label in labels] == ["1", "1", "2", "2"]
    drawn = torch.tensor([label.get_position() for label in labels]).float()
    torch.testing.assert_close(torch.cdist(drawn, drawn), distances, rtol=0, atol=0.02)
