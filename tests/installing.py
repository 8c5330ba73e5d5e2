"""The course as others install it: a wheel, and new environments to put it in."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from detlab.core.paths import COURSE
from detlab.teach.execute import kernel_environment

COLAB = {
    "numpy": "2.1.3", "pandas": "2.2.3", "matplotlib": "3.10.0", "pillow": "11.3.0",
    "ipython": "7.34.0", "ipywidgets": "7.7.1", "ipykernel": "6.17.1", "anywidget": "0.9.21", "scipy": "1.16.3",
}  # fmt: skip


def call(*command, cwd=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(python, *requirements):
    call(python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)


def environment(folder, *requirements):
    """A new one without the course. It borrows our other packages, since torch alone takes gigabytes."""
    venv.create(folder / "env", symlinks=True, with_pip=True)
    (folder / "borrowed").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(word in entry.name for word in ("detection_lab", "detlab", "nbgrader")):
            (folder / "borrowed" / entry.name).symlink_to(entry)
    packages = next((folder / "env").glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(str(folder / "borrowed"))
    python = folder / "env/bin/python"
    if requirements:
        install(python, *requirements)
    return python


def fork_and_build(folder):
    """Leaves a git repository, `course`, in the folder, and the wheel of it."""
    fork = folder / "course"
    shutil.copytree(COURSE, fork, ignore=shutil.ignore_patterns(".*", "__pycache__", "work", "site", "dist"))
    call("git", "init", "--initial-branch", "main", cwd=fork)
    call("git", "add", ".", cwd=fork)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test", cwd=fork)
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, fork)


def run_in(python, notebook, folder, downloads=()):
    """Run All, in a kernel of this Python."""
    spec = folder.parent / "kernels" / "own" / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    command = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": command, "display_name": "own", "language": "python"}))
    client = NotebookClient(notebook, kernel_name="own")
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[str(spec.parents[1])])
    variables = kernel_environment(downloads)
    variables.pop("PYTHONPATH", None)
    folder.mkdir(exist_ok=True)
    return client.execute(cwd=str(folder), env=variables)
