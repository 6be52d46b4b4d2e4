"""Running a student's cells, in a process of their own and within limits."""
