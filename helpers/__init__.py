"""Everything that the lessons import. Each name loads on first use, so `import helpers` is instant.

The names are listed once, in __init__.pyi. lazy_loader cannot read that: it takes only a package's own modules.
"""

import re
from importlib import import_module
from pathlib import Path

_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_IMPORTS = re.findall(r"^from (\S+) import (\w+) as", _STUB, re.MULTILINE)
_HOME_OF = {name: module for module, name in _IMPORTS}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> object:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'helpers' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
