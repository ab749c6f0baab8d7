"""What the property tests share: Hypothesis's settings, and a line to tools/drive_tuning."""

import contextlib
import json
import os
import subprocess

from conftest import BUILD
from hypothesis import HealthCheck, settings


def examples(count):
    """The same examples every time. LOPE_PROPERTY_SCALE multiplies their number."""
    return settings(
        max_examples=count * int(os.getenv("LOPE_PROPERTY_SCALE", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


@contextlib.contextmanager
def tuning_driver():
    """Gives a function that makes one call. The tool must then exit well, with nothing leaked."""
    pipe = subprocess.PIPE
    with subprocess.Popen(BUILD / "tools/drive_tuning", stdin=pipe, stdout=pipe, text=True) as tool:

        def call(*words):
            print(json.dumps(words), file=tool.stdin, flush=True)
            return json.loads(tool.stdout.readline())

        yield call
    assert tool.returncode == 0


def program(config, **others):
    """An experiment in which any config is legal."""
    return {"command": ["true"], "metric": "score", "mode": "max", "config": config} | others
