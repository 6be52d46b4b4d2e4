import nbformat
from playwright.sync_api import expect

import minibert
from browser.in_lab import notebook, opened, run, until

TRAINING = """import os, time
from pathlib import Path
from minibert.data import read_documents
from minibert.training import Pretraining, prepare
from minibert_course import notebook as course

def held_up(descriptor):
    Path("saving").touch()
    while not Path("clicked").exists():
        time.sleep(0.1)

task = Pretraining(prepare(read_documents([{text!r}]), vocab_size=99), length=16)
with course.training_run(task.new_model(width=16), task, name="stopped") as log:
    log(4.0)
    os.fsync = held_up
    print("Under way", flush=True)
    while True:
        time.sleep(0.1)"""


def test_more_clicks_on_stop_do_not_break_off_the_save(page, lab, text_file):
    path = lab.root / "stopping.ipynb"
    work = nbformat.read(lab.root / "start_here.ipynb", as_version=4)
    work.cells[1].source = TRAINING.format(text=str(text_file))
    nbformat.write(work, path)
    lab.open(path.relative_to(lab.root))
    opened(page, "Welcome to minibert")
    output = run(page, "course.training_run")
    expect(output).to_contain_text("Under way")
    stop = notebook(page).locator('[data-command="notebook:interrupt-kernel"]')
    stop.dblclick()
    until((lab.root / "saving").exists, page)
    with page.expect_response(lambda it: "/interrupt" in it.url):
        stop.click()
    (lab.root / "clicked").touch()
    expect(output).to_contain_text("Saved as models/stopped.")
    expect(output).to_contain_text("You stopped training after 1 steps.")
    assert minibert.load(lab.root / "models" / "stopped")[0].config.width == 16
