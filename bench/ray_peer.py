"""Starts Ray so that it stays on loopback.

Left alone, Ray probes cloud metadata addresses and a public DNS address.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Runs the command that follows in a network namespace that has nothing but loopback.
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def isolation() -> list[str]:
    """Empty where namespaces are not allowed. Ray's own settings still keep it on loopback."""
    try:
        subprocess.run([*ISOLATED, "true"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return []
    return ISOLATED


def quiet_variables(home: str | Path) -> dict[str, str]:
    """What keeps Ray from probing, given an empty folder to be its home."""
    # Without this file, the metadata probe runs even with statistics off.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def ray_on_loopback(cores: int) -> Iterator[None]:
    """Nothing may have imported Ray yet, since it reads the environment as it loads."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        os.environ.update(quiet_variables(home))
        import ray

        ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=0,
            resources={"TPU": 0},  # finding one would start another probe
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
        )
        try:
            yield
        finally:
            ray.shutdown()
