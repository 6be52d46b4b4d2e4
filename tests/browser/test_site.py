"""The static site, built by the authors' page's own command, and read in a browser."""

import sys
from urllib.parse import urldefrag

from bs4 import BeautifulSoup
from playwright.sync_api import expect

from helpers import ROOT, answer_cells, read, run
from manual import DOCS, PAGES, commands, words
from minibert_course.common.syllabus import units

LESSONS = [unit.lesson for unit in units() if unit.lesson]


def lines_of(text):
    return {line.strip() for line in text.splitlines()}


def check_pages(site):
    """Every page is there with its pictures, and every link stays in the site and arrives."""
    pages = {path: BeautifulSoup(path.read_bytes(), "lxml") for path in site.rglob("*.html")}
    sources = [*LESSONS, *(page.relative_to(ROOT) for page in PAGES)]
    assert {site / source.with_suffix(".html") for source in sources} < set(pages)
    ids = {path: {tag["id"] for tag in page.find_all(id=True)} for path, page in pages.items()}
    for path, page in pages.items():
        assert all(image.get("alt") for image in page.find_all("img")), path
        for tag in page.find_all(["a", "link", "script", "img"]):
            address, anchor = urldefrag(tag.get("href") or tag.get("src") or "")
            if address.startswith("data:") or (tag.name == "a" and "://" in address):
                continue
            target = (path.parent / address.split("?")[0]).resolve() if address else path
            assert target.is_file() and (not anchor or anchor in ids[target]), (path, tag)
    for lesson in LESSONS:
        page = pages[site / lesson.with_suffix(".html")]
        outputs = [out for cell in read(ROOT / lesson).cells for out in cell.get("outputs", [])]
        pictures = [out for out in outputs if "image/png" in out.get("data", {})]
        alts = [p.metadata.get("image/png", {}).get("alt", p.data["text/plain"]) for p in pictures]
        assert [image["alt"] for image in page.find_all("img")] == alts
        assert "hosted.prepare" not in page.text and "course.setup()" in page.text
    return "\n".join(page.text for page in pages.values())


def check_for_solutions(site, text):
    assert not [path for path in site.rglob("*") if path.suffix in (".ipynb", ".py", ".toml")]
    published = lines_of(text)
    for unit in units():
        notebook = read(ROOT / unit.assignment)
        assert not any(lines_of(cell.source) <= published for cell in answer_cells(notebook))


# One test, so that the site is built once however the tests are shared out.
def test_the_site_is_whole_and_its_equations_and_search_need_no_network(page, tmp_path):
    (line,) = (line for line in commands(DOCS / "authors.md") if line.startswith("sphinx-build"))
    options = [tmp_path if word == "course/site/build" else word for word in words(line)[1:]]
    assert tmp_path in options and "--fail-on-warning" in options
    run(sys.executable, "-m", "sphinx", *options, cwd=ROOT)
    site = (tmp_path / "html").resolve()
    check_for_solutions(site, check_pages(site))

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((site / "index.html").as_uri())
    page.get_by_role("search").get_by_role("textbox").fill("slanted triangle")
    page.keyboard.press("Enter")
    page.locator("#search-results").get_by_role("link", name="03 · ULMFiT").first.click()
    expect(page.locator("h1")).to_contain_text("ULMFiT")
    expect(page.locator("div.math mjx-container svg").first).to_be_visible()
    expect(page.locator(".math:not(:has(mjx-container)), [data-mjx-error]")).to_have_count(0)
    assert all(url.startswith(("file:", "data:")) for url in asked)
