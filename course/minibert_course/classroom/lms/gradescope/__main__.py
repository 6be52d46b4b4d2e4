"""Grade the submission under Gradescope's folder or, with --try-out, only start a kernel."""

import sys
from pathlib import Path

from minibert.utils.folders import write_json
from minibert_course.classroom.lms.gradescope.results import Autograder

if __name__ == "__main__":
    root = Path(sys.argv[1])
    autograder = Autograder(root / "source")
    if "--try-out" in sys.argv[2:]:
        with autograder.launcher() as launcher, launcher.kernel():
            print("The checks load.")
    else:
        write_json(root / "results" / "results.json", autograder.results(root / "submission"))
