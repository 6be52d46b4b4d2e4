"""Data parallelism under torchrun. In a lone process, all of this does nothing.

Every process holds the whole model and draws the whole batch, but runs only its own rows. Adding
up the processes' gradients gives each the gradient of the whole batch, so all take the same step.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor

from minibert.errors import MinibertError
from minibert.objectives import Batch


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Meet the other processes, if torchrun started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def processes() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if processes() > 1 else 0


def my_parts(batch: Batch, parts: int) -> list[Batch]:
    """This process's rows of the batch, cut into `parts` that are run one after another."""
    total = parts * processes()
    if total == 1:
        return [batch]
    if (size := len(next(iter(batch.values())))) < total:
        raise MinibertError(
            f"A batch of {size} rows cannot be cut into {total} parts. "
            "Raise the batch size, or accumulate less."
        )
    cut = {name: rows.tensor_split(total) for name, rows in batch.items()}
    return [{name: cut[name][i] for name in cut} for i in range(rank(), total, processes())]


def add_up(tensors: list[Tensor]) -> None:
    """Replace each tensor by its sum over the processes, in one message."""
    if processes() > 1:
        flat = _reduce(torch.cat([tensor.flatten() for tensor in tensors]), dist.ReduceOp.SUM)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))


def copy_from_first(tensors: Iterable[Tensor]) -> None:
    if processes() > 1:
        for tensor in tensors:
            dist.broadcast(tensor.data, src=0)


def differs(number: float) -> bool:
    return largest(number) != -largest(-number)


def largest(number: float) -> float:
    """The largest of the processes' numbers: how they agree on the time, or on stopping."""
    if processes() == 1:
        return number
    return float(_reduce(torch.tensor(number, dtype=torch.float64), dist.ReduceOp.MAX))


def _reduce(tensor: Tensor, operation: "dist.ReduceOp.RedOpType") -> Tensor:
    try:
        dist.all_reduce(tensor, operation)
    except RuntimeError as error:
        raise MinibertError(
            f"Process {rank()} lost contact with another. See that one's message for the cause."
        ) from error
    return tensor
