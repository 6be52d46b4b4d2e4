"""For a lone notebook on a host such as Colab or Kaggle, which has its own torch and Jupyter.

A notebook's first cell installs the package without its requirements, and then calls `prepare`.
So this module imports nothing that a Jupyter host may lack.
"""

import importlib
import os
import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from minibert.errors import MinibertError

__all__ = ["prepare", "save_to"]

# What runs the host's notebooks. Upgrading any of it under a running kernel can break the page.
JUPYTER = (
    *("ipykernel", "ipython", "ipywidgets", "widgetsnbextension", "jupyterlab_widgets"),
    *("jupyterlab", "notebook", "jupyter_server", "jupyter_client", "jupyter_core"),
    *("tornado", "pyzmq", "traitlets"),
)
WORKSPACE_MARKER = ".minibert.json"  # its own module cannot be imported before the installation
FOR_WORKSPACES = ("jupyterlab", "nbval")
# nbgrader asks for a whole new Jupyter. Checking a notebook needs only these of its requirements.
NBGRADER_NEEDS = ("alembic", "nbconvert", "python-dateutil", "sqlalchemy")


def prepare() -> None:
    """Install what the host lacks, and choose the gpu profile if it has a GPU.

    If the zip of a class's release has been uploaded, its checks and handouts are put in place.
    A profile that is already set stays. In a workspace, or in grading, this does nothing.
    Raises MinibertError if pip fails, or the host's torch cannot run on its GPU.
    """
    if "NBGRADER_EXECUTION" in os.environ or any(
        (folder / WORKSPACE_MARKER).is_file() for folder in (Path.cwd(), *Path.cwd().parents)
    ):
        return
    if not all(map(_serves, _requirements())):
        # The gpu profile's corpus is read by the `data` extra.
        _install(_requirements(extra="data"))
    if any(Path.cwd().glob("*.zip")):
        from minibert_course.workspace.releases import take_up_release  # only once it is installed

        take_up_release(Path.cwd())
    if _has_gpu():
        os.environ.setdefault("MINIBERT_PROFILE", "gpu")


def save_to(folder: str) -> None:
    """Work in `folder`, on a mounted drive, so that models outlast the host. "" changes nothing."""
    if not folder.strip():
        return
    path = Path(folder.strip()).expanduser().resolve()
    if not path.parent.is_dir():
        raise MinibertError(f"There is no folder {path.parent}. Mount your drive first.")
    path.mkdir(exist_ok=True)
    os.chdir(path)
    from minibert.checkpoints.trust import take_up_list  # only once it is installed

    take_up_list(path)  # so that a new machine runs the code that was trained here
    print(f"Models will be saved under {path}.")


def _requirements(*, extra: str = "") -> list[Requirement]:
    return [
        need
        for need in map(Requirement, metadata.requires("minibert-course") or [])
        if need.name not in FOR_WORKSPACES
        and (not need.marker or need.marker.evaluate({"extra": extra}))
    ]


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _serves(need: Requirement) -> bool:
    version = _version(need.name)
    return bool(version and (need.name in JUPYTER or need.specifier.contains(version, True)))


def _install(needs: list[Requirement]) -> None:
    print("Installing what the course needs. This takes a minute or two.", flush=True)
    # All of them, or pip may upgrade a library past what one that the host has can work with.
    # Without its marker, or pip would pass over what belongs to an extra.
    asked = {
        need.name: f"{need.name}{need.specifier}"
        for need in needs
        if not (need.name in JUPYTER and _serves(need))
    }
    nbgrader = asked.pop("nbgrader", None)
    kept = [*JUPYTER, *(need.name for need in needs if need.name == "torch" and _serves(need))]
    with tempfile.TemporaryDirectory() as scratch:
        pins = Path(scratch, "host.txt")
        pins.write_text("".join(f"{name}=={_version(name)}\n" for name in kept if _version(name)))
        _pip("--constraint", str(pins), *asked.values(), *NBGRADER_NEEDS)
    if nbgrader:
        _pip("--no-deps", nbgrader)
    importlib.invalidate_caches()
    print("Installed. If the next cell fails to import, restart the kernel and run both again.")


def _pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise MinibertError(
            f"{done.stderr[-2000:]}\nThe installation failed; pip's reason is above. "
            "On Kaggle, turn on Internet in the notebook's settings. Then run this cell again."
        )


def _has_gpu() -> bool:
    import torch

    if not torch.cuda.is_available() or os.environ.get("MINIBERT_DEVICE") == "cpu":
        return False
    # A build runs on the generations that it lists, and by compiling on later ones.
    built_for = [int(re.sub(r"\D", "", name)) // 10 for name in torch.cuda.get_arch_list()]
    if built_for and torch.cuda.get_device_capability()[0] < min(built_for):
        raise MinibertError(
            f"This host's torch has no code for its GPU, the {torch.cuda.get_device_name()}. "
            "Choose a T4 or newer: on Kaggle under Settings > Accelerator, and on Colab under "
            "Runtime > Change runtime type. Then run this cell again."
        )
    return True
