"""An IPython extension that stores a description with every figure, made from the words in it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_CHARACTERS = 600
MAX_NAMES = 8  # of boxes or lines, in one panel


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """IPython calls this. The class is given by name, so that matplotlib need not be imported."""
    formatter = shell.display_formatter.mimebundle_formatter
    formatter.for_type_by_name("matplotlib.figure", "Figure", _data_and_metadata)


def describe(figure: "Figure") -> str:
    """The figure's title, and a sentence for each different panel."""
    sentences = [figure.get_suptitle(), *map(_describe_panel, figure.axes)]
    different = dict.fromkeys(sentence for sentence in sentences if sentence)
    text = " ".join(different)[:MAX_CHARACTERS]
    if len(figure.axes) > 1:
        return f"{len(figure.axes)} panels. {text}"
    return text


def _data_and_metadata(figure: "Figure") -> tuple[dict[str, bytes], dict[str, dict[str, str]]]:
    """No data, since matplotlib's own formatter adds the picture."""
    return {}, {"image/png": {"alt": describe(figure)}}


def _describe_panel(ax: "Axes") -> str:
    is_grid = _count_boxes(ax) > 0 and ax.get_xlabel() == "x"
    sentence = _describe_picture(ax) if ax.images or is_grid else _describe_plot(ax)
    if ax.get_title():
        sentence += f": {ax.get_title()}"
    return f"{sentence}."


def _describe_picture(ax: "Axes") -> str:
    kind = "A picture" if ax.images else "A grid"
    boxes = _count_boxes(ax)
    if boxes == 1:
        kind += " with 1 box"
    elif boxes > 1:
        kind += f" with {boxes} boxes"
    names = [text.get_text() for text in ax.texts]
    return _with_names(kind, names)


def _describe_plot(ax: "Axes") -> str:
    kind = "bar chart" if ax.containers else "plot"
    axis_names = [name for name in (ax.get_ylabel(), ax.get_xlabel()) if name]
    subject = " against ".join(axis_names)
    legend = ax.get_legend()
    names = [text.get_text() for text in legend.get_texts()] if legend else []
    return _with_names(f"A {kind} of {subject}", names)


def _count_boxes(ax: "Axes") -> int:
    if ax.containers:  # a chart's bars are rectangles too
        return 0
    return sum(type(patch).__name__ == "Rectangle" for patch in ax.patches)


def _with_names(text: str, names: list[str]) -> str:
    if not names:
        return text
    return f"{text} ({', '.join(names[:MAX_NAMES])})"
