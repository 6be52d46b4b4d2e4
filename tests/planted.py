"""BERTs built so that what an analysis should find in them is known."""

import torch

import minibert
from minibert.data import Sentence
from minibert.tokenizer import WORDPIECE_SPECIALS, wordpiece
from minibert_course.workspace.my_code import gather

VOCABULARY = [*WORDPIECE_SPECIALS, "the", "old", "dog", "cat", "saw", "not", ".", "##s", "猫"]
LENGTH = 16
WIDTH = 2 * (LENGTH + len(VOCABULARY))


def planted(*layers):
    """Each layer is two heads: an offset, a token that the head seeks, or None for even attention.

    A state is a one-hot position and a one-hot token, and no layer changes it.
    """
    tokenizer = wordpiece({token: index for index, token in enumerate(VOCABULARY)})
    config = minibert.BertConfig(
        vocab_size=len(VOCABULARY), layers=len(layers), heads=2, width=WIDTH, max_length=LENGTH
    )
    model, one_hot = minibert.Bert(config).eval(), torch.eye(WIDTH)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "norm" not in name and "mlm_head" not in name:
                parameter.zero_()
        model.embeddings.position.weight.copy_(one_hot[:LENGTH])
        model.embeddings.token.weight.copy_(one_hot[LENGTH : WIDTH // 2])
        for block, heads in zip(model.encoder.blocks, layers, strict=True):
            queries, keys, _ = block.attention.qkv.weight.view(3, 2, -1, WIDTH)
            for head, seeks in enumerate(heads):
                if isinstance(seeks, int):
                    keys[head, :LENGTH] = 3 * one_hot[:LENGTH]
                    queries[head, :LENGTH] = 3 * one_hot[:LENGTH].roll(seeks, dims=0)
                elif seeks:
                    keys[head, 0] = 3 * one_hot[LENGTH + VOCABULARY.index(seeks)]
                    block.attention.qkv.bias.view(3, 2, -1)[0, head, 0] = 15
    return model, tokenizer


def tree(text):
    """From "word/TAG/head/relation ...", with heads counted from 1."""
    words, tags, heads, relations = zip(*(word.split("/") for word in text.split()), strict=True)
    return Sentence(words, tags, tuple(int(h) - 1 if int(h) else None for h in heads), relations)


def save_my_bert(workspace, state):
    """A student's model, as unit 07 may have left it."""
    small, tokenizer = minibert.load("bert-small")
    sizes = {
        "untrained": vars(small.config),
        "one head": {"layers": 1, "heads": 1, "width": 8},
        "very short": {"max_length": 4},
    }.get(state, {"layers": 3, "heads": 5, "width": 20, "max_length": 32})
    config = minibert.BertConfig(**sizes | {"vocab_size": tokenizer.vocab_size})
    model = gather(workspace).code.build(config) if state == "own code" else minibert.Bert(config)
    if state == "diverged":
        model.embeddings.norm.weight.data[0] = torch.nan
    minibert.save(model, tokenizer, workspace / "models" / "my-bert")
    if state == "cut off":
        weights = workspace / "models" / "my-bert" / "model.safetensors"
        weights.write_bytes(weights.read_bytes()[:50_000])
