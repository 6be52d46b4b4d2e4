from playwright.sync_api import expect

from classes import UNIT, zip_of
from helpers import edit

ANSWER = "All pairs at once. <img src=x onerror=\"document.title='ran'\">"
GRADEBOOK = 'Student,ID,SIS Login ID,Section,Attention (5)\n"Doe, Jane",4021,jdoe,A,\n'


def test_an_answer_marked_in_formgrader_reaches_the_upload(page, course, formgrader, tmp_path):
    gradebook = tmp_path / "gradebook.csv"
    gradebook.write_text(GRADEBOOK)
    course.run("roster", gradebook)
    work = {"doejane_4021_88317_hw.ipynb": course.work(leave=["reach"], both_ways=ANSWER)}
    course.run("collect", UNIT, zip_of(tmp_path / "submissions.zip", work))
    course.grade()
    assert len(course.export("--canvas", gradebook)) == 2  # the headers alone

    with formgrader(course.root) as (address, token):
        page.goto(f"{address}/?token={token}")
        page.get_by_role("link", name=UNIT, exact=True).click()
        page.wait_for_url(f"**/gradebook/{UNIT}*")
        page.locator("tbody").get_by_role("link", name=UNIT).click()
        page.get_by_role("link", name="Submission #1").click()
        expect(page.get_by_text(ANSWER)).to_be_visible()
        expect(page.locator("blockquote", has_text="There are no passes")).to_contain_text("Rubric")
        expect(page.locator("#rotary-check")).to_have_attribute("placeholder", "6")
        page.wait_for_load_state("networkidle")
        for box, typed in (("#both-ways", "2.5"), ("#both-ways-comment", "Which experiment?")):
            with page.expect_response(lambda response: response.request.method == "PUT"):
                page.locator(box).fill(typed)
                page.locator(box).blur()
        assert page.title() != "ran"
        page.screenshot(path=tmp_path / "formgrader.png")

    assert course.export("--canvas", gradebook)[2] == ["Doe, Jane", "4021", "jdoe", "A", "27.5"]
    course.run("feedback", UNIT)
    page.set_content(course.feedback("4021"))
    expect(page.get_by_role("row", name="both-ways 2.5 of 3 Which experiment?")).to_be_visible()


def test_points_are_saved_as_typed_or_refused_and_totals_have_the_penalty(
    page, course, formgrader, tmp_path
):
    course.configure("c.LatePolicy.percent_per_day = 10")
    course.hand_in("ann", course.work(positions_report="None, learned and rotary."))
    course.hand_in("ann", b"2026-02-03 12:00:00 UTC", "timestamp.txt")

    with formgrader(course.root) as (address, token):
        page.goto(f"{address}/?token={token}")
        page.goto(f"{address}/formgrader/manage_submissions/{UNIT}")
        page.locator("tbody .autograde a").click()
        expect(page.locator(".modal")).to_contain_text("29 of 29")
        page.goto(listed := f"{address}/formgrader/gradebook/{UNIT}/{UNIT}")
        page.get_by_role("link", name="Submission #1").click()
        box = page.locator("#positions-report")
        expect(page.locator("#rotary-check")).to_have_attribute("placeholder", "6")
        for typed in ("25", "two", "-1"):
            box.fill("")
            box.press_sequentially(typed)
            box.blur()
            expect(page.get_by_role("alert")).to_contain_text(f'Not saved. "{typed}"')
        page.screenshot(path=tmp_path / "refused.png")
        assert course.totals() == {"ann": ""}
        with page.expect_response(lambda response: response.request.method == "PUT"):
            box.select_text()
            box.press_sequentially("2,5")
            box.blur()
        expect(page.get_by_role("alert")).to_have_count(0)

        for place in (listed, f"{address}/formgrader/manage_submissions/{UNIT}"):
            page.goto(place)
            expect(page.locator("tbody .score")).to_have_text("28.35 / 36")
        page.locator("tbody .generate-feedback a").click()
        expect(page.locator(".modal")).to_contain_text("Success")
        for place in ("gradebook", f"gradebook/{UNIT}", "manage_students", "manage_students/ann"):
            page.goto(f"{address}/formgrader/{place}")
            expect(
                page.locator("tbody :is(.score, .avg-score)", has_text="28.35 / 36")
            ).to_have_count(1)

        edit(course.source, "reach-check", lambda source: source.replace("HIDDEN", "HIDEN"))
        page.goto(f"{address}/formgrader/manage_assignments")
        row = page.locator("tbody tr", has=page.get_by_role("link", name=UNIT, exact=True))
        row.locator(".assign a").click()
        expect(page.locator(".modal")).to_contain_text("mistyped marker")
        page.screenshot(path=tmp_path / "generate.png")

    assert course.totals() == {"ann": "28.35"} and "28.35 of 36" in course.feedback("ann")
    assert not list((course.root / "feedback").rglob("*.json"))
