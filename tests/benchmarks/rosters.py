"""Importing a roster of 2,000 and one of 20,000, new and again. Run by hand."""

import random
import string
import tempfile
import time
from pathlib import Path

from minibert_course.classroom.folder import make_class, opened
from minibert_course.classroom.roster import import_roster

TARGET = 12


def seconds_to_import(size, folder):
    rng = random.Random(size)
    firsts, lasts = (
        ["".join(rng.choices(string.ascii_lowercase, k=6)).title() for _ in range(count)]
        for count in (300, 3000)  # so that some are namesakes
    )
    rows = [
        f"{100_000 + n},{rng.choice(firsts)},{rng.choice(lasts)},s{n}@example.org"
        for n in range(size)
    ]
    (roster := folder / "roster.csv").write_text("\n".join(["ID,First,Last,Email", *rows]))
    make_class(folder / "class")
    for expected in (f"{size} new", f"{size} known"):
        start = time.process_time()
        with opened(folder / "class") as classroom:
            assert expected in import_roster(classroom, roster)[-1]
        yield time.process_time() - start


def fastest_of_three(size):
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(list(seconds_to_import(size, Path(folder))))
    return [min(times) for times in zip(*runs, strict=True)]


if __name__ == "__main__":
    timed = zip(("new", "again"), fastest_of_three(2_000), fastest_of_three(20_000), strict=True)
    for kind, small, large in timed:
        print(
            f"{kind}: {small:.2f} s and {large:.1f} s, {large / small:.1f} times (target {TARGET})"
        )
