"""The one experiment runner: conditions × seeds → a table."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from filelock import BaseFileLock, Timeout

from minibert.checkpoints.sources import locate
from minibert.data.catalogue import sha256_of
from minibert.errors import MinibertError
from minibert.utils.devices import CPU, autocast, describe, find_precision
from minibert.utils.folders import lock_on, write_json
from minibert.utils.modes import seeded
from minibert_course.common.profiles import profile
from minibert_course.experiments import fingerprints

FORMAT = 1
RECORDED_FOLDER = Path(__file__).parent / "sweeps" / "recorded"

Run = dict[str, Any]
T = TypeVar("T")


def mixed_precision() -> AbstractContextManager[Any]:
    """Autocast to the processor's fastest precision, which a recorded run's "hardware" names."""
    return autocast(CPU, find_precision(CPU))


def timed(function: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, float]:
    """Its result, and its seconds of processor time, in which other programs count little."""
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


@dataclass(frozen=True)
class Results:
    """`runs` has a row for each condition and seed. `source` says where the numbers come from."""

    runs: pd.DataFrame
    source: str

    def values(self, condition: str, measure: str) -> list[Any]:
        """One condition's measurements, a value for each seed."""
        return self.runs.loc[self.runs["condition"] == condition, measure].tolist()

    def only(self, *conditions: str) -> "Results":
        return Results(self.runs[self.runs["condition"].isin(conditions)], self.source)

    def renamed(self, names: Mapping[str, str]) -> "Results":
        """The same runs, with each condition or measure in `names` under its new name."""
        runs = self.runs.replace({"condition": dict(names)}).rename(columns=dict(names))
        return Results(runs, self.source)

    def summary(self, measure: str) -> pd.DataFrame:
        """The mean, lowest and highest of a measurement over the seeds, for each condition."""
        by_condition = self.runs.groupby("condition", sort=False)[measure]
        table = by_condition.agg(mean="mean", lowest="min", highest="max", seeds="count")
        return table.round(3).rename_axis(index=None, columns=f"{measure} ({self.source})")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Conditions × seeds. `measure(seed=..., **settings)` makes one run, and returns a dict.

    `conditions` gives each condition's settings, which override `shared`. In the quick profile
    `quick` overrides both. Each condition is run under each of `seeds`.

    For a recorded sweep, `name` names its file and `checkpoints` the course checkpoints that it
    depends on. `fingerprint` lists the settings of its tiny runs, each on top of `shared` and
    `quick`; by default they are every condition in its quick size.
    """

    measure: Callable[..., Run]
    conditions: Mapping[str, Mapping[str, Any]]
    name: str = "experiment"
    shared: Mapping[str, Any] = field(default_factory=dict)
    quick: Mapping[str, Any] = field(default_factory=dict)
    seeds: Sequence[int] = (0, 1, 2)
    checkpoints: Sequence[str] = ()
    fingerprint: Sequence[Mapping[str, Any]] = ()

    def run(
        self, *, conditions: Sequence[str] | None = None, seeds: Sequence[int] | None = None
    ) -> Results:
        """Run everything now, or the given `conditions` and `seeds`, and return the `Results`.

        Nothing is stored. Raises MinibertError for an unknown condition.
        """
        overrides = self.quick if profile() == "quick" else {}
        runs = [
            self._once(condition, seed, self._settings(condition) | dict(overrides))
            for condition in conditions or self.conditions
            for seed in seeds or self.seeds
        ]
        return Results(pd.DataFrame(runs), "live, quick profile" if overrides else "live")

    def results(self, *, rerun: bool = False) -> Results:
        """The recorded `Results`, or with `rerun` the same runs made afresh.

        Raises MinibertError if a run is missing, or had other settings or checkpoints.
        """
        if rerun:
            return self.run()
        current = self._current_runs()
        if len(current) < len(self._planned()):
            raise MinibertError(
                f"The recorded results of {self.name} are missing or stale. "
                f"Pass rerun=True, or record them with: {self._command}"
            )
        return Results(pd.DataFrame(current[key] for key in self._planned()), "recorded")

    def record(self) -> None:
        """Make the runs that are missing or stale, saving after each so that a kill loses one.

        If the stored fingerprint no longer comes out the same, every run is stale. A missing one is
        added. Several processes may record at once: each takes the runs that no other has claimed.
        """
        with self._lock():
            self._renew_fingerprint()
        for condition, seed in self._planned():
            with suppress(Timeout), self._lock(condition, seed).acquire(timeout=0):
                fresh = {}
                if (condition, seed) not in self._current_runs():
                    run = self._once(condition, seed, self._settings(condition))
                    fresh[condition, seed] = run | {"hardware": describe(CPU, find_precision(CPU))}
                    print(f"{condition}, seed {seed}: {run['seconds']:.0f} s", flush=True)
                with self._lock():
                    self._store(self._current_runs() | fresh, self.stored_fingerprint())

    def stored_fingerprint(self) -> fingerprints.Fingerprint:
        """The tiny runs that `record` stored, or an empty list."""
        return self._stored().get("fingerprint", [])

    def fingerprint_settings(self) -> list[dict[str, Any]]:
        """The settings of the tiny runs that `record` would store today."""
        runs = self.fingerprint or [{**own, **self.quick} for own in self.conditions.values()]
        return _as_stored([{**self.shared, **self.quick, **own} for own in runs])

    def _renew_fingerprint(self) -> None:
        runs, stored = self._current_runs(), self.stored_fingerprint()
        if runs and (changes := fingerprints.differences(self.measure, stored)):
            print("The code gives other results now, so every run is stale:", *changes, sep="\n")
            runs = {}
        if not runs or [run["settings"] for run in stored] != self.fingerprint_settings():
            self._store(runs, fingerprints.take(self.measure, self.fingerprint_settings()))

    def _stored(self) -> dict[str, Any]:
        return json.loads(self._file.read_bytes()) if self._file.exists() else {}

    def _store(self, runs: dict[tuple[str, int], Run], taken: fingerprints.Fingerprint) -> None:
        stored = {
            "format": FORMAT,
            "command": self._command,
            "seeds": list(self.seeds),
            "checkpoints": self._hashes(),
            "runs": [runs[key] for key in self._planned() if key in runs],
            "fingerprint": taken,
        }
        write_json(self._file, stored)

    def _lock(self, *run: Any) -> BaseFileLock:
        return lock_on(f"{self._file} {run}")

    def _once(self, condition: str, seed: int, settings: dict[str, Any]) -> Run:
        started = time.perf_counter()
        with seeded(seed):
            measured = self.measure(seed=seed, **settings)
        seconds = round(time.perf_counter() - started, 1)
        return dict(condition=condition, seed=seed, settings=settings, seconds=seconds, **measured)

    def _current_runs(self) -> dict[tuple[str, int], Run]:
        """The stored runs that were made with today's settings and checkpoints."""
        stored = self._stored()
        if stored.get("checkpoints") != self._hashes():
            return {}
        return {
            (run["condition"], run["seed"]): run
            for run in stored["runs"]
            if (run["condition"], run["seed"]) in self._planned()
            and run["settings"] == _as_stored(self._settings(run["condition"]))
        }

    def _settings(self, condition: str) -> dict[str, Any]:
        if condition not in self.conditions:
            raise MinibertError(f"{condition!r} is no condition. Choose from {[*self.conditions]}.")
        return {**self.shared, **self.conditions[condition]}

    def _planned(self) -> list[tuple[str, int]]:
        return [(condition, seed) for condition in self.conditions for seed in self.seeds]

    def _hashes(self) -> dict[str, str]:
        return {name: sha256_of(locate(name) / "model.safetensors") for name in self.checkpoints}

    @property
    def _file(self) -> Path:
        return RECORDED_FOLDER / f"{self.name}.json"

    @property
    def _command(self) -> str:
        return f"python -m minibert_course.experiments {self.name}"


def _as_stored(settings: Any) -> Any:
    return json.loads(json.dumps(settings))
