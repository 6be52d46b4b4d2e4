"""A class's logs on one page, from which to plan a seminar."""

from collections.abc import Iterator
from statistics import median

from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.reports.class_logs import LONGEST_QUOTE, Logs, Said, by_topic
from minibert_course.common.pages import Cell, PageSection, page
from minibert_course.common.syllabus import LOG, Work
from minibert_course.logs.cards import PredictionPrompt
from minibert_course.logs.parsing.guesses import TIE, Guess
from minibert_course.logs.predictions import described, outcome, recorded_claims
from minibert_course.logs.search import for_question, for_term
from minibert_course.logs.source_notebook import log_of

MOST_ROWS = 10  # in one table; the rest are gathered under it


def write_digest(classroom: Classroom, work: Work, *, names: bool) -> list[str]:
    """Returns what to tell the instructor."""
    assignment = Assignment(classroom, work.name)
    logs = Logs.collected(assignment, names=names)
    log, unit, left_out = log_of(assignment.released), work.name.removesuffix(LOG), logs.left_out
    assert log  # or none could have been read
    lead = f"{len(logs.readings)} of {len(logs.enrolled)} students' logs on "
    lead += " and ".join(card.title for card in log.cards)
    lead += f"; {len(left_out)} more could not be read" * bool(left_out)
    lead += ". Names are shown: keep this page private." if names else ". Names are hidden."
    sections = [*_confusions(logs), *_questions(logs)]
    for number, prediction in enumerate(log.plan.predictions, start=1):
        sections.append(_prediction(logs, number, prediction, unit))
    path = classroom.report_path(f"{unit}_digest{'_with_names' * names}")
    title = f"{unit}: digest of the logs"
    classroom.changes.write(path, page(title, lead, *sections, _gaps(logs)))
    return [*left_out, f"Open {path}"]


def _confusions(logs: Logs) -> Iterator[PageSection]:
    ranked = by_topic((t, s, "") for s, reading in logs.readings.items() for t in reading.terms)
    rows: list[list[Cell]] = [
        [term, logs.share(said), for_term(term).place, *[logs.quotes(said)] * logs.names]
        for term, said in ranked[:MOST_ROWS]
    ]
    columns = ["Term", "Students", "Shown in", *["Who"] * logs.names]
    yield PageSection("Confusions", columns=columns, rows=rows)
    if rest := [f"{term} ({len(said)})" for term, said in ranked[MOST_ROWS:]]:
        yield PageSection(paragraphs=[f"Also: {', '.join(rest)}."])
    other = [(s, text) for s, reading in logs.readings.items() for text in reading.other_confusions]
    if other:
        yield _topics(logs, "", [("Not in the glossary", other)])


def _questions(logs: Logs) -> Iterator[PageSection]:
    answered, unanswered = [], []
    for question, said in logs.questions():
        topic = logs.unnamed(question[:LONGEST_QUOTE])
        if pointers := for_question(question, logs.readings[said[0][0]].log):
            answered.append((f"{topic}\nSee {pointers[0].place}", said))
        else:
            unanswered.append((topic, said))
    yield _topics(logs, "Questions that the course answers", answered)
    yield _topics(logs, "Questions that it does not", unanswered)


def _topics(logs: Logs, heading: str, ranked: list[tuple[str, Said]]) -> PageSection:
    rest = [it for _, said in ranked[MOST_ROWS:] for it in said]
    groups = ranked[:MOST_ROWS] + [("Everything else", rest)] * bool(rest)
    rows: list[list[Cell]] = [[name, logs.share(said), logs.quotes(said)] for name, said in groups]
    return PageSection(heading, columns=["Topic", "Students", "In their words"], rows=rows)


def _prediction(logs: Logs, number: int, prediction: PredictionPrompt, unit: str) -> PageSection:
    guesses = {s: g for s, it in logs.readings.items() if (g := it.guesses.get(prediction.claim))}
    claim = recorded_claims(unit).get(prediction.claim)
    result = outcome(prediction, claim) if claim else Guess("", None)
    recorded = "No result is recorded for it."
    if claim:
        sides = zip(prediction.sides, (claim["measured"][1], claim["baseline"][1]), strict=True)
        figures = "; ".join(f"{side}: {_range(values)}" for side, values in sides)
        recorded = (
            f"Recorded result: {described(result)}. In {prediction.scale}, over seeds, {figures}. "
            f"Measured on: {claim['on']}."  # the class may have released an older question
        )
    rows: list[list[Cell]] = []
    letters: dict[str | None, str] = {s: f"{letter}: " for letter, s in prediction.options.items()}
    for winner in (*prediction.options.values(), TIE, None):
        theirs = {s: guess for s, guess in guesses.items() if guess.winner == winner}
        gaps = [guess.gap for guess in theirs.values() if guess.gap is not None]
        said = [(student, guess.text) for student, guess in theirs.items()]
        side = f"{letters.get(winner, '')}{winner}{' ✓' * (winner == result.winner)}"
        side = side if winner else "cannot be told"
        if winner or theirs:
            gap = f"{median(gaps):.2g} ({_range(gaps)})" if gaps else ""
            rows.append([side, logs.share(said), gap, logs.quotes(said)])
    return PageSection(
        f"Prediction {number}: {' or '.join(prediction.options.values())}?",
        paragraphs=[prediction.question, recorded],
        columns=["Predicted winner", "Students", "Median gap (range)", "In their words"],
        rows=rows,
    )


def _gaps(logs: Logs) -> PageSection:
    readings = logs.readings.items()
    blank = by_topic(
        (p.title, s, "") for s, r in readings for p in r.prompts if not r.answered(p.id)
    )
    marks = [reading.mark for _, reading in readings if reading.mark is not None]
    given = []
    if marks:
        given = [f"{len(marks)} gave the paper a mark: median {median(marks):g} ({_range(marks)})."]
    rows: list[list[Cell]] = [
        [title, logs.share(said), *[logs.quotes(said)] * logs.names] for title, said in blank
    ]
    columns = ["Prompt", "Students", *["Who"] * logs.names]
    return PageSection("Prompts left unanswered", paragraphs=given, columns=columns, rows=rows)


def _range(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(values), max(values))))
