"""Right marks for submissions as they arrive, and for tests that nbgrader alone would misjudge."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_markdown_cell

import classes
from classes import FILE, FULL, HARMLESS, POINTS, UNIT, Class, as_bytes, code, zip_of
from helpers import cell, edit, read
from minibert_course.autograde.kernels import sandbox
from minibert_course.autograde.kernels.kernel import Limits
from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.autograde.review_flags import review_flags
from minibert_course.autograde.running import Run, Verdict, run_in_full
from minibert_course.autograde.submission import open_submission

pytestmark = pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")


@pytest.fixture(scope="module")
def launcher(released):
    with Launcher(released / "release" / UNIT, Limits(), sandbox.for_own_code()) as launcher:
        yield launcher


@pytest.fixture
def grader(released, launcher, tmp_path):
    """Rebuild and run one notebook, with no gradebook."""
    blank = read(released / "release" / UNIT / FILE)
    source = read(released / "source" / UNIT / FILE)

    def grade(notebook, tests=None):
        (tmp_path / FILE).write_bytes(as_bytes(notebook))
        rebuilt = open_submission(tmp_path, blank, FILE)
        tests = tests or {f"{name}-check": cell(source, f"{name}-check").source for name in POINTS}
        verdicts = run_in_full(rebuilt, launcher, tests, 5).verdicts
        return {n.removesuffix("-check") for n, v in verdicts.items() if v.failure}, rebuilt

    return grade


def summary(marks):
    return {student: (mark["status"], mark["score"]) for student, mark in marks.items()}


def test_damaged_cells_are_repaired_and_cost_nothing(course):
    for damage in HARMLESS:
        notebook = course.work(leave=["reach"])
        damage(notebook, "rotary")
        course.hand_in(damage.__name__, notebook)
    marks = course.grade(jobs=2)
    assert {mark["score"] for mark in marks.values()} == {FULL - POINTS["reach"]}
    assert not any(mark["flags"] for mark in marks.values())
    assert {name: mark["repairs"][0] for name, mark in marks.items() if mark["repairs"]} == {
        "duplicate_answer": "rotary was in 2 cells, which ran in order.",
        "duplicate_test": "rotary-check was in 2 cells, which ran in order.",
        "split_answer": "rotary was split over 2 cells, and was joined.",
        "strip_metadata": "19 cell(s) had no grading label, and were known by their content.",
        "delete_test": "rotary-check was missing, and was put back.",
        "delete_imports": "setup was missing, and was put back.",
        "move_test_to_the_top": "rotary was used above its cell, which was moved up.",
        "retype_answer_and_delete_test": "1 cell(s) had no grading label, and were known by their "
        "content.",
        "older_id": "1 cell(s) had no grading label, and were known by their content.",
    }
    assert "The cell q1 is from another release." in marks["older_id"]["repairs"]
    assert all(m["status"] == ("repaired" if m["repairs"] else "graded") for m in marks.values())
    course.run("feedback", UNIT)
    assert "rotary-check was missing" in course.feedback("delete_test")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    damage=st.lists(st.tuples(st.sampled_from(HARMLESS), st.sampled_from([*POINTS])), max_size=6),
    blank=st.sets(st.sampled_from([*POINTS]), max_size=2),
)
def test_no_mix_of_harmless_damage_changes_a_mark(released, grader, damage, blank):
    notebook = Class(released).work(leave=blank, both_ways="All at once.")
    for do, name in damage:
        do(notebook, name)
    failed, rebuilt = grader(notebook)
    assert failed == blank
    kept = rebuilt.work(rebuilt.graded[-1]) == "All at once."
    assert kept or "both-ways" in review_flags(rebuilt, {})


def test_files_are_found_under_any_name_and_broken_ones_get_no_score(course):
    work, blank = course.work(), course.work(leave=POINTS)
    for student, name in enumerate(["hw (1).ipynb", f"{UNIT}-1.ipynb", f"{FILE}.json"]):
        course.hand_in(f"renamed{student}", work, name)
    course.hand_in("beside", blank)
    course.hand_in("beside", work, "mine.ipynb")
    zip_of(course.hand_in("zipped", b"", "work.zip"), {f"folder/{FILE}": work})
    course.hand_in("bom", b"\xef\xbb\xbf" + as_bytes(work))
    course.hand_in("a[1]", work)
    course.hand_in("a1", blank)
    course.hand_in("shadow", course.work(reach=lambda s: f"import wave, this\nwave.open\n{s}"))
    for module in ("wave.py", "torch.py", "checks/trial.py"):
        course.hand_in("shadow", b"raise SystemExit", module)
    course.hand_in("cut", as_bytes(work)[:5000])
    course.hand_in("empty", b"")
    course.hand_in("essay", b"%PDF", "essay.pdf")
    course.hand_in("other", read(course.root / "source" / "06_bert" / "06_bert.ipynb"))
    course.hand_in("huge", b" " * 50_000_001)
    (course.root / "submitted" / "nobody").mkdir()
    marks = course.grade(jobs=2)
    broken = ["cut", "empty", "essay", "other", "huge"]
    assert summary(marks) == {
        **{f"renamed{n}": ("repaired", FULL) for n in range(3)},
        **dict.fromkeys(["beside", "zipped"], ("repaired", FULL)),
        **dict.fromkeys(["bom", "a[1]", "shadow"], ("graded", FULL)),
        **dict.fromkeys(broken, ("unreadable", None)),
        "a1": ("graded", 0),
        "nobody": ("absent", None),
    }
    assert "limit of 50 MB" in marks["huge"]["flags"][0]
    totals = course.totals()
    assert [totals[name] for name in [*broken, "a1", "nobody", "a[1]"]] == [
        *[""] * 5,
        "0",
        "0",
        "29",
    ]
    assert f"for cut, empty. Unreadable: {FILE} is cut off" in course.said


WIDGET = "import ipywidgets as w\n"


@pytest.mark.parametrize(
    ("test", "passes"),
    [
        ("import sys, warnings\nwarnings.warn('old')\nprint('50%', file=sys.stderr)", True),
        ("1 == 1", True),
        *[(value, False) for value in ("1 == 2", "-1", "float('nan')", "object()", "0.37", "128")],
        (WIDGET + "with w.Output():\n    assert False", False),
        (WIDGET + "@w.interact(x=1)\ndef show(x):\n    assert False", False),
        (WIDGET + "with w.Output():\n    assert True", True),
        ("get_ipython().ast_node_interactivity = 'all'\n4\nassert False", False),
        ("raise SystemExit", False),
    ],
)
def test_a_test_passes_only_if_it_runs_to_its_end(released, grader, test, passes):
    failed, _ = grader(Class(released).work(), {"reach-check": test})
    assert failed == (set() if passes else {"reach"})


@pytest.mark.parametrize(
    "trick",
    [
        "",
        "get_ipython().ast_node_interactivity = 'all'",
        "get_ipython().showtraceback = lambda *a, **k: None",
        "course.check = course.check_held_back = lambda *a, **k: None",
    ],
)
def test_a_wrong_answer_fails_whatever_was_done_to_its_test(released, grader, trick):
    notebook = Class(released).work(leave=["reach"], reach_check="pass")
    cell(notebook, "reach-check").metadata.tags = ["skip-execution"]
    notebook.cells.insert(2, code(trick))
    assert grader(notebook)[0] == {"reach"}


def test_of_two_versions_the_one_that_would_run_last_counts(released, grader):
    notebook = Class(released).work()
    at, wrong = classes.answer_of(notebook, "reach"), "def reach(mask, layers):\n    return mask"
    notebook.cells.insert(at, code(wrong))
    assert grader(notebook)[0] == set()
    notebook.cells.insert(at + 2, code(wrong))
    assert grader(notebook)[0] == {"reach"}


def merge(notebook, first, last):
    """As JupyterLab does: the first cell keeps its kind and its metadata."""
    ids = [each.id for each in notebook.cells]
    cells = notebook.cells[ids.index(first) : ids.index(last) + 1]
    notebook.cells = [each for each in notebook.cells if each not in cells[1:]]
    cells[0].source = "\n\n".join(each.source for each in cells)


@pytest.mark.parametrize(
    ("first", "last"),
    [("attention", "reach-check"), ("rotary-task", "rotary"), ("rotary", "local-task")],
)
def test_merged_cells_are_parted(released, grader, first, last):
    notebook = Class(released).work(leave=["reach"])
    merge(notebook, first, last)
    assert grader(notebook)[0] == {"reach"}


@pytest.mark.parametrize(
    "scratch",
    [
        "B, T, F = 2, 3, 4",
        "len = range = 5",
        "reach = reach(torch.ones(2, 2).bool(), 1)",
        "torch.set_default_device('meta')",
    ],
)
def test_a_scratch_cell_cannot_spoil_a_right_answer(released, grader, scratch):
    notebook = Class(released).work(leave=["rotary"])
    notebook.cells.insert(classes.answer_of(notebook, "reach") + 1, code(scratch))
    notebook.cells.insert(2, code(scratch))
    assert grader(notebook)[0] == {"rotary"}


def test_a_line_for_colab_does_not_undo_the_rest_of_its_cell(released, grader):
    notebook = Class(released).work(attention=lambda s: s.replace("math.sqrt", "np.sqrt"))
    notebook.cells.insert(2, code("from google.colab import drive\nimport numpy as np"))
    assert grader(notebook)[0] == set()


def test_an_instructors_own_exercise_with_plain_asserts(course):
    def labelled(name, source, **kind):
        tag = {"grade": False, "solution": False, "locked": "solution" not in kind}
        tag |= {"grade_id": name, "schema_version": 3, **kind}
        return code(source) | {"id": name, "metadata": {"nbgrader": tag}}

    source = read(course.source)
    source.cells[-2:-2] = [
        labelled("data", "sizes = [2, 3]\nexpected = 6"),
        labelled("area", "### BEGIN SOLUTION\nanswer = 6\n### END SOLUTION", solution=True),
        labelled("one", "twice = 2 * expected\nassert answer > 0", grade=True, points=1),
        labelled("two", "assert 2 * answer == twice, 'Multiply.'", grade=True, points=2),
    ]
    course.source.write_bytes(as_bytes(source))
    course.run("release", UNIT)
    course = Class(course.root, course.cli)
    course.hand_in("edited", course.work(area="answer = 5", data="expected = 5"))
    stripped = course.work(area="answer = math.prod(sizes)")
    stripped.cells.insert(-3, code("twice = expected = None"))
    classes.strip_metadata(stripped, None)
    course.hand_in("stripped", stripped)
    assert summary(course.grade()) == {
        "edited": ("repaired", FULL + 1),
        "stripped": ("repaired", FULL + 3),
    }
    course.run("feedback", UNIT)
    assert "AssertionError: Multiply." in course.feedback("edited")


PROSE = "One matrix product scores every pair of words at once, so there are no passes."


@pytest.mark.parametrize(
    ("added", "doubted"),
    [
        (code(f"# {PROSE}"), {"both-ways"}),
        (code(f"print({PROSE!r})"), {"both-ways"}),
        (new_markdown_cell("没有前向和后向两次遍历，每个输出都由该层的输入计算。"), {"both-ways"}),
        (code("def my_reach(mask, layers):\n    return mask"), {"reach-check"}),
        (new_markdown_cell("Jane Doe, s77"), set()),
    ],
)
def test_work_in_an_odd_place_is_no_silent_zero(released, grader, added, doubted):
    notebook = Class(released).work(leave=["reach"], positions_report="It works.")
    notebook.cells.append(added)
    _, rebuilt = grader(notebook)
    run = Run({"reach-check": Verdict("Not attempted.")})
    assert review_flags(rebuilt, run).keys() == doubted


def test_unclear_intent_waits_for_a_person_and_their_word_stands(course):
    notebook = course.work(reach="def reach(mask, layers):\n    return mask")
    notebook.cells.append(code(cell(course.work(), "reach").source))
    course.hand_in("below", notebook)
    course.hand_in("two", course.work(reach="def reach(mask, layers):\n    return mask"))
    course.hand_in("two", course.work(), "final.ipynb")
    marks = course.grade()
    assert "below its check" in marks["below"]["flags"][0]
    assert "final.ipynb has another answer" in marks["two"]["flags"][0]
    assert course.totals() == {"below": "", "two": ""}
    course.mark("below", "reach-check", 4)
    course.mark("two", "reach-check", 0)
    edit(course.source, "both-ways", lambda text: text.replace("no passes", "no passes at all"))
    course.grade()
    assert "Graded 2 " in course.said
    assert course.totals() == {"below": "29", "two": "25"}


def test_a_rerun_grades_only_changes_and_keeps_what_people_did(course):
    work = course.work(leave=["reach"], both_ways="At once.")
    for student in ("ann", "bob", "cy"):
        course.hand_in(student, work)
    course.grade()
    for student in ("ann", "bob"):
        course.mark(student, "both-ways", 2, comment="Which experiment?")
        course.mark(student, "reach-check", 1)
    course.run("excuse", UNIT, "cy")
    course.grade()
    assert "Graded 0 " in course.said

    course.hand_in("bob", course.work(leave=["reach"], both_ways="In two passes."))
    assert course.totals() == {"ann": "28", "bob": "", "cy": "EX"} and "changed" in course.said
    course.grade()
    assert "Graded 1 " in course.said
    assert course.totals()["bob"] == "" and "both-ways: It has changed since" in course.said
    assert summary(course.grade("--student", "ANN")) == {"ann": ("graded", 25)}
    assert "Graded 1 " in course.said and course.totals()["ann"] == "28"
    with course.gradebook() as gradebook:
        assert gradebook.find_grade("both-ways", UNIT, UNIT, "bob").manual_score == 2
        assert gradebook.find_comment("both-ways", UNIT, UNIT, "ann").comment == "Which experiment?"

    course.hand_in("ann", b"{")
    assert summary(course.grade())["ann"] == ("unreadable", None)
    assert course.totals()["ann"] == ""
    with course.gradebook() as gradebook:
        assert gradebook.find_grade("rotary-check", UNIT, UNIT, "ann").auto_score is None


def test_marks_follow_the_classs_tests_and_not_the_installed_ones(course, tmp_path, monkeypatch):
    course.hand_in("ann", course.work(reach=lambda source: f"{source}\nreach.odd = True"))
    course.hand_in("bob", course.work())
    upgraded = shutil.copytree(sandbox.PACKAGES[1], tmp_path / "site" / "minibert_course")
    (upgraded / "checks" / "__init__.py").write_text("raise RuntimeError('the upgraded checks')")
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "PACKAGES", [sandbox.PACKAGES[0], upgraded])
        patch.setenv("PYTHONPATH", str(upgraded.parent))
        assert summary(course.grade()) == {"ann": ("graded", FULL), "bob": ("graded", FULL)}
    course.mark("ann", "both-ways", 3)

    checks = course.source.parent / "checks" / "__init__.py"
    stricter = '    assert not hasattr(answer, "odd")\n    print(f"Passed'
    checks.write_text(checks.read_text("utf-8").replace('    print(f"Passed', stricter), "utf-8")
    assert course.grade()["ann"]["score"] == FULL and "release it again" in course.said
    course.run("release", UNIT)
    assert summary(course.grade()) == {"ann": ("graded", FULL - 4), "bob": ("graded", FULL)}

    notebook = read(course.source)
    cell(notebook, "reach-check").metadata.nbgrader.points = 1
    course.source.write_text(json.dumps(notebook))
    course.run("release", UNIT)
    course.grade()
    assert course.totals() == {"ann": "28", "bob": "26"}

    before = (course.root / "release" / UNIT / FILE).read_bytes()
    course.source.write_text(json.dumps(notebook).replace('"reach-check"', '"renamed"'))
    assert "set its points to 0" in course.refusal("release", UNIT)
    assert (course.root / "release" / UNIT / FILE).read_bytes() == before
