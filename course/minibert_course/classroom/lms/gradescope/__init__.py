"""An autograder for Gradescope: `building` makes the zip, and `__main__` runs inside it."""
