"""Bringing a log that was kept elsewhere into the workspace's notebook for it."""

from pathlib import Path

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.common.files import notebook_bytes, read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.common.transaction import transaction
from minibert_course.logs.cards import Cards, places
from minibert_course.logs.importing import fill
from minibert_course.logs.notebook_answers import open_log
from minibert_course.logs.parsing.english import is_english
from minibert_course.logs.reading import read_document
from minibert_course.logs.source_notebook import log_of
from minibert_course.logs.wrong_paper import other_paper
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
    found = sum(reading.answered(prompt.id) for prompt in reading.prompts) + len(reading.guesses)
    sure = found > 1 or reading.problem or not is_english(text) or len(reading.prompts) == 1
    if not (sure or read_document(text, Cards()).format):
        raise MinibertError(f"{name} does not look like a reading log.")
    before = read_notebook(path)
    imported = fill(before, reading)
    if imported.notebook == before:
        return [f"{path} has all of {name} already."]
    with transaction(root) as changes:
        changes.write(path, notebook_bytes(imported.notebook))
    lines = [f"Put {len(imported.placed)} answer(s) from {name} into {path}."]
    titles = {it.id: it.title for it in (*places(), *log.format.prompts, *log.prediction_prompts)}
    lines += filter(None, [reading.problem, other_paper(reading)])
    wanted = [it.id for it in (*reading.prompts, *log.prediction_prompts)]
    for said, ids in {
        "These were found by their meaning, so look them over": reading.elsewhere.keys()
        & imported.placed,
        "These had answers already, and keep them": imported.kept,
        "These were not found, so answer them in the notebook": [
            it for it in wanted if not reading.answered(it)
        ],
    }.items():
        lines += [f"{said}: {'; '.join(titles[it] for it in titles if it in ids)}."] * bool(ids)
    if imported.left_over:
        lines.append("These passages are under no prompt, and are in the notebook's last cell:")
        lines += [f"  {passage}" for passage in imported.left_over]
    return [*lines, "If it is open in JupyterLab, choose File > Reload Notebook from Disk."]
