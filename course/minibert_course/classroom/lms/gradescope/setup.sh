#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image in which every submission is graded.
set -euo pipefail
root="${AUTOGRADER_ROOT:-/autograder}"
home="$root/minibert"
umask 022

export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get install --yes --no-install-recommends bubblewrap ca-certificates python3-pip python3-venv

mkdir -p "$home"
cp -R "$root/source/minibert-course" "$home/"

# Ubuntu 22.04 has Python 3.10. uv fetches 3.11, the version that the pins were tested with.
python=python3
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    python3 -m pip install --target "$home/uv" uv
    UV_PYTHON_INSTALL_DIR="$home/python" "$home/uv/bin/uv" venv --python 3.11 "$home/first"
    python="$home/first/bin/python"
fi
PIP_NO_CACHE_DIR=1 "$python" "$home/minibert-course/course/start.py" setup
chmod -R a+rX "$home"
chmod go= "$root/source"

# A broken installation fails the build, and not a student.
"$home/minibert-course/.venv/bin/python" -P -m minibert_course.classroom.lms.gradescope "$root" --try-out
