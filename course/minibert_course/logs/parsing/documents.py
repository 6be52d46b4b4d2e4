"""The text of a log that was kept as plain text, Markdown, Word, PDF or HTML."""

import html
import io
import re
import zipfile
from itertools import accumulate, groupby
from typing import Any

from minibert.data.text_files import open_text
from minibert.errors import MinibertError
from minibert_course.common.archives import Entry

LARGEST_MB = 20  # a Word file may hold pictures
LONGEST_LOG = 100_000  # characters
MOST_LINES = 2_000  # that hold text; each cell of a table is one
MOST_PAGES = 50
LARGEST_TEXT_MB = 5  # of a text file, or of the XML in a Word file
SUFFIXES = re.compile(r"\.(txt|md|markdown|docx|pdf|html?)$", re.IGNORECASE)
KINDS = "Word (.docx), PDF, HTML, Markdown or plain text"
OTHER_FORMATS = (b"{\\rtf", b"\xd0\xcf\x11\xe0")


def read_text(file: Entry) -> str:
    _require(file.size <= LARGEST_MB * 10**6, file.name, f"{LARGEST_MB} MB")
    content = file.read()
    try:
        text = {b"PK\x03\x04": _word, b"%PDF": _pdf}.get(content[:4], _plain)(file.name, content)
    except MinibertError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in these libraries
        raise MinibertError(f"{file.name} cannot be read. Save it as {KINDS}.") from error
    require_length(file.name, text)
    return "\n".join(line.rstrip() for line in text.splitlines())


def require_length(name: str, text: str) -> None:
    _require(len(text) <= LONGEST_LOG, name, f"{LONGEST_LOG:,} characters")
    lines = sum(bool(line.strip()) for line in re.split(r"[\n\r|]", text))
    _require(lines <= MOST_LINES, name, f"{MOST_LINES:,} lines")


def _plain(name: str, content: bytes) -> str:
    _require(len(content) <= LARGEST_TEXT_MB * 10**6, name, f"{LONGEST_LOG:,} characters")
    if content.startswith(OTHER_FORMATS):
        raise ValueError
    with open_text(io.BytesIO(content), name) as plain:
        return _html(plain.read()) if name.lower().endswith((".html", ".htm")) else plain.read()


def _html(page: str) -> str:
    from markdownify import markdownify

    return markdownify(page, heading_style="atx", escape_asterisks=False, escape_underscores=False)


def _pdf(name: str, content: bytes) -> str:
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(content)).pages
    _require(len(pages) <= MOST_PAGES, name, f"{MOST_PAGES} pages")
    drawn = accumulate(
        len(it.get_data()) for page in pages if (it := page.get_contents()) is not None
    )
    within = all(size <= LARGEST_TEXT_MB * 10**6 for size in drawn)
    _require(within, name, f"{LARGEST_TEXT_MB} MB without pictures")
    if not (text := "\n".join(page.extract_text() for page in pages)).strip():
        raise MinibertError(f"{name} holds pictures, but no text. Is it a scan?")
    return text


def _word(name: str, content: bytes) -> str:
    from docx2python import docx2python
    from docx2python.iterators import iter_paragraphs

    with docx2python(_xml_of(name, content), html=True, duplicate_merged_cells=False) as document:
        # The margins come first: after the body they would pass for its last answer.
        order = ("header", "footer", "footnotes", "endnotes", "body")
        parts = (iter_paragraphs(getattr(document, f"{part}_pars")) for part in order)
        lines = [comment[-1] for comment in document.comments]
        lines += [_as_markdown(paragraph) for part in parts for paragraph in part]
    text = re.sub(
        r"----(?:Image alt text---->[^<]*<----)?media/\S*?----", "[picture]", "\n".join(lines)
    )
    text = re.sub(r'<a href="([^"]*)">(.*?)</a>', r"[\2](\1)", text)
    return html.unescape(re.sub(r"</?(?:span|b|i|u|s|sub|sup|latex)\b[^<>]*>", "", text))


def _xml_of(name: str, content: bytes) -> io.BytesIO:
    """The file without its pictures, and without "not bold", which docx2python takes for bold."""
    original = zipfile.ZipFile(io.BytesIO(content))
    parts = [part for part in original.infolist() if part.filename.endswith((".xml", ".rels"))]
    size = sum(part.file_size for part in parts)
    _require(size <= LARGEST_TEXT_MB * 10**6, name, f"{LARGEST_TEXT_MB} MB without pictures")
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for part in parts:
            xml = re.sub(rb'<w:b w:val="(?:0|false|off)" ?/>', b"", original.read(part))
            archive.writestr(part.filename, xml)
    return copy


def _as_markdown(paragraph: Any) -> str:
    """Headings, lists and bold text help to tell a prompt from its answer."""
    text = ""
    for bold, runs in groupby((r for r in paragraph.runs if r.text), lambda r: "b" in r.html_style):
        said = "".join(run.text for run in runs)
        text += said.replace(said.strip(), f"**{said.strip()}**") if bold and said.strip() else said
    if style := re.fullmatch(r"(Heading|ListNumber|ListBullet)(\d?)", paragraph.style):
        level = int(style[2] or 1)
        if style[1] == "Heading":
            return f"{'#' * level} {text}"
        if paragraph.list_position[0] is None:  # the style numbers it, so it has no number yet
            return "\t" * (level - 1) + ("1. " if style[1] == "ListNumber" else "- ") + text
    return re.sub(r"^(\t*)--\t", r"\1- ", text)


def _require(within: bool, name: str, limit: str) -> None:
    if not within:
        raise MinibertError(f"{name} is over the limit of {limit} for a log.")
