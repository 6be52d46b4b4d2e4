"""A term of ten weeks, in which two people mark at once. Its totals are worked out by hand here."""

from contextlib import ExitStack

from playwright.sync_api import expect
from sqlalchemy import inspect

from browser.conftest import serving
from classes import UNIT, own_work, table_under, write_own, zip_of
from helpers import read
from labelled_logs import typed
from minibert_course.classroom.gradebook import MARKERS

OWN = "RoBERTa"
ROSTER = """ID,Name,Section,Group
ann,Ann Lee,A,Owls
bo,Bo Ray,A,Owls
cy,Cy Wu,B,Bees
di,Di Fox,B,Bees
ed,Ed Poe,B,
"""
JOINER = "ID,Name,Section\nflo,Flo Kay,A\n"
LOGS = {1: "01_tokens", 2: "02_elmo", 3: "03_ulmfit", 5: "05_gpt", 6: "06_bert", 8: "09_layers"}
LOGS |= {9: "10_attention_maps"}
ENTRIES = {week: f'name = "{unit}"\nparts = ["log", "lesson"]' for week, unit in LOGS.items()}
ENTRIES[4] = 'name = "04"\nparts = ["lesson", "assignment"]\ngroups = true\nweight = 2'
ENTRIES[7] = 'name = "roberta"'
ENTRIES[10] = 'name = "capstone"\nweight = 3'
PLAN = 'name = "NLP 301"\nstarts = 2026-01-05\ntimezone = "UTC"\n'
PLAN += "".join(f"[[units]]\n{entry}\nweek = {week}\n" for week, entry in sorted(ENTRIES.items()))


class Marker:
    def __init__(self, page, course, address, token):
        self.page, self.course, self.address, self.other_hosts = page, course, address, []
        page.on(
            "request",
            lambda it: it.url.startswith(("data:", address)) or self.other_hosts.append(it.url),
        )
        page.goto(f"{address}/formgrader/gradebook?token={token}")

    def open(self, unit, student):
        with self.course.gradebook() as gradebook:
            submission = gradebook.find_submission_notebook(unit, unit, student).id
        self.page.goto(f"{self.address}/formgrader/submissions/{submission}/")
        self.page.wait_for_function("formgrader.grades?.loaded && formgrader.comments?.loaded")

    def give(self, box, typed):
        with self.page.expect_response(lambda it: it.request.method == "PUT") as reply:
            self.page.locator(f"#{box}").fill(typed)
            self.page.locator(f"#{box}").blur()
        return reply.value.status


def test_every_total_is_right(course, context, tmp_path):
    def week(unit, files, *options):
        course.run("release", unit)
        course.run("collect", unit, zip_of(tmp_path / "all.zip", files), *options)
        course.run("grade", unit, "--jobs=1")

    def answers(unit, **written):
        course.run("release", unit)
        return typed(read(course.root / "release" / unit / f"{unit}.ipynb"), **written)

    write_own(course.root)
    course.plan(PLAN)
    course.configure("c.LatePolicy.percent_per_day = 10")
    course.run("roster", course.file("roster.csv", ROSTER))
    log_shares, enrolled = {}, ["ann", "bo", "cy", "di", "ed"]
    for number, unit in LOGS.items():
        if number == 5:  # Flo joins, and Ed leaves
            course.run("roster", course.file("joiner.csv", JOINER))
            course.run("remove", "ed")
            enrolled = [*enrolled[:4], "flo"]
        blank = answers(log := f"{unit}_log")
        tags = [cell.metadata.nbgrader for cell in blank.cells]
        asked = [tag.grade_id for tag in tags if tag.grade and tag.points]
        guess = next(it for it in asked if it.startswith("predict-"))
        filled = typed(blank, **{guess: "A by 0.5, since it sees more."})
        week(log, {f"{it}.ipynb": filled for it in enrolled if it != "di" or number < 8})
        log_shares[number] = 1 / len(asked)

    written = {"both_ways": "All at once, $n^2$ pairs.", "positions_report": "Rotary wins."}
    files = {
        "owls_ann.ipynb": course.work(**written),
        "di.ipynb": course.work(leave=["rotary"], **written),
    }
    times = course.file("times.csv", "ID,Submitted at\ndi,2026-02-03 12:00")  # two days begun
    week(UNIT, files, "--times", times)
    course.run("extend", UNIT, "cy", "--until", "2026-02-04")
    course.run("adjust", UNIT, "bo", "--points", "-3")
    for missed in (UNIT, *(f"{LOGS[number]}_log" for number in (1, 2, 3))):
        course.run("excuse", missed, "flo")
    course.run("release", OWN)
    files = {f"{it}.ipynb": own_work(course.root, why="It varies.") for it in ("ann", "bo", "cy")}
    week(OWN, files | {"flo.ipynb": own_work(course.root, total="total = 5", why="It varies.")})
    project = answers("capstone", **{"capstone-report": "**It held.** Loss $\\frac{1}{2}$."})
    week("capstone", {f"{it}.ipynb": project for it in ("ann", "cy", "flo")})

    with ExitStack() as stack:

        def marker(name, *options):
            (folder := tmp_path / f"{name} {len(options)}").mkdir()
            command = ["class", "mark", course.root, "--marker", name, *options]
            own = stack.enter_context(
                context.browser.new_context(viewport={"width": 1300, "height": 900})
            )
            return Marker(own.new_page(), course, *stack.enter_context(serving(folder, *command)))

        kim = marker("Kim", *(f"--question={it}" for it in ("both-ways", "why", "capstone-report")))
        lou = marker("Lou", "--section", "B")
        for each in (kim, lou):  # both see it unmarked
            each.open(UNIT, "di")
        with course.gradebook() as gradebook:  # looking has written nothing
            assert not inspect(gradebook.engine).has_table(MARKERS.name)
        expect(kim.page.locator("#positions-report")).to_be_disabled()
        assert kim.give("both-ways", "2") == lou.give("positions-report", "3") == 200
        assert lou.give("both-ways", "1") == 409
        expect(lou.page.get_by_role("alert")).to_contain_text("Kim has given: 2")
        lou.page.get_by_role("alert").scroll_into_view_if_needed()
        lou.page.screenshot(path=tmp_path / "refused.png")
        with lou.page.expect_navigation():
            lou.page.get_by_role("button", name="Keep it").click()
        expect(lou.page.locator("#both-ways")).to_have_value("2")
        assert kim.give("both-ways-comment", "Say why $n^2$.") == 200

        kim.open(UNIT, "ann")
        kim.give("both-ways", "3")
        bank = kim.page.locator(".panel-footer:has(#both-ways-comment)")
        bank.get_by_label("Reuse a comment").select_option("Say why $n^2$.")
        expect(bank.locator(".preview msup")).to_be_visible()
        kim.page.screenshot(path=tmp_path / "bank.png")
        lou.open(UNIT, "ann")
        expect(lou.page.locator("#positions-report")).to_be_disabled()
        lou.page.goto(f"{lou.address}/formgrader/gradebook/{OWN}/{OWN}")
        expect(lou.page.locator("tbody tr")).to_have_count(1)
        course.mark("ann", "positions-report", 4)

        for each, student, points in (
            (kim, "ann", 5),
            (kim, "bo", 4),
            (kim, "flo", 3),
            (lou, "cy", 1),
        ):
            each.open(OWN, student)
            each.give("why", str(points))
        for each, student, points in (
            (kim, "ann", 18),
            (kim, "flo", 12),
            (kim, "cy", 20),
            (lou, "cy", 15),
        ):
            each.open("capstone", student)
            status = each.give("capstone-report", str(points))
        assert status == 409
        lou.page.get_by_role("button", name="Replace it with mine").click()
        expect(lou.page.locator(".marker")).to_have_text("by Lou")
        expect(lou.page.locator(".nbgrader_cell mfrac")).to_be_visible()
        assert not kim.other_hosts + lou.other_hosts

    shares = {  # unit 04, their own, the capstone, and the weeks of the logs that count and came
        "ann": (36 / 36, 10 / 10, 18 / 30, LOGS, LOGS),
        "bo": (33 / 36, 9 / 10, 0, LOGS, LOGS),
        "cy": (28 / 36, 6 / 10, 15 / 30, LOGS, LOGS),
        "di": (28 * 0.8 / 36, 0, 0, LOGS, [1, 2, 3, 5, 6]),
        "flo": (None, 5 / 10, 12 / 30, [5, 6, 8, 9], [5, 6, 8, 9]),
    }
    totals = {}
    for student, (attention, own, capstone, counted, came) in shares.items():
        earned = 2 * (attention or 0) + own + 3 * capstone + sum(log_shares[n] for n in came) / 4
        totals[student] = 100 * earned / (2 * (attention is not None) + 4 + len(counted) / 4)
    header, *rows = course.export()
    assert {row[0]: row[-2] for row in rows} == {k: f"{round(v, 2):g}" for k, v in totals.items()}
    assert header[7:11] == [UNIT, "05_gpt_log", "06_bert_log", OWN]
    assert [row[0] for row in course.export("--section", "B")[1:]] == ["cy", "di"]

    course.run("report")
    report = course.root / "reports" / "whole-term.html"
    shown = [row[3] for row in table_under(report, "Every mark")[1:]]
    assert shown == [f"{round(total, 1):g}" for total in totals.values()]
    assert [row[:2] for row in table_under(report, "Markers")[1:]] == [["Kim", "7"], ["Lou", "3"]]
