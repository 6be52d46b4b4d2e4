"""The one table that ties an architecture's name to its parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from minibert.bert import Bert
from minibert.config import BertConfig, GptConfig
from minibert.errors import MinibertError
from minibert.gpt import Gpt
from minibert.objectives import Batch, Losses, bert_batch, bert_loss, gpt_batch, gpt_loss
from minibert.tokenizer import Tokenizer, train_bpe, train_wordpiece

Model = Bert | Gpt


@dataclass(frozen=True, kw_only=True)
class Architecture:
    name: str
    config: type[BertConfig | GptConfig]
    model: Callable[[Any], Model]
    train_tokenizer: Callable[[Sequence[str], int], Tokenizer]
    batch: Callable[..., Batch]
    loss: Callable[[Any, Batch], Losses]
    masked: bool  # does it predict hidden tokens from both sides, or next tokens from the left?


ARCHITECTURES = {
    "bert": Architecture(
        name="bert",
        config=BertConfig,
        model=Bert,
        train_tokenizer=train_wordpiece,
        batch=bert_batch,
        loss=bert_loss,
        masked=True,
    ),
    "gpt": Architecture(
        name="gpt",
        config=GptConfig,
        model=Gpt,
        train_tokenizer=train_bpe,
        batch=gpt_batch,
        loss=gpt_loss,
        masked=False,
    ),
}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise MinibertError(
            f"There is no architecture {name!r}. Choose from {', '.join(ARCHITECTURES)}."
        )
    return ARCHITECTURES[name]


def architecture_of(config: BertConfig | GptConfig) -> Architecture:
    return next(arch for arch in ARCHITECTURES.values() if isinstance(config, arch.config))
