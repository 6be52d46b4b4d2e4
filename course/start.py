"""Set up minibert and open it. This needs Python 3.11 or later, and nothing else.

    python course/start.py          set up, then open JupyterLab on ./workspace
    python course/start.py setup    set up, and stop
    python course/start.py test     set up, then run the tests

`test --all` adds the tests that install or download. Other options go to JupyterLab or pytest.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CONSTRAINTS = ROOT / "course" / "constraints.txt"
STAMP = VENV / "minibert-setup.json"
BUNDLE = ROOT / "assignments" / "minibert_bundle.json"
IS_BUNDLE = BUNDLE.exists()  # a class made it: no tests
TORCH_INDEX = "https://download.pytorch.org/whl"


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this is the message for those who run an older one
        sys.exit("minibert needs Python 3.11 or later. Install it from https://www.python.org.")
    command, options = "lab", arguments
    if arguments and not arguments[0].startswith("-"):
        command, options = arguments[0], arguments[1:]
    if {"-h", "--help"} & set(arguments):
        print(__doc__)
        return 0
    if command not in ("lab", "setup", "test"):
        sys.exit(f"There is no command {command!r}. Give none, or setup, or test.")
    if command == "test" and IS_BUNDLE:
        sys.exit(
            "A class's bundle has no tests, since they hold solutions. To look over the "
            "installation, start the course and run the last cell of its first page."
        )
    try:
        set_up()
    except KeyboardInterrupt:
        sys.exit("\nSet-up was stopped. Run the same command again, and it will carry on.")
    if command == "setup":
        print("minibert is set up. Open it with: python course/start.py")
        return 0
    # Ctrl-C is now for the child, which shuts down in its own time.
    signal.signal(signal.SIGINT, lambda *_: None)
    if command == "test":
        side_by_side = ["--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]
        return run("-m", "pytest", *side_by_side, *options)
    return run("-m", "minibert_course", "lab", "workspace", *options)


def set_up() -> None:
    """Install what is missing. The stamp is completed last, so a broken-off run is noticed."""
    set_aside_old_modules()
    wanted = {"folder": os.fsencode(ROOT).hex(), "requirements": requirements_hash()}
    stamp = json.loads(STAMP.read_bytes() or "{}") if STAMP.exists() else {}
    if stamp == wanted and PYTHON.exists():
        return
    make_paths_relative()
    moved = stamp.get("folder", wanted["folder"]) != wanted["folder"]
    if moved or not PYTHON.exists() or run("-c", "import pip._internal.cli.main", quiet=True):
        make_environment()
    STAMP.write_text(json.dumps({"folder": wanted["folder"]}), encoding="ascii")
    forget_half_installed_packages()
    print("Installing minibert. The first time, this takes several minutes.", flush=True)
    if not install(pinned=True):
        print(
            "The tested versions could not be installed here. Trying the newest ones.", flush=True
        )
        if not install(pinned=False):
            sys.exit(
                "The installation failed; pip's reason is above. Check the network and the free "
                "disk space, then run the same command again."
            )
    print("Fetching the sentence encoder, which reads logs and questions (91 MB).", flush=True)
    run("-m", "minibert_course", "fetch", "--encoder")  # it says so if it fails; the course runs
    STAMP.write_text(json.dumps(wanted), encoding="ascii")


def set_aside_old_modules() -> None:
    """A bundle unzipped over an older one leaves that one's modules, and checks would load them."""
    listed = json.loads(BUNDLE.read_bytes()).get("modules") if IS_BUNDLE else None
    if not listed:
        return
    for package in ("minibert", "course/minibert_course"):
        for path in list((ROOT / package).rglob("*.py")):
            if path.relative_to(ROOT).as_posix() not in listed:
                path.replace(path.with_suffix(".py.old"))


def requirements_hash() -> str:
    content = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    return hashlib.sha256(content).hexdigest()


def make_environment() -> None:
    print("Making a Python environment in .venv", flush=True)
    if run("-m", "venv", "--clear", VENV.name, python=Path(sys.executable)):
        sys.exit(
            "Python could not make the environment. Check that you can write to this folder. "
            "On Debian or Ubuntu, install the package python3-venv."
        )


def install(*, pinned: bool) -> bool:
    """Install torch first, because the build that suits this computer may not be PyPI's."""
    pins = ["--constraint", str(CONSTRAINTS.relative_to(ROOT))] if pinned else []
    torch = tested_torch() if pinned else "torch"
    build = cuda_build()
    if build:
        exact = f"{torch}+{build}" if pinned else torch
        if pip(exact, "--extra-index-url", f"{TORCH_INDEX}/{build}"):
            return install_course(pins)
        print("torch's CUDA build could not be had; `minibert doctor` will say what to do.")
    # For Linux, PyPI's torch brings gigabytes of CUDA libraries that are no use without a card.
    small = ["--extra-index-url", f"{TORCH_INDEX}/cpu"] if sys.platform == "linux" else []
    return pip(torch, "--no-deps", *([] if build else small)) and install_course(pins)


def install_course(pins: list[str]) -> bool:
    try:
        return pip("--editable", ".[data]" if IS_BUNDLE else ".[data,test]", *pins)
    finally:
        make_paths_relative()


def tested_torch() -> str:
    lines = CONSTRAINTS.read_text(encoding="utf-8").splitlines()
    return next(line for line in lines if line.startswith("torch=="))


def cuda_build() -> str | None:
    """The name of the torch build for this computer's NVIDIA card, if it has one."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    query = [tool, "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, check=False).stdout
    try:
        driver, capability = answer.decode("ascii").splitlines()[0].split(",")
        # CUDA 13 needs a recent driver, and dropped the cards before Turing.
        return "cu130" if int(driver.split(".")[0]) >= 580 and float(capability) >= 7.5 else "cu126"
    except (ValueError, IndexError):  # no card, or a driver too old to answer
        return None


def site_packages() -> Path:
    base = {"base": str(VENV), "platbase": str(VENV)}
    return Path(sysconfig.get_path("purelib", scheme="venv", vars=base))


def make_paths_relative() -> None:
    """Python reads .pth files in the locale's encoding, so an accent there can crash it."""
    for file in site_packages().glob("*minibert_course.pth"):
        paths = [os.path.relpath(folder, file.parent) for folder in (ROOT, ROOT / "course")]
        file.write_text("\n".join(paths) + "\n", encoding="ascii")


def forget_half_installed_packages() -> None:
    """pip writes INSTALLER nearly last, yet takes a package without one to be installed."""
    for record in site_packages().glob("*.dist-info"):
        if not (record / "INSTALLER").exists():
            shutil.rmtree(record)


def pip(*arguments: str) -> bool:
    # Wheels only: students have no compiler, and a failed build takes minutes to say so.
    options = ["--disable-pip-version-check", "--only-binary=:all:", "--retries=2"]
    return run("-m", "pip", "install", *options, *arguments) == 0


def run(*arguments: str, python: Path = PYTHON, quiet: bool = False) -> int:
    """Run Python in the checkout, with UTF-8 whatever the locale."""
    environment = os.environ | {"PYTHONUTF8": "1"}
    command = [str(python), *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=quiet).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
