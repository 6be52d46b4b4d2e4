"""The reader of logs against their labels, and a class of 200 logs. Run by hand.

python tests/benchmarks/logs.py [FOLDER]     FOLDER keeps the class, to look at its digest
"""

import random
import resource
import sys
import tempfile
import time
import tomllib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import labelled_logs
from helpers import python
from labelled_logs import LABELS, LOOSE, QUESTIONS, example, read, write_word
from minibert_course.logs.search import for_question

CLASS, LOG = ["-m", "minibert_course", "class"], "06_bert_log"
LOG_SIZE = 15_000  # characters, as in the longest real logs


def accuracy():
    tallies = {f"loose/{it.name}": labelled_logs.tally_of_marks(it) for it in LOOSE.iterdir()}
    tallies |= {it.name: labelled_logs.tally_of_pointers(it) for it in QUESTIONS.iterdir()}
    for name, tally in sorted((tallies | {"examples": labelled_logs.tally_with_no_unit()}).items()):
        print(name, *(f"  {': '.join(kind)} {n}" for kind, n in sorted(tally.items())), sep="\n")


def slowest_question():
    for_question("This loads the encoder, which is not timed.")
    seconds = []
    for it in tomllib.loads((QUESTIONS / "held_out.toml").read_text("utf-8"))["questions"]:
        started = time.perf_counter()
        for_question(f"So, {it['text']}")  # a text that has no vector yet
        seconds.append(time.perf_counter() - started)
    print(f"The slowest of {len(seconds)} questions: {max(seconds):.2f} s")
    return max(seconds)


def student_logs(rng):
    """Another instructor's prompts, or no headings at all, over sentences that no other log has."""
    readings = [read(example(name)) for name in LABELS]
    questions = [question.sentence for reading in readings for question in reading.questions]
    prose = [s.text for reading in readings for it in reading.sections for s in it.own]
    prose = [text for text in prose if text.endswith(".") and " I " not in f" {text}"]
    forms = [r for r in readings if r.under("questions") and r.under("take-away")]

    def unique(sentences, count):
        return [f"{it[:-1]} {rng.randrange(10**4)}{it[-1]}" for it in rng.sample(sentences, count)]

    while True:
        sections, has_prompts = (
            [it for it in rng.choice(forms).sections if it.prompt],
            rng.random() < 0.5,
        )
        lines = []
        for it in sections:
            answer = " ".join(unique(prose, LOG_SIZE // len(sections) // 90))
            answer = "\n".join(unique(questions, 3)) if it.kind == "questions" else answer
            lines += [it.wording * has_prompts, answer * (rng.random() > 0.05), ""]
        for number in (1, 2):
            guess = rng.choice(["tie", f"{rng.choice('AAB')} by {rng.randint(1, 20) / 10}"])
            lines.append(f"Prediction {number}: {guess}")
        yield "\n".join(lines)


def class_of_200(root):
    python(*CLASS, "init", root)
    python(*CLASS, "release", root, LOG)
    for number, text in zip(range(200), student_logs(random.Random(0)), strict=False):
        folder = root / "submitted" / f"student{number:03}" / LOG
        folder.mkdir(parents=True)
        write_word(folder / "log.docx", text)
    seconds = {}
    for command in ("digest", "grade"):
        started = time.perf_counter()
        python(*CLASS, command, root, LOG)
        seconds[command] = round(time.perf_counter() - started, 1)
    assert "200 of 200" in (root / "reports" / "06_bert_digest.html").read_text("utf-8")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"200 logs as Word files, seconds: {seconds}; {peak:.2f} GB")
    return sum(seconds.values()) < 180 and peak < 2


if __name__ == "__main__":
    accuracy()
    with tempfile.TemporaryDirectory() as scratch:
        met = [slowest_question() < 1, class_of_200(Path([*sys.argv[1:], scratch][0]))]
    sys.exit(0 if all(met) else "A target was missed.")
