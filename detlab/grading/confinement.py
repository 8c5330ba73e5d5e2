"""The command that confines a program: no network, few files to read, and one small folder to write in.

The kernel keeps the limit on that folder, and a write past it fails with ENOSPC. Nothing has to watch it.
"""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from detlab.core.errors import CourseError

MAX_DISK_BYTES = 2**27
_PACKAGE = Path(__file__).parents[1]
_SYSTEM_FILES = ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]
_NO_SANDBOX = (
    "Submissions are other people's code, and there is no sandbox to run them in ({cause}). On Linux, install "
    "bubblewrap (`sudo apt install bubblewrap`). On Windows, mark inside WSL 2; on macOS, inside a Linux virtual "
    "machine such as Lima's. To run them anyway, with access to all your files and the network, pass --no-sandbox."
)


def confining_command(stage: Path, private: Sequence[Path]) -> list[str]:
    """The words to put before a command. It can then read `stage`, and write in a /tmp of its own.

    `private` folders stay hidden even if they lie among the system's or Python's files.
    """
    bwrap = shutil.which("bwrap")
    if not bwrap:
        raise CourseError(_NO_SANDBOX.format(cause="bwrap was not found"))
    isolated = [bwrap, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    view = [*_view(stage, private), "--chdir", "/tmp", "--"]
    command = [*isolated, "--size", str(MAX_DISK_BYTES), "--tmpfs", "/tmp", *view]
    failure = _failure(command)
    if failure and "--size" in failure:  # bubblewrap before 0.7, as on Ubuntu 22.04
        command = [*_with_own_scratch(isolated, stage / "scratch"), *view]
        failure = _failure(command)
    if failure:
        raise CourseError(_NO_SANDBOX.format(cause=failure))
    return command


def site_folders() -> list[str]:
    """Where this Python's packages are installed."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return [folder for folder in folders if folder in sys.path and Path(folder).is_dir()]


def _with_own_scratch(bubblewrap: list[str], mount_point: Path) -> list[str]:
    """Mounts the limited /tmp before bubblewrap starts, in a namespace that lasts for this one run."""
    mount_point.mkdir(exist_ok=True)
    unshare = [shutil.which("unshare") or "unshare", "--map-root-user", "--mount"]
    script = f'mount -t tmpfs -o size={MAX_DISK_BYTES} tmpfs "$0" && exec "$@"'
    # Mounting took a pretended root. The program itself runs as the user again.
    user = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    scratch = ["--bind", str(mount_point), "/tmp"]
    return [*unshare, "/bin/sh", "-c", script, str(mount_point), *bubblewrap, *user, *scratch]


def _view(stage: Path, private: Sequence[Path]) -> list[str]:
    """Bubblewrap's options for all that the program may read."""
    visible = [Path(name) for name in _SYSTEM_FILES]
    for prefix in dict.fromkeys([sys.base_prefix, sys.prefix]):
        visible += [Path(prefix, name) for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
    visible += [*map(Path, site_folders()), stage]
    options = ["--proc", "/proc", "--dev", "/dev"]
    for path in dict.fromkeys(visible):
        options += ["--ro-bind-try", str(path), str(path)]

    # An editable install leaves a copy of the solutions among the site packages too.
    installed = [_PACKAGE, *(Path(folder, "detlab") for folder in site_folders())]
    covered: list[Path] = []
    for folder in _places_of([*installed, *private], visible):
        if not any(map(folder.is_relative_to, covered)):
            options += ["--tmpfs", str(folder)]
            covered.append(folder)
    for name in ["/", "/dev", *map(str, covered)]:
        options += ["--remount-ro", name]
    return options


def _places_of(folders: Sequence[Path], visible: Sequence[Path]) -> list[Path]:
    """Every path under which these folders would show. A link, such as a venv's lib64, gives them a second."""
    real_folders = [folder.resolve() for folder in folders if folder.is_dir()]
    return [
        root / folder.relative_to(root.resolve())
        for root in visible
        for folder in real_folders
        if folder.is_relative_to(root.resolve())
    ]


def _failure(command: list[str]) -> str | None:
    """Why Python does not start under this command, if it does not."""
    try:
        trial = subprocess.run([*command, sys.executable, "-c", ""], capture_output=True, text=True)
    except OSError as error:
        return str(error)
    if trial.returncode == 0:
        return None
    return trial.stderr.strip() or f"exit status {trial.returncode}"
