"""An instructor's week, from the roster to the file of marks, on top of nbgrader."""
