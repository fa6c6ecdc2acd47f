"""Run a program in a private loopback, as the same user.

Usage: python -I -S loopback_entry.py USER_NAMESPACE NETWORK_NAMESPACE PROGRAM [ARG ...]
"""

import ctypes
import os
import sys

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def require(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def enter(user_namespace: str, network_namespace: str) -> None:
    user = os.geteuid()
    group = os.getegid()
    users, network = (os.open(path, os.O_RDONLY) for path in (user_namespace, network_namespace))
    if os.fstat(users).st_ino != os.stat("/proc/self/ns/user").st_ino:
        require(LIBC.setns(users, CLONE_NEWUSER))
    require(LIBC.setns(network, CLONE_NEWNET))
    if os.geteuid() == user:
        return
    # There we are root, which PostgreSQL refuses and which would pass a test of permissions.
    maps = {
        "setgroups": "deny",
        "uid_map": f"{user} {os.geteuid()} 1",
        "gid_map": f"{group} {os.getegid()} 1",
    }
    require(LIBC.unshare(CLONE_NEWUSER))
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


if __name__ == "__main__":
    try:
        enter(sys.argv[1], sys.argv[2])
        os.execv(sys.argv[3], sys.argv[3:])
    except OSError as error:
        sys.exit(f"loop: cannot enter the private loopback: {error.strerror}")
