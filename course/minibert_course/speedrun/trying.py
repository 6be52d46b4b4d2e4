"""A student's own run of an entry, saved in a folder."""

from contextlib import suppress
from pathlib import Path

from minibert.errors import MinibertError
from minibert.training import open_corpus
from minibert.utils.folders import new_folder, write_file, write_json
from minibert_course.autograde.kernels import sandbox
from minibert_course.speedrun import ENTRIES, referee
from minibert_course.speedrun.results import FILE, Result, curves_png


def try_entry(file: Path | None, out: Path, *, seed: int, progress: bool) -> tuple[Result, bool]:
    """With no `file`, the course's record. Also says whether it ran in a sandbox."""
    confined = None
    with suppress(MinibertError):  # one's own code needs no sandbox, but a class's run will have it
        confined = sandbox.require(*referee.off_limits())
    with new_folder(out) as draft:
        try:
            referee.require_small(file.stat().st_size if file else 0)
            source = (file or ENTRIES / "record.py").read_bytes()
            corpus = open_corpus(progress=progress)
            result = referee.speedrun(source, corpus, referee.RULES, confined, seed=seed)
        except referee.Disqualified as reason:
            raise MinibertError(f"{file or 'The record'} has no score. {reason}") from None
        write_json(draft / FILE, result.stored())
        write_file(draft / "entry.py", source)
        write_file(draft / "loss.png", curves_png({f"seed {seed}": result.curve}))
    return result, bool(confined)
