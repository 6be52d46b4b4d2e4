import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import pytest

from helpers import FIRST_ENVIRONMENT, python
from minibert import MinibertError
from minibert.data import catalogue, default_documents, fetch
from minibert.errors import UnavailableError

module = import_module("minibert.data.catalogue")
CONTENT = b"some words\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The one file of a data set called "toy", on a server of our own."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "a.txt").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/a.txt"
        file = module.DataFile(
            path="a.txt", bytes=11, sha256=hashlib.sha256(CONTENT).hexdigest(), url=url
        )
        toy = module.DataSet(name="toy", about="", licence="", credit="", files=(file,))
        monkeypatch.setitem(catalogue(), "toy", toy)
        monkeypatch.setenv("MINIBERT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "site" / "a.txt"
        server.shutdown()


def test_a_download_is_kept_and_mended(served):
    path = fetch("toy")
    path.write_bytes(b"some")
    assert fetch("toy").read_bytes() == CONTENT
    served.unlink()
    assert fetch("toy") == path


def test_the_mirror_comes_before_the_network(served, tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "a.txt").write_bytes(CONTENT)
    monkeypatch.setenv("MINIBERT_DATA_MIRROR", str(tmp_path))
    assert fetch("toy") == tmp_path / "toy" / "a.txt"


def test_a_changed_file_or_a_dead_link_is_named_and_not_kept(served, tmp_path):
    served.write_bytes(b"<html>moved</html>")
    with pytest.raises(UnavailableError, match="does not match the catalogue's checksum"):
        fetch("toy")
    served.unlink()
    with pytest.raises(UnavailableError, match=r"could not be downloaded.*MINIBERT_DATA_MIRROR"):
        fetch("toy")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(MinibertError, match="wikitext2"):
        fetch("wikitext")
    with pytest.raises(MinibertError, match=r"valid\.txt"):
        fetch("wikitext2")


def test_every_set_has_its_licence_credit_and_checksums():
    for data in catalogue().values():
        assert data.licence and data.credit and data.non_commercial == ("-NC" in data.licence)
        assert all(
            len(f.sha256) == 64 and (data.wheel or f.url.startswith("https://")) for f in data.files
        )


def test_the_default_corpus_is_reviews_and_speeches_only():
    documents = default_documents()
    assert len(documents) == 25_000 + 249
    assert not any("<br />" in document for document in documents)


FETCH_ALL = """
from minibert.data import catalogue, fetch
from minibert.errors import UnavailableError
try:
    for data in catalogue().values():
        for file in data.files:
            path = fetch(data.name, file=file.path)
            print(path.is_dir() or path.stat().st_size == file.bytes)
except UnavailableError as error:
    print(error)
"""


@pytest.mark.online
def test_every_file_of_the_catalogue_can_be_had(online):
    lines = python("-c", FETCH_ALL, env=online).splitlines()
    if "could not be downloaded" in lines[-1] and "MINIBERT_DATA_MIRROR" not in FIRST_ENVIRONMENT:
        pytest.skip(lines[-1])
    assert lines == ["True"] * sum(len(data.files) for data in catalogue().values())
