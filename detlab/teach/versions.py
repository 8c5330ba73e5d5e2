"""Which version of a lesson a notebook is a copy of, and whether anyone has changed it since."""

import hashlib
import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from detlab.teach.lessons import read_notebook

# A copy holds the digest that it began with. One that does not is from 0.1.0, which put none in solutions.
_FIRST_RELEASE = {
    "notebooks/01_box_notation.ipynb": "e419abf70dc43de0",
    "notebooks/02_iou.ipynb": "4862f32c9ea581d8",
    "notebooks/03_nms.ipynb": "cd14f4b1d73e2e9a",
    "notebooks/04_faster_rcnn.ipynb": "c40cce41be4274cf",
    "notebooks/05_precision_recall.ipynb": "c2840c5238801da1",
    "notebooks/06_box_regression.ipynb": "6846ffe6df641864",
    "notebooks/07_dpm_walkthrough.ipynb": "0dae071d6eacfa2d",
    "notebooks/08_train_a_dpm.ipynb": "a4f741be95fe9481",
    "notebooks/09_evaluation_in_practice.ipynb": "bc9cf72858fa26d6",
    "notebooks/10_build_a_detector.ipynb": "2fe4ac17ca488d8c",
    "notebooks/11_your_own_data.ipynb": "c7705fdb580bc52c",
    "notebooks/12_showdown.ipynb": "68411a2eb72837bf",
    "solutions/01_box_notation.ipynb": "1f48665abd7ffcb9",
    "solutions/02_iou.ipynb": "653f3a9c9fb9e483",
    "solutions/03_nms.ipynb": "efaac54deb2c72ba",
    "solutions/04_faster_rcnn.ipynb": "4efaee9f2d1d0091",
    "solutions/05_precision_recall.ipynb": "d0a029f7dbdb4a87",
    "solutions/06_box_regression.ipynb": "a2266e6050436d42",
    "solutions/07_dpm_walkthrough.ipynb": "f960018052a70cc8",
    "solutions/08_train_a_dpm.ipynb": "13e52a9f286c07b3",
    "solutions/09_evaluation_in_practice.ipynb": "4558e16273c7a744",
    "solutions/10_build_a_detector.ipynb": "2b06bb5d4bbeb4de",
    "solutions/11_your_own_data.ipynb": "66d8cfcc09d833ea",
    "solutions/12_showdown.ipynb": "7dc0f1b5c0afa87d",
}


def digest(notebook: NotebookNode) -> str:
    """A hash of the cells' text alone. Running changes outputs and metadata, and Shift+Enter adds an empty cell."""
    sources = [cell.source for cell in notebook.cells if cell.source.strip()]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16]


def stamp(notebook: NotebookNode) -> NotebookNode:
    """Records its present text as the one that it began with."""
    notebook.metadata.setdefault("detlab", NotebookNode())["digest"] = digest(notebook)
    return notebook


def origin(copy: NotebookNode, lesson: Path) -> str | None:
    """The digest that this copy of the lesson began with."""
    released = _FIRST_RELEASE.get(f"{lesson.parent.name}/{lesson.name}")
    return copy.metadata.get("detlab", {}).get("digest", released)


def is_unchanged(copy: NotebookNode, lesson: Path) -> bool:
    """Whether it is the lesson as it was handed out, now or in an earlier version."""
    return digest(copy) in (origin(copy, lesson), digest(read_notebook(lesson)))


def parse_notebook(content: bytes) -> NotebookNode | None:
    """The notebook in these bytes, or None for a damaged one."""
    try:
        notebook = nbformat.v4.to_notebook(json.loads(content))
        # These fail now, and not in a caller, if the cells or the metadata have another shape.
        digest(notebook)
        origin(notebook, Path())
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        return None
    return notebook
