"""The manual agrees with the product."""

import re
from importlib import import_module

import pytest

from helpers import ROOT, read
from minibert_course.syllabus import units

DOCS = ROOT / "course" / "docs"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere_and_examples_run(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for example in re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL):
        exec(example, {})


def test_the_listed_names_are_the_public_ones():
    rows = re.findall(
        r"^\| `(minibert[.\w]*)` \| (.*) \|$", (DOCS / "library.md").read_text("utf-8"), re.M
    )
    assert len(rows) > 5
    for module, names in rows:
        public = import_module(module)
        assert sorted(re.findall(r"`(\w+)`", names)) == sorted(public.__all__)
        assert all(hasattr(public, name) for name in public.__all__)


@pytest.mark.parametrize("unit", units(), ids=lambda unit: unit.name)
def test_the_instructors_page_has_the_points(unit):
    tags = [cell.metadata.get("nbgrader", {}) for cell in read(ROOT / unit.assignment).cells]
    auto, written = (
        sum(t["points"] for t in tags if t.get("grade") and t["solution"] == kind)
        for kind in (False, True)
    )
    assert f"| {unit.name} | {auto} | {written} |" in (DOCS / "instructors.md").read_text("utf-8")
