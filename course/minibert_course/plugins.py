"""Plug-ins for nbgrader. A class's nbgrader_config.py names them, so the names stay."""

import math
from typing import Any

from nbformat import NotebookNode
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import ClearHiddenTests
from traitlets import Float

__all__ = ["KeepSecrets", "LatePolicy"]

FOR_THE_MARKER = "minibert_for_the_marker"


class LatePolicy(LateSubmissionPlugin):
    """A share of the points earned is lost for each day, or part of one, after the deadline."""

    percent_per_day = Float(0, min=0, max=100).tag(config=True)
    grace_minutes = Float(1, min=0).tag(config=True)

    def late_submission_penalty(
        self, student_id: str, score: float, total_seconds_late: float
    ) -> float:
        if total_seconds_late < 60 * self.grace_minutes:
            return 0
        days = math.ceil(total_seconds_late / 86_400)
        return score * min(1, days * self.percent_per_day / 100)


class KeepSecrets(ClearHiddenTests):
    """For nbgrader's own feedback. Outputs go too, since they can show a hidden test's inputs."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        nb.cells = [cell for cell in nb.cells if FOR_THE_MARKER not in cell.metadata]
        for cell in nb.cells:
            if cell.cell_type == "code":
                cell.outputs = []
            if cell.metadata.get("nbgrader", {}).get("grade") and cell.cell_type == "code":
                self._remove_hidden_test_region(cell)
        return nb, resources
