"""The errors that a user can act on."""

from collections.abc import Collection


class MinibertError(Exception):
    """Bad input. The message names the cause and the remedy, and commands print it alone."""


class UnavailableError(MinibertError):
    """A download could not be had. Lessons catch this and go on with a stand-in."""


class PlainMessage(Exception):
    """Stops the cell as any error does, but Jupyter shows the message with no traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def file_trouble(error: OSError) -> str:
    return f"{error}. Check the path, its permissions and the free space."


def missing_head(name: str, example: str) -> MinibertError:
    return MinibertError(
        f"This checkpoint was saved without its {name} head. "
        f"Use one that kept its pre-training heads, such as {example}."
    )


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise MinibertError(f"There is no {kind} {name!r}. Choose from {', '.join(choices)}.")
