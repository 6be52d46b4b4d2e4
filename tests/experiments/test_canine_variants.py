"""Lesson 13's variants of CANINE change what they say they do, and no more."""

import torch

from minibert.config import CanineConfig
from minibert_course.experiments.shared.canine_variants import Residuals, WithNgrams

CONFIG = CanineConfig(width=32, layers=1, max_length=16)


def ids(text):
    return torch.tensor([[*map(ord, text)]])


def test_a_position_has_the_ngrams_that_begin_there_and_the_character_head_has_none():
    model, texts = WithNgrams(CONFIG), (ids("a good film"), ids("a gold film"))
    good, gold = (model(text).hidden_states[0][0] for text in texts)
    assert (good != gold).any(dim=1).nonzero()[:, 0].tolist() == [1, 2, 3, 4]
    good, gold = (model.embeddings(text, torch.zeros_like(text))[0] for text in texts)
    assert (good != gold).any(dim=1).nonzero()[:, 0].tolist() == [4]


def test_with_residuals_the_convolution_never_reads_a_character():
    model, deep = Residuals(CONFIG), torch.randn(1, 3, 32)
    characters = torch.randn(1, 12, 32)
    changed = characters.index_fill(1, torch.tensor([5]), 0)
    before, after = (model.upsample(each, deep)[0] for each in (characters, changed))
    assert (before != after).any(dim=1).nonzero()[:, 0].tolist() == [5]
