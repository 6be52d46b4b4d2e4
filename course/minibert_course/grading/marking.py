"""Running a rebuilt notebook, and giving each test a verdict."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from minibert.errors import MinibertError
from minibert_course.grading.kernels.launcher import Launcher, Reply
from minibert_course.grading.rebuild import Rebuilt
from minibert_course.grading.recognition import Piece, label, role

CELL_TIMES_IN_ALL = 15  # one run of a notebook may take this many times a cell's limit
ONLY_HELD_BACK = (
    "Your answer passes the visible check, but fails on other inputs. "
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


def run_visible(rebuilt: Rebuilt, launcher: Launcher) -> Run:
    tests = {label(cell): cell.source for cell in rebuilt.graded if role(cell) == "test"}
    return _run(rebuilt, launcher, tests, {}, {})


def run_in_full(rebuilt: Rebuilt, launcher: Launcher, tests: Mapping[str, str], seed: int) -> Run:
    """Run `tests`, which have their hidden parts.

    What the student is told comes from a second kernel, which has seen neither those nor the seed,
    so no message can carry them, whatever the student's code keeps, prints or raises.
    """
    run = _run(rebuilt, launcher, tests, {"MINIBERT_CLASS_SEED": str(seed)}, {})
    failed = {name for name, verdict in run.verdicts.items() if verdict.failure}
    again = {label(cell): cell.source for cell in rebuilt.graded if label(cell) in failed}
    stopped = {piece: reply for piece, reply in run.replies.items() if reply.stopped}
    visible = _run(rebuilt, launcher, again, {}, stopped) if failed else Run()
    for name in failed:
        told = visible.verdicts[name].failure or ONLY_HELD_BACK
        run.verdicts[name] = Verdict(told, run.verdicts[name].failure, run.verdicts[name].stopped)
    return run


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
                    kind, source = "opening" if piece.origin in opening else "cell", piece.source
                else:
                    continue
                reply = kernel.run(
                    kind=kind, source=source, answers=answers, environment=environment
                )
                if kind == "opening" and reply.error:  # no code of the student's has run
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
