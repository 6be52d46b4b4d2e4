"""From attention between words to a whole dependency tree (Htut et al. 2019)."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def best_trees(
    scores: Float[Tensor, "*graphs words words"], root: int
) -> Int[Tensor, "*graphs words"]:
    """Each word's parent in the tree of highest total `scores[..., child, parent]`.

    The word at `root` is its own parent, and may have several children.

    This is the algorithm of Chu, Liu and Edmonds, on all the graphs at once. Every group of words
    takes its best edge from outside. Groups that form a cycle merge, and choose again, by what an
    edge gains over the one it would replace. A group goes by the number of one of its words.
    """
    edges = scores.reshape(-1, *scores.shape[-2:]).cpu().double()
    word = torch.arange(edges.size(-1)).expand(edges.shape[:2])
    group, paid, rounds = word, torch.zeros(word.shape, dtype=edges.dtype), []
    while True:
        best, parent = edges.masked_fill(group[:, :, None] == group[:, None], -torch.inf).max(-1)
        best[:, root], parent[:, root] = 0, root
        gain = best - paid
        top = _group_max(gain, group)
        entry = _group_max(word.where(gain == top, -1), group)  # whose edge that is
        rounds.append((group, entry == word, parent))
        merged = _cycles(group.gather(1, parent.gather(1, entry))).gather(1, group)
        if torch.equal(merged, group):
            break
        group, paid = merged, paid + top
    tree = torch.full_like(word, -1)
    for group, enters, parent in reversed(rounds):  # a cycle loses its edge where it is entered
        tree = parent.where(enters & (_group_max(tree, group) < 0), tree)
    return tree.view(scores.shape[:-1])


def _group_max(values: Tensor, group: Tensor) -> Tensor:
    return values.scatter_reduce(1, group, values, "amax", include_self=False).gather(1, group)


def _cycles(step: Tensor) -> Tensor:
    """Where node i leads to `step[i]`: the lowest node of i's cycle, or i if it is in none."""
    lowest = node = torch.arange(step.size(1)).expand_as(step)
    for _ in range(step.size(1).bit_length()):  # each turn doubles the length of the walk
        lowest, step = lowest.minimum(lowest.gather(1, step)), step.gather(1, step)
    return lowest.where(torch.zeros_like(step, dtype=torch.bool).scatter(1, step, True), node)


def linked(parents: Int[Tensor, "*graphs words"], children: Tensor, heads: Tensor) -> Tensor:
    """For each gold arc, from `children[k]` to `heads[k]`, whether `parents` has it either way."""
    return (parents[..., children] == heads) | (parents[..., heads] == children)
