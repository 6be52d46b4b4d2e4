"""Confining students' code to Python and the course's code, with what the system has.

No confinement is trusted until a probe inside it has failed to read a secret and to write outside.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import minibert
import minibert_course
from minibert.errors import MinibertError
from minibert_course.common.files import course_file

SCRATCH_MB = 256
PACKAGES = [Path(str(module.__file__)).resolve().parent for module in (minibert, minibert_course)]
LINUX = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")
MACOS = ("/usr", "/bin", "/System/Library", "/System/Volumes/Preboot", "/opt/homebrew")
KINDS = {"linux": ["bubblewrap", "Landlock"], "darwin": ["sandbox-exec"]}
NOBODY = 65534  # the user and group that own nothing
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
AS_NOBODY += ["--inh-caps=-all", "--no-new-privs"]
NONE_WORKS = (
    "Nothing was graded: this computer cannot confine students' code, which could then read the "
    "solutions and change your files. On Linux install bubblewrap. On Windows grade in WSL, and "
    "anywhere in a container that holds only this class. Or accept the risk with --unconfined."
)
PROBE = """
import os, sys
outside, scratch, *secrets = sys.argv[1:]
def can(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True
can(lambda: open(os.path.join(outside, "written"), "w").close())
leaks = any(can(lambda: open(secret, "rb").read(1)) for secret in secrets)
works = can(lambda: open(os.path.join(scratch, "written"), "w").close())
print("confined" if works and not leaks else "not")
"""


@dataclass(frozen=True)
class Sandbox:
    """`hidden` are folders to keep out even if they lie within something that Python needs."""

    kind: str  # bubblewrap, Landlock, sandbox-exec or user
    hidden: tuple[Path, ...]
    as_nobody: bool = False

    def command(self, given: Path, scratch: Path) -> list[str]:
        """What goes before a program that may read `given`, and write in `scratch` alone."""
        python = [Path(sys.prefix), Path(sys.base_prefix), *libraries()]
        shown = {*map(Path, MACOS if self.kind == "sandbox-exec" else LINUX), *python, *PACKAGES}
        shown |= {given, course_file("course", "syllabus.toml"), *(p.resolve() for p in python)}
        secrets = {course_file(), course_file("assignments"), *(p.resolve() for p in self.hidden)}
        # A secret may lie within something that Python needs, and Python within a secret.
        covered = {s for s in secrets if s.is_dir() and not shown.isdisjoint(s.parents)} - shown
        demote = AS_NOBODY * self.as_nobody
        if self.kind == "bubblewrap":
            return _bubblewrap(shown, covered, scratch, self.as_nobody) + demote
        if self.kind == "Landlock":
            readable = sorted({str(part) for path in shown for part in _around(path, covered)})
            rules = json.dumps({"read": readable, "write": str(scratch), "megabytes": SCRATCH_MB})
            script = Path(__file__).with_name("landlock.py")
            return [*demote, sys.executable, "-I", "-S", str(script), rules]
        if self.kind == "sandbox-exec":
            return [_program("sandbox-exec"), "-p", _seatbelt(shown, covered, scratch)]
        return demote

    def environment(self, given: Path, scratch: Path) -> dict[str, str]:
        """The folders that hold our packages cannot be listed, so Python finds them by links."""
        if not (links := given / ".packages").exists():
            links.mkdir(mode=0o755)
            for package in PACKAGES:
                (links / package.name).symlink_to(package)
        path = os.pathsep.join(map(str, [links, *libraries()]))
        own = {"HOME": str(scratch), "TMPDIR": str(scratch), "USER": "student"}
        return own | {"PATH": os.defpath, "PYTHONPATH": path}

    def holds(self) -> bool:
        """Whether Python runs inside, and can neither read a secret nor write outside."""
        with tempfile.TemporaryDirectory(prefix="minibert-") as name:
            given, scratch, outside = (Path(tempfile.mkdtemp(dir=name)).resolve() for _ in range(3))
            self.open_up(given, scratch)
            (outside / "secret").write_text("planted", encoding="ascii")
            secrets = [outside / "secret", *(s for f in self.hidden for s in f.glob("minibert_*"))]
            probe = [sys.executable, "-I", "-S", "-c", PROBE, outside, scratch, *secrets]
            try:
                said = subprocess.run(
                    [*self.command(given, scratch), *map(str, probe)],
                    capture_output=True,
                    cwd=given,
                ).stdout
            except (FileNotFoundError, PermissionError):  # the system lacks that program
                return False
            return said.strip() == b"confined" and not (outside / "written").exists()

    def open_up(self, given: Path, scratch: Path) -> None:
        """Let the sandbox's user reach these two, which lie side by side."""
        if self.as_nobody:
            for path in (given.parent, given, *given.rglob("*")):
                if not path.is_symlink():
                    path.chmod(0o755)
            os.chown(scratch, NOBODY, NOBODY)


def for_own_code(*hidden: Path) -> Sandbox | None:
    """It needs none. bubblewrap, where there is one, shows it the files that grading will."""
    return found if (found := Sandbox("bubblewrap", hidden)).holds() else None


def require(*hidden: Path) -> Sandbox:
    """The best confinement that holds on this computer."""
    for kind in KINDS.get(sys.platform, []):
        if (found := Sandbox(kind, hidden)).holds():
            return found
    raise MinibertError(NONE_WORKS)


def require_in_container(*hidden: Path) -> Sandbox:
    """Never as root. A container holds one submission, so another user is enough if need be."""
    if os.geteuid() != 0:
        return require(*hidden)
    for kind in (*KINDS["linux"], "user"):
        if (found := Sandbox(kind, hidden, as_nobody=True)).holds():
            return found
    raise MinibertError(
        f"Students' code would run as root, so it was not run. The user nobody must be able to "
        f"start {sys.executable}, and not to read {hidden[0]}."
    )


def libraries() -> list[Path]:
    return [Path(p) for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]


def _program(name: str) -> str:
    """Found on the user's PATH, which the sandbox does not get."""
    return shutil.which(name) or name


def _bubblewrap(shown: set[Path], covered: set[Path], scratch: Path, demoted: bool) -> list[str]:
    line = [_program("bwrap"), "--cap-drop", "ALL", "--new-session", "--as-pid-1"]
    if demoted:  # within a namespace of users, root would only be given another name
        line += [f"--unshare-{what}" for what in ("pid", "net", "ipc", "uts")]
        line += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    else:
        line.append("--unshare-all")
    line += ["--proc", "/proc", "--dev", "/dev"]
    for folder in sorted({above for path in shown for above in path.parents} - {Path("/")}):
        line += ["--dir", str(folder)] * demoted  # or only root could pass through it
    for writable in ("/dev/shm", str(scratch)):
        line += ["--size", str(SCRATCH_MB * 2**20), "--perms", "0777", "--tmpfs", writable]
    for path in sorted(shown | covered):
        line += ["--tmpfs", str(path)] if path in covered else ["--ro-bind-try", *[str(path)] * 2]
    for folder in [*covered, Path("/dev"), Path("/")]:
        line += ["--remount-ro", str(folder)]
    return line


def _around(path: Path, covered: set[Path]) -> Iterator[Path | str]:
    """Landlock can only allow, so a folder with a secret in it is allowed a part at a time."""
    if not any(path in secret.parents for secret in covered):
        yield from [path] * (path not in covered)
        return
    yield f"{path}/"  # its names, and no file's content
    for child in path.iterdir():
        if not child.is_symlink():
            yield from _around(child, covered)


def _seatbelt(shown: set[Path], covered: set[Path], scratch: Path) -> str:
    """A profile for macOS, in which a later rule beats an earlier one."""

    def quoted(paths: Sequence[Path | str], form: str) -> str:
        return " ".join(f"({form} {json.dumps(str(p), ensure_ascii=False)})" for p in paths)

    rules = ["version 1", "deny default", "allow signal (target same-sandbox)"]
    rules.append("allow process-fork process-exec sysctl-read file-read-metadata")
    rules.append(f"allow file-read* {quoted(['/', '/dev/urandom', '/dev/random'], 'literal')}")
    for path in sorted(shown | covered):
        verdict = "deny" if path in covered else "allow"
        rules.append(f"{verdict} file-read* {quoted([path], 'subpath')}")
    rules.append(f"allow file* {quoted([scratch], 'subpath')} {quoted(['/dev/null'], 'literal')}")
    return "".join(f"({rule})" for rule in rules)
