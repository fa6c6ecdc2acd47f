"""What to do on a system that gives no user namespaces, without which bubblewrap cannot run."""

import os
from contextlib import suppress
from pathlib import Path

_SETTINGS = Path("/proc/sys")
_SIGNS_OF_A_CONTAINER = ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")
_CONTAINER = (
    "This container allows no user namespaces: start it with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)
# A setting of the kernel, the value with which it is in the way, and the remedy.
_REMEDIES = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces here: install `bubblewrap` and `apparmor-profiles`, "
        "link /usr/share/apparmor/extra-profiles/bwrap-userns-restrict into /etc/apparmor.d, "
        "and run `sudo systemctl reload apparmor`.",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "Allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`.",
    ),
    (
        "user/max_user_namespaces",
        "0",
        "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`.",
    ),
)


def remedy() -> str:
    # First, since a container shows its host's settings and cannot change them.
    if any(map(os.path.exists, _SIGNS_OF_A_CONTAINER)):
        return _CONTAINER
    for setting, value, advice in _REMEDIES:
        with suppress(OSError):
            if (_SETTINGS / setting).read_text().strip() == value:
                return advice
    return "Allow user namespaces, which this system or an outer sandbox denies."
