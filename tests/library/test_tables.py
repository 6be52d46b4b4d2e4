"""The one reader of tables: a damaged table gives the clean one's rows, or is refused."""

import csv
import io
import random

import pytest

from minibert import MinibertError
from minibert.data.tables import fold, table_rows
from minibert.data.text_files import read_text

NAMES = {
    "cp1252": ["Zoë Müller", "François Lefèvre", "José Núñez", "Søren Ødegård"],
    "cp1250": ["Łukasz Wójcik", "Jiří Dvořák", "Małgorzata Żółć", "Kateřina Šťastná"],
    "cp1251": ["Иван Петров", "Мария Смирнова", "Алексей Кузнецов", "Ольга Попова"],
    "gbk": ["王小明", "李丽华", "张建国", "刘晓东"],
    "shift_jis": ["山田 太郎", "佐藤 さくら", "鈴木 一郎", "高橋 ひろし"],
    "cp949": ["김민준", "이서연", "박지훈", "최수빈"],
}
HEADER = ["ID", "Name", "Notes"]


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = table_rows(path, lambda cells: len({"id", "name"} & {*map(fold, cells)}), needs="an ID")
    return [[cell.strip() for cell in row.cells] for row in rows]


def written(row, separator=",", **options):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="", **options).writerow(
        row
    )
    return text.getvalue()


@pytest.mark.parametrize("encoding", NAMES)
@pytest.mark.parametrize("in_ascii", [0, 300])
def test_what_excel_saves_in_each_part_of_the_world(tmp_path, encoding, in_ascii):
    names = ["Ann Lee"] * in_ascii + NAMES[encoding]
    rows = [HEADER, *([str(2000 + n), name, ""] for n, name in enumerate(names))]
    for saved in (encoding, "utf-8", "utf-8-sig", "utf-16", "utf-16-le"):
        assert read(tmp_path / "a.csv", "\r\n".join(map(written, rows)).encode(saved)) == rows


@pytest.mark.parametrize("text", ["José Muñoz\nAna Peña\nInés Núñez", "Gruß… schön", "Niccolò"])
def test_a_few_western_names_stay_western(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("encoding", NAMES)
def test_a_stray_byte_in_utf_8_garbles_nothing(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("\n".join(NAMES[encoding]).encode() + b"\nRen\xe9 Roy\n")
    with pytest.raises(MinibertError, match="line 5: a character is not in UTF-8"):
        read_text(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Name,ID\nIto, Ken,2041", "line 2: the row has more cells than the header, 3 against 2"),
        ("Name,ID,Notes\nAl,1,late\nIto,Ken,2041,", "line 3: the row has more cells"),
        ("Name,ID,\nAl,1\nIto, Ken,2041", "line 3: the row has more cells"),
        ("ID,Name,Notes\n1,Al,\nKen,late", "line 3: the row has fewer cells"),
        ('ID,Name\n2041,"Ken Ito\n2042,Al Ho\n2043,"Li, Bo"', "line 2: a quotation mark"),
        ('ID,Name\n1,"Two\nlines"\n2041,"Ken Ito\n2042,Al Ho', "line 4: a quotation mark"),
        ('ID,Name\n2041,"Ken Ito\n2042,Al Ho\n2043,Bo Li"', "line 2: quotation marks join 3 lines"),
        ('ID,Name\n1,"Bo\nLi"\n2041,"Ito, Ken\n2042, Al Ho"', "line 4: quotation marks join 2"),
        ("Name,ID,Notes\nIto, Ken,2041", "line 2: a comma with a space after it"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(range(256)) * 9, "not plain text"),
    ],
    ids=range(10),
)
def test_a_table_with_two_readings_is_refused_at_the_line(tmp_path, content, message):
    with pytest.raises(MinibertError, match=message):
        read(tmp_path / "a.csv", content)


def test_cells_may_hold_line_breaks_and_have_spaces_around_their_quotes(tmp_path):
    found = read(tmp_path / "a.csv", 'Name,ID\n"Roses are red,\nviolets, blue",1\n "Li, Bo" , 2\n')
    assert found[1:] == [["Roses are red,\nviolets, blue", "1"], ["Li, Bo", "2"]]


def damaged(rng, rows, separator):
    """The lines of a table with harmless changes, and whether any harmful one was made too."""
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    lines = [written(row, separator, quoting=quoting) for row in rows]
    harm = rng.choice([None, None, None, "more", "fewer", "open", "both", "footer"])
    first, second = sorted(rng.sample(range(1, len(rows)), 2))
    name = rows[0].index("Name")

    def with_name(row, cell):
        cells = [written([x], separator) if x else "" for x in rows[row]]
        lines[row] = separator.join([*cells[:name], *cell, *cells[name + 1 :]])

    if harm == "more":
        with_name(first, ["Ito", rng.choice(["Ken", " Ken"])])
    elif harm == "fewer":
        with_name(first, [])
    elif harm in ("open", "both") and separator != "\t":  # where it is only a character
        with_name(first, ['"Ken Ito'])
        if harm == "both":
            with_name(second, ['Bo Li"'])
    elif harm == "footer":
        lines.append("Printed on 1 February")
    if rng.random() < 0.3:
        lines.insert(rng.randint(1, len(lines)), rng.choice(["", separator * 2, lines[0]]))
    if rng.random() < 0.3:
        lines.append(separator.join(["Total", str(len(rows) - 1), ""]))
    title = rng.choice([[], ["NLP, spring; term 2", ""], [f"Students{separator * 2}"], ['"Odd']])
    return [*title, *lines], harm


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_table_is_the_clean_one_or_is_refused(tmp_path, seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(100):
        encoding, order = rng.choice(sorted(NAMES)), rng.sample(range(3), 3)
        names = [*NAMES[encoding], "Li, Bo", 'Al "Bud" Ho', "a;b|c"]
        rows = [[str(2041 + n), it, rng.choice(["", "late"])] for n, it in enumerate(names)]
        rng.shuffle(rows)
        rows = [[row[column] for column in order] for row in [HEADER, *rows]]
        lines, harm = damaged(rng, rows, rng.choice(",;\t|"))
        saved = rng.choice([encoding, "utf-8", "utf-8-sig", "utf-16"])
        content = rng.choice(["\n", "\r\n", "\r"]).join(lines).encode(saved)
        try:
            assert read(tmp_path / "a.csv", content) == rows, content
            outcomes.add("clean")
        except MinibertError as error:
            assert harm and "line" in str(error), (error, content)
            outcomes.add("refused")
    assert outcomes == {"clean", "refused"}
