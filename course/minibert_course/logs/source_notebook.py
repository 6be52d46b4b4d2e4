"""A log as a notebook: the nbgrader source that is made from its card and its format."""

from collections.abc import Mapping
from typing import Any

from nbformat import NotebookNode, v4

from minibert.errors import MinibertError
from minibert_course.common.syllabus import LOG, unit_named
from minibert_course.logs.cards import Card, Log, Prompt

FORMAT = 1
METADATA = "minibert_log"
QUALITY = "quality"
BLANK = "\n".join(f"### {edge} SOLUTION" for edge in ("BEGIN", "END"))  # there is no model answer
HOW = (
    "**How it works.** Click once on a cell that says YOUR ANSWER HERE, and press Enter to edit "
    "it. Put your answer in place of those words, and press Shift+Enter. A wrong guess costs "
    'nothing, and "none" is an answer, but "I do not know" is not.\n\n'
    "If you keep your log in Word or a text file, save and close this "
    "notebook, drag the file next to `start_here.ipynb`, and in a cell there run "
    '`!minibert log import "my log.docx" {name}`.'
)
HOW_TO_PREDICT = (
    "Make these **before** you open the lesson. They are about our small experiments, so the "
    "paper's figures will not give you the answers. A loss is measured in *nats*, and lower is "
    "better: 0.1 less means about 10% more probability for the right answer.\n\n"
    "Put an x in one box, like `[x]`, and give the gap as a number. The lesson's last table sets "
    "your predictions beside the results."
)
HAND_IN = (
    "## Hand in\n\nSave the notebook (Ctrl+S), and run the cell below. It says what is unanswered, "
    "shows where the course answers your questions, and gives you the file to upload."
)


def source_notebook(log: Log) -> NotebookNode:
    cells = [_text("opening", _opening(log))]
    part = None
    for prompt in log.asked:
        if prompt.part != part:
            part = prompt.part
            whole = sum(p.part == part for p in log.asked) > 1
            cells.append(
                _text(f"part-{len(cells)}", f"## {part if part and whole else 'Your log'}")
            )
        cells += _prompt(prompt, points=1)
    for prompt in (place for place in log.optional if place.kind != "answer"):
        cells += _prompt(prompt, points=0)
    if log.plan.predictions:
        cells.append(_text("predictions", f"## Predictions\n\n{HOW_TO_PREDICT}"))
    for prediction, prompt in zip(log.plan.predictions, log.prediction_prompts, strict=True):
        cells += _prompt(prompt, points=1)
        choices = [*(f"{letter}: {side}" for letter, side in prediction.options.items()), "a tie"]
        boxes = "\n".join(f"- [ ] {choice}" for choice in choices)
        cells[-1].source = f"{boxes}\n\nGap:\n\nReason:\n{BLANK}"
    if unit_named(log.name.removesuffix(LOG)):
        cells.append(_text("later", "## Later"))
        for prompt in (place for place in log.optional if place.kind == "answer"):
            cells += _prompt(prompt, points=0)
    rubric = "\n".join(f"- {line}" for line in log.format.rubric)
    quality = f"## A good log\n\nIn some units a person also marks these.\n\n{rubric}"
    code = f'from minibert_course import notebook as course\n\ncourse.hand_in("{log.name}")'
    cells += [
        v4.new_markdown_cell(quality, id=QUALITY, metadata=_tag(QUALITY, task=True, points=0)),
        _text("hand_in", HAND_IN),
        v4.new_code_cell(code, id="hand-in", metadata=_tag("hand-in")),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    stored = {"format": FORMAT, "log": log.model_dump(mode="json")}
    return v4.new_notebook(cells=cells, metadata={"kernelspec": kernel, METADATA: stored})


def log_of(notebook: Mapping[str, Any]) -> Log | None:
    """The notebook carries its log, so that it can be read where the class's files are not."""
    try:
        stored = notebook["metadata"][METADATA]
        if stored["format"] > FORMAT:
            raise MinibertError("A newer minibert made this log. Upgrade minibert.")
        return Log.model_validate(stored["log"])
    except (LookupError, TypeError, ValueError):
        return None


def titles_in(notebook: NotebookNode) -> dict[str, str]:
    """By grade id, what a student knows each prompt as. It is empty unless this is a log."""
    log = log_of(notebook)
    prompts = (*log.optional, *log.asked, *log.prediction_prompts) if log else ()
    return {prompt.id: prompt.title for prompt in prompts} | ({QUALITY: "Quality"} if log else {})


def quality_points(notebook: NotebookNode) -> float:
    tags = (cell.metadata.get("nbgrader", {}) for cell in notebook.cells)
    return sum(tag["points"] for tag in tags if tag.get("task"))


def _opening(log: Log) -> str:
    unit = unit_named(log.name.removesuffix(LOG))
    title = f"Log {unit.number} · {unit.title}" if unit else f"Log · {log.cards[0].title}"
    lesson = (
        f"Fill this in before [lesson {unit.number}](../../{unit.lesson.as_posix()}). "
        if unit and unit.lesson
        else ""
    )
    about = log.format.about if len(log.asked) > 1 else ""
    if about and len(log.cards) > 1:
        about += " Answer for the first paper, and say where another differs from it."
    cards = [_card(card, log.plan.read, unit.name if unit else "") for card in log.cards]
    return "\n\n".join(
        [f"# {title}", lesson + about, HOW.format(name=log.name), "## What to read", *cards]
    )


def _card(card: Card, read: str, unit: str) -> str:
    lines = [
        f"**[{card.title}]({card.link})**, {card.citation}. {read or f'{card.read} {card.skip}'}"
    ]
    own = [claim for claim in card.claims if claim.unit == unit] or card.claims
    rows = [f"| {claim.text} | {claim.figure} | {claim.unit} |" for claim in own]
    table = ["| its claim | the paper's figure | tested in |", "|:--|:--|:--|", *rows] * bool(rows)
    if card.inherits or rows:  # folded, since the formats ask the reader to find these out
        summary = "After you have read it: what it inherits, and the claims that we test"
        lines += ["", f"<details><summary>{summary}</summary>", "", card.inherits, "", *table]
        lines += ["", "</details>"]
    return "\n".join(lines)


def _prompt(prompt: Prompt, *, points: int) -> list[NotebookNode]:
    optional = " (optional)" * (not points)
    cells = [_text(f"{prompt.id}_prompt", f"### {prompt.title}{optional}\n\n{prompt.text}")]
    if prompt.kind != "nothing":
        tag = _tag(prompt.id, grade=True, solution=True, locked=False, points=points)
        cells.append(v4.new_markdown_cell(BLANK, id=prompt.id, metadata=tag))
    return cells


def _text(name: str, source: str) -> NotebookNode:
    """Locked, and so given a checksum, by which it is still known after a rewording."""
    cell_id = f"{name}_text"  # no prompt's id has an underscore
    return v4.new_markdown_cell(source, id=cell_id, metadata=_tag(cell_id))


def _tag(grade_id: str, **flags: Any) -> dict[str, Any]:
    usual = {"grade": False, "solution": False, "locked": True, "task": False, "schema_version": 3}
    return {"nbgrader": {"grade_id": grade_id, **usual, **flags}}
