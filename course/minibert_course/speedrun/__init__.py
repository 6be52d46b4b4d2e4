"""A contest: the lowest held-out masked loss, from random weights, on a fixed budget."""

from importlib.resources import files

ENTRIES = files("minibert_course.speedrun.entries")
