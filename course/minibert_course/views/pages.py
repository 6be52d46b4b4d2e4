"""A report as one HTML page that needs no other file, and in which all text stays text."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from pathlib import Path

from jinja2 import Template


@dataclass(frozen=True)
class Bar:
    value: float
    most: float


@dataclass(frozen=True)
class Section:
    heading: str = ""
    _: KW_ONLY
    paragraphs: Sequence[str] = ()
    items: Sequence[str] = ()
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str | Bar]] = ()


def page(title: str, lead: str, *sections: Section) -> bytes:
    return _template().render(title=title, lead=lead, sections=sections).encode(errors="replace")


@cache
def _template() -> Template:
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return Template(source, autoescape=True, trim_blocks=True)
