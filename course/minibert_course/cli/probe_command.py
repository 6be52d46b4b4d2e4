"""`minibert probe` as the course has it: the library's command, and --html."""

import re
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from minibert.cli import AsJson, DeviceName, ModelName, Treebank, TrustCode, WithTrees, print_probed
from minibert.errors import MinibertError


def probe(
    model: ModelName,
    treebank: Treebank = None,
    trees: WithTrees = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a portrait of it, as one web page.")
    ] = None,
    device: DeviceName = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Measure what a BERT's attention heads do, beside baselines."""
    target = _page_path(html, treebank) if html else None
    probed = print_probed(
        model, treebank, trees=trees, device=device, trust_code=trust_code, as_json=as_json
    )
    if target:
        from minibert.utils.folders import write_file
        from minibert_course.views.portrait import portrait

        write_file(target, portrait(probed))
        print(f"Wrote {html}. Open it in a browser.", file=sys.stderr if as_json else sys.stdout)


def _page_path(given: Path, treebank: Path | None) -> Path:
    """Where the page can go. Known before the long work, which a typing error would waste."""
    path = given.expanduser().resolve()
    if treebank and path == treebank.expanduser().resolve():
        raise MinibertError(f"{given} is the treebank. Give --html another name.")
    try:
        if path.exists() and not _is_page(path):
            raise MinibertError(
                f"{given} exists and is no HTML page, so it is kept. Give --html another name."
            )
        if path.exists():
            path.open("ab").close()
        tempfile.NamedTemporaryFile(prefix=f".{path.name}", dir=path.parent).close()
    except OSError as error:
        raise MinibertError(
            f"Cannot write {given}: {error.strerror}. Choose a folder that exists, and is yours."
        ) from error
    return path


def _is_page(path: Path) -> bool:
    """By its content. An empty file has none to lose."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"\Z|\s*<(!doctype html|html)", file.read(1000), flags=re.IGNORECASE))
