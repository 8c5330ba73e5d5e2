#!/bin/sh
# Builds .venv for `make setup`, or brings it up to date. It is shell, because it must run before a Python is chosen.
# Usage: build_venv.sh [PYTHON]. TORCH in the environment replaces the choice of torch and torchvision.
set -eu

named=$*
ELSEWHERE='Or take the conda route or Colab: see docs/installing.md.'

stop() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Such as "3.13.2 darwin arm64", or nothing if it does not run. We ask Python, since an Intel one also runs on Apple Silicon.
describe() {
    "$1" -c 'import platform as p, sys; print(" ".join([p.python_version(), sys.platform, p.machine()]))' 2>/dev/null || true
}

# Why no torch that the course can use exists for a description, or nothing.
obstacle() {
    case $1 in
        "") echo "does not run" ;;
        *" darwin x86_64") echo "is built for an Intel Mac, for which PyPI has no recent torch" ;;
        2.* | 3.?.* | 3.10.*) echo "is Python ${1%% *}, which is too old" ;;
        "3.14.1 "*) echo "is Python 3.14.1, the one release of 3.14 that torchvision refuses" ;;
    esac
}

# The pair that the course has been run with, where it has wheels for a description. Elsewhere pip chooses.
tried_torch() {
    case $1 in
        3.1[1-4].*" linux x86_64") echo torch==2.14.1 torchvision==0.29.1 ;;
        3.1[1-4].*" linux aarch64" | 3.1[1-4].*" darwin arm64") echo torch==2.9.1 torchvision==0.24.1 ;;
    esac
}

# Of the Pythons given that have no obstacle, the first that has a tried torch, or else the first.
choose() {
    untried=
    for candidate; do
        description=$(describe "$candidate")
        [ -z "$(obstacle "$description")" ] || continue
        if [ -n "$(tried_torch "$description")" ]; then
            echo "$candidate"
            return
        fi
        untried=${untried:-$candidate}
    done
    echo "${untried:-${PYTHON:-python3}}"
}

# pip's script stops working when the folder is moved or its Python is removed.
venv_works() {
    [ -e .venv/bin/pip3 ] || .venv/bin/python -m ensurepip # uv leaves pip out
    .venv/bin/pip3 --version
} >/dev/null 2>&1

# The .venv that is there stays in reach until the new one is whole.
set_venv_aside() {
    aside=$(mktemp -d .venv-before.XXXXXX)
    mv .venv "$aside"
    trap 'rm -rf .venv; mv "$aside/.venv" .; rmdir "$aside"; echo "The earlier .venv is back in place." >&2' EXIT
    trap 'exit 1' HUP INT TERM
}

present=
if venv_works; then
    present=.venv/bin/python
fi

if [ -n "$named" ]; then
    python=$named
elif [ -n "$present" ] && [ -e .venv/.installed ]; then
    python=$present
else
    python=$(choose "${PYTHON:-}" "$present" python3 python3.14 python3.13 python3.12 python3.11 python3.15)
fi

wanted=$(describe "$python")
reason=$(obstacle "$wanted")
case $wanted in
    *" darwin x86_64") advice="On Apple Silicon, name an arm64 Python" ;;
    *) advice="Install Python 3.13, and name it" ;;
esac
advice="$advice: make lab PYTHON=python3.13"
[ -z "$reason" ] || stop "$python $reason." "$advice" "$ELSEWHERE"

aside=
if [ "$wanted" != "$(describe "$present")" ]; then
    echo "Building .venv with $python (Python $wanted)."
    if [ -e .venv ] || [ -L .venv ]; then
        set_venv_aside
    fi
    "$python" -m venv .venv || stop "$python could not make .venv. On Debian or Ubuntu, install python${wanted%.*}-venv."
elif [ -e .venv/.installed ] && [ ! pyproject.toml -nt .venv/.installed ]; then
    exit
fi

# shellcheck disable=SC2046,SC2086 # several requirements, to be split
.venv/bin/python -m pip install ${TORCH:-$(tried_torch "$wanted")} --editable ".[lab,teach,dev]" || stop "" \
    "Installing failed. If it was the network or a full disk, mend that and run make again." \
    "If pip found no version of a package, that has no wheel for Python $wanted." "$advice" "$ELSEWHERE"
touch .venv/.installed

trap - EXIT
[ -z "$aside" ] || rm -rf "$aside"
