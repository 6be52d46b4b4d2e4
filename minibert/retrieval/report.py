"""The work of `minibert embed` and `minibert search`, and of `minibert finetune` on pairs."""

import hashlib
import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from minibert.checkpoints.loading import checksum_of
from minibert.checkpoints.sources import locate
from minibert.errors import MinibertError
from minibert.retrieval.contrastive import default_rate, train_embedder
from minibert.retrieval.embedder import Embedder
from minibert.retrieval.index import Index, fuse, relevant_class, require_query, require_searchable
from minibert.retrieval.metrics import ranking_scores
from minibert.retrieval.pairs import Pair, PairTask, collection
from minibert.retrieval.passages import Passage, read_passages
from minibert.retrieval.storing import load_embedder, write_embedder
from minibert.retrieval.vector_files import VectorStore, write_vectors
from minibert.tasks import load_tuned
from minibert.tasks.metrics import RESAMPLES
from minibert.tasks.running import Json, run_tuning
from minibert.tasks.tuning import best_epoch
from minibert.training import untrained
from minibert.training.guards import claimed
from minibert.utils.devices import device_of, find_device
from minibert.utils.folders import cache_folder, lock_on, require_new

GAINS = {"gain_over_raw": ("tuned", "raw_vectors"), "hybrid_less_bm25": ("hybrid", "bm25")}

log = logging.getLogger(__name__)


def embed_file(
    name: str, file: Path, out: Path, *, column: str | None, fast: bool, **loading: Any
) -> tuple[int, int]:
    """Returns the shape of what it wrote. The file is read twice, so that it is never held."""
    require_new(out)
    if file.is_dir():
        raise MinibertError(f"{file} is a folder. Give one file, so that the rows have an order.")
    filled = [bool(passage.text) for passage in read_passages(file, column=column)]
    if empty := filled.count(False):
        log.info(f"In {file}: {empty:,} row(s) have no text. Each keeps its place in the output.")
    embedder = _loaded(name, **loading)
    texts = (passage.text for passage in read_passages(file, column=column))
    write_vectors(embedder, texts, len(filled), out, fast=fast)
    return len(filled), embedder.dimensions


def search_file(
    name: str,
    source: Path,
    query: str,
    *,
    column: str | None,
    top: int,
    hybrid: bool,
    rerank: str | None,
    fast: bool,
    **loading: Any,
) -> list[tuple[float, Passage]]:
    require_query(query)
    distinct: dict[str, Passage] = {}
    for passage in read_passages(source, column=column):
        distinct.setdefault(passage.text, passage)
    texts = list(filter(None, distinct))
    embedder = _loaded(name, **loading)
    reranker = load_tuned(rerank, trust_code=loading["trust_code"]) if rerank else None
    if reranker:
        relevant_class(reranker.to(device_of(embedder)))  # refuse it before the long work
    owner = (locate(name, weights=False).resolve(), source.resolve(), column, fast)
    index = kept_index(embedder, texts, ascii(owner), fast=fast)
    hits = index.search(query, top=top, hybrid=hybrid, reranker=reranker)
    return [(hit.score, distinct[hit.text]) for hit in hits]


def kept_index(embedder: Embedder, texts: Sequence[str], owner: str, *, fast: bool) -> Index:
    """Its vectors stay in the user's cache, in a file that is `owner`'s alone."""
    require_searchable(embedder)
    (folder := cache_folder() / "search").mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / hashlib.sha256(os.fsencode(owner)).hexdigest()[:24]
    vectors, start = np.empty((len(texts), embedder.dimensions), np.float32), 0
    with lock_on(path):
        store = VectorStore(path, embedder, role="passage", fast=fast)
        for some in store.vectors(texts, len(texts)):
            vectors[start : start + len(some)] = some
            start += len(some)
    return Index(texts, store.embedder, vectors=torch.from_numpy(vectors))


def _loaded(name: str, *, device: str | None, trust_code: bool) -> Embedder:
    return load_embedder(name, trust_code=trust_code).to(find_device(name=device))


def train_and_report(
    name: str,
    task: PairTask,
    out: Path,
    *,
    scratch: bool,
    resume: bool,
    length: int | None,
    trust_code: bool,
    device: str | None,
    **options: Any,
) -> Json:
    """As `tune_and_report`. `options` are `train_embedder`'s."""
    with claimed(out, resume=resume):
        found = _loaded(name, device=device, trust_code=trust_code)
        body = untrained(found.body, seed=options["seed"]) if scratch else found.body
        spec = vars(found.spec) | {"length": length or found.spec.length, "similarity": "cosine"}
        raw = Embedder(body, found.tokenizer, **spec)
        options["rate"] = options["rate"] or default_rate(raw)
        return run_tuning(
            out,
            task,
            {"model": name, "scratch": scratch, "length": raw.length, **options},
            shape="retrieval",
            backbone=checksum_of(body, raw.tokenizer),
            tune=partial(train_embedder, raw, task, **options),
            results=partial(_results, raw, task),
            write=write_embedder,
            resume=resume,
        )


def _results(raw: Embedder, task: PairTask, tuned: Embedder) -> Json:
    queries, passages, relevant = collection(task.test)
    index = Index(passages, tuned)
    dense, lexical = index.scores(queries), np.stack([index.bm25.scores(q) for q in queries])
    rivals: Json = {
        "raw_vectors": Index(passages, raw).scores(queries),
        "bm25": lexical,
        "tuned": dense,
        "hybrid": fuse(dense, torch.from_numpy(lexical)),
    }
    each = {name: ranking_scores(scores, relevant) for name, scores in rivals.items()}
    for name, (ours, theirs) in GAINS.items():
        each[name] = {measure: x - each[theirs][measure] for measure, x in each[ours].items()}
    means = {name: {m: float(x.mean()) for m, x in own.items()} for name, own in each.items()}
    groups = {pair.query: pair.document or pair.passage for pair in task.test}
    clusters = np.unique([groups[query] for query in queries], return_inverse=True)[1]
    intervals = {
        name: {m: _interval(x, clusters) for m, x in own.items()} for name, own in each.items()
    }
    dev, baselines = tuned.dev_scores, ("raw_vectors", "bm25")
    return {
        "searched": {"queries": len(queries), "passages": len(passages)},
        "truncated": {"train": _cut(tuned, task.train), "test": _cut(tuned, task.test)},
        "length": tuned.length,
        "dev": {"scores": dev, "best_epoch": best_epoch(dev)} if dev else None,
        "scores": means.pop("tuned"),
        "intervals": intervals.pop("tuned"),
        "baselines": {name: means.pop(name) for name in baselines},
        "baseline_intervals": {name: intervals.pop(name) for name in baselines},
        "comparisons": means,
        "comparison_intervals": intervals,
    }


def _interval(values: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """A bootstrap that draws whole documents, since their questions succeed and fail together."""
    sums, counts = np.bincount(clusters, values), np.bincount(clusters)
    drawn = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    low, high = np.percentile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])
    return float(low), float(high)


def _cut(embedder: Embedder, pairs: Sequence[Pair]) -> int:
    return sum(embedder.truncated([pair.query, pair.passage]) > 0 for pair in pairs)
