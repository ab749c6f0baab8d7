"""Runs examples/python/custom_model.py, and prints {"torch_seconds", "iterations", "return"}.

Usage: python -m bench.job (lope | ray) RUNNERS FOLDER
"""

import contextlib
import importlib
import os
import re
import runpy
import sys
import time
from pathlib import Path
from typing import Any

from bench.harness import CORES, ROOT, only_output
from bench.ray_peer import ray_on_loopback

SCRIPT = ROOT / "examples" / "python" / "custom_model.py"


def for_ray(source: str) -> str:
    """Changes the imports back."""
    source = re.sub(r"^from lope(?= |\.tune|\.train)", "from ray", source, flags=re.MULTILINE)
    source = re.sub(r"^from lope\.", "from ray.rllib.", source, flags=re.MULTILINE)
    return re.sub(r"^import lope$", "import ray as lope", source, flags=re.MULTILINE)


def run_script(library: str, source: str) -> dict[str, Any]:
    """Gives the last result of its one trial."""
    Path("script.py").write_text(source)
    sys.argv = ["script.py", "--storage-path", os.getcwd()]  # Ray takes no relative one
    tuner: Any = importlib.import_module(f"{library}.tune").Tuner
    fit, grids = tuner.fit, []

    def fit_and_keep(self: Any) -> Any:
        grids.append(fit(self))
        return grids[0]

    tuner.fit = fit_and_keep
    if library == "ray":  # it is running already, and must not be started another way
        vars(sys.modules["ray"])["init"] = lambda **_: None
    runpy.run_path("script.py", run_name="__main__")
    if grids[0].errors:
        raise grids[0].errors[0]
    return dict(grids[0][0].metrics)


def main() -> None:
    library, runners, folder = sys.argv[1:]
    start = time.perf_counter()
    importlib.import_module("torch")
    torch_seconds = time.perf_counter() - start

    source, found = re.subn(
        r"num_env_runners=\d+", f"num_env_runners={runners}", SCRIPT.read_text()
    )
    if not found:
        sys.exit(f"{SCRIPT} does not set num_env_runners")
    os.mkdir(folder)
    os.chdir(folder)
    started = ray_on_loopback(CORES) if library == "ray" else contextlib.nullcontext()
    with only_output() as output, started:
        last = run_script(library, for_ray(source) if library == "ray" else source)
        output(
            {
                "torch_seconds": torch_seconds,
                "iterations": last["training_iteration"],
                "return": last["env_runners"]["episode_return_mean"],
            }
        )


if __name__ == "__main__":
    main()
