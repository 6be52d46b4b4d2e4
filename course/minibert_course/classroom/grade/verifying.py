"""Checking the score in a model's record against its weights. The model runs in the sandbox.

A fine-tuned model is given the test without its labels, and is scored out here.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from minibert.data.task_catalogue import TASKS
from minibert.errors import MinibertError
from minibert.tasks import Task, open_task, score
from minibert_course.autograde.kernels import sandbox
from minibert_course.autograde.kernels.kernel import Limits
from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.autograde.pinned_checks import HANDOUTS
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.grade.evidence import files_in
from minibert_course.classroom.groups import Groups
from minibert_course.classroom.students import Students
from minibert_course.common.archives import written_out

LIMITS = Limits(seconds=900, memory_mb=4000)
POINTS, NATS = 0.5, 0.02  # by which another processor's rounding may move a score, and a loss
AT_A_TIME = 3900  # characters; a cell's output is cut beyond some more
PREDICT = """
from minibert.tasks import Example, load_tuned
given = json.loads(open("examples.json", "rb").read())
examples = [Example(**it | {k: tuple(it[k]) for k in ("choices", "words")}) for it in given]
found = [it.label for it in load_tuned(folder, trust_code=True).predict(examples)]
"""
HELD_OUT_LOSS = """
from minibert import load
from minibert.training.record import read_record
from minibert.training.run import pretraining_task
task = pretraining_task(read_record(Path(folder)).settings, torch.device("cpu"))
found = task.held_out_loss(load(folder, trust_code=True)[0])
"""


@dataclass(frozen=True)
class Finding:
    holds: bool
    text: str


def verify(
    assignment: Assignment, who: str, *, task: str | None, test: Path | None, unconfined: bool
) -> Iterator[Finding]:
    """One for each measure of each model that was handed in with a record."""
    classroom, unit = assignment.classroom, assignment.name
    student = Students(classroom).find(who)
    folder = assignment.submitted(Groups(classroom, unit).submitter(student.id))
    files = {name: it.read() for name, it in files_in(folder).items()} if folder.is_dir() else {}
    models = [str(it.parent) for it in map(PurePosixPath, files) if it.name == "model.safetensors"]
    if not models:
        raise MinibertError(f"{student} has handed in no model with {unit}.")
    checker = _Checker(files, None if unconfined else sandbox.require(classroom.root))
    for model in models:
        try:
            if checker.has(model, "task.json"):
                yield from checker.tuned(model, task, test)
            elif checker.has(model, "embedder.json"):
                raise MinibertError("It is an embedder, and those are not scored again.")
            else:
                yield checker.pretrained(model)
        except MinibertError as error:
            yield Finding(False, f"{model}: NOT CHECKED. {error}")
        except (LookupError, ValueError, TypeError, AttributeError):
            yield Finding(False, f"{model}: NOT CHECKED. Its record, or what it gave, is damaged.")


@dataclass(frozen=True)
class _Checker:
    files: Mapping[str, bytes]
    confined: sandbox.Sandbox | None

    def has(self, model: str, name: str) -> bool:
        return str(PurePosixPath(model, name)) in self.files

    def tuned(self, model: str, task: str | None, test: Path | None) -> Iterator[Finding]:
        report = self._record(model, "report.json") if self.has(model, "report.json") else {}
        if not (report or task):
            raise MinibertError("It has no report.json. Give the task with --task.")
        with written_out(self.files) as theirs:
            opened = self._task(report, task, test, theirs)
        examples = json.dumps([asdict(replace(it, label=None)) for it in opened.test]).encode()
        labels = self._run(PREDICT, model, {"examples.json": examples})
        labels = [tuple(it) if isinstance(it, list) else it for it in labels]
        claimed, size = report.get("scores", {}), report.get("examples", {}).get("test")
        where = f"on the {len(opened.test):,} test examples of {opened.name}"
        where += f", where its record has {size}" * (size not in (None, len(opened.test)))
        for measure, value in score(opened.shape, opened.test, labels).items():
            yield _compared(f"{model}: {measure} {where}", value, claimed.get(measure), POINTS)

    def pretrained(self, model: str) -> Finding:
        if not self.has(model, "run.json"):
            raise MinibertError("It has no run.json or report.json, and so claims no score.")
        claimed = self._record(model, "run.json")["held_out"][-1][1]
        found = _compared(
            f"{model}: held-out loss", float(self._run(HELD_OUT_LOSS, model, {})), claimed, NATS
        )
        caution = f" Its own code ran beside the answers: read {model}/model.py."
        return replace(found, text=found.text + caution * self.has(model, "model.py"))

    def _task(
        self, report: dict[str, Any], task: str | None, test: Path | None, theirs: Path
    ) -> Task:
        """A record may name a task of the catalogue or one of the student's files, and no other."""
        columns = report.get("settings", {}).get("columns") or None
        if task or report["task"].lower() in TASKS:
            name = task or report["task"]
            return open_task(name, test=test, columns=None if name.lower() in TASKS else columns)
        if own := [name for name in self.files if PurePosixPath(name).name == report["task"]]:
            return open_task(theirs / own[0], test=test, shape=report["shape"], columns=columns)
        raise MinibertError(f"Its task, {report['task']}, was not handed in. Give it with --task.")

    def _record(self, model: str, name: str) -> dict[str, Any]:
        return json.loads(self.files[str(PurePosixPath(model, name))])

    def _run(self, program: str, model: str, more: dict[str, bytes]) -> Any:
        start = f"import json, os, torch\nfrom pathlib import Path\nos.chdir({HANDOUTS!r})\n"
        with written_out(
            {f"{HANDOUTS}/{k}": v for k, v in {**self.files, **more}.items()}
        ) as given:
            launcher = Launcher(given, LIMITS, self.confined)
        with launcher, launcher.kernel() as kernel:

            def printed(source: str) -> str:
                reply = kernel.run(kind="test", source=source, names=[], environment={})
                if reply.error:
                    raise MinibertError(reply.error)
                return reply.output

            printed(f"{start}folder = {f'./{model}'!r}\n{program}\nsaid = json.dumps(found)")
            starts = range(0, min(int(printed("print(len(said))")), 10**7), AT_A_TIME)
            parts = (printed(f"print(said[{at}:{at + AT_A_TIME}], end='')") for at in starts)
            return json.loads("".join(parts))


def _compared(what: str, value: float, claimed: float | None, within: float) -> Finding:
    if claimed is None:
        return Finding(
            True, f"{what} is {value:.2f}. No record claims it: see the student's report."
        )
    holds = abs(value - claimed) <= within
    verdict = "as claimed" if holds else f"which DIFFERS from the claimed {claimed:.2f}"
    return Finding(holds, f"{what} is {value:.2f}, {verdict}.")
