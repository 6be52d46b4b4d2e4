"""nbgrader's settings for one class. `minibert class init` copies this into the class folder."""

import json
import os
from pathlib import Path

c = get_config()
root = Path(__file__).resolve().parent

c.CourseDirectory.root = str(root)
c.CourseDirectory.course_id = "minibert"
# Running a source notebook leaves these beside it, and they must not be released.
c.CourseDirectory.ignore = [".ipynb_checkpoints", "__pycache__", "*.pyc", "hand_in", "models"]

# Each unit's weight in the term total, like {"04": 1, "04_log": 0.2, "06": 2}.
# Empty: 1 for each assignment, and 0.25 for each log.
c.Minibert.weights = {}

# Late work loses this share of its points for each day begun. Within the grace it is on time.
c.LatePolicy.percent_per_day = 0
c.LatePolicy.grace_minutes = 1
c.AssignLatePenalties.plugin_class = "minibert_course.plugins.LatePolicy"

# Limits on one submission. The timeout is in seconds, for one cell.
c.Execute.timeout = 60
c.Minibert.memory_mb = 1000
c.Minibert.processes = 32

# Held-back tests draw their inputs from the class's private seed.
settings = json.loads((root / "minibert_class.json").read_bytes())
os.environ["MINIBERT_CLASS_SEED"] = str(settings["seed"])

# nbgrader's own commands and formgrader's buttons do what `minibert class` does.
from minibert_course import plugins  # noqa: E402

plugins.guard(c)
