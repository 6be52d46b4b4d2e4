"""Bringing a log that was kept elsewhere into the workspace's notebook for it."""

from pathlib import Path

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.common.files import notebook_bytes, read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.common.transaction import transaction
from minibert_course.logs.cards import Cards
from minibert_course.logs.importing import fill
from minibert_course.logs.notebook_answers import open_log
from minibert_course.logs.parsed_log import read_document
from minibert_course.logs.source_notebook import log_of
from minibert_course.workspace.releases import notebook_to_submit


def import_file(root: Path, work: Work, name: str, text: str) -> list[str]:
    """Into the workspace at `root`. Returns what to tell the student."""
    path = notebook_to_submit(root, work)
    if not path.exists():
        workspace.reset(root, work)
    rebuilt = open_log(path)
    if rebuilt is None or not (log := log_of(rebuilt.released)):
        raise MinibertError(f"{path} is not a log. For a clean one run: minibert reset {work.name}")
    reading = read_document(text, Cards(), log)
    before = read_notebook(path)
    imported = fill(before, reading, name)
    if imported.notebook == before:
        return [f"{path} has all of {name} already."]
    with transaction(root) as changes:
        changes.write(path, notebook_bytes(imported.notebook))
    lines = [f"Put {len(imported.placed)} answer(s) from {name} into {path}."]
    if reading.format != log.plan.format:
        lines.append(
            f"Your file's format is {reading.format}, and this log's is {log.plan.format}."
        )
    if log.plan.predictions and not reading.guesses:
        lines.append("No predictions were found in it. Make them in the notebook.")
    if imported.kept:
        lines.append(f"These had answers already, and keep them: {', '.join(imported.kept)}.")
    if imported.left_over:
        lines.append("What had no place is in the notebook's last cell.")
    return [*lines, "If it is open in JupyterLab, choose File > Reload Notebook from Disk."]
