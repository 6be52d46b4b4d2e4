"""Inside a kernel with limits: does one answer pass its check, and work as a part of the file?"""

from collections.abc import Callable
from typing import Any

import torch

from minibert import BertConfig
from minibert.checkpoints.rebuilding import as_library_bert
from minibert.utils.devices import CPU, autocast


def try_part(check: Callable[[str, Any], None], exercise: str, alone: str, file: str) -> None:
    """Raises unless the answer passes, as lifted out `alone`, and `file` is then a true BERT."""
    check(exercise, _run(alone)[exercise.partition(".")[2]])
    model = _run(file)["build"](BertConfig(vocab_size=50, width=24, heads=3, max_length=11))
    for parameter in model.parameters():
        parameter.detach().normal_(std=0.3)
    as_library_bert(model)
    for precision in (torch.bfloat16, torch.float16):
        for output_attentions in (False, True):
            with autocast(CPU, precision):
                out = model(torch.randint(50, (2, 7)), output_attentions=output_attentions)
                logits = model.token_logits(out.last_hidden_state)
            logits.sum().backward()


def _run(source: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace
