"""A student on Colab moves a model to the GPU, and the views still draw it."""

import pytest
import torch

import minibert
from driven import driven
from minibert_course import notebook as course
from minibert_course.views import style

pytestmark = pytest.mark.gpu

TEXT = "the old dog barked"
WIDGETS = {
    "explorer": ("bert-small", lambda *both: course.explorer_widget({"mine": both})),
    "influence": ("bert-small", lambda *both: course.influence_widget(*both, TEXT, word="ran")),
    "sampling": ("gpt-small", lambda *both: course.sampling_widget(*both, TEXT)),
    "shapes": ("canine-small", lambda *both: course.shapes_widget(*both, TEXT)),
}


@pytest.mark.parametrize("name", WIDGETS)
def test_a_widget_draws_a_model_that_is_on_a_gpu(gpu, name):
    checkpoint, widget = WIDGETS[name]
    model, tokenizer = minibert.load(checkpoint)
    assert "image/png" in driven(widget, model.to(gpu), tokenizer)[0]


@pytest.mark.parametrize("joined", [True, False])
def test_losses_that_are_on_a_gpu_are_drawn(monkeypatch, gpu, joined):
    shown, losses = [], torch.tensor([3.0, 2.0], device=gpu)
    monkeypatch.setattr(style, "display", shown.append)
    lines = {"a tensor": ([0, 1], losses), "one from each step": ([0, 1], list(losses))}
    course.show_lines(lines, xlabel="step", ylabel="loss", joined=joined)
    assert shown[0].description.count("3 at 0, falls to 2 at 1") == 2
