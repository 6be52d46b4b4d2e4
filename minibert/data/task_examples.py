"""From a task file's records to examples of one shape."""

import ast
import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from minibert.data import labels as reading
from minibert.data.columns import Columns, count_known
from minibert.data.examples import SCORING, SHAPES, WORD, Example
from minibert.data.labels import BadRow, as_class, as_text
from minibert.data.tables import fold, tell_columns
from minibert.data.task_files import read_records
from minibert.errors import MinibertError, require_choice

PAIRED = ("pair", "similarity", "spans")
YES_OR_NO = {"yes", "no", "maybe", "true", "false", "0", "1"}
ITEM = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-\d.]+)(\s+(?=[-'"\d]))?""")

log = logging.getLogger(__name__)

Fields = dict[str, Any]


def read_examples(
    path: str | Path,
    *,
    shape: str | None = None,
    columns: Mapping[str, str] | None = None,
    labelled: bool = True,
    unlabelled: str | None = None,
    choices_by: str | None = None,
) -> tuple[str, list[Example]]:
    """The shape and the examples of a table, or of a JSON, Parquet, CoNLL or SQuAD file.

    columns     names those for "text", "pair" or "label" whose names are not the usual ones
    labelled    if false, labels are passed over, and a .txt file may hold just one text a line
    unlabelled  the label of rows to leave out, or "none"; by default - and -1
    choices_by  how labels give the right choice: "text", "letter", or counting from "0" or "1"
    """
    shape, examples = read_rows(Path(path), shape, columns, labelled, unlabelled, choices_by)
    return shape, [example for example in examples if not labelled or example.label is not None]


def read_rows(
    path: Path,
    shape: str | None,
    given: Mapping[str, str] | None,
    labelled: bool,
    unlabelled: str | None,
    choices_by: str | None,
) -> tuple[str, list[Example]]:
    """As `read_examples`, with None for the label of a row to leave out."""
    given = {role: name for role, name in (given or {}).items() if labelled or role != "label"}
    records = read_records(path.expanduser(), lambda cells: count_known(cells, given.values()))
    rows = [fields for _, fields in records]
    header = _one_spelling_of_names(rows)
    columns = Columns(path, header, given, paired=shape in (None, *PAIRED))
    for name in [name for names in columns.found.values() for name in names]:
        _parse_literals(rows, name)
    require_choice("shape", shape := shape or _shape(columns, rows), SHAPES)
    if shape in PAIRED and not labelled and not columns.found["pair"]:
        columns.found["pair"] = [name for name in columns.found["label"] if fold(name) == "answer"]
    roles = {"text": True, "pair": shape in PAIRED, "choices": shape == "choice", "label": labelled}
    taken = {role: columns.of(role) for role in roles if roles[role]}
    if shape == "tagging" and "text" not in given:
        taken["text"] = [n for n in header if fold(n) in ("tokens", "words")][:1] or taken["text"]
        _parse_literals(rows, taken["text"][0])
    examples = []
    try:
        for index, fields in enumerate(rows):
            try:
                examples.append(_example(shape, taken, fields))
            except MinibertError as error:
                raise BadRow(index, str(error)) from error
        if labelled and shape != "spans":
            examples = _with_labels(shape, examples, unlabelled, choices_by)
    except BadRow as error:
        raise MinibertError(f"In {records[error.index][0]} of {path}, {error}") from error
    tell_columns(path, header, taken)
    if left_out := labelled and sum(example.label is None for example in examples):
        if left_out == len(examples):
            raise MinibertError(
                f"No row of {path} has a label. Give a file whose labels are public."
            )
        log.info("In %s: left out %d row(s) with no label.", path, left_out)
    return shape, examples


def _one_spelling_of_names(rows: list[Fields]) -> list[str]:
    """Lines of JSON may spell a name each in their own way. Returns the names."""
    header = list(rows[0])
    for index, fields in enumerate(rows):
        if not fields.keys() <= set(header):
            usual = {fold(name): name for name in header if name not in fields}
            rows[index] = {usual.get(fold(name), name): cell for name, cell in fields.items()}
            header += [name for name in rows[index] if name not in header]
    return header


def _parse_literals(rows: list[Fields], name: str) -> None:
    """In a CSV, pandas and datasets write a list as Python or NumPy prints it."""
    cells = [fields.get(name) for fields in rows[:100]]
    if sum(_literal(cell) is not cell for cell in cells) > len(cells) / 2:
        for fields in rows:
            fields[name] = _literal(fields.get(name))


def _literal(cell: Any) -> Any:
    if isinstance(cell, str) and cell.strip().startswith(("[", "{", "('", '("')):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        bare = re.sub(r"(?s)array\((\[.*?\])(?:,\s*dtype=[^)]*)?\)", r"\1", cell.strip())
        bare = re.sub(r"np\.\w+\(('[^']*'|\"[^\"]*\"|[-\d.]+)\)", r"\1", bare)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(ITEM.sub(lambda it: it[1] + "," * bool(it[2]), bare))
    return cell


def _shape(columns: Columns, rows: list[Fields]) -> str:
    text, pair, label = (next(iter(columns.found[role]), "") for role in ("text", "pair", "label"))
    labels = [fields.get(label) for fields in rows]
    if columns.found["choices"]:
        return "choice"
    if fold(label).startswith("answer") and fold(pair) in ("context", "passage", "article"):
        return "pair" if {str(it).strip().lower() for it in labels} <= YES_OR_NO else "spans"
    if pair:
        return "similarity" if reading.are_scores(labels) else "pair"
    sizes = [(len(_items(f.get(text))), len(_items(f.get(label)))) for f in rows[:100]]
    aligned = sum(words == tags > 1 for words, tags in sizes) > sum(w > 1 for w, _ in sizes) * 0.9
    if {"sentenceid", "words"} <= {*map(fold, columns.header)} and max(sizes)[0] == 1:
        raise MinibertError(
            f"{columns.path} has a word a row. Save the words and tags alone, with tabs between "
            "them and a blank line after each sentence, as a .conll file."
        )
    named = (
        fold(text) in ("tokens", "words")
        or fold(label).endswith("tags")
        or len({tags for _, tags in sizes}) > 2
    )
    if isinstance(labels[0] if label else rows[0].get(text), list | tuple):
        return "tagging" if aligned or named or not label else "single"
    return (
        "tagging" if aligned and named else "regression" if reading.are_scores(labels) else "single"
    )


def _items(cell: Any) -> list[Any]:
    if isinstance(cell, str) and re.fullmatch(r"((O|[BI]-\w+), ?)+(O|[BI]-\w+)", cell):
        return cell.replace(",", " ").split()
    return list(cell) if isinstance(cell, list | tuple) else str(cell).split()


def _example(shape: str, columns: dict[str, list[str]], fields: Fields) -> Example:
    def cell(name: str) -> Any:
        if not str(fields[name] if fields.get(name) is not None else "").strip():
            raise MinibertError(f"{name!r} is empty. Fill it in, or remove the example.")
        return fields[name]

    def text(role: str) -> str:
        """Of several columns, one may be empty."""
        names = [name for name in columns[role] if fields.get(name)] or columns[role]
        return " ".join(filter(None, (as_text(x) for name in names for x in _listed(cell(name)))))

    label = None
    if "label" in columns:  # a question may have no answer
        name = columns["label"][0]
        label = [] if shape == "spans" and fields.get(name) == "" else cell(name)
    if shape == "tagging":
        words, tags = cell(columns["text"][0]), [] if label is None else _items(label)
        if not isinstance(words, list | tuple):
            words = _items(words) if len(_items(words)) == len(tags) else WORD.findall(text("text"))
        tags = [as_class(tag) for tag in tags]
        if label is not None and (len(tags) != len(words) or not all(tags)):
            raise MinibertError(f"{len(words)} words need as many tags. Give one each.")
        example = Example(words=tuple(as_text(w) or str(w) for w in words), label=tags or None)
    else:
        cells = [fields.get(name) for name in columns.get("choices", [])]
        cells = [x.get("text") if isinstance(x, dict) else x for x in cells]
        choices = ["" if c is None else as_text(c) for x in cells for c in _listed(x)]
        while choices and not choices[-1]:
            choices.pop()
        pair = text("pair") if "pair" in columns else None
        example = Example(text=text("text"), pair=pair, choices=tuple(choices))
    too_few = shape == "choice" and (len(example.choices) < 2 or not all(example.choices))
    if too_few or not (example.text or example.words):
        raise MinibertError("there is too little to go on. Give a text, and any choices in full.")
    if label is None or shape == "tagging":
        return example
    if shape == "spans":
        passage = " ".join(
            str(x) for name in columns["pair"] for x in _listed(fields.get(name) or "")
        )
        start = next((it for name, it in fields.items() if fold(name) == "answerstart"), None)
        return replace(example, label=reading.answers(label, passage, start))
    if isinstance(label, list):
        raise MinibertError("there is a list of labels. Give each example one.")
    return replace(example, label=as_class(label))


def _listed(cell: Any) -> list[Any]:
    return list(cell) if isinstance(cell, list | tuple) else [cell]


def _with_labels(
    shape: str, examples: list[Example], unlabelled: str | None, choices_by: str | None
) -> list[Example]:
    labels = {index: example.label for index, example in enumerate(examples)}
    if shape == "tagging":
        labels = reading.tags(labels)
    elif shape == "choice":  # where -1 is one of the choices, it is that
        marks = {unlabelled} if unlabelled else {"-", "-1"}
        labels = {i: x for i, x in labels.items() if x not in marks or x in examples[i].choices}
        labels = reading.choice_indices(labels, [e.choices for e in examples], choices_by)
    else:
        marks = reading.marks_of_no_label([*labels.values()], unlabelled, shape in SCORING)
        labels = {index: label for index, label in labels.items() if label not in marks}
        labels = reading.scores(labels) if shape in SCORING else labels
    return [replace(example, label=labels.get(index)) for index, example in enumerate(examples)]
