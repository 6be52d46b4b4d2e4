"""The reader of logs against their labels, and a class of 200 logs. Run by hand.

python tests/benchmarks/logs.py [FOLDER]     FOLDER keeps the class, to look at its digest
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from classes import as_bytes
from helpers import python
from helpers import read as read_notebook
from labelled_logs import LABELS, differences, example, facts_labelled, facts_read, read, write_word
from minibert_course.logs.importing import fill
from minibert_course.logs.source_notebook import log_of

CLASS, LOG = ["-m", "minibert_course", "class"], "06_bert_log"
LOG_SIZE = 15_000  # characters, as in the longest real logs


def accuracy(title, names):
    right, labelled, found = Counter(), Counter(), Counter()
    faultless = 0
    for name in names:
        theirs, ours = facts_labelled(LABELS[name]), facts_read(read(example(name)), LABELS[name])
        for counter, facts in ((right, theirs & ours), (labelled, theirs), (found, ours)):
            counter.update(kind for kind, _ in facts)
        faultless += theirs == ours
    print(f"{title}: {faultless} of {len(names)} files without a fault")
    for kind in sorted(labelled):
        extra = found[kind] - right[kind]
        print(f"  {kind:11} {right[kind]} of {labelled[kind]} found, {extra} extra")


def student_logs(rng):
    """Each is another mix of the examples' answers and questions, under one example's prompts."""
    readings = [read(example(name)) for name in LABELS]
    questions = [question.sentence for reading in readings for question in reading.questions]
    terms = [term for reading in readings for term in reading.terms]
    prose = [
        s.text for r in readings for it in r.sections for p in it.paragraphs for s in p.sentences
    ]
    prose = [text for text in prose if text.endswith(".") and " I " not in f" {text}"]
    forms = [r for r in readings if r.under("questions") and r.under("take-away")]
    while True:
        sections = [it for it in rng.choice(forms).sections if it.prompt]
        lines = []
        for it in sections:
            answer = rng.sample(prose, LOG_SIZE // len(sections) // 90)
            if it.prompt.kind == "questions":
                answer = [f"I do not understand {rng.choice(terms)}.", *rng.sample(questions, 3)]
            lines += [
                it.wording,
                *[("\n" if it.prompt.kind == "questions" else " ").join(answer)]
                * (rng.random() > 0.05),
                "",
            ]
        for number in (1, 2):
            guess = rng.choice(["tie", f"{rng.choice('AAB')} by {rng.randint(1, 20) / 10}"])
            lines.append(f"Prediction {number}: {guess}")
        yield "\n".join(lines)


def class_of_200(root, *, word):
    python(*CLASS, "init", root)
    python(*CLASS, "release", root, LOG)
    blank = read_notebook(root / "release" / LOG / f"{LOG}.ipynb")
    for number, text in zip(range(200), student_logs(random.Random(0)), strict=False):
        folder = root / "submitted" / f"student{number:03}" / LOG
        folder.mkdir(parents=True)
        if word:
            write_word(folder / "log.docx", text)
        else:
            notebook = fill(blank, read(text, log_of(blank)), "log").notebook
            (folder / f"{LOG}.ipynb").write_bytes(as_bytes(notebook))
    seconds = {}
    for command in ("digest", "grade"):
        started = time.perf_counter()
        python(*CLASS, command, root, LOG)
        seconds[command] = round(time.perf_counter() - started, 1)
    assert "200 of 200" in (root / "reports" / "06_bert_digest.html").read_text("utf-8")
    print(f"200 logs as {'Word files' if word else 'notebooks'}, seconds: {seconds}")
    return seconds["digest"]


if __name__ == "__main__":
    accuracy("Written last", [name for name, label in LABELS.items() if "written_last" in label])
    accuracy("All", list(LABELS))
    for name, label in LABELS.items():
        for mended in sorted(set(label.get("misread", [])) - differences(name)):
            print(f"Now read correctly, so take it out of expected.toml: {name}, {mended}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        times = [class_of_200(folder / kind, word=kind == "word") for kind in ("notebooks", "word")]
    assert max(times) < 30
