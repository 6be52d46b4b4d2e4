"""JupyterLab as `minibert` starts it, with nothing activated, in a real browser."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import Error, expect, sync_playwright

PATIENCE_MS = 180_000  # only a limit for a hang; nothing here is timed


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("chromium-browser")
        choices = (
            [{"executable_path": found}]
            if found
            else [{"channel": "chrome"}, {"channel": "msedge"}]
        )
        for choice in choices:
            try:
                browser = playwright.chromium.launch(args=["--no-proxy-server"], **choice)
                break
            except Error:
                continue
        else:
            pytest.skip("needs Chromium, Chrome or Edge")
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        yield page
        browser.close()


@contextmanager
def serving(page, tmp_path, *arguments):
    """Run a command that starts JupyterLab, and open `page` at the address that it gives."""
    runtime, scripts = tmp_path / "runtime", sysconfig.get_path("scripts")
    path = os.pathsep.join(p for p in os.environ["PATH"].split(os.pathsep) if p != scripts)
    environment = os.environ | {"PATH": path, "JUPYTER_RUNTIME_DIR": str(runtime)}
    environment["JUPYTERLAB_WORKSPACES_DIR"] = str(tmp_path / "layouts")
    command = [sys.executable, "-m", "minibert_course", *arguments]
    command += ["--no-browser", "--ip=127.0.0.1"]
    with (tmp_path / "lab.log").open("w") as log:
        server = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
    try:
        while "is running at" not in (tmp_path / "lab.log").read_text(errors="replace"):
            assert server.poll() is None, (tmp_path / "lab.log").read_text(errors="replace")
            time.sleep(0.2)
        info = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        page.goto(f"http://127.0.0.1:{info['port']}/?token={info['token']}")
        yield
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


@pytest.fixture
def lab(page, tmp_path):
    """The workspace of a running JupyterLab."""
    with serving(page, tmp_path, "lab", tmp_path / "l'été work"):
        yield tmp_path / "l'été work"


@pytest.fixture
def formgrader(page, tmp_path):
    return lambda root: serving(page, tmp_path, "class", "mark", root)
