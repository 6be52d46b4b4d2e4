"""Running a rebuilt notebook, and giving each test a verdict."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from minibert.errors import MinibertError
from minibert_course.grading.cells import analyse
from minibert_course.grading.kernels.launcher import Launcher, Reply
from minibert_course.grading.rebuild import Rebuilt
from minibert_course.grading.recognition import Piece, label, tests_in

CELL_TIMES_IN_ALL = 15  # one run of a notebook may take this many times a cell's limit
ONLY_HELD_BACK = (
    "No visible check fails, but your answer fails on other inputs. "
    "Compare it with each sentence of the task."
)


@dataclass(frozen=True)
class Verdict:
    failure: str | None = None  # for the student
    detail: str | None = None  # for the instructor: it may show a held-back input
    stopped: str | None = None  # the limit that it met


@dataclass
class Run:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    replies: dict[Piece, Reply] = field(default_factory=dict)
    repairs: list[str] = field(default_factory=list)

    @property
    def failures(self) -> dict[str, str]:
        return {n: v.detail or v.failure for n, v in self.verdicts.items() if v.failure}

    @property
    def stopped(self) -> dict[Piece, Reply]:
        return {piece: reply for piece, reply in self.replies.items() if reply.stopped}


def run_visible(rebuilt: Rebuilt, launcher: Launcher) -> Run:
    return _run_fairly(rebuilt, launcher, tests_in(rebuilt.released), {})


def run_in_full(rebuilt: Rebuilt, launcher: Launcher, tests: Mapping[str, str], seed: int) -> Run:
    """Run `tests`, which have their hidden parts.

    What the student is told comes from a second kernel, which has seen neither those nor the seed,
    so no message can carry them, whatever the student's code keeps, prints or raises.
    """
    run = _run_fairly(rebuilt, launcher, tests, {"MINIBERT_CLASS_SEED": str(seed)})
    if not (failed := run.failures):
        return run
    told = _run(rebuilt, launcher, _leading_to(failed, tests_in(rebuilt.released)), {}, run.stopped)
    for name in failed:
        message = told.verdicts[name].failure or ONLY_HELD_BACK
        run.verdicts[name] = Verdict(message, failed[name], run.verdicts[name].stopped)
    return run


def _run_fairly(
    rebuilt: Rebuilt, launcher: Launcher, tests: Mapping[str, str], environment: dict[str, str]
) -> Run:
    """A test that fails is tried again without the scratch cells, one of which may be to blame."""
    run = _run(rebuilt, launcher, tests, environment, {})
    if not (failed := run.failures):
        return run
    bare = rebuilt.without_scratch()
    if len(bare.pieces) < len(rebuilt.pieces):
        second = _run(bare, launcher, _leading_to(failed, tests), environment, run.stopped)
        for name in sorted(failed.keys() - second.failures.keys()):
            run.verdicts[name] = Verdict()
            run.repairs.append(f"{name} passed once the scratch cells were left out.")
    return run


def _leading_to(wanted: Collection[str], tests: Mapping[str, str]) -> dict[str, str]:
    """One test may set a variable for the next."""
    needs = {name for test in wanted for name in analyse(tests[test]).needs}
    return {n: code for n, code in tests.items() if n in wanted or analyse(code).binds & needs}


def _run(
    rebuilt: Rebuilt,
    launcher: Launcher,
    tests: Mapping[str, str],
    environment: dict[str, str],
    known: dict[Piece, Reply],
) -> Run:
    """A cell that ends its kernel is left out, and a new kernel runs the rest."""
    run, opening = Run(replies=dict(known)), rebuilt.opening
    wanted = [piece for piece in rebuilt.pieces if _is_test(piece, tests)]
    answers = sorted(rebuilt.answer_names)
    deadline = time.monotonic() + CELL_TIMES_IN_ALL * launcher.limits.seconds
    while waiting := [piece for piece in wanted if piece not in run.replies]:
        if time.monotonic() > deadline:
            late = Reply("The notebook as a whole ran out of time before this check.", "", "time")
            run.replies |= dict.fromkeys(waiting, late)
            break
        with launcher.kernel() as kernel:
            for piece in rebuilt.pieces[: rebuilt.pieces.index(waiting[-1]) + 1]:
                if piece.role == "test":
                    if piece not in waiting:
                        continue
                    kind, source = "test", tests[label(piece.origin)]
                elif piece.code and not run.replies.get(piece, Reply()).stopped:
                    kind, source = piece.role, piece.source
                else:
                    continue
                names = answers if kind == "test" else sorted(piece.names.binds)
                reply = kernel.run(kind=kind, source=source, names=names, environment=environment)
                if piece.origin in opening and reply.error:  # no code of the student's has run
                    raise MinibertError(f"The cell {label(piece.origin)} fails: {reply.error}")
                run.replies[piece] = reply
                if reply.stopped or time.monotonic() > deadline:
                    break
    run.verdicts = {label(piece.origin): _verdict(rebuilt, piece, run.replies) for piece in wanted}
    for piece, reply in run.replies.items():
        if reply.stopped and piece.role != "test":
            begins = piece.source.strip().splitlines()[0][:60]
            run.repairs.append(f"The cell that begins `{begins}` was left out. {reply.error}")
    return run


def _is_test(piece: Piece, among: Collection[str]) -> bool:
    return piece.role == "test" and label(piece.origin) in among


def _verdict(rebuilt: Rebuilt, test: Piece, replies: dict[Piece, Reply]) -> Verdict:
    reply = replies[test]
    if reply.error is None:
        return Verdict()
    for answer in rebuilt.answers_for(test.origin):
        theirs = [replies[p] for p in rebuilt.of(answer) if p.theirs and p in replies]
        if theirs and theirs[-1].error and (theirs[-1].stopped or "NameError" in reply.error):
            return Verdict(f"Your cell did not run. {theirs[-1].error}", None, theirs[-1].stopped)
    return Verdict(reply.error or "It failed.", None, reply.stopped)
