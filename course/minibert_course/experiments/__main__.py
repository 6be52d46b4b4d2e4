"""`python -m minibert_course.experiments NAME`: the only writer of recorded results."""

from minibert.cli import new_app, run_app
from minibert_course.experiments import sweep

app = new_app("Record a sweep.")


@app.command()
def record(name: str) -> None:
    """Run the conditions and seeds that are missing or stale, saving after each."""
    sweep(name).record()


run_app(app)
