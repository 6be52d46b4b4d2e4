"""One submission, marked as `minibert class grade` would, in the shape of results.json.

Students see the visible checks at once, and their marks when the grades are published. What may
show a held-back input is printed, which Gradescope shows to the staff alone.
"""

import json
from pathlib import Path
from typing import Any

from minibert.errors import MinibertError
from minibert_course.autograde.grading import Graded, HiddenTests, exercise_name, grade
from minibert_course.autograde.kernels import sandbox
from minibert_course.autograde.kernels.kernel import Limits
from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.autograde.report import Report
from minibert_course.autograde.submission import open_submission
from minibert_course.common.files import read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.logs.cards import Cards
from minibert_course.logs.completeness import grade_log, open_log_in
from minibert_course.logs.notebook_answers import reading_of
from minibert_course.logs.report import LogReport
from minibert_course.logs.source_notebook import quality_points, titles_in

FORMAT = 1
MARKING = "minibert_marking.json"
UNIT = "released"  # the folder of the unit, as students got it
LATER = "These are the visible checks. Your marks appear when your instructor publishes them."
AGAIN = "Grading was interrupted, so this is not your mark. Submit again, or tell your instructor."
# Students wrote parts of every text, so none may be taken for HTML.
PLAIN = {"output_format": "text", "test_output_format": "text", "test_name_format": "text"}


class Autograder:
    def __init__(self, source: Path) -> None:
        self.source, self.marking = source, json.loads((source / MARKING).read_bytes())
        self.work = Work(self.marking["unit"])
        self.released = read_notebook(source / UNIT / self.work.assignment.name)

    def launcher(self) -> Launcher:
        confined = sandbox.require_in_container(self.source)
        if confined.kind == "user":
            print("No sandbox can run here, so students' code runs as nobody, with a network.")
        return Launcher(self.source / UNIT, Limits(**self.marking["limits"]), confined)

    def results(self, submission: Path) -> dict[str, Any]:
        name, points = self.work.assignment.name, self.marking["points"]
        try:
            if self.work.is_log:
                rebuilt = open_log_in(submission, self.released, name, Cards(self.source))
                reading = reading_of(rebuilt)
            else:
                rebuilt = open_submission(submission, self.released, name)
        except (MinibertError, OSError) as error:
            said = f"Your work could not be read, and has no mark yet. {error} Submit {name} again."
            return {"score": 0, "output": said, **PLAIN, "extra_data": {"status": "unreadable"}}
        if self.work.is_log:
            report = LogReport(reading, quality_points(self.released))
            return self._marks(grade_log(rebuilt, points), str(report), "visible")
        with self.launcher() as launcher:
            # First, so that what is shown at once comes from before any hidden test has run.
            visible = Report.of(grade(rebuilt, launcher))
            outcome = grade(
                rebuilt, launcher, HiddenTests(self.marking["tests"], self.marking["seed"])
            )
        later = AGAIN if outcome.run.interrupted else LATER * bool(points)
        return self._marks(outcome, f"{visible}\n{later}", "after_published")

    def _marks(self, outcome: Graded, output: str, visibility: str) -> dict[str, Any]:
        tests, points, titles = [], self.marking["points"], titles_in(self.released)
        for name, verdict in outcome.run.verdicts.items():
            if verdict.failure:
                print(f"FAILED {name}: {verdict.detail or verdict.failure}")
            if points[name]:
                tests.append(
                    {
                        "name": titles.get(name) or exercise_name(name),
                        "score": 0 if verdict.failure else points[name],
                        "max_score": points[name],
                        "output": verdict.failure or "Passed.",
                        "visibility": visibility,
                    }
                )
        for name, flag in outcome.flags.items():
            print(f"LOOK {name}: {flag}")
        return {
            "score": sum(test["score"] for test in tests),
            "output": output.strip(),
            **PLAIN,
            "stdout_visibility": "hidden",
            "tests": tests,
            "extra_data": {"status": outcome.status},
        }
