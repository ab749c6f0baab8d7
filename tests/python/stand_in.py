"""Running lope on the stand-in for NVIDIA's driver, tests/cuda_stand_in."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = (ROOT / os.environ.get("LOPE_BUILD", "build")).resolve() / "cuda_stand_in"

# False where lope was built without CUDA. test_cuda_build.py checks that it is false only there.
IS_BUILT = (FOLDER / "libcuda.so.1").exists()

ON_CUDA = ["--device", "cuda"]
OUT_OF_MEMORY, ILLEGAL_ADDRESS, UNKNOWN = 2, 700, 999  # as cuda.h numbers them


@dataclass
class Call:
    function: str
    result: int
    notes: dict


def parse_call(line):
    function, result, *notes = line.split()
    return Call(function, int(result), dict(note.split("=") for note in notes))


def build_option(name):
    cache = (FOLDER.parent / "CMakeCache.txt").read_text()
    return re.search(rf"^{name}:\w+=(.*)", cache, re.MULTILINE)[1]


def has_kernels_for(capability):
    """A build for a few architectures has none for an older card."""
    listed = build_option("LOPE_CUDA_ARCHITECTURES") or "75"
    return capability >= min(map(int, listed.split(";")))


def cards(*properties):
    """The scenario's `cards`, from a dict for each. driver/scenario.h has the keys."""
    return ";".join(",".join(f"{key}={card[key]}" for key in card) for card in properties)


def on_stand_in(lope, *args, status=0, visible=None, driver=True, logs=True, **scenario):
    """Runs lope with no GPUs but the scenario's, and checks that it broke no rule of the driver.

    `visible` is CUDA_VISIBLE_DEVICES, and the rest are the variables CUDA_STAND_IN_*. The result
    also has `calls`, None if the driver was never loaded, and `errors` and `warnings`.
    """
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        Path(folder, "libcuda.so.1").touch()  # cannot be loaded, and hides any real one
        libraries = [str(FOLDER) if driver else folder, os.environ.get("LD_LIBRARY_PATH")]
        env = {key: os.environ[key] for key in os.environ if not key.startswith(("CUDA_", "OCL_"))}
        env |= {f"CUDA_STAND_IN_{key.upper()}": str(scenario[key]) for key in scenario}
        if logs:  # several processes would write over each other
            env["CUDA_STAND_IN_LOG"] = str(log)
        env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
        env["OCL_ICD_VENDORS"] = folder
        if visible is not None:
            env["CUDA_VISIBLE_DEVICES"] = visible
        argv = [json.dumps(arg) if isinstance(arg, dict) else str(arg) for arg in args]
        done = subprocess.run(
            [lope.command, *argv],
            cwd=lope.cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        loaded = log.exists()
        lines = log.read_text().splitlines() if loaded else []

    context = f"{scenario}\n{done.args}\n{done.stderr}"
    assert "CUDA stand-in" not in done.stderr, context
    assert status is None or done.returncode == status, context
    assert not loaded or lines.pop() == "exit 0", "the stand-in never looked for leaks"
    done.calls = [parse_call(line) for line in lines] if loaded else None
    said = done.stderr.splitlines()
    done.errors = [line for line in said if line.startswith("error: ")]
    done.warnings = [line for line in said if line.startswith("warning: ")]
    return done


def calls_of(done, *functions):
    return [call for call in done.calls if call.function in functions]


def kernels_launched(done):
    return {call.notes["kernel"] for call in calls_of(done, "cuLaunchKernel")}


def tiny(out, *settings, env="CartPole-v1", iterations=1):
    """The arguments of a run that is as short as can be. Each setting is PATH=VALUE."""
    config = {
        "num_envs_per_env_runner": 8,
        "train_batch_size": 16,
        "minibatch_size": 16,
        "num_epochs": 1,
        "min_sample_timesteps_per_iteration": 1,
        "model": {"fcnet_hiddens": [8]},
    }
    args = ["train", "--run", "PPO", "--env", env, "--config", config, "--threads", 1]
    args += ["--out", out, "--stop", {"training_iteration": iterations}]
    return args + [word for setting in settings for word in ["--set", setting]]
