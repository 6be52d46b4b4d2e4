"""What `minibert probe` says of a BERT's heads: a survey, boiled down to plain values."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from minibert.analysis.findings import POSITIONAL, UNTRAINED, Comparison
from minibert.analysis.maps import head_name
from minibert.analysis.surveying import Survey
from minibert.checkpoints.loading import load
from minibert.data import read_treebank, samples
from minibert.errors import UnavailableError
from minibert.tokenizer import Tokenizer
from minibert.utils.devices import find_device

RELATIONS_SHOWN = 12

Report = dict[str, Any]


class Probed(NamedTuple):
    model: Any
    tokenizer: Tokenizer
    compared: Comparison
    report: Report


def probe(
    name: str, treebank: Path | None, *, trees: bool, device: str | None, trust_code: bool = False
) -> Probed:
    try:
        sentences = read_treebank(treebank) if treebank else samples.pud()
    except UnavailableError as error:
        raise UnavailableError(f"{error} Or give a CoNLL-U file with --treebank.") from error
    chosen_device, (model, tokenizer) = find_device(name=device), load(name, trust_code=trust_code)
    compared = Comparison.of(model.to(chosen_device), tokenizer, sentences, trees=trees)
    names = {"model": name, "treebank": treebank.name if treebank else "English PUD"}
    return Probed(model, tokenizer, compared, names | summary(compared, trees=trees))


def summary(compared: Comparison, *, trees: bool) -> Report:
    return _measures(compared.found, trees) | {
        "specialists": compared.specialists(),
        "findings": list(compared.findings()),
        "controls": {name: _measures(found, trees) for name, found in compared.controls.items()},
    }


def best_control(report: Report, relation: str) -> float | None:
    """Its held-out accuracy."""
    shares = (control["relations"][relation]["held_out"] for control in report["controls"].values())
    return max((share for share in shares if share is not None), default=None)


def best_baseline(report: Report, relation: str) -> float:
    offset = report["relations"][relation]["held_out_offset_baseline"]
    return max(offset, best_control(report, relation) or 0.0)


def featured(report: Report) -> list[str]:
    """The specialists with the most arcs gained over their best baselines."""

    def gained(name: str) -> float:
        r = report["relations"][name]
        return r["arcs"] * (r["held_out"] - best_baseline(report, name))

    return sorted(report["specialists"], key=gained, reverse=True)[:3]


def local_heads(report: Report) -> int:
    return len({head for heads in report["positional_heads"].values() for head in heads})


def on_sep(report: Report) -> float:
    """In the layer that gives it most."""
    return max(report["shares"]["[SEP]"])


def untrained_reports(report: Report) -> list[Report]:
    return [report["controls"][name] for name in UNTRAINED]


def _measures(found: Survey, trees: bool) -> Report:
    layers, heads = found.entropy.shape
    within, between = (None if math.isnan(x) else x for x in found.layer_divergences())
    report = {
        "layers": layers,
        "heads": heads,
        "sentences": found.sentences,
        "too_long": found.too_long,
        "relations": {name: _relation(found, name) for name in found.relations},
        "shares": {kind: share.mean(dim=1) for kind, share in found.shares.items()},
        "entropy": found.entropy.mean(dim=1),
        "even": found.even,
        "positional_heads": {to: _positional(found.shares[to]) for to in ("previous", "next")},
        "map_types": {kind: share.mean() for kind, share in found.types.items()},
        "divergence": {"within_layers": within, "between_layers": between},
    }
    if trees:
        report["trees"] = {
            way: {"head": head_name(scores), "score": scores.max(), "chain": found.chain}
            for way, scores in found.trees.items()
        }
    return _plain(report)


def _relation(found: Survey, name: str) -> Report:
    back = found.relation(name, direction="from head")
    reverse = {"head": back.head, "accuracy": back.accuracy, "held_out": back.held_out}
    return asdict(found.relation(name)) | {"from_head": reverse}


def _positional(shares: Tensor) -> dict[str, Tensor]:
    return {f"{i + 1}-{j + 1}": shares[i, j] for i, j in (shares >= POSITIONAL).nonzero().tolist()}


def _plain(value: Any) -> Any:
    """As JSON can hold it, to three decimals."""
    value = value.tolist() if isinstance(value, Tensor) else value
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    return round(value, 3) if isinstance(value, float) else value


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def report_lines(report: Report) -> Iterator[str]:
    yield f"{report['model']}: {report['layers']} layer(s) of {report['heads']} head(s)."
    yield (
        f"Read {report['sentences']:,} sentence(s) of {report['treebank']}; "
        f"{report['too_long']:,} too long for the model were left out.\n"
    )
    kinds, starts = ("previous", "next", "[CLS]", "[SEP]"), untrained_reports(report)
    yield "layer" + "".join(f"{column:>10}" for column in (*kinds, "entropy"))
    for layer, entropy in enumerate(report["entropy"]):
        shares = "".join(f"{report['shares'][kind][layer]:10.1%}" for kind in kinds)
        yield f"{layer + 1:5}{shares}{entropy:10.2f}"
    even = report["even"]
    yield f" even{''.join(f'{even[kind]:10.1%}' for kind in kinds)}{even['entropy']:10.2f}"
    for name, control in zip(UNTRAINED, starts, strict=True):
        shares = "".join(f"{max(control['shares'][kind]):10.1%}" for kind in kinds)
        yield f"{'':5}{shares}{max(control['entropy']):10.2f}  {name}, the highest layer"
    yield ""
    for to, heads in report["positional_heads"].items():
        most = max(len(control["positional_heads"][to]) for control in starts)
        yield (
            f"Heads that give the {to} token half their attention: {', '.join(heads) or 'none'}. "
            f"Untrained, {most} of them do."
        )
    yield from _relation_lines(report)
    for way, best in report.get("trees", {}).items():
        rival = max(control["trees"][way]["score"] for control in report["controls"].values())
        yield (
            f"Trees, {way}: head {best['head']} finds {best['score']:.1%} of the arcs (UUAS), the "
            f"right-branching baseline {best['chain']:.1%}, and the best control {rival:.1%}."
            + (" *" if f"trees, {way}" in report["findings"] else "")
        )
    if report.get("trees") == {}:
        yield "No sentence has a whole tree, so no trees were scored."


def _relation_lines(report: Report) -> Iterator[str]:
    if not report["relations"]:
        yield "\nThe treebank marks no arcs, so no relations were scored."
        return
    yield "\nHow often a word attends most to its syntactic head, beside the best fixed offset:"
    yield "relation         arcs   head  accuracy  offset    held out  offset    control"
    ahead = [*report["specialists"], *["all"] * ("all arcs" in report["findings"])]
    for name, r in list(report["relations"].items())[:RELATIONS_SHOWN]:
        label = name[:14] if name.isprintable() else ascii(name)[:14]
        yield (
            f"{label:14}{r['arcs']:7,}{r['head']:>7}{r['accuracy']:10.1%}{r['offset_baseline']:8.1%}"
            f"{percent(r['held_out']):>12}{percent(r['held_out_offset_baseline']):>8}"
            f"{percent(best_control(report, name)):>11}{' *' * (name in ahead)}"
        )
    yield "Held out: chosen on half the sentences, and scored on the rest."
    yield f"Control: the best of {', '.join(report['controls'])}."
    yield "*: ahead of every baseline by more than noise."
    if (more := len(report["relations"]) - RELATIONS_SHOWN) > 0:
        yield f"--json has {more} rarer relation(s) too."
