"""Which of a workspace's answers can go into my_bert.py, and as what text."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.autograde.cells import analyse
from minibert_course.autograde.kernels.kernel import Limits
from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.common.syllabus import find_unit
from minibert_course.workspace.checking import attempt_and_checks
from minibert_course.workspace.my_code.answers import (
    answer_in,
    cells_above_check,
    cells_run_before_check,
    renamed,
)
from minibert_course.workspace.my_code.sections import PARTS, UNIT_OF, Section, join

TRIAL = """from minibert_course import notebook as course
from minibert_course.workspace.my_code.trying import try_part
try_part(course.check, {!r}, {!r}, {!r})"""


class Gatherer:
    """`answers` gains the text of each that passes, and `notes` says why any was left out."""

    def __init__(self, template: list[Section], current: list[Section]) -> None:
        self.template, self.current = template, {section.name: section for section in current}
        self.imports = template[0].text
        # The file's top-level names, each with the shape of the student's statement that set it.
        self.taken = dict.fromkeys(analyse(join("", template)).binds, "")
        self.answers: dict[str, str] = {}
        self.notes: list[str] = []
        self.tried: list[list[str]] = []

    def read(self, root: Path, history: Sequence[str]) -> None:
        """What this kernel has run comes first, since it may be unsaved, or not on this disk."""
        for number, names in PARTS.items():
            ran = {name: cells_run_before_check(history, f"{number}.{name}") for name in names}
            self._take(ran, Path.cwd(), number)
            for path in reversed(workspace.worked_on(root, find_unit(number))):  # the newest first
                try:
                    notebook, checks = attempt_and_checks(path)
                    self._take(
                        {it: cells_above_check(notebook, it) for it in names}, checks, number
                    )
                except MinibertError as error:
                    self.notes.append(f"{path.name} was passed over. {error}")

    def _take(self, cells: dict[str, list[str]], checks: Path, number: str) -> None:
        provided = {*analyse(self.imports).binds, *UNIT_OF}
        with ExitStack() as stack:
            launcher = None
            for name in (it for it in cells if it in self.current.keys() - self.answers):
                statements = answer_in(cells[name], name, provided)
                if not statements or statements in self.tried:
                    continue
                self.tried.append(statements)
                text, section = self._for_the_file(statements, number), self.current[name]
                if section.text.strip() and section.checksum == Section.new("", "", text).checksum:
                    self.answers[name] = text
                elif section.edited:
                    self.notes.append(f"Your newer {name} is left out: you edited the file's.")
                else:
                    # With no sandbox, as the file itself will run.
                    launcher = launcher or stack.enter_context(Launcher(checks, Limits(), None))
                    self._try(launcher, name, text)

    def _for_the_file(self, statements: list[str], number: str) -> str:
        """A helper whose name means something else in the file gets its unit's number."""
        # Assignment 06 knows the library's layer by the name that assignment 04 gives to another.
        names = {"MultiHeadAttention": "SelfAttention"} if number == "06" else {}
        shapes = {name: code.shape for code in map(analyse, statements) for name in code.binds}
        for name in shapes.keys() - UNIT_OF:
            if self.taken.setdefault(name, shapes[name]) != shapes[name]:
                names[name] = f"{name}_{number}"
        return renamed("\n\n\n".join(statements), names)

    def _try(self, launcher: Launcher, name: str, text: str) -> None:
        """As it was lifted out, and with limits: an endless loop must not stop a lesson."""
        alone = f"{self.imports}\nSelfAttention = minibert.attention.MultiHeadAttention\n{text}"
        file = [Section.new(name, "", text) if it.name == name else it for it in self.template]
        source = TRIAL.format(f"{UNIT_OF[name]}.{name}", alone, join("", file))
        with launcher.kernel() as kernel:
            error = kernel.run(kind="own", source=source, names=[], environment={}).error
        if error:
            self.notes.append(f"The {name} in assignment {UNIT_OF[name]} is left out. {error}")
        else:
            self.answers[name] = text
