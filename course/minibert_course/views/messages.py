"""Errors that are meant for a student's eyes."""


class PlainMessage(Exception):
    """Stops the cell as any error does, but Jupyter shows the message with no traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()
