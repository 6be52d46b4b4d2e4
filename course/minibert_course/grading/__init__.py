"""Releasing, checking, handing in and grading assignments, on top of nbgrader."""
