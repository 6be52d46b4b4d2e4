"""What turns gradients into updates: AdamW, and on request Muon for the blocks' matrices."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from minibert.encoder import Block
from minibert.utils.devices import find_precision

MUON_MOMENTUM = 0.95


def parameter_groups(model: nn.Module, rate: float, *, muon: bool = False) -> list[dict[str, Any]]:
    """`model`'s parameters as groups for `train`, with the peak learning rate `rate`.

    Matrices get BERT's weight decay of 0.01, and biases and LayerNorm none. With `muon`, the
    matrices inside Transformer blocks and LSTMs form a third group, for Muon.
    """
    blocks = [part for part in model.modules() if muon and isinstance(part, Block | nn.LSTM)]
    inner = dict.fromkeys(p for block in blocks for p in block.parameters() if p.dim() > 1)
    groups = with_weight_decay([p for p in model.parameters() if p not in inner], rate)
    if inner:
        groups.append({"params": list(inner), "lr": rate, "weight_decay": 0.1, "muon": True})
    return groups


def with_weight_decay(parameters: Sequence[Tensor], rate: float) -> list[dict[str, Any]]:
    groups: list[dict[str, Any]] = [
        {"params": [p for p in parameters if p.dim() > 1], "lr": rate, "weight_decay": 0.01},
        {"params": [p for p in parameters if p.dim() <= 1], "lr": rate, "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


class Optimizer(torch.optim.AdamW):
    """torch's fused AdamW, except that a group marked "muon" takes Muon's step.

    Muon (Jordan et al. 2024) moves a matrix equally far in every direction that its gradient has,
    strong or weak. torch's own version works in bf16 whether the processor is fast at it or not.
    `groups` come from `parameter_groups` or `recipe_groups`.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__([dict(group) for group in groups], betas=(0.9, 0.98), fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("muon"):
                by_shape = defaultdict(list)
                for matrix in group["params"]:
                    if matrix.grad is not None:
                        by_shape[matrix.shape].append(matrix)
                for matrices in by_shape.values():
                    self._muon(matrices, group["lr"], group["weight_decay"])
        super().step()

    def _muon(self, matrices: list[Any], rate: float, decay: float) -> None:
        wishes = []
        for matrix in matrices:
            gradient = matrix.grad.nan_to_num_(0, 0, 0)  # an fp16 overflow must not linger
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            momentum = self.state[matrix]["momentum"].lerp_(gradient, 1 - MUON_MOMENTUM)
            wishes.append(gradient.lerp(momentum, MUON_MOMENTUM))
            matrix.grad = None  # so that AdamW passes it over
        rows, columns = matrices[0].shape
        rows = columns if rows == 3 * columns else rows  # queries, keys and values, each on its own
        updates = orthogonalise(torch.stack(wishes).view(-1, rows, columns))
        size = 0.2 * max(rows, columns) ** 0.5  # that of AdamW's step (Liu et al. 2025)
        whole = updates.reshape(len(matrices), -1, columns)
        for matrix, update in zip(matrices, whole, strict=True):
            matrix.mul_(1 - rate * decay).add_(update, alpha=-rate * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1, by five rounds of a polynomial."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.to(find_precision(x.device)).contiguous()
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def state_of(optimizer: Optimizer, scaler: torch.GradScaler) -> dict[str, Tensor]:
    """All that the two remember from step to step, as named tensors."""
    state = {
        f"optimizer.{index}.{name}": tensor
        for index, memory in optimizer.state_dict()["state"].items()
        for name, tensor in memory.items()
    }
    return state | {f"scaler.{name}": torch.tensor(x) for name, x in scaler.state_dict().items()}


def restore(optimizer: Optimizer, scaler: torch.GradScaler, state: dict[str, Tensor]) -> None:
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    scaling = {}
    for key, tensor in state.items():
        match key.split("."):
            case "optimizer", index, name:
                parameter = parameters[int(index)]
                optimizer.state[parameter][name] = tensor.to(parameter.device, copy=True)
            case "scaler", name:
                scaling[name] = tensor.item()
    if scaling:  # there is none if the run began in another precision
        scaler.load_state_dict(scaling)
