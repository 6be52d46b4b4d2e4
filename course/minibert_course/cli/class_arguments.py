"""What the commands of `minibert class` share. What is slow to import waits until one runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from minibert.utils.text import printable

if TYPE_CHECKING:
    from minibert_course.classroom.folder import Classroom

UnitName = Annotated[
    str, Argument(metavar="UNIT", help="A name or number: 04_attention, 04, or for its log 04_log.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The class folder.")]
Student = Annotated[str, Argument(metavar="STUDENT", help="An id, an email address or a name.")]
Zone = Annotated[
    str | None, Option(metavar="ZONE", help="Like Europe/Berlin. Default: the class's.")
]
Section = Annotated[str | None, Option(metavar="NAME", help="Only this section of the roster.")]
Group = Annotated[str | None, Option(metavar="NAME", help="Only this group of the roster.")]
Unconfined = Annotated[
    bool, Option("--unconfined", help="Run students' code with all your rights.")
]


@contextmanager
def opened(root: Path, **only: str | None) -> "Iterator[Classroom]":
    from minibert_course.classroom import folder

    with folder.opened(root) as classroom:
        classroom.only = {kind: name for kind, name in only.items() if name}
        yield classroom


def tell(lines: Iterable[str]) -> None:
    """Students wrote parts of these, and a terminal obeys control characters."""
    for line in lines:
        print(printable(line))
