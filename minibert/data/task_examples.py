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

from minibert.data import labels as parse
from minibert.data.columns import Columns, count_known
from minibert.data.examples import SCORING, SHAPES, WORD, Example
from minibert.data.labels import BadRow, as_class, as_text
from minibert.data.tables import fold, tell_columns
from minibert.data.task_files import read_records
from minibert.errors import MinibertError, require_choice

PAIRED = ("pair", "similarity", "spans")
YES_OR_NO = {"yes", "no", "maybe", "true", "false", "0", "1"}
TOKEN_COLUMNS = ("tokens", "words")
# A string or a number in a printed list, and the bare space by which NumPy parts it from the next.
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
    """The shape and the examples of a file.

    path        a table, or a JSON, Parquet, CoNLL or SQuAD file
    shape       one of those that Example lists; by default the columns decide
    columns     names those for "text", "pair" or "label" whose names are not the usual ones
    labelled    if false, labels are passed over, and a .txt file may hold just one text a line
    unlabelled  the label of rows to leave out, or "none"; by default - and -1
    choices_by  how labels give the right choice: "text", "letter", or counting from "0" or "1"

    Raises MinibertError, with the place, if the file cannot be read in just one way.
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
    header = _unify_names(rows)
    columns = Columns(path, header, given, paired=shape in (None, *PAIRED))
    for name in [name for names in columns.found.values() for name in names]:
        _parse_literals(rows, name)
    require_choice("shape", shape := shape or _guess_shape(columns, rows), SHAPES)
    if shape in PAIRED and not labelled and not columns.found["pair"]:
        columns.found["pair"] = [name for name in columns.found["label"] if fold(name) == "answer"]
    need = {"text": True, "pair": shape in PAIRED, "choices": shape == "choice", "label": labelled}
    taken = {role: columns.of(role) for role in need if need[role]}
    if shape == "tagging" and "text" not in given:
        taken["text"] = [n for n in header if fold(n) in TOKEN_COLUMNS][:1] or taken["text"]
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


def _unify_names(rows: list[Fields]) -> list[str]:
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


def _guess_shape(columns: Columns, rows: list[Fields]) -> str:
    text, pair, label = (next(iter(columns.found[role]), "") for role in ("text", "pair", "label"))
    labels = [fields.get(label) for fields in rows]
    if columns.found["choices"]:
        return "choice"
    if fold(label).startswith("answer") and fold(pair) in ("context", "passage", "article"):
        return "pair" if {str(it).strip().lower() for it in labels} <= YES_OR_NO else "spans"
    if pair:
        return "similarity" if parse.are_scores(labels) else "pair"
    sizes = [(len(_items(row.get(text))), len(_items(row.get(label)))) for row in rows[:100]]
    if {"sentenceid", "words"} <= {*map(fold, columns.header)} and max(sizes)[0] == 1:
        raise MinibertError(
            f"{columns.path} has a word a row. Save the words and tags alone, with tabs between "
            "them and a blank line after each sentence, as a .conll file."
        )
    sentences = [(words, tags) for words, tags in sizes if words > 1]
    tag_a_word = sum(words == tags for words, tags in sentences) > 0.9 * len(sentences)
    named_so = fold(text) in TOKEN_COLUMNS or fold(label).endswith("tags")
    like_tags = named_so or len({tags for _, tags in sizes}) > 2
    if isinstance(labels[0] if label else rows[0].get(text), list | tuple):
        return "tagging" if tag_a_word or like_tags or not label else "single"
    if tag_a_word and like_tags:
        return "tagging"
    return "regression" if parse.are_scores(labels) else "single"


def _items(cell: Any) -> list[Any]:
    if isinstance(cell, str) and re.fullmatch(r"((O|[BI]-\w+), ?)+(O|[BI]-\w+)", cell):
        return cell.replace(",", " ").split()
    return list(cell) if isinstance(cell, list | tuple) else str(cell).split()


def _example(shape: str, columns: dict[str, list[str]], fields: Fields) -> Example:
    """One row. Its label is tidied here, and interpreted later, with those of the whole file."""
    label = None
    if "label" in columns:
        name = columns["label"][0]
        has_no_answer = shape == "spans" and fields.get(name) == ""
        label = [] if has_no_answer else _cell(fields, name)
    if shape == "tagging":
        example = _tagged(fields, columns["text"], label)
    else:
        choices = _choices(fields, columns.get("choices", []))
        pair = _text(fields, columns["pair"]) if "pair" in columns else None
        example = Example(text=_text(fields, columns["text"]), pair=pair, choices=choices)
    too_few = shape == "choice" and (len(example.choices) < 2 or not all(example.choices))
    if too_few or not (example.text or example.words):
        raise MinibertError("there is too little to go on. Give a text, and any choices in full.")
    if label is None or shape == "tagging":
        return example
    if shape == "spans":
        parts = [str(x) for name in columns["pair"] for x in _listed(fields.get(name) or "")]
        start = next((it for name, it in fields.items() if fold(name) == "answerstart"), None)
        return replace(example, label=parse.answers(label, " ".join(parts), start))
    if isinstance(label, list):
        raise MinibertError("there is a list of labels. Give each example one.")
    return replace(example, label=as_class(label))


def _cell(fields: Fields, name: str) -> Any:
    if fields.get(name) is None or not str(fields[name]).strip():
        raise MinibertError(f"{name!r} is empty. Fill it in, or remove the example.")
    return fields[name]


def _text(fields: Fields, names: list[str]) -> str:
    """Of several columns, one may be empty."""
    filled = [name for name in names if fields.get(name)] or names
    parts = (as_text(part) for name in filled for part in _listed(_cell(fields, name)))
    return " ".join(filter(None, parts))


def _tagged(fields: Fields, names: list[str], label: Any) -> Example:
    words, tags = _cell(fields, names[0]), [] if label is None else _items(label)
    if not isinstance(words, list | tuple):
        words = _items(words)
        if len(words) != len(tags):  # punctuation may have tags of its own
            words = WORD.findall(_text(fields, names))
    tags = [as_class(tag) for tag in tags]
    if label is not None and (len(tags) != len(words) or not all(tags)):
        raise MinibertError(f"{len(words)} words need as many tags. Give one each.")
    return Example(words=tuple(as_text(word) or str(word) for word in words), label=tags or None)


def _choices(fields: Fields, names: list[str]) -> tuple[str, ...]:
    """A cell holds one choice, or a list of them. Empty ones at the end are dropped."""
    cells = [
        cell.get("text") if isinstance(cell, dict) else cell for cell in map(fields.get, names)
    ]
    choices = ["" if it is None else as_text(it) for cell in cells for it in _listed(cell)]
    while choices and not choices[-1]:
        choices.pop()
    return tuple(choices)


def _listed(cell: Any) -> list[Any]:
    return list(cell) if isinstance(cell, list | tuple) else [cell]


def _with_labels(
    shape: str, examples: list[Example], unlabelled: str | None, choices_by: str | None
) -> list[Example]:
    labels = {index: example.label for index, example in enumerate(examples)}
    if shape == "tagging":
        labels = parse.tags(labels)
    elif shape == "choice":  # where -1 is one of the choices, it is that
        missing = {unlabelled} if unlabelled else {"-", "-1"}
        labels = {i: x for i, x in labels.items() if x not in missing or x in examples[i].choices}
        labels = parse.choice_indices(labels, [e.choices for e in examples], choices_by)
    else:
        missing = parse.missing_values([*labels.values()], unlabelled, numeric=shape in SCORING)
        labels = {index: label for index, label in labels.items() if label not in missing}
        labels = parse.scores(labels) if shape in SCORING else labels
    return [replace(example, label=labels.get(index)) for index, example in enumerate(examples)]
