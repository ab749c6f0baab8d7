"""Fixtures for running the lope command, from the build folder $LOPE_BUILD, by default build.

`import lope` gives that folder's package, here and in every process that a test starts.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("LOPE_BUILD", "build")).resolve()

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")]))
os.environ["LOPE_PYTHON"] = ""  # the C command hands over only where a test asks it to
os.environ |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


class Lope:
    """Runs the command, with a test's own temporary folder as the working directory."""

    def __init__(self, command, cwd, *, leading=()):
        self.command = command
        self.leading = leading  # the words before lope's own
        self.cwd = cwd
        self.started = []

    def _arguments(self, args, env, options):
        argv = [str(self.command), *self.leading]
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

    def close(self):
        for process in self.started:
            with process:
                process.kill()


def pytest_configure():
    """A suite that starts in the background or under nohup inherits these signals ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture
def lope(build_dir, tmp_path):
    """The command built from C. As an argument, it hides the package of the same name."""
    with contextlib.closing(Lope(build_dir / "lope", tmp_path)) as runner:
        yield runner


@pytest.fixture
def python_lope(tmp_path):
    """The command that pip installs. As for that script, Python adds no folder to its path."""
    with contextlib.closing(Lope(sys.executable, tmp_path, leading=("-P", "-m", "lope"))) as runner:
        yield runner


@pytest.fixture(scope="session")
def _shared_ray_cluster():
    from extras.ray_cluster import SharedCluster

    with SharedCluster() as cluster:
        yield cluster


@pytest.fixture
def ray_cluster(_shared_ray_cluster, tmp_path):
    """Two real Ray nodes, for tests in extras/: see extras/ray_cluster.py."""
    with _shared_ray_cluster.lent(lambda *words: Lope(words[0], tmp_path, leading=words[1:])):
        yield _shared_ray_cluster


@pytest.fixture(scope="session")
def load_tensors():
    """Gives {name: array} for a checkpoint's file or folder, or the latest one below a folder."""

    def load(path):
        path = Path(path)
        if path.is_dir():
            path = max([*path.glob("state.safetensors"), *path.rglob("checkpoint_*[0-9]/state.*")])
        return load_file(path)

    return load
