"""Where the shipped files are: inside the package in a wheel, beside it in a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
COURSE = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent
DATA = COURSE / "data"
GARMENTS = DATA / "fashion_mnist_subset.npz"
MODELS = DATA / "models"
PHOTOS = DATA / "photos"
