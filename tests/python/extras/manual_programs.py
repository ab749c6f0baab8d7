"""The `lope`, `make` and `pip` that the manual's commands meet. The first argument says which.

LOPE_BUILD is the build folder, and MANUAL_MAKE the real make.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

# The most that a training may have of these, where it has them.
LIMITS = {
    "num_learners": 2,
    "num_env_runners": 2,
    "num_envs_per_env_runner": 2,
    "rollout_fragment_length": 16,
    "train_batch_size": 64,
    "minibatch_size": 32,
    "num_epochs": 1,
    "min_sample_timesteps_per_iteration": 1,
}


def shrinking(words):
    """The settings that make a training small. The command checks it as written on the way."""
    command = [Path(os.environ["LOPE_BUILD"], "lope"), *words, "--dry-run", "--json", "--quiet"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    plan = json.loads(done.stdout)
    experiment = plan.get("experiment", {})  # a file of several has none
    if not experiment.get("run"):
        return []
    derived = experiment.get("derived", {})
    values = {key: derived.get(f"config.{key}", experiment["config"].get(key)) for key in LIMITS}
    one_worker = ["--set=max_concurrent_trials=1"] if plan["num_trials"] > 1 else []
    return ["--threads=1", *one_worker] + [
        f"--set=config.{key}={LIMITS[key]}"
        for key, value in values.items()
        if isinstance(value, int) and value > LIMITS[key]
    ]


def lope(words):
    """The command that pip installs, with trainings and evaluations cut short."""
    if "--dry-run" not in words and words[:1] == ["train"]:
        words += [*shrinking(words), "--set=stop.training_iteration=1"]
    elif words[:1] == ["resume"]:
        words += ["--set=stop.training_iteration=2"]
    elif words[:1] == ["evaluate"]:
        words.insert(1, "--episodes=4")  # the page's own number comes later, and wins
    words = ["cpu" if word == "cuda" else word for word in words]
    paths = [f"{os.environ['LOPE_BUILD']}/python", os.getenv("PYTHONPATH")]  # a page may set it
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.execv(sys.executable, [sys.executable, "-P", "-m", "lope", *words])


def real_make(*words, **options):
    os.environ["LC_ALL"] = "C"  # its messages are read
    return subprocess.run([os.environ["MANUAL_MAKE"], *words], check=True, **options)


def require_in_ci(targets):
    calls = re.findall(r"^(?:nice -n \d+ )?make ([^>|\n]*)", (ROOT / ".ci/run").read_text(), re.M)
    words = [word for word in " ".join(calls).split() if "=" not in word]
    plan = real_make("-n", "--debug=v", *words, cwd=ROOT, capture_output=True, text=True).stdout
    if others := set(targets) - set(re.findall(r"Considering target file '(.*)'", plan)):
        sys.exit(f"neither .ci/run nor this test makes {', '.join(others)}")


def make(words):
    targets = {word for word in words if "=" not in word} or {"all"}
    if targets <= {"demo", "install"}:
        real_make("--assume-old=all", *words)
        return
    if "-n" not in words:
        require_in_ci(targets)
    real_make("-n", *words, cwd=ROOT)


def pip(words):
    """make test-wheel builds the package with pip, and installs it."""
    verb, *wanted = words
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    checkout = rf"(?:\.|git\+file://{re.escape(os.getcwd())})(?:\[(.+)\])?"
    for requirement in wanted:
        match = re.fullmatch(checkout, requirement)
        if verb != "install" or not match:
            sys.exit(f"nothing tests pip {verb} {requirement}")
        if unknown := set(match[1].split(",") if match[1] else []) - set(extras):
            sys.exit(f"pyproject.toml has no extra {', '.join(unknown)}")
    require_in_ci(["test-wheel"])


if __name__ == "__main__":
    {"lope": lope, "make": make, "pip": pip}[sys.argv[1]](sys.argv[2:])
