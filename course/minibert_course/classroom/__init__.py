"""An instructor's term, from the roster to the file of marks, on top of nbgrader."""
