"""`minibert log`: for a reading log, in its notebook or kept elsewhere."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from minibert.cli import AsJson, new_app
from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.cli.class_commands import UnitName, tell
from minibert_course.common.archives import entry
from minibert_course.common.syllabus import find_log

LogFile = Annotated[Path, Argument(metavar="FILE", help="Plain text, Markdown or Word (.docx).")]

app = new_app("Check a reading log, or bring one into its notebook.")


@app.command()
def check(file: LogFile, as_json: AsJson = False) -> None:
    """Find what a log or a log notebook lacks, and where the course answers its questions."""
    from minibert_course.logs import pointers
    from minibert_course.logs.cards import Cards
    from minibert_course.logs.parsed_log import read_document

    readings = Cards(Path.cwd())
    if file.suffix.lower() == ".ipynb":
        from minibert_course.logs.notebook_answers import read_notebook_log

        reading = read_notebook_log(file, readings)
    else:
        reading = read_document(_text(file), readings)
    if as_json:
        print(json.dumps(pointers.as_json(reading)))
    else:
        tell(pointers.as_lines(reading))


@app.command("import")
def import_(file: LogFile, unit: UnitName) -> None:
    """Fill a unit's log notebook from a file. No answer is overwritten, and no text is dropped."""
    from minibert_course.workspace.log_import import import_file

    if file.suffix.lower() == ".ipynb":
        raise MinibertError(f"{file} is a notebook already. Give plain text, Markdown or Word.")
    tell(import_file(workspace.current(), find_log(unit), file.name, _text(file)))


def _text(file: Path) -> str:
    from minibert_course.logs.parsing.documents import read_text

    if not file.is_file():
        raise MinibertError(f"There is no file {file}. Give the path of your log.")
    return read_text(entry(file, str(file)))
