"""The student's own model: keeping it in models/, and carrying it between computers as a zip."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from minibert.architectures import BERT, architecture_of
from minibert.checkpoints.sources import CODE
from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.common.archives import Entry, entries, write_zip
from minibert_course.common.transaction import transaction

if TYPE_CHECKING:  # torch is slow to import, and adding a release does not need it
    from minibert.training import Corpus
    from minibert_course.workspace.my_model.comparison import Loaded

NAME = "my-bert"
LOSSES = "losses.json"  # of a notebook's run: the parts of a run.json that a model card needs
CHECKPOINT = ("config.json", "model.safetensors", "tokenizer.json", CODE)
FILES = (*CHECKPOINT, "run.json", LOSSES, "loss.png")


def my_model(*, name: str = NAME) -> Path | None:
    """The folder models/`name` of the student's own model, or None if they have trained none."""
    folder = workspace.folder("models") / name
    return folder if folder.is_dir() else None


def load_my_model() -> "Loaded | None":
    """The student's own model and its tokenizer. If that cannot be had, it prints why instead."""
    from minibert.checkpoints.loading import load

    if not (folder := my_model()):
        print(f"There is no models/{NAME} here. Unit 07 trains it.")
        return None
    try:
        return load(folder)
    except MinibertError as error:
        print(f"{NAME} is left out. {error}")
        return None


def keep(models: Path, name: str, write: Callable[[Path], None]) -> str:
    """Have `write` make a folder, and put it at `name`. An earlier model is kept beside it."""
    with transaction(models.parent) as changes:
        write(draft := changes.spare_name())
        old = changes.set_aside(models / name)
        changes.move(draft, models / name)
    earlier = f" The one before is now models/{old.name}." if old else ""
    return f"Saved as models/{name}.{earlier}"


def keep_trained(model: Any, corpus: "Corpus", name: str, records: dict[str, bytes]) -> str:
    """Save a notebook's model as `name`, unless that would put it in a better my-bert's place."""
    from minibert.checkpoints.loading import save

    def write(folder: Path) -> None:
        save(model, corpus.tokenizer, folder)
        for file, content in records.items():
            (folder / file).write_bytes(content)

    models = workspace.folder("models")
    if name != NAME or not (models / NAME).exists():
        return keep(models, name, write)
    spare = _spare_name(models)
    saved = keep(models, spare, write)  # first, since comparing takes seconds
    if reason := _shortcoming(models, (model, corpus.tokenizer), corpus):
        return _passed_over(saved, reason, f'course.choose_my_model("{spare}")')
    saved = keep(models, NAME, write)
    with transaction(models.parent) as changes:
        changes.remove(models / spare)
    return saved


def choose_my_model(name: str) -> None:
    """Make a copy of models/`name` your my-bert, better or not. The one before is kept.

    Raises MinibertError if there is no such folder, or it holds no BERT.
    """
    models = workspace.folder("models")
    if not (name and (models / name).is_dir() and (files := model_in(models / name))):
        there = ", ".join(sorted(path.parent.name for path in models.glob("[!.]*/config.json")))
        raise MinibertError(f"There is no model called {name!r}. You have: {there or 'none'}.")
    print(add(models.parent, models / name, files))


def pack_my_model() -> None:
    """Put the student's model in one file, which `minibert add` installs on another computer."""
    folder = my_model()
    if folder is None:
        print(f"There is no models/{NAME} yet. Train it first.")
        return
    contents = {file.name: file.read() for file in entries(folder) if file.name in FILES}
    write_zip(packed := folder.with_suffix(".zip"), contents)
    print(
        f"Your model is in models/{packed.name} ({packed.stat().st_size / 1e6:.1f} MB). If you "
        f"trained it elsewhere,\ndownload that file into your workspace and run: "
        f"minibert add {packed.name}{' --trust-code' * (CODE in contents)}"
    )


def model_in(source: Path) -> dict[str, Entry]:
    """The files of the model in a zip or folder, however deep. Empty if it holds none."""
    files = {PurePosixPath(file.name): file for file in entries(source)}
    folders = [path.parent for path in files if path.name == "model.safetensors"]
    if len(folders) > 1 and PurePosixPath() not in folders:
        raise MinibertError(f"{source} holds {len(folders)} models. Unpack it, and give one.")
    top = min(folders, key=lambda folder: len(folder.parts), default=None)
    return {name: files[top / name] for name in FILES if top is not None and top / name in files}


def add(root: Path, source: Path, files: dict[str, Entry], *, trust_code: bool = False) -> str:
    """Install `files` as the workspace's my-bert, once they are known to load as a BERT.

    Naming a folder in models/ is choosing it. What comes from elsewhere must be no worse.
    """
    from minibert.checkpoints.code import Code, origin_of
    from minibert.checkpoints.loading import load
    from minibert.checkpoints.trust import is_trusted, note_as_own

    def write(folder: Path) -> None:
        folder.mkdir()
        for name, file in files.items():
            (folder / name).write_bytes(file.read())

    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch, NAME))
        try:
            is_own = CODE in files and is_trusted(Code.of(folder / CODE), root)
            loaded = load(folder, trust_code=trust_code or is_own)
        except MinibertError as error:
            raise MinibertError(str(error).replace(str(folder), str(source))) from error
    if architecture_of(loaded[0].config) is not BERT:  # the lessons look inside it
        raise MinibertError(f"{source} holds a model that is not a BERT. Nothing was changed.")
    if origin := origin_of(loaded[0]):
        note_as_own(origin.code, root)
    models = root / "models"
    chosen = source.is_dir() and source.resolve().parent == models.resolve()
    if chosen or not (reason := _shortcoming(models, loaded, None)):
        return keep(models, NAME, write)
    spare = _spare_name(models)
    return _passed_over(keep(models, spare, write), reason, f'minibert add "{models / spare}"')


def _spare_name(models: Path) -> str:
    names = (f"{NAME}.new-{number}" for number in itertools.count(1))
    return next(name for name in names if not (models / name).exists())


def _shortcoming(models: Path, new: "Loaded", corpus: "Corpus | None") -> str | None:
    """A my-bert that is missing or damaged stands in no model's way."""
    from minibert.checkpoints.loading import load
    from minibert_course.workspace.my_model.comparison import shortcoming

    if not (models / NAME).is_dir():
        return None
    try:
        old = load(models / NAME)
    except MinibertError:
        return None
    return shortcoming(new, old, corpus)


def _passed_over(saved: str, reason: str, command: str) -> str:
    return (
        f"{saved} Your {NAME} stays as it was: {reason}.\n"
        f"To make this one your {NAME} all the same, run: {command}"
    )
