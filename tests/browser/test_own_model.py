"""From solved assignments to a model that is pre-trained, fine-tuned, shown and probed."""

import nbformat
from playwright.sync_api import expect

from browser.conftest import serving
from browser.in_lab import Lab, has_run, opened, run, scroll_to
from helpers import edit, read, solve
from minibert_course.common.syllabus import find_unit

MARK = "    if 'NBGRADER_EXECUTION' not in os.environ:\n        pathlib.Path({!r}).touch()\n"
PROBE = "!minibert probe models/my-bert --treebank trees.conllu"
TREE = "1\tthe\t_\tDET\t_\t_\t2\tdet\t_\t_\n2\tcat\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"


def test_a_mark_in_the_students_attention_runs_at_every_stage(page, workspace, tmp_path):
    for unit in map(find_unit, ("04", "06")):
        solve(unit.assignment, unit)
    mark = tmp_path / "mark"
    marked = f"{MARK.format(str(mark))}    scores ="
    imports = "import os, pathlib\n"
    edit(
        find_unit("04").assignment,
        "attention",
        lambda it: imports + it.replace("    scores =", marked, 1),
    )
    probing = read(find_unit("09").lesson)
    probing.cells.append(nbformat.v4.new_code_cell(PROBE))
    nbformat.write(probing, find_unit("09").lesson)
    (workspace / "lessons" / "trees.conllu").write_text(TREE)

    def begin(number):
        lab.clear()
        lab.open(find_unit(number).lesson)
        opened(page, f"{number} · ")
        expect(run(page, "course.setup()")).to_contain_text("Ready")

    def stage(source, wanted):
        run(page, source)
        lab.wait_for(lambda: has_run(page, source))
        output = scroll_to(page, source).locator(".jp-OutputArea")
        expect(output).to_contain_text(wanted)
        output.screenshot(path=tmp_path / f"{len(list(tmp_path.glob('*.png')))}.png")
        mark.unlink()  # which fails unless their function ran

    with serving(tmp_path, "lab", workspace) as (address, token):
        lab = Lab(page, workspace, address, token)
        begin("07")
        stage("course.start_pretraining", "yours: attention, MultiHeadAttention, Embeddings")
        stage("course.finish_pretraining", "Saved as models/my-bert.")
        assert str(mark) in (workspace / "models" / "my-bert" / "model.py").read_text("utf-8")
        begin("08")
        stage("course.load_my_model()", "my-bert")
        stage("course.write_model_card", "I wrote these parts of its code: attention")
        begin("09")
        stage(PROBE, "det")
        lab.require_no_fault()
