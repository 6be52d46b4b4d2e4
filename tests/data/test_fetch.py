"""`minibert fetch`, from a mirror of our own; and with --all, from the real sources."""

import hashlib
import re
import shutil
from importlib import import_module

import pytest

import minibert
from helpers import HUB_REFUSED, ROOT, python
from minibert.checkpoints.sources import locate
from minibert_course.data import downloads
from minibert_course.experiments.probing import BERT_BASE

catalogue = import_module("minibert.data.catalogue")


@pytest.fixture
def source(tmp_path, monkeypatch, encoder):
    """A folder with the one data set and the two models that there are to fetch."""
    folder, words = tmp_path / "source", b"some words\n"
    (folder / "toy" / "deep").mkdir(parents=True)
    (folder / "toy" / "deep" / "a.txt").write_bytes(words)
    shutil.copytree(locate("bert-small"), folder / "models" / "owner" / "toy-bert")
    shutil.copytree(encoder, folder, dirs_exist_ok=True)
    checksum, url = hashlib.sha256(words).hexdigest(), "https://example.invalid/a.txt"
    file = catalogue.DataFile(path="deep/a.txt", bytes=2_000_000, sha256=checksum, url=url)
    toy = catalogue.DataSet(name="toy", about="", licence="", credit="", files=(file,))
    for module in (catalogue, downloads):
        monkeypatch.setattr(module, "catalogue", lambda: {"toy": toy})
    monkeypatch.setattr(downloads, "MODEL_MB", {"owner/toy-bert": 10})
    monkeypatch.setenv("MINIBERT_DATA_MIRROR", str(folder))
    return folder


def test_the_shared_folder_serves_with_no_network(source, tmp_path, cli, monkeypatch):
    code, out, _ = cli("fetch", "--to", shared := tmp_path / "lab" / "shared")
    assert code == 0 and "103 MB" in out and re.search(r"toy +2\.0 MB", out)
    (shared / "toy" / "deep" / "a.txt").write_text("damaged")
    assert cli("fetch", "--to", shared)[0] == 0
    shutil.rmtree(source)
    monkeypatch.setenv("MINIBERT_DATA_MIRROR", str(shared))
    assert catalogue.fetch("toy").read_text() == "some words\n"
    assert minibert.load("owner/toy-bert")[0].config == minibert.load("bert-small")[0].config
    assert cli("fetch", "--to", shared)[0] == 0 == cli("fetch")[0]


def test_one_failure_is_named_and_stops_nothing_else(source, tmp_path, cli):
    shutil.rmtree(source / "toy")
    code, _, err = cli("fetch", "--to", tmp_path / "shared")
    assert code == 1 and "toy" in err and "toy-bert" not in err
    assert (tmp_path / "shared" / "models" / "owner" / "toy-bert" / "model.safetensors").exists()


def test_it_lists_every_model_that_a_notebook_downloads():
    text = "".join(path.read_text("utf-8") for path in ROOT.glob("[al]*/**/*.ipynb"))
    named = set(re.findall(r'model_or_stand_in\(\\"([^\\]+)', text))
    assert named | {BERT_BASE} == set(downloads.MODEL_MB)


@pytest.mark.online
@pytest.mark.parametrize("name", downloads.MODEL_MB)
def test_the_stated_sizes_are_the_real_ones(name, online):
    script = f"""
from minibert.errors import UnavailableError
from minibert.checkpoints.sources import locate
try:
    print(sum(file.stat().st_size for file in locate({name!r}).iterdir()) / 1e6)
except UnavailableError:
    pass
"""
    if not (size := python("-c", script, env=online)):
        pytest.skip(f"{HUB_REFUSED} {name}")
    assert float(size) == pytest.approx(downloads.MODEL_MB[name], rel=0.01)
