"""python landlock.py RULES PROGRAM...: run a program under Linux's Landlock, which needs no root.

RULES is JSON: the paths to `read`, one folder to `write`, and the `megabytes` of its largest file.
Of a path that ends in a slash, only the names can be read. This script imports nothing of ours.
"""

import contextlib
import ctypes
import errno
import json
import os
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # system calls, the same on all processors
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}  # how many there are; later versions have 16
SIGNALS_AND_SOCKETS = 3  # may not leave the sandbox, from version 6
SET_NO_NEW_PRIVS = 38
ABOUT_THE_MACHINE = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu")

# What Landlock leaves open. A local socket can be a way to start any program, as D-Bus is.
REFUSED = "socket io_uring_setup truncate add_key keyctl request_key"
# These would reach any file of the user's. They do nothing, since copying a file calls them.
IGNORED = """chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"""
NEWER_IGNORED = (452, 463, 466)  # fchmodat2, setxattrat and removexattrat, which have no name yet
SECCOMP_ALLOW, SECCOMP_ERRNO = 0x7FFF0000, 0x00050000


def checked(result: int) -> int:
    if result < 0:
        sys.exit(f"Landlock cannot be used: {os.strerror(ctypes.get_errno())}")
    return result


def limit_files(libc: ctypes.CDLL, readable: list[str], writable: str) -> None:
    def call(number: int, *arguments: int | bytes | None) -> int:
        wide = [ctypes.c_long(it) if isinstance(it, int) else it for it in (number, *arguments)]
        return checked(libc.syscall(*wide))

    version = call(CREATE_RULESET, None, 0, 1)
    everything = (1 << RIGHTS_BY_VERSION.get(version, 16)) - 1
    handled = struct.pack("QQQ", everything, 0, SIGNALS_AND_SOCKETS * (version >= 6))
    ruleset = call(CREATE_RULESET, handled, len(handled), 0)
    rights = {"/dev/null": READ_FILE | WRITE_FILE, writable: everything}
    for path in (*readable, *ABOUT_THE_MACHINE, "/dev/urandom", "/dev/zero"):
        content = 0 if path.endswith("/") else EXECUTE | READ_FILE
        rights[path] = content | READ_DIR * os.path.isdir(path)  # noqa: PTH112 - pathlib is slow
    for path, allowed in rights.items():
        with contextlib.suppress(FileNotFoundError, PermissionError):
            handle = os.open(path, os.O_PATH)
            call(ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    call(RESTRICT_SELF, ruleset, 0)


def limit_calls(seccomp: ctypes.CDLL) -> None:
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SECCOMP_ALLOW))
    for names, error in ((REFUSED, errno.EPERM), (IGNORED, 0)):
        numbers = [seccomp.seccomp_syscall_resolve_name(name.encode()) for name in names.split()]
        for number in [*numbers, *(NEWER_IGNORED * (not error))]:
            checked(seccomp.seccomp_rule_add(rules, SECCOMP_ERRNO | error, number, 0))
    checked(seccomp.seccomp_load(rules))


def main(rules: str, *program: str) -> None:
    import resource

    allowed, libc = json.loads(rules), ctypes.CDLL(None, use_errno=True)
    resource.setrlimit(resource.RLIMIT_FSIZE, (allowed["megabytes"] * 2**20,) * 2)
    checked(libc.prctl(SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))  # none of root's powers
    limit_calls(ctypes.CDLL("libseccomp.so.2"))
    limit_files(libc, allowed["read"], allowed["write"])
    os.execv(program[0], program)


if __name__ == "__main__":
    main(*sys.argv[1:])
