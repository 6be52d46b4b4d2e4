"""A model that a user's own file builds: trained, stored, trusted, tuned, probed and exported."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from torch import nn

import minibert
from helpers import python
from minibert import MinibertError
from minibert.analysis import disabled, text_vectors
from minibert.tasks import finetune, load_tuned, save_tuned, task_model
from minibert.training import Pretraining, guards, untrained
from toy_tasks import toy_task

EXTRA_LAYER = """
import pathlib
from dataclasses import replace
import torch
from torch import nn
import minibert
from minibert.encoder import ModelOutput

pathlib.Path({mark!r}).touch()

class Mine(minibert.Bert):
    def __init__(self, config):
        super().__init__(config)
        self.mix = nn.Conv1d(config.width, config.width, 3, padding=1)
        self.register_buffer("order", torch.arange(config.width).flip(0))
        self.register_buffer("scale", torch.linspace(0.5, 1.5, config.width), persistent=False)

    def forward(self, input_ids, **options):
        out = super().forward(input_ids, **options)
        x = out.last_hidden_state
        x = x + self.scale * self.mix(x.mT).mT[..., self.order]
        return replace(out, hidden_states=(*out.hidden_states[:-1], x))

def build(config):
    return Mine(replace(config, layers=config.layers + 1))
"""
NO_BERT_INSIDE = """
from torch import nn
from minibert.encoder import ModelOutput

class Bag(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.words = nn.Embedding(config.vocab_size, config.width)
        self.scores = nn.Linear(config.width, config.vocab_size, bias=False)
        self.scores.weight = self.words.weight

    def forward(self, input_ids, attention_mask=None, token_type_ids=None):
        x = self.words(input_ids)
        return ModelOutput((x, x + x.roll(1, dims=1)))

    def token_logits(self, states):
        return self.scores(states)

build = Bag
"""
PLAIN = "import minibert\nbuild = minibert.Bert\n"
SHAPE = ["--width", 32, "--layers", 1, "--vocab", 300, "--length", 24, "--batch-size", 4]
TREE = "1\tthe\t_\tDET\t_\t_\t2\tdet\t_\t_\n2\tcat\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"
only_bert = pytest.mark.parametrize("tiny", ["bert"], indirect=True)


@pytest.fixture
def mark(tmp_path, monkeypatch):
    """The file that mine.py touches when it runs. Its path makes each test's code different."""
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(EXTRA_LAYER.format(mark=str(tmp_path / "ran")))
    Path("trees.conllu").write_text(TREE * 3)
    rows = (f"{e.text},{e.label}" for e in toy_task("single").train)
    Path("task.csv").write_text("\n".join(["text,label", *rows]))
    return tmp_path / "ran"


@pytest.fixture
def pretrain(cli, mark, text_file):
    def run(out, *more, code="mine.py"):
        options = [*(["--code", code] if code else []), "--corpus", text_file, *SHAPE]
        return cli("pretrain", "--out", out, "--steps", 4, *options, *more)

    return run


def forget_the_code(mark):
    mark.unlink()
    for name in [name for name in sys.modules if name.startswith("minibert_code_")]:
        del sys.modules[name]


def outputs(model, tokenizer):
    out = model.eval()(**tokenizer(["the cat purrs", "the dog"], pairs=["by the barn", "barks"]))
    return out.last_hidden_state, model.token_logits(out.last_hidden_state)


def test_an_extra_layer_survives_a_kill_saving_and_fine_tuning(pretrain, mark, text_file):
    often = "from minibert.training import guards; guards.SECONDS_BETWEEN_SAVES = 0\n"
    command = [sys.executable, "-c", f"{often}import minibert.__main__", "pretrain", "--out", "run"]
    command += ["--code", "mine.py", "--corpus", text_file, "--steps", 120, *SHAPE]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while not Path("run/run.json").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        process.kill()
    assert pretrain("unbroken", "--steps", 120)[0] == 0
    Path("mine.py").unlink()
    forget_the_code(mark)
    code, _, err = pretrain("run", "--steps", 120, "--resume", code=None)
    assert code == 1 and "--trust-code" in err and not mark.exists()
    code, _, err = pretrain("run", "--steps", 120, "--resume", "--trust-code", code=None)
    assert code == 0 and "from step" in err

    model, tokenizer = minibert.load("run", trust_code=True)
    minibert.save(model, tokenizer, "copy")
    for other in ("unbroken", "copy"):
        again = minibert.load(other, trust_code=True)
        assert again[0].config.layers == 2 and again[0].order.dtype == torch.long
        torch.testing.assert_close(outputs(*again), outputs(model, tokenizer), rtol=0, atol=0)
    tuned = finetune(model, tokenizer, task := toy_task("pair"), steps=3)
    assert not torch.equal(tuned.body.mix.weight, model.mix.weight)
    save_tuned(tuned, "tuned")
    assert load_tuned("tuned", trust_code=True).predict(task.test) == tuned.predict(task.test)


def test_no_command_runs_a_folders_code_until_it_is_trusted(pretrain, cli, mark, monkeypatch):
    monkeypatch.setattr("minibert.analysis.scorecard.SENTENCES", 30)
    monkeypatch.setattr("minibert.analysis.scorecard.held_out_sentences", lambda: ["the cat"])
    assert pretrain("run")[0] == 0
    for command in (
        ["fill-mask", "run", "the [MASK] purrs"],
        ["evaluate", "run"],
        ["probe", "run", "--treebank", "trees.conllu"],
        ["finetune", "run", "--task", "task.csv", "--epochs", 1, "--scratch", "--out", "tuned"],
        ["predict", "tuned", "task.csv"],
        ["export", "run", "theirs"],
        ["export", "tuned", "theirs"],
    ):
        forget_the_code(mark)
        code, _, err = cli(*command)
        assert code == 1 and "--trust-code" in err and not mark.exists(), command
        code, _, err = cli(*command, "--trust-code")
        assert mark.exists() and (code, "not BERT" in err) == (command[0] == "export",) * 2, err
    assert not Path("theirs").exists()


def test_only_ones_own_code_needs_no_flag_and_only_in_a_workspace(pretrain, cli, mark, monkeypatch):
    assert pretrain("elsewhere")[0] == 0
    theirs = Path(shutil.copytree("elsewhere", "download/models/theirs"))
    Path("download/.minibert.json").write_text("{}")
    Path("download/.minibert-code").mkdir()
    checksum = minibert.load(theirs, trust_code=True)[0].minibert_origin.code.checksum
    Path("download/.minibert-code", checksum).touch()
    with monkeypatch.context() as patch:
        patch.chdir("download")
        assert "--trust-code" in cli("fill-mask", "models/theirs", "[MASK]")[2]

    Path("work/lessons").mkdir(parents=True)
    Path("work/.minibert.json").write_text("{}")
    assert pretrain("work/models/mine")[0] == 0
    assert "--trust-code" in cli("fill-mask", "elsewhere", "[MASK]")[2]
    monkeypatch.chdir("work/lessons")
    assert cli("fill-mask", "models/mine", "[MASK]")[0] == 0
    assert "There is no folder" in cli("fill-mask", "models/mien", "[MASK]")[2].split(",")[0]
    with Path("../models/mine/model.py").open("a") as file:
        file.write("# changed by someone else\n")
    assert "--trust-code" in cli("fill-mask", "models/mine", "[MASK]")[2]


def test_a_module_with_nothing_of_berts_but_its_inputs_and_outputs(pretrain, cli):
    Path("bag.py").write_text(NO_BERT_INSIDE)
    code, out, err = pretrain("run", code="bag.py")
    assert code == 0 and "Next sentence" not in out, err
    model, tokenizer = minibert.load("run", trust_code=True)
    assert model.scores.weight is model.words.weight
    assert len(minibert.fill_mask(model, tokenizer, "the [MASK]")[0]) == 5
    assert len(text_vectors(untrained(model, local_heads=True), tokenizer, ["the cat"])) > 0
    tuned = finetune(model, tokenizer, task := toy_task("single"), steps=2, unfreeze=True)
    save_tuned(tuned, "tuned")
    assert load_tuned("tuned", trust_code=True).predict(task.test) == tuned.predict(task.test)
    probe = ["probe", "run", "--treebank", "trees.conllu", "--trust-code"]
    assert "output_attentions=True" in cli(*probe)[2]
    with pytest.raises(MinibertError), disabled(model, ["1-1"]):
        pass


def test_two_processes_train_a_users_model_as_one_does(pretrain, text_file):
    options = ["--code", "mine.py", "--corpus", text_file, "--steps", 4, "--precision", "float32"]
    assert pretrain("one", "--precision", "float32")[0] == 0
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    python(
        *torchrun, "--nproc-per-node=2", "-m", "minibert", "pretrain", "--out=two", *options, *SHAPE
    )
    one, two = (json.loads(Path(run, "run.json").read_text()) for run in ("one", "two"))
    torch.testing.assert_close(two["training"], one["training"], rtol=0, atol=1e-2)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def build(config:\n", "SyntaxError"),
        ("x = 1\n", "has no function build"),
        ("def build(config):\n    return config.depth\n", "line 2 (return config.depth)"),
        ("def build(config):\n    pass\n", "gave a NoneType"),
        ("import mine\nbuild = mine.build\n", "imports mine, which lies beside it"),
        ("from torch import nn\nbuild = lambda config: nn.Linear(2, 2)\n", "Bert's inputs"),
        (NO_BERT_INSIDE.replace("self.scores(states)", "states"), "config.vocab_size"),
        (
            NO_BERT_INSIDE.replace("x + x.roll", "self.noise + x.roll").replace(
                "__init__()",
                "__init__(); import time, torch; self.noise = torch.tensor(time.time() % 1)",
            ),
            "no parameter or saved buffer",
        ),
    ],
)
def test_a_file_that_cannot_serve_is_refused_at_once(pretrain, source, message):
    Path("bad.py").write_text(source)
    code, _, err = pretrain("run", code="bad.py")
    assert code == 1 and message in err and not Path("run").exists()


def test_a_run_resumes_only_with_its_own_code(pretrain, monkeypatch):
    monkeypatch.setattr(guards, "SECONDS_BETWEEN_SAVES", 0)
    with monkeypatch.context() as patch:
        patch.setattr("minibert.training.run._Monitor.conclude", lambda _: sys.exit(9))
        assert pretrain("run")[0] == 9
    Path("other.py").write_text(PLAIN)
    assert "was not started with" in pretrain("run", "--resume", code="other.py")[2]
    shutil.copyfile("other.py", "run/model.py")
    assert "has been changed" in pretrain("run", "--resume", "--trust-code", code=None)[2]
    assert pretrain("run", "--resume", code=shutil.move("mine.py", "moved.py"))[0] == 0
    assert Path("run/model.py").read_text() == Path("moved.py").read_text()


class Louder(minibert.Bert):
    def token_logits(self, states):
        return 2 * super().token_logits(states)


def first(model):
    return model.encoder.blocks[0]


CHANGES = {
    "a subclass": lambda model: setattr(model, "__class__", Louder),
    "a layer more": lambda model: model.encoder.blocks.append(copy.deepcopy(first(model))),
    "a layer less": lambda model: model.encoder.blocks.pop(1),
    "an activation": lambda model: setattr(first(model).feed_forward, "activation", torch.relu),
    "a module": lambda model: setattr(first(model), "attention_norm", nn.Identity()),
    "a setting": lambda model: setattr(first(model), "pre_norm", True),
    "a number of heads": lambda model: setattr(first(model).attention, "heads", 1),
    "a limit": lambda model: setattr(model.embeddings.token, "max_norm", 0.1),
    "a hook": lambda model: first(model).register_forward_hook(lambda _, __, out: 2 * out),
    "a method": lambda model: setattr(first(model), "forward", lambda x, **_: x),
    "a size": lambda model: setattr(model, "nsp_head", nn.Linear(24, 3)),
}


@only_bert
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_bert_is_neither_saved_nor_exported_as_a_plain_one(tiny, change, tmp_path):
    model, tokenizer = tiny
    CHANGES[change](model)
    tuned = task_model(model, tokenizer, toy_task("tagging"))
    for write in (minibert.save, minibert.export, lambda _, __, out: save_tuned(tuned, out)):
        with pytest.raises(MinibertError, match=r"not load as itself|compute something else"):
            write(model, tokenizer, tmp_path / "out")
    assert not any(tmp_path.iterdir())


@only_bert
def test_shared_layers_and_another_task_head_are_refused_and_a_note_is_not(tiny, tmp_path):
    model, tokenizer = tiny
    model.note, model.mlm_head = "mine", None
    minibert.save(model, tokenizer, tmp_path / "fine")
    tuned = task_model(model, tokenizer, toy_task("single"))
    tuned.head = nn.Sequential(tuned.head, nn.Tanh())
    with pytest.raises(MinibertError, match="head"):
        save_tuned(tuned, tmp_path / "out")
    model.encoder.blocks[1] = first(model)
    with pytest.raises(MinibertError, match="shared"):
        minibert.save(model, tokenizer, tmp_path / "out")


@only_bert
def test_a_model_made_in_python_is_saved_with_its_file(tiny, mark):
    namespace = {"__name__": "mine"}
    exec(Path("mine.py").read_text().replace("config.layers + 1", "config.layers"), namespace)
    model = namespace["build"](tiny[0].config)
    with pytest.raises(MinibertError, match="not load as itself"):
        minibert.save(model, tiny[1], "saved", code="mine.py")  # which would add a layer
    Path("mine.py").write_text(Path("mine.py").read_text().replace("layers + 1", "layers"))
    minibert.save(model, tiny[1], "saved", code="mine.py")
    assert json.loads(Path("saved/config.json").read_text())["minibert_format"] == 2
    again = minibert.load("saved", trust_code=True)
    torch.testing.assert_close(outputs(*again), outputs(model, tiny[1]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_or_a_missing_pooler_is_no_reason_to_refuse(corpora, mark, dtype):
    task, tokenizer = Pretraining(corpora["bert"], length=24), corpora["bert"].tokenizer
    minibert.save(task.new_model(width=32, code="mine.py").to(dtype), tokenizer, "saved")
    model = task.new_model(width=32).to(dtype)
    model.pooler = None
    minibert.export(model, tokenizer, "theirs")
    assert minibert.load("theirs")[0].pooler is None and Path("saved/model.py").exists()


def test_code_that_builds_an_ordinary_bert_exports(corpora, mark):
    Path("plain.py").write_text(PLAIN)
    model = Pretraining(corpora["bert"], length=24).new_model(width=32, pairs=True, code="plain.py")
    minibert.export(model, tokenizer := corpora["bert"].tokenizer, "theirs")
    inputs = tokenizer("the cat purrs")
    theirs = transformers.AutoModel.from_pretrained("theirs")(**inputs)
    torch.testing.assert_close(theirs[0], model(**inputs).last_hidden_state, atol=1e-4, rtol=0)
