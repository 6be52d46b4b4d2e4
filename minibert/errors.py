"""The errors that a user can act on."""


class MinibertError(Exception):
    """Bad input. The message names the cause and the remedy, and commands print it alone."""


class UnavailableError(MinibertError):
    """A download could not be had. Lessons catch this and go on with a stand-in."""
