"""Autograding a class, and writing the marks to the gradebook."""
