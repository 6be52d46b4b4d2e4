"""One notebook in, one result out: `grading.grade`. The rest repairs, confines and runs it."""
