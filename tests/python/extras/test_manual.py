"""Runs what the README and docs/ tell a user to type. docs/building.md says how."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import launching
import pytest
from conftest import BUILD, ROOT
from manual_pages import Page

from bench.__main__ import parse_arguments

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TWO_RANKS = shlex.join(["mpirun", *launching.FLAGS, "--host", "localhost:2"])

# What a page says, what is run in its place, and why. The rest of the command is left as it is.
REPLACED = [
    ("sudo apt-get install openmpi-bin", ":", "needs root; make test installs that package"),
    ("ray start --head --port=6379", ":", "leaves loopback; the ray_cluster fixture has a head"),
    ("ray start --address=HEAD:6379", ":", "needs a second host; the fixture has a second node"),
    ("mpirun -n 8 --host first:4,second:4 --bind-to none", TWO_RANKS, "needs a second host"),
    ("srun --mpi=pmix --kill-on-bad-exit", TWO_RANKS, "needs Slurm"),
    ("sac-halfcheetah.yaml", "sac-halfcheetah.yaml --env Pendulum-v1", "needs MuJoCo"),
    ("make gpu-check", "make -n gpu-check", "needs a GPU; test_gpu_check.py runs it on PoCL"),
    ("make bench", "make -n bench", "takes timings, beside 6 GiB of peers"),
    ("cmake -S . -B build &&", "", "make test has configured the folder under test"),
    ("cmake --build build &&", "", "and built it, and other tests are using it"),
]
# These would reach beyond the test's folder or beyond loopback, so they must be in that table.
NEVER_AS_WRITTEN = re.compile(
    r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*"
    r"(?:sudo|apt-get|ray|srun|sbatch|mpirun|mpiexec|ssh|curl|wget|git|cmake(?! --install))\s",
    re.MULTILINE,
)
OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_META": "true",
    "WANDB_X_SAVE_REQUIREMENTS": "false",
    "ORT_DISABLE_TELEMETRY": "1",
}


def as_run(command):
    unlisted = command
    for written, replacement, _ in REPLACED:
        command, unlisted = command.replace(written, replacement), unlisted.replace(written, "")
    assert not NEVER_AS_WRITTEN.search(unlisted), f"REPLACED must say what to do with: {command}"
    return command


def write_program(path, *words):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o755)


def furnish(folder):
    """As much of a built checkout as the pages use. What they write stays in `folder`."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("include", "tests", "Makefile", "pyproject.toml"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").mkdir()
    for name in ("lope", "python", "locales", "cmake_install.cmake", "CTestTestfile.cmake"):
        (folder / "build" / name).symlink_to(BUILD / name)
    write_program(folder / ".venv/bin/python", sys.executable)
    write_program(folder / ".venv/bin/pytest", sys.executable, "-m", "pytest")


def environment(home):
    programs = Path(__file__).with_name("manual_programs.py")
    for name in ("lope", "make", "pip"):
        write_program(home / "bin" / name, sys.executable, "-I", "-S", programs, name)
    for name in ("python", "python3"):
        write_program(home / "bin" / name, sys.executable)
    of_outer_make = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "BUILD")
    return {name: os.environ[name] for name in os.environ if name not in of_outer_make} | {
        **OFFLINE,
        "HOME": str(home),
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "LOPE_BUILD": str(BUILD),
        "MANUAL_MAKE": shutil.which("make"),
        "OPENBLAS_NUM_THREADS": "1",  # the others would spin at each import of NumPy
        "OCL_ICD_VENDORS": str(home / "none"),  # in a new HOME, PoCL would compile every kernel
    }


def follow(page, home, entry=()):
    """Does what the page says in one shell. Gives its status and all that was printed."""
    folder = home / "work"
    furnish(folder)
    for name, text in page.files().items():
        (folder / name).write_text(text)
    commands = [as_run(command) for command in page.commands()]
    if script := page.script():
        (folder / "page.py").write_text(script)
        commands.append("python page.py\n")
    for number, experiment in enumerate(page.experiments()):
        (folder / f"page{number}.yaml").write_text(experiment)
        commands.append(f"lope train page{number}.yaml --dry-run >/dev/null\n")
    # set -e overlooks a failure on the left of &&.
    steps = [f"printf '$ %s' {shlex.quote(each)}\n{each}(exit $?)\n" for each in commands]
    with (home / "log").open("w+") as log:
        shell = subprocess.Popen(
            [*entry, "bash", "-e", "-o", "pipefail", "-c", "".join(steps)],
            cwd=folder,
            env=environment(home),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            shell.wait(timeout=400)
        except subprocess.TimeoutExpired:
            print("the page took too long", file=log)
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
        log.seek(0)
        return shell.wait(), log.read()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_a_page_works_as_written(path, tmp_path, request):
    page = Page(path.read_text())
    needs_ray = re.search(r"executor[=:] ?ray|init\(address=", str(page.blocks))
    entry = request.getfixturevalue("ray_cluster").entry if needs_ray else ()
    status, printed = follow(page, tmp_path, entry)
    assert status == 0, printed
    assert "could not run here" not in printed, printed


def test_every_replacement_is_still_needed():
    commands = "".join("".join(Page(path.read_text()).of_kind("sh")) for path in PAGES)
    assert [written for written, *_ in REPLACED if written not in commands] == []


def test_the_benchmarks_that_the_pages_name_exist(monkeypatch):
    text = "".join(path.read_text() for path in PAGES)
    named = re.findall(r"make bench BENCH=(?:'(.*?)'|([\w-]+))", text)
    assert named
    for quoted, plain in named:
        monkeypatch.setattr(sys, "argv", ["bench", *(quoted + plain).split()])
        parse_arguments()


@pytest.mark.parametrize(
    ("kind", "mistake", "message"),
    [
        ("sh", "lope status absent && true\ntrue", "absent does not exist"),
        ("sh", "lope status absent | cat", "absent does not exist"),
        (
            "sh",
            "lope train examples/ppo-cartpole.yaml \\\n --set config.minibatch_size=1e9",
            "is 1e9, but",
        ),
        ("sh", "make clean", "neither .ci/run nor this test makes clean"),
        ("sh", "pip install '.[torch,jax]'", "no extra jax"),
        ("python", "import lope\n```\n```python\nlope.absent", "has no attribute 'absent'"),
        ("yaml", "run: PPO\nenv: CartPole-v1\nconfig: {gama: 1}", "config.gamma"),
    ],
)
def test_a_mistake_in_a_page_is_found(kind, mistake, message, tmp_path):
    status, printed = follow(Page(f"```{kind}\n{mistake}\n```\n"), tmp_path)
    assert status != 0
    assert message in printed


def test_what_cannot_be_run_is_not_passed_over():
    with pytest.raises(AssertionError, match="never defines"):
        Page("```python\nimport lope\nlope.init(adress)\n```\n").script()
    with pytest.raises(AssertionError, match="REPLACED must say"):
        as_run("cd work && ray start --head\n")
    with pytest.raises(AssertionError, match="would go unseen"):
        Page("```bash\nlope doctor\n```\n")
