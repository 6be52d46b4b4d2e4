"""Leading nbgrader's own commands and formgrader's buttons to ours."""
