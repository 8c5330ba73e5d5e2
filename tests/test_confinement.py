"""The confining command, on today's bubblewrap and on one without `--size`."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

from detlab.core.errors import CourseError
from detlab.grading.confinement import MAX_DISK_BYTES, confining_command

BWRAP = shutil.which("bwrap")
REFUSE_SIZE = 'case " $* " in *" --size "*) echo "bwrap: Unknown option --size" >&2; exit 1;; esac'
FILL = """
import os
print(len([name for name in os.listdir() if name.endswith(".bin")]))
try:
    for megabytes in range(200):
        with open(f"{megabytes}.bin", "wb") as file:
            file.write(bytes(2**20))
except OSError as error:
    print(megabytes, error.errno)
"""


def install_bwrap(folder, script, monkeypatch):
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(params=["installed", "before 0.7"])
def run(request, tmp_path, monkeypatch):
    if not BWRAP or subprocess.run([BWRAP, "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode:
        pytest.skip("bubblewrap does not work here")
    if request.param != "installed":
        if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
            pytest.skip("only bubblewrap may make namespaces here")
        install_bwrap(tmp_path, f'{REFUSE_SIZE}\nexec {BWRAP} "$@"', monkeypatch)
    (tmp_path / "a stage").mkdir()
    command = confining_command(tmp_path / "a stage", [])
    return lambda code: subprocess.check_output([*command, sys.executable, "-c", code], text=True, env={})


def test_each_run_gets_an_empty_folder_that_holds_no_more_than_the_limit(run, tmp_path):
    for _ in range(2):
        assert run(FILL).split() == ["0", str(MAX_DISK_BYTES // 2**20), str(errno.ENOSPC)]
    assert list(tmp_path.rglob("*.bin")) == []


def test_a_program_has_no_privilege_and_sees_only_the_stage(run, tmp_path):
    stage, grades = tmp_path / "a stage", tmp_path / "grades.csv"
    grades.touch()
    assert "CapEff:\t0000000000000000" in run("print(open('/proc/self/status').read())")
    seen = f"[os.path.exists(path) for path in {[str(stage), str(grades)]}]"
    writable = f"[os.access(path, os.W_OK) for path in {[str(stage), '/', '/dev/shm', '/tmp']}]"
    assert run(f"import os; print({seen}, {writable})") == "[True, False] [False, False, False, True]\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_a_bubblewrap_that_fails_gives_its_reason(tmp_path, monkeypatch):
    install_bwrap(tmp_path, "echo 'no namespaces' >&2; exit 1", monkeypatch)
    with pytest.raises(CourseError, match=r"no namespaces.*--no-sandbox"):
        confining_command(tmp_path, [])
