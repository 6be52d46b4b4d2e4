"""Vectors on disk, so that no text is embedded twice, however a run ends."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tqdm import tqdm

from minibert.checkpoints.loading import checksum_of
from minibert.errors import MinibertError
from minibert.retrieval.embedder import Embedder
from minibert.utils.folders import sole_writer, whole_file

FORMAT = 1
TEXTS_AT_ONCE = 1024

log = logging.getLogger(__name__)


class VectorStore:
    """A file of records that are only ever appended: a key, whether the text was cut, its vector.

    The key is a hash of the text and of all that decides its vector, this file's format included.
    So nothing in the file can be stale, and what a kill left half written is never asked for.
    """

    def __init__(self, path: Path, embedder: Embedder, *, role: str, fast: bool) -> None:
        self.path, self.role, self.embedder = path, role, embedder.faster() if fast else embedder
        weights = checksum_of(embedder.body, embedder.tokenizer)
        self._maker = ascii((FORMAT, weights, embedder.spec, role, self.embedder.precision))
        vector = ("vector", np.float32, (embedder.dimensions,))
        self._record = np.dtype([("key", "V16"), ("cut", np.int32), vector])

    def vectors(self, texts: Iterable[str], count: int) -> Iterator[np.ndarray]:
        """The vectors of `count` texts, some rows at a time. All others are then forgotten."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        bar = tqdm(total=count, unit="text", delay=2, mininterval=1, leave=False)
        with self.path.open("a+b") as file, bar:
            stored = self._stored(file)
            before, used, cut, done, texts = len(stored), set[int](), 0, 0, iter(texts)
            while some := list(islice(texts, TEXTS_AT_ONCE)):
                keys = [self._key(text) for text in some]
                new = {key: text for key, text in zip(keys, some, strict=True) if key not in stored}
                stored |= self._append(file, new)
                records = self._read(file, [stored[key] for key in keys])
                used.update(stored[key] for key in keys)
                cut, done = cut + int(records["cut"].sum()), done + len(some)
                bar.update(len(some))
                yield records["vector"]
            held = file.seek(0, os.SEEK_END) // self._record.itemsize
        if done != count:
            raise MinibertError("The texts changed while they were being read. Try again.")
        if len(used) < held:
            self._keep_only(sorted(used))
        embedded = len(stored) - before
        log.info(
            f"Embedded {embedded:,} new text(s), and had the vectors of {len(used) - embedded:,}. "
            f"Truncated to {self.embedder.length} tokens: {cut:,} of {count:,}."
        )

    def _key(self, text: str) -> bytes:
        return hashlib.sha256((self._maker + text).encode(errors="replace")).digest()[:16]

    def _stored(self, file: BinaryIO) -> dict[bytes, int]:
        """Each key's record, by its number."""
        size = self._record.itemsize
        count = file.seek(0, os.SEEK_END) // size
        file.truncate(count * size)
        file.seek(0)
        return {file.read(size)[:16]: number for number in range(count)}

    def _append(self, file: BinaryIO, texts: dict[bytes, str]) -> dict[bytes, int]:
        if not texts:
            return {}
        rows = self.embedder.rows(list(texts.values()), self.role)
        records = np.zeros(len(rows), self._record)
        records["key"], records["cut"] = list(texts), [row.cut for row in rows]
        records["vector"] = self.embedder.embed_rows(rows).numpy()
        if not np.isfinite(records["vector"]).all():
            raise MinibertError("The model gives vectors that are not numbers. Try another.")
        first = file.seek(0, os.SEEK_END) // self._record.itemsize
        file.write(records.tobytes())
        file.flush()
        os.fsync(file.fileno())
        return {key: number for number, key in enumerate(texts, start=first)}

    def _read(self, file: BinaryIO, numbers: list[int]) -> np.ndarray:
        content, size = bytearray(), self._record.itemsize
        for number in numbers:
            file.seek(number * size)
            content += file.read(size)
        return np.frombuffer(content, self._record)

    def _keep_only(self, numbers: list[int]) -> None:
        with whole_file(self.path) as new, self.path.open("rb") as old:
            for start in range(0, len(numbers), TEXTS_AT_ONCE):
                new.write(self._read(old, numbers[start : start + TEXTS_AT_ONCE]).tobytes())


def write_vectors(
    embedder: Embedder, texts: Iterable[str], count: int, out: Path, *, fast: bool
) -> None:
    """Write a NumPy file, which appears only when whole. A killed run's work is taken up."""
    work = out.with_name(f".{out.name}.unfinished")
    header = {"descr": "<f4", "fortran_order": False, "shape": (count, embedder.dimensions)}
    with sole_writer(out, "writing"):
        out.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(out, overwrite=False) as file:
            np.lib.format.write_array_header_1_0(file, header)
            for some in VectorStore(work, embedder, role="text", fast=fast).vectors(texts, count):
                file.write(some.astype("<f4").tobytes())
        work.unlink()
