"""The manual agrees with the product."""

import re
import runpy
import tomllib
from importlib import import_module

import pytest
import yaml

from helpers import ROOT, read
from manual import DOCS, PAGES, blocks, commands, words
from minibert_course.common.syllabus import units

README = ROOT / "README.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_run(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    assert 2 * len(blocks(page)) == text.count("```")  # so that none escapes the tests
    for block in blocks(page):
        if block.language == "python" and not block.file:  # test_new_unit.py has those
            exec(block.code, {})


def test_the_readme_lists_every_unit_and_page():
    text = README.read_text(encoding="utf-8")
    for unit in units():
        assert f"]({(unit.lesson or unit.assignment).as_posix()}) | {unit.question} |" in text
    for page in DOCS.glob("*.md"):
        assert f"](course/docs/{page.name}) |" in text


def test_the_readmes_picture_is_the_lessons():
    script = runpy.run_path(str(ROOT / "course" / "site" / "picture.py"))
    is_current = script["PICTURE"].read_bytes() == script["stored_picture"]()
    assert is_current, "Run: python course/site/picture.py"
    assert f'src="{script["PICTURE"].relative_to(ROOT).as_posix()}"' in README.read_text("utf-8")


def test_the_workflow_runs_the_readmes_test_command_on_three_systems():
    job = yaml.safe_load((ROOT / ".github" / "workflows" / "test.yml").read_bytes())["jobs"]["test"]
    systems = [name.split("-")[0] for name in job["strategy"]["matrix"]["os"]]
    assert systems == ["ubuntu", "macos", "windows"] and job["runs-on"] == "${{ matrix.os }}"
    (command,) = (words(line) for line in commands(README) if words(line)[-1] == "test")
    assert {"run": " ".join(command)} in job["steps"]


def test_the_tests_build_the_site_with_the_docs_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    assert set(extras["docs"]) <= set(extras["test"])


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
