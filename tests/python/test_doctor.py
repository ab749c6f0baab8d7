"""lope doctor, on the CPU and on PoCL."""

import os
import re
from pathlib import Path

import pytest
from devices import DEVICES


@pytest.fixture
def no_gpus(tmp_path):
    """The environment of a machine with neither kind of device."""
    return {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path)}


@pytest.fixture
def only_pocl(tmp_path, no_gpus):
    (tmp_path / "pocl.icd").write_text(Path("/etc/OpenCL/vendors/pocl.icd").read_text())
    return no_gpus


def words(text):
    return " ".join(text.split())


def test_describes_the_cpu(lope, no_gpus):
    report = lope.json("doctor", env=no_gpus)
    cpu = report["cpu"]
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = re.search(r"MemTotal: *(\d+) kB", Path("/proc/meminfo").read_text())
    assert f"lope {report['version']}\n" == lope("--version").stdout
    assert cpu["model"] == (model and model[1])
    assert cpu["instruction_sets"] == [d.instruction_set for d in DEVICES if d.name == "cpu"]
    assert cpu["cores"]["installed"] == os.cpu_count()
    assert 1 <= cpu["cores"]["usable"] <= len(os.sched_getaffinity(0))
    assert cpu["memory"]["usable"] <= cpu["memory"]["installed"]
    assert cpu["memory"]["usable"] <= 1024 * int(memory[1])
    for amount in cpu["cores"], cpu["memory"]:
        assert (amount["limited_by"] is None) == (amount["usable"] == amount["installed"])
    assert report["passed"]
    assert cpu["self_test"]["passed"]


def test_says_when_affinity_lowers_the_cores(lope, no_gpus):
    def pin():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    cores, installed = (
        lope.json("doctor", env=no_gpus, preexec_fn=pin)["cpu"]["cores"],
        os.cpu_count(),
    )
    limit = "affinity" if installed > 1 else None
    assert cores == {"usable": 1, "installed": installed, "limited_by": limit}
    text = lope("doctor", env=no_gpus, preexec_fn=pin).stdout
    assert (f"1 of {installed}, by this process's affinity limit" in text) == (installed > 1)


def test_gives_a_cause_and_a_remedy_for_each_back_end(lope, no_gpus):
    report, done = lope.json("doctor", env=no_gpus), lope("doctor", env=no_gpus)
    assert report["opencl"]["obstacle"]["cause"] == "no OpenCL driver is installed"
    for back_end in "cuda", "opencl":
        cause, remedy = report[back_end]["obstacle"].values()
        assert report[back_end]["devices"] == []
        assert f"unusable {cause} remedy {remedy}" in words(done.stdout)
        refusal = lope.refuses(
            "train", "--run=PPO", "--env=CartPole-v1", f"--device={back_end}", env=no_gpus
        )
        assert f"{cause}. {remedy}" in refusal
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert done.stderr == ""


def test_tests_an_opencl_device_that_auto_does_not_take(lope, only_pocl):
    report = lope.json("doctor", env=only_pocl)
    (device,) = report["opencl"]["devices"]
    assert (device["id"], device["details"]) == ("opencl:0", "Portable Computing Language")
    assert not device["is_gpu"]
    assert device["obstacle"] is None
    assert device["self_test"]["passed"]
    assert 0 < device["self_test"]["difference"] < 1e-4  # another order of summing
    assert [choice["device"] for choice in report["auto"].values()] == ["cpu", "cpu"]
    assert "too small" in report["auto"]["small"]["description"]
    assert "no GPU is usable" in report["auto"]["large"]["description"]

    text = words(lope("doctor", env=only_pocl).stdout)
    assert f"device opencl:0 model {words(device['model'])} kind not a GPU" in text
    assert text.count("self-test passed") == 2


def test_a_device_that_computes_wrongly_fails(lope, only_pocl):
    miscompiled = only_pocl | {"POCL_EXTRA_BUILD_FLAGS": "-D_cl_expm1=_cl_sinh"}
    report = lope.json("doctor", env=miscompiled, status=1)
    self_test = report["opencl"]["devices"][0]["self_test"]
    assert not report["passed"]
    assert not self_test["passed"]
    assert self_test["difference"] > 0.01
    assert report["cpu"]["self_test"]["passed"]

    done = lope("doctor", env=miscompiled, status=1)
    assert f"FAILED: {self_test['error']}" in words(done.stdout)
    assert done.stderr.endswith("error: the self-test failed on opencl:0\n")


def test_a_device_that_does_not_open_fails(lope, only_pocl):
    report = lope.json("doctor", env=only_pocl | {"POCL_EXTRA_BUILD_FLAGS": "-Dword=1"}, status=1)
    self_test = report["opencl"]["devices"][0]["self_test"]
    assert (self_test["passed"], self_test["difference"]) == (False, None)
    assert self_test["error"].startswith("opencl:0 failed: ")


def test_an_instruction_set_that_the_machine_lacks_fails(lope, no_gpus):
    report = lope.json("doctor", env=no_gpus | {"LOPE_INSTRUCTION_SET": "mmx"}, status=1)
    assert "LOPE_INSTRUCTION_SET is 'mmx'" in report["cpu"]["self_test"]["error"]
    assert report["auto"]["small"]["device"] is None
