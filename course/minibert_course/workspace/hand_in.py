"""Handing an assignment in, from the command line or from the notebook's last cell."""

import base64
import html
import os
import secrets
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode
from nbgrader.apps.baseapp import NbGrader
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import Exchange
from nbgrader.utils import get_username
from traitlets.config import Config

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.autograde.report import Report
from minibert_course.autograde.student_version import silent_log, without_outputs
from minibert_course.common.archives import entries, written_out, zipped
from minibert_course.common.files import notebook_bytes, read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.common.transaction import transaction
from minibert_course.logs.report import LogReport
from minibert_course.workspace.checking import check_notebook, open_attempt
from minibert_course.workspace.evidence import evidence_for
from minibert_course.workspace.front_end import colab_notebook, current_file
from minibert_course.workspace.ledger import wording
from minibert_course.workspace.pointers import log_receipt
from minibert_course.workspace.releases import release_for

NOT_ON_DISK = (
    "<p><b>Nothing has been handed in yet.</b> This cell cannot reach the notebook's file, as "
    "happens on Kaggle.</p><p>Save the notebook, download it as an .ipynb file, and "
    "upload that where your instructor says. On Colab choose File &gt; Download &gt; Download "
    ".ipynb, and on Kaggle File &gt; Download notebook. Name it {name} if you can. It is graded "
    "like any other, so first run every check from the top, and see that it passes.</p>"
)
FROM_COLAB = (
    "{report}<p>Your browser is downloading <b>{name}</b>: upload it where your instructor says. "
    "It is also in the Files panel, under hand_in. After any change, run this cell again.</p>"
)
# A receipt is saved with the notebook, and outlives its truth. So its link is hidden unless
# front_end.js is watching for edits.
RECEIPT = (
    '<div class="{token}">{report}<p>{next_step}</p>'
    "<p>That is the notebook as it was last saved at {when}. After any change, run this cell "
    'again.</p><p class="hand-in-link" style="display: none"><a download="{name}" '
    'href="{address}"><b>Download {name}</b></a></p>'
    '<p class="hand-in-outdated" style="display: none"><b>You have changed the notebook since, so '
    "that file is out of date. Run this cell again.</b></p></div>"
)


@dataclass(frozen=True)
class Receipt:
    report: Report | LogReport
    file: Path
    next_step: str


def submit(notebook: Path, unit: Work, folder: Path, *, beside: Path | None = None) -> Receipt:
    """Check `notebook`, and copy it into `folder` under the name that the grader expects.

    A project keeps its outputs, and is zipped with any files `beside` it.
    Unfinished work can be handed in too. Earlier copies are kept.
    """
    report, work = _checked(notebook)
    file, files = folder / unit.name / unit.assignment.name, {}
    if isinstance(report, Report) and not report.outcomes:
        files = evidence_for(work, open_attempt(notebook).released, beside or notebook.parent)
        for cell in (it for it in work.cells if it.get("outputs") and "hand_in(" in it.source):
            cell.outputs = []  # a receipt holds a copy of the whole notebook
    else:
        work = without_outputs(work)
    content, archive = notebook_bytes(work), file.with_suffix(".zip")
    with transaction(folder.parent) as changes:
        if not (file.exists() and file.read_bytes() == content):
            changes.set_aside(file, into=folder / "earlier")
            changes.write(file, content)
        whole = {file.name: content} | files if files else {}
        if archive.exists() and {it.name: it.read() for it in entries(archive)} != whole:
            changes.set_aside(archive, into=folder / "earlier")
            changes.remove(archive)
        if whole and not archive.exists():
            changes.write(archive, zipped(whole))
    file = archive if files else file
    named = ", ".join(sorted({name.split("/")[0] for name in files}))
    also = f"With the notebook go: {named}. " * bool(files)
    if course := _exchange_course():
        _send(folder, unit)
        return Receipt(report, file, f"{also}Handed in to {course}, through nbgrader's exchange.")
    return Receipt(report, file, f"{also}Upload this file where your instructor says: {file}")


def _checked(notebook: Path) -> tuple[Report | LogReport, NotebookNode]:
    """The report and the notebook, of one version: an editor may save during the checks."""
    while True:
        before = wording(notebook.read_bytes()) if notebook.is_file() else None
        report, work = check_notebook(notebook), read_notebook(notebook)
        if wording(notebook.read_bytes()) == before:
            return report, work


def from_notebook(unit: Work) -> str:
    """Save and hand in the notebook that this kernel belongs to, and give the receipt as HTML."""
    token = f"hand-in-{secrets.token_hex(8)}"
    if content := colab_notebook():
        return _from_colab(content, unit)
    notebook = current_file(unit, token)
    if notebook is None:
        return NOT_ON_DISK.format(name=html.escape(unit.assignment.name))
    print(f"Checking {notebook.name} from a clean start...", flush=True)
    when = time.strftime("%H:%M on %Y-%m-%d", time.localtime(notebook.stat().st_mtime))
    receipt = submit(notebook, unit, workspace.folder("hand_in"))
    return RECEIPT.format(
        token=token,
        report=_as_html(receipt.report),
        next_step=html.escape(receipt.next_step),
        when=when,
        name=html.escape(receipt.file.name),
        address=html.escape(_address(receipt.file, notebook)),
    )


def _address(file: Path, notebook: Path) -> str:
    """JupyterLab would open a notebook that is linked by its path. A zip is too large to hold."""
    if file.suffix == ".zip":
        return quote(Path(os.path.relpath(file, notebook.parent)).as_posix())
    return f"data:application/x-ipynb+json;base64,{base64.b64encode(file.read_bytes()).decode()}"


def _from_colab(content: bytes, unit: Work) -> str:
    """Colab draws each output in a frame of its own, from which no link can download."""
    files = release_for(unit, Path.cwd())
    whose = "your class's" if files else "the course's own"
    print(f"Running {whose} checks from a clean start...", flush=True)
    with written_out(files | {unit.assignment.name: content}) as scratch:
        notebook = scratch / unit.assignment.name
        receipt = submit(notebook, unit, workspace.folder("hand_in"), beside=Path.cwd())
    import_module("google.colab.files").download(str(receipt.file))
    return FROM_COLAB.format(report=_as_html(receipt.report), name=html.escape(receipt.file.name))


def _as_html(report: Report | LogReport) -> str:
    if isinstance(report, LogReport):
        return log_receipt(report)
    return f'<pre style="white-space: pre-wrap">{html.escape(str(report))}</pre>'


def site_config() -> Config:
    """nbgrader's settings for this user and machine, which say where the exchange is."""
    app = NbGrader(log=silent_log())
    app.load_cwd_config = False
    app.load_config_file()
    return app.config


def _exchange_course() -> str | None:
    """The course id, if nbgrader is set up here with an exchange for it. Windows has none."""
    if sys.platform == "win32":
        return None
    config = site_config()
    course = CourseDirectory(config=config)
    inbound = Path(Exchange(coursedir=course, config=config).root, course.course_id, "inbound")
    return course.course_id if course.course_id and inbound.is_dir() else None


def _send(folder: Path, unit: Work) -> None:
    where = ["--Exchange.assignment_dir=.", "--Exchange.path_includes_course=False"]
    command = [sys.executable, "-m", "nbgrader", "submit", unit.name, *where]
    # Where a hub's users share an account, nbgrader would keep only the last one's work.
    user, account = os.environ.get("JUPYTERHUB_USER"), get_username()
    if user and user != account and not account.startswith("jupyter-"):
        command.append(f"--CourseDirectory.student_id={user}")
    sent = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if sent.returncode:
        reason = (sent.stderr.strip() or "It ended without a word.").splitlines()[-1]
        raise MinibertError(
            f"nbgrader's exchange did not take it: {reason} "
            f"Tell your instructor. Your work is in {folder / unit.name}."
        )
