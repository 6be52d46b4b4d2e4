"""Pages for the instructor and for each student."""
