"""Run All, in this interpreter's kernel."""

import os
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from nbformat import NotebookNode

from detlab.core.downloads import DOWNLOADS
from detlab.core.errors import CourseError
from detlab.teach.lessons import clear_outputs, code_cells, name_cell, read_notebook


def kernel_environment(downloads: Collection[str]) -> dict[str, str]:
    """An environment in which a lesson gets these downloads and no others."""
    without = ",".join(name for name in DOWNLOADS if name not in downloads)
    environment = {**os.environ, "DETLAB_WITHOUT": without, "PYTHONUTF8": "1"}
    environment.pop("MPLBACKEND", None)  # any backend but the kernel's own would show no figures
    return environment


def run_all(path: Path, downloads: Collection[str], last_cell: NotebookNode | None = None) -> NotebookNode:
    """The notebook with fresh outputs, run in an empty folder. The file stays as it is."""
    try:
        from nbclient import NotebookClient
        from nbclient.exceptions import CellExecutionError, DeadKernelError
    except ImportError as error:
        raise CourseError('nbclient is missing. In the course\'s folder: pip install -e ".[dev]"') from error

    notebook = read_notebook(path)
    if last_cell:
        notebook.cells.append(last_cell)
    clear_outputs(notebook)
    client = NotebookClient(
        notebook,
        extra_arguments=["--IPKernelApp.extra_extensions=detlab.teach.alt_text"],
        kernel_name=NATIVE_KERNEL_NAME,
        record_timing=False,
        store_widget_state=False,
    )
    # With no folders to search, a "python3" kernel that the user registered cannot take this one's place.
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    try:
        with TemporaryDirectory() as folder:
            return client.execute(cwd=folder, env=kernel_environment(downloads))
    except CellExecutionError as error:
        started = [cell for cell in code_cells(notebook) if cell.execution_count]
        place = name_cell(path, notebook, started[-1])
        raise CourseError(f"{place}: {error.ename}: {error.evalue}") from error
    except DeadKernelError as error:
        raise CourseError(f"The kernel died while running {path.name}.") from error
