"""Times single actions in ONNX Runtime's Python package, and prints what acting.c does of a side.

Usage: python -m bench.acting_peer OBSERVATIONS TURNS MODEL
"""

import importlib
import os
import sys
import time

import numpy as np

from bench.harness import only_output

TURN_SECONDS = 0.02


def main(observations: str, turns: str, model: str) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before it is loaded
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    run = runtime.InferenceSession(model, options, ["CPUExecutionProvider"]).run
    feeds = [
        {"observation": row} for row in np.fromfile(observations, np.float32).reshape(-1, 1, 4)
    ]
    names = ["action"]
    actions = [int(run(names, feed)[0][0]) for feed in feeds]
    start, calls = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < int(turns) * TURN_SECONDS:
        for feed in feeds:
            run(names, feed)
        calls += len(feeds)
    with only_output() as give:
        give({"seconds": [seconds / calls], "actions": actions})


if __name__ == "__main__":
    main(*sys.argv[1:])
