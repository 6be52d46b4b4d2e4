"""my_bert.py: a student's passing answers, gathered into one file that the library can train."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython import get_ipython

from minibert.checkpoints.code import Code
from minibert.checkpoints.trust import LIST, note_as_own
from minibert_course import workspace
from minibert_course.common.transaction import transaction
from minibert_course.workspace.my_code.sections import UNIT_OF, Section, join, split

FILE = "my_bert.py"
YOURS = "yours, from assignment {}"
LIBRARY = "the library's, until yours passes in assignment {}"


@dataclass(frozen=True)
class Gathered:
    code: Code
    notes: list[str]

    def __str__(self) -> str:
        lines = [f"{kind}: {', '.join(names)}" for kind, names in authorship(self.code).items()]
        return "\n  ".join([f"{FILE}, at the top of your workspace, has", *lines, *self.notes])


def my_code() -> Any:
    """Bring my_bert.py up to date with your answers, and return it as a module.

    They come from this kernel and from your saved assignments. It prints whose each part is.
    Raises MinibertError if an edit of yours keeps the file from running.
    """
    gathered = gather(workspace.folder(""))
    print(gathered)
    return gathered.code.module()


def gather(root: Path) -> Gathered:
    """A section that the student has edited stays, and so does a passing answer since broken."""
    from minibert_course.workspace.my_code.gathering import Gatherer  # slow to import

    path, (top, template) = root / FILE, _template()
    gatherer = Gatherer(template, (_on_disk(path) or (top, template))[1])
    shell = get_ipython()
    gatherer.read(root, shell.history_manager.input_hist_raw if shell else [])
    with transaction(root) as changes:
        top, sections = _on_disk(path) or (top, template)  # an editor may have saved it meanwhile
        updated = [*_updated(sections, template, gatherer.answers)]
        if updated != sections or not _on_disk(path):
            changes.write(path, join(top, updated).encode())
        changes.make_folder(root / LIST)
    note_as_own(code := Code.of(path), root)
    return Gathered(code, gatherer.notes)


def authorship(code: Code) -> dict[str, list[str]]:
    """The names of the file's parts, by whose they are."""
    kinds: dict[str, list[str]] = {"yours": [], "edited by you": [], "the library's": []}
    for section in split(code.source)[1]:
        if section.edited:
            kinds["edited by you"].append(section.name)
        elif section.name in UNIT_OF:
            kinds["yours" if _is_answer(section) else "the library's"].append(section.name)
    return {kind: names for kind, names in kinds.items() if names}


def _updated(
    sections: list[Section], template: list[Section], answers: dict[str, str]
) -> Iterator[Section]:
    defaults = {section.name: section for section in template}
    for section in sections:
        name, new = section.name, defaults.get(section.name)
        if name in answers:
            new = Section.new(name, YOURS.format(UNIT_OF[name]), answers[name])
        elif _is_answer(section) and section.text.strip():
            new = None
        is_current = new and section.text.strip() and new.checksum == section.checksum
        yield section if section.edited or not new or is_current else new


def _is_answer(section: Section) -> bool:
    return section.source == YOURS.format(UNIT_OF.get(section.name))


def _on_disk(path: Path) -> tuple[str, list[Section]] | None:
    with suppress(FileNotFoundError):
        if path.read_bytes().strip():
            return split(Code.of(path).source)
    return None


def _template() -> tuple[str, list[Section]]:
    source = Path(__file__).with_name("template.py").read_text(encoding="utf-8")
    top, *rest = re.split(r"(?m)^# ---- (\w+) ----$", re.sub(r"  # type: ignore.*", "", source))
    labels = {name: LIBRARY.format(number) for name, number in UNIT_OF.items()}
    texts = zip(rest[::2], rest[1::2], strict=True)
    return top, [Section.new(name, labels.get(name, "given"), text) for name, text in texts]
