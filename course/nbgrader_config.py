"""nbgrader's settings for one class. `minibert class init` copies this into the class folder."""

import json
import os
import secrets
from pathlib import Path

c = get_config()
root = Path(__file__).resolve().parent

c.CourseDirectory.root = str(root)
c.CourseDirectory.course_id = "minibert"
# Running a source notebook leaves these beside it, and they must not be released.
c.CourseDirectory.ignore = [".ipynb_checkpoints", "__pycache__", "*.pyc", "hand_in", "models"]

# Seconds for one cell. The first cell imports torch, which is slow on a busy machine.
c.Execute.timeout = 60

# Without these two, a warning on stderr costs a right answer all its marks...
c.IgnorePattern.enabled = True
c.IgnorePattern.pattern = "(?s)."
# ...and tagging a test cell "skip-execution" earns them.
c.Execute.skip_cells_with_tag = secrets.token_hex(16)

# Held-back tests draw their inputs from the class's private seed.
settings = json.loads((root / "minibert_class.json").read_bytes())
os.environ["MINIBERT_CLASS_SEED"] = str(settings["seed"])
