"""What a card's OpenCL driver may do and PoCL does not, through tests/plugins/opencl_watch.c."""

import re

import pytest
from runs import assert_same_run
from stand_in import tiny

ON_OPENCL = ["--device", "opencl"]


@pytest.fixture
def watched(lope, build_dir):
    """Runs lope, and checks that it released every object. The result also has `reads`."""

    def run(*args, status=0, **settings):
        env = {f"WATCH_{key.upper()}": str(settings[key]) for key in settings}
        env["OPENCL_LAYERS"] = str(build_dir / "plugins" / "opencl_watch.so")
        done = lope(*args, status=status, env=env)
        reads, left = re.search(r"OpenCL watch: (\d+) reads, (\S+) objects", done.stderr).groups()
        assert left == "0"
        done.reads = int(reads)
        return done

    return run


def test_a_run_with_pinned_memory_and_growth_releases_everything(watched, build_dir):
    settings = ["config.evaluation_interval=2", "config.evaluation_duration=1"]
    args = tiny("run", *settings, env=build_dir / "plugins" / "boat.so", iterations=2)
    assert watched(*args, *ON_OPENCL).reads > 0


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"group_size": 128}, "in groups of 128 threads, and lope needs 256"),
        ({"local_bytes": 16384}, "16.0 KiB of local memory, and lope_forward_large_fp32 needs"),
    ],
)
def test_a_card_that_cannot_run_a_kernel_is_refused_at_once(watched, tmp_path, limit, words):
    assert words in watched(*tiny("run"), *ON_OPENCL, status=2, **limit).stderr
    assert not any(tmp_path.iterdir())


def test_the_least_local_memory_of_opencl_is_enough(watched):
    watched(*tiny("run"), *ON_OPENCL, local_bytes=32768, group_size=256)


def test_a_read_that_the_driver_abandons_reaches_no_checkpoint(watched, tmp_path):
    last = watched(*tiny("unbroken"), *ON_OPENCL).reads
    failed = watched(*tiny("run"), *ON_OPENCL, status=1, lost_read=last)
    assert "abandoned the work" in failed.stderr
    watched("resume", "run")
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")
