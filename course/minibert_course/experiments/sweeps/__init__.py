"""Each unit's experiments that are too long for a lesson, and their recorded results."""
