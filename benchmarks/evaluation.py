"""COCO evaluation from files to summary, beside its peers: on made-up problems, or `TRUTH.json DETECTIONS.json`.

Each tool runs in a process of its own, and imports are not timed.
"""

import io
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.measuring import coco_sized_problem, own_peak_gigabytes

PEERS = {  # the module and name of the data set class, and of the evaluator
    "pycocotools": ("pycocotools.coco", "pycocotools.cocoeval", "COCOeval"),
    "faster-coco-eval": ("faster_coco_eval", "faster_coco_eval", "COCOeval_faster"),
    "hotcoco": ("hotcoco", "hotcoco", "COCOeval"),
}


class Result(NamedTuple):
    """What one tool took, and the twelve COCO figures that it gave."""

    seconds: float
    gigabytes: float
    figures: list[float]


def run(tool: str, truth: str, detections: str) -> Result:
    """Score two files with "detlab" or one of the PEERS, in this process."""
    if tool == "detlab":
        from detlab.evaluation import evaluate

        start = time.perf_counter()
        figures = list(evaluate(truth, detections).summary.values())
    else:
        data_module, module, name = PEERS[tool]
        data_set = import_module(data_module).COCO
        evaluator = getattr(import_module(module), name)
        start = time.perf_counter()
        with redirect_stdout(io.StringIO()):
            coco = data_set(truth)
            result = evaluator(coco, coco.loadRes(detections), "bbox")
            result.evaluate()
            result.accumulate()
            result.summarize()
        figures = list(result.stats[:12])
    return Result(time.perf_counter() - start, own_peak_gigabytes(), figures)


def compare(truth: str, detections: str, *peers: str) -> None:
    """Print a line for detlab, and one for each peer: all of them, if none is named."""
    results = {}
    tools = dict.fromkeys(["detlab", *(peers or PEERS)])
    for tool in tools:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results[tool] = process.submit(run, tool, truth, detections).result()
        ours, theirs = results["detlab"], results[tool]
        difference = max(abs(a - b) for a, b in zip(theirs.figures, ours.figures))
        cost = f"{theirs.seconds:6.2f} s {theirs.gigabytes:5.2f} GB"
        print(f"{tool:<17}{cost} {theirs.seconds / ours.seconds:6.2f} x ours; off by {difference:.0e}")


def main() -> None:
    """Compare on the files that the command line names, or else on three sizes of made-up problem."""
    if sys.argv[1:]:
        compare(*sys.argv[1:])
        return
    for images, peers in [(100, [*PEERS]), (5000, [*PEERS]), (50_000, ["hotcoco"])]:
        print(images, "images")
        # Making the files in another process keeps that memory out of ours.
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as process:
            truth, detections = process.submit(coco_sized_problem, Path(folder), images).result()
            compare(str(truth), str(detections), *peers)


if __name__ == "__main__":
    main()
