"""Releasing a unit, and packing the course for students."""
