"""What every command line shares: common options, and how errors and logs are shown."""

import io
import logging
import os
import sys
from collections import Counter
from typing import Annotated

import typer
from typer import Argument, Option

from minibert.errors import MinibertError, file_trouble

ModelName = Annotated[
    str,
    Argument(metavar="MODEL", help="A course checkpoint (bert-small), a folder, or a Hub name."),
]
DeviceName = Annotated[
    str | None, Option(help="cpu, cuda or mps. Default: MINIBERT_DEVICE, or else the best found.")
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Let the code in the model's folder run. Read it first.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def run_app(commands: typer.Typer) -> None:
    """Run a command line, and show bad input as one message with no traceback."""
    if sys.getfilesystemencoding() == "ascii":  # torch could not load from a folder with an accent
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack some token's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler, told = logging.getLogger("minibert"), logging.StreamHandler(), Counter[str]()

    def is_new(record: logging.LogRecord) -> bool:  # a file may be read twice
        told.update([record.getMessage()])
        return told[record.getMessage()] == 1

    handler.addFilter(is_new)
    log.addHandler(handler)
    log.setLevel(logging.INFO)  # readers say what they took a file and its columns for
    try:
        commands(prog_name="minibert")
    except MinibertError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {file_trouble(error)}")
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
