"""Rosters as people really save them."""

import openpyxl
import pytest

from classes import FULL, UNIT

CLEAN = (
    "id,first_name,last_name,email\n007,Zoë,Müller,zm@example.org\n12,Al,O'Neil,al@example.org\n"
)
STUDENTS = [("007", "Zoë", "Müller", "zm@example.org"), ("12", "Al", "O'Neil", "al@example.org")]


def imported(course, content):
    path = course.root.parent / "roster.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    course.said = course.run("roster", path)
    return students(course)


def students(course):
    with course.gradebook() as gradebook:
        return sorted((s.id, s.first_name, s.last_name, s.email) for s in gradebook.students)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " , ").replace("007", '="007"'),
        "NLP, spring term\n\n" + CLEAN.replace(",", ";").replace("\n12", "\n;;;\n12"),
        CLEAN.replace("id,first_name,last_name,email", "ID,First Name,Surname,E-Mail") + ",,,\n",
        "Email address,Name,Student ID\n"
        'zm@example.org,"Müller, Zoë",007\nal@example.org,Al O\'Neil,12',
        "Matrikelnummer,Vorname,Name,Post\n" + CLEAN.split("\n", 1)[1],
    ],
    ids=range(9),
)
def test_every_spelling_of_a_roster_gives_the_same_students(course, content):
    assert imported(course, content) == STUDENTS


def test_a_workbook_keeps_the_zeros_that_it_displays(course, tmp_path):
    book = openpyxl.Workbook()
    rows = [["Students"], [], ["Last name", "First name", "ID", "Email"]]
    for row in rows + [[last, first, int(id), email] for id, first, last, email in STUDENTS]:
        book.active.append(row)
    book.active["C4"].number_format = "000"
    book.save(tmp_path / "roster.xlsx")
    course.run("roster", tmp_path / "roster.xlsx")
    assert students(course) == STUDENTS


def test_importing_again_updates_and_drops_nobody(course):
    imported(course, CLEAN)
    work = course.hand_in("12", course.work())
    again = "id,name,email\n7,Zoë Müller,zoe@example.org\n30,Al O'Neil,\n"
    assert imported(course, again.replace("zoe@", "zm@"))[:2] == STUDENTS
    assert "Row 3, Al O'Neil (30), was added, but may be Al O'Neil (12)" in course.said
    assert "kept with their work: Al O'Neil (12)" in course.said and work.exists()
    assert imported(course, "ID,Name,Email\n007,Zoë Berg,zb@example.org")[0] == (
        *("007", "Zoë", "Berg", "zb@example.org"),
    )
    assert len(imported(course, "id,name,email\n7,Zoë Berg,new@example.org")) == 3


def test_an_lms_roster_finds_the_students_already_there(course):
    imported(course, CLEAN)
    canvas = (
        "Student,ID,SIS User ID,SIS Login ID,Section\n    Points Possible,,,,\n"
        '"Müller, Zoë",12,007,zm,A\n"O\'Neil, Al",4022,,al,A\n"Student, Test",9,,,A\n'
    )
    assert imported(course, canvas) == STUDENTS
    moodle = "First name,Last name,Email address,Groups\nAl,O'Neil,AL@example.org,Team A\n"
    assert len(imported(course, moodle)) == 2
    assert "Zoë Müller (007) is excused" in course.run("excuse", UNIT, "zm")


def test_two_rows_that_may_be_one_person_are_both_named(course, tmp_path):
    rows = 'id,name\ns1 ,Ann Lee\ns1,Ann Lee\nS1,"Lee, Ann"\ns2,ann lee\n'
    assert [student[0] for student in imported(course, rows)] == ["s1", "s2"]
    assert "Rows 2 and 4, Ann Lee (s1) and Ann Lee (S1), have one id" in course.said
    assert "Rows 2 and 5, Ann Lee (s1) and ann lee (s2), have one name" in course.said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name\ns1,Ann Lee\nS1,Bob Ray", "Rows 2 and 3, Ann Lee (s1) and Bob Ray (S1)"),
        ("id,name\ns0,Cy\n../x,Ann Lee", "row 3: the id '../x' cannot be the name of a folder"),
        ("id,name\ns0,Cy\n,Ann Lee", "row 3: Ann Lee has no id"),
        ("id,name\n1.23E+11,Ann Lee", "rounded the id"),
        ("id,name\n3E+11,Ann Lee", "rounded the id to 3E+11"),
        ("id,name\n1,Cy\nNA,Ann Lee", "row 3: Ann Lee has no id"),
        ("id,name\n1,Cy\n-,Ann Lee", "row 3: Ann Lee has no id"),
        ("id,name\n1,Cy\nGroup B,\n2,Di", "row 3: Group B is unlike the other students"),
        ("name,id\nCy,1\nSubtotal,1\nDi,2", "row 3: Subtotal (1) is unlike"),
        ("id,name\ns1,Cy\ns2,Di\nPrinted 1 Feb,", "row 4: Printed 1 Feb is unlike"),
        ("id,name,email\n1,Ito, Ken", "'Ken' is no email address"),
        ("Username,Name\nkito,Ken\nSection B,", "row 3: Section B is unlike"),
        ("ID\n2041,Ken Ito", "is unlike"),
        ("id,name\n11,Cy\n12,Di\n2,", "row 4: 2 is unlike"),
        ("id,name\n11,Cy\n2026-12-01,Exported by Registrar", "row 3"),
        ("id,name,ID\n1,Cy,2", "two columns called 'id'"),
        ("Name,ID\nIto, Ken,2041", "line 2: the row has more cells"),
        ('ID,Name\n2041,"Ken Ito\n2042,Al Ho\n2043,"Li, Bo"', "line 2: a quotation mark"),
        ("s1,Ann Lee", "no header row with an ID"),
        ("", "no header row"),
        ("id,name\n", "lists no students"),
    ],
)
def test_a_roster_that_is_unclear_is_refused_whole(course, tmp_path, content, message):
    (tmp_path / "roster.csv").write_text(content)
    assert message in course.refusal("roster", tmp_path / "roster.csv")
    assert students(course) == []


def test_what_pandas_and_r_write_is_no_new_student(course):
    rows = "id,name,email\n2041.0,Ken Ito,NA\nNA,Al Ho,al@example.org\n-,-,-\nTotal,2,\n"
    assert [student[0] for student in imported(course, rows)] == ["2041", "al@example.org"]
    assert "id from 'id', email from 'email', name from 'name'." in course.said
    assert "left out row 5, which is a total" in course.said


def test_a_removed_student_keeps_their_work_and_can_come_back(course):
    imported(course, CLEAN)
    work = course.hand_in("12", course.work())
    course.grade()
    assert "Al O'Neil (12) was removed" in course.run("remove", "al@example.org")
    assert "12" not in course.totals() and "12" not in course.grade() and work.exists()
    course.run("remove", "12", "--undo")
    assert course.totals()["12"] == str(FULL)
    course.run("remove", "12")
    imported(course, CLEAN)
    assert "back in the class: 12" in course.said and course.totals()["12"] == str(FULL)


def test_students_who_only_look_odd_are_imported(course):
    rows = "Name;Vorname;ID\nJohnson;John;2041\nHo;Al;aho\nSum;;2042"
    assert [student[:3] for student in imported(course, rows)] == [
        *(("2041", "John", "Johnson"), ("2042", None, "Sum"), ("aho", "Al", "Ho"))
    ]
