"""Fixtures for running the lope command. It is $LOPE_BUILD/lope, by default build/lope."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]


class Lope:
    """Runs the command, with a test's own temporary folder as the working directory."""

    def __init__(self, command, cwd):
        self.command = command
        self.cwd = cwd
        self.started = []

    def _arguments(self, args, env, options):
        argv = [str(self.command)]
        argv += [json.dumps(arg) if isinstance(arg, dict) else str(arg) for arg in args]
        defaults = {
            "cwd": self.cwd,
            "env": {**os.environ, **(env or {})},
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "surrogateescape",
        }
        return argv, defaults | options

    def __call__(self, *args, status=0, env=None, timeout=300, **options):
        """Runs to the end and checks the exit status, unless `status` is None.

        A dict among the arguments is passed as JSON, and `env` adds to the environment.
        """
        argv, options = self._arguments(args, env, options)
        done = subprocess.run(argv, timeout=timeout, check=False, **options)
        assert status is None or done.returncode == status, f"{argv}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        """What the command prints with --json."""
        return json.loads(self(*args, "--json", **options).stdout)

    def refuses(self, *args, **options):
        """The message of a command that must exit 2 with one error and nothing on stdout."""
        done = self(*args, status=2, **options)
        assert done.stdout == ""
        assert done.stderr.count("error: ") == 1, done.stderr
        return done.stderr[done.stderr.index("error: ") :]

    def start(self, *args, env=None, **options):
        """A running process, which is killed at the end of the test if it is still there."""
        argv, options = self._arguments(args, env, options)
        self.started.append(subprocess.Popen(argv, **options))
        return self.started[-1]


@pytest.fixture(scope="session")
def build_dir():
    return (ROOT / os.environ.get("LOPE_BUILD", "build")).resolve()


@pytest.fixture
def lope(build_dir, tmp_path):
    runner = Lope(build_dir / "lope", tmp_path)
    yield runner
    for process in runner.started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def load_tensors():
    """Gives {name: array} for a checkpoint's file or folder, or the latest one below a folder."""

    def load(path):
        path = Path(path)
        if path.is_dir():
            path = max([*path.glob("state.safetensors"), *path.rglob("checkpoint_*[0-9]/state.*")])
        return load_file(path)

    return load
