"""ULMFiT's middle stage: go on predicting the next token, on the task's own unlabelled text."""

import copy
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from minibert.errors import MinibertError
from minibert.gpt import Gpt
from minibert.objectives import Batch, gpt_loss, shifted
from minibert.tasks.tuning import default_rate
from minibert.tokenizer import Tokenizer, listed
from minibert.training import layer_rates, slanted_triangle, train
from minibert.ulmfit import AwdLstm
from minibert.utils.devices import device_of
from minibert.utils.modes import evaluating, seeded

OneWay = TypeVar("OneWay", Gpt, AwdLstm)
WINDOW = 64


def tune_language_model(
    model: OneWay,
    tokenizer: Tokenizer,
    texts: Sequence[str],
    *,
    steps: int = 100,
    batch_size: int = 16,
    rate: float | None = None,
    schedule: Callable[[float], float] = slanted_triangle,
    divisor: float = 1.0,
    seed: int = 0,
) -> OneWay:
    """A copy of `model`, trained to predict the next token of `texts` as `tokenizer` cuts them.

    steps       updates to make
    batch_size  windows of text in each
    rate        the peak learning rate; by default one that suits the model
    schedule    the share of that rate to use, given the progress from 0 to 1
    divisor     each layer learns so many times slower than the one above
    seed        decides the batches and dropout

    Raises MinibertError unless the model is a GPT or an ULMFiT, and there is a text.
    """
    windows, tuned = _windows(model, tokenizer, texts), copy.deepcopy(model)

    def batch(step: int) -> Batch:
        starts = np.random.default_rng([seed, step]).integers(len(windows), size=batch_size)
        return shifted(windows[starts])

    peak = default_rate(model, steps) if rate is None else rate
    groups = layer_rates(tuned.layer_groups(), peak, divisor=divisor)
    with seeded(seed, device=device_of(model)):
        for _ in train(tuned, groups, schedule, batch, gpt_loss, steps=steps):
            pass
    return tuned.eval()


@torch.no_grad()
def language_model_loss(model: OneWay, tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    """`model`'s nats per next token on `texts`, as `tokenizer` cuts them.

    They are joined and read in windows of 64; a last part is left out.
    Raises MinibertError unless the model is a GPT or an ULMFiT, and there is a text.
    """
    windows = _windows(model, tokenizer, texts)
    rows = windows[:: windows.size(1) - 1].to(device_of(model))
    with evaluating(model):
        total = sum(float(gpt_loss(model, shifted(some))["token"][0]) for some in rows.split(32))
    return total / rows[:, 1:].numel()


def _windows(model: Gpt | AwdLstm, tokenizer: Tokenizer, texts: Sequence[str]) -> Tensor:
    """Every run of tokens that fills a row. Each text begins as it does in a task."""
    if not isinstance(model, Gpt | AwdLstm):
        raise MinibertError("This needs a model of the next token: a GPT or an ULMFiT.")
    ids = [id for text in listed(texts) for id in (tokenizer.pad_id, *tokenizer.encode(f" {text}"))]
    return torch.tensor(ids).unfold(0, min(len(ids), WINDOW + 1, model.config.max_length + 1), 1)
