"""Finding and choosing an NVIDIA card, and saying why there is none."""

import json
import re

import pytest
from runs import rows, stop_at
from stand_in import IS_BUILT, ON_CUDA, ROOT, calls_of, cards, has_kernels_for, on_stand_in, tiny

__test__ = IS_BUILT

FIRST, SECOND, THIRD, SLICE, OTHER_SLICE = (
    f"{start}-1111-2222-3333-44445555ffee"
    for start in ["8932f937", "8932ab00", "c0ffee00", "5111ce00", "5222ce00"]
)
THREE = cards(*({"name": f"Card {id[:8]}", "uuid": id} for id in [FIRST, SECOND, THIRD]))
DIVIDED = cards(
    {"uuid": FIRST},
    {"uuid": SECOND},
    {"uuid": SLICE, "instance": "1/0", "name": "Slice 1g.10gb"},
    {"uuid": OTHER_SLICE, "instance": "2/0", "name": "Slice 2g.20gb"},
)
OLD = {"name": "Old Timer", "capability": 70, "uuid": FIRST}

# The scenario, words of the cause, and words of the remedy.
FAILURES = {
    "no driver": ({"driver": False}, "there is no NVIDIA driver", "Install NVIDIA's driver"),
    "old driver": ({"version": 11040}, "too old: it runs CUDA 11.4", "Update the driver to 5"),
    "old driver that lacks a symbol": (
        {"version": 11020, "missing": "cuGraphInstantiateWithFlags"},
        "too old: it runs CUDA 11.2",
        "Update the driver to 5",
    ),
    "missing symbol": ({"missing": "cuMemAlloc_v2"}, "lacks cuMemAlloc_v2", "Reinstall"),
    "no version": ({"missing": "cuDriverGetVersion"}, "lacks cuDriverGetVersion", "Reinstall"),
    "stub": ({"init": 34}, "the CUDA toolkit's stub", "stubs folder"),
    "mismatch": ({"init": 803}, "does not match its kernel module", "Reboot"),
    "wrong compatibility package": ({"init": 804}, "does not match", "cuda/compat"),
    "no fabric manager": ({"init": 802}, "not ready", "fabric manager"),
    "after a suspend": ({"init": 999}, "CUDA_ERROR_UNKNOWN", "nvidia_uvm"),
    "an error without a name": ({"init": 4321}, "CUDA error 4321", "nvidia-smi"),
    "no card": ({"cards": ""}, "sees no GPU", "nvidia-smi"),
    **{
        f"hidden by '{entries}'": (
            {"cards": THREE, "visible": entries},
            f"CUDA_VISIBLE_DEVICES='{entries}'",
            "Unset CUDA_VISIBLE_DEVICES",
        )
        for entries in ["", "-1", "3", "3,0", "0,0", "GPU-8932", "MIG-5111", "NoDevFiles"]
    },
    "old card": (
        {"cards": cards(OLD)},
        "Old Timer is too old: it has compute capability 7.0",
        "newer",
    ),
    "taken": ({"cards": "mode=taken"}, "CUDA_ERROR_DEVICE_UNAVAILABLE", "Another process"),
    "prohibited": ({"cards": "mode=prohibited"}, "compute mode", "nvidia-smi -c DEFAULT"),
    "no compiling": (
        {"fail": "cuModuleLoadData:1:223"},
        "CUDA error 223",
        "LOPE_CUDA_ARCHITECTURES",
    ),
    "no code for the card": (
        {"fail": "cuModuleLoadData:1:209"},
        "CUDA_ERROR_NO_BINARY_FOR_GPU",
        "update the driver",
    ),
}

REQUESTS = {
    "--device cuda": ON_CUDA,
    "num_gpus: 1": ["--set", "config.num_gpus=1"],
    "num_gpus_per_learner: 0.5": ["--set", "config.num_gpus_per_learner=0.5"],
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_gpu_that_cannot_be_had_is_refused_with_cause_and_remedy(lope, tmp_path, failure):
    scenario, cause, remedy = FAILURES[failure]
    for request, args in REQUESTS.items():
        done = on_stand_in(lope, *tiny("run"), *args, status=2, **scenario)
        (error,) = done.errors
        assert done.stderr == error + "\n"
        assert all(words in error for words in [*request.split(), cause, remedy, "--device cpu"])
        assert not any(tmp_path.iterdir())


def card_taken(done):
    (uuid,) = {call.notes["uuid"] for call in calls_of(done, "cuDevicePrimaryCtxRetain")}
    return uuid


@pytest.mark.parametrize("request_", REQUESTS)
def test_each_way_of_asking_takes_the_gpu(lope, tmp_path, request_):
    done = on_stand_in(lope, *tiny("run"), *REQUESTS[request_], cards=THREE)
    assert card_taken(done) == FIRST
    assert "on cuda:0 (Card 8932f937, fp32)" in done.stderr
    assert rows(tmp_path / "run")[0]["device"] == "cuda:0"


@pytest.mark.parametrize(
    ("machine", "visible", "device", "uuid", "index"),
    [
        (THREE, None, "cuda:2", THIRD, 2),
        (THREE, None, f"cuda:GPU-{SECOND}", SECOND, 1),
        (THREE, None, "cuda:GPU-8932a", SECOND, 1),
        (THREE, None, "cuda:GPU-C0FFEE", THIRD, 2),
        (THREE, "2,1", "cuda", THIRD, 0),
        (THREE, "2,1", "cuda:1", SECOND, 1),
        (THREE, "2,1,-1,0", f"cuda:GPU-{SECOND}", SECOND, 1),
        (THREE, f"GPU-{THIRD},GPU-8932f", "cuda:1", FIRST, 1),
        (THREE, "GPU-c,GPU-8932f", f"cuda:GPU-{FIRST}", FIRST, 1),
        (THREE, "GPU-8932f", "cuda:GPU-8932", FIRST, 0),
        (DIVIDED, None, "cuda", SLICE, 0),
        (DIVIDED, "0", "cuda", FIRST, 0),
        (DIVIDED, f"MIG-{OTHER_SLICE}", "cuda", OTHER_SLICE, 0),
        (DIVIDED, f"MIG-{OTHER_SLICE}", f"cuda:MIG-{OTHER_SLICE}", OTHER_SLICE, 0),
        (DIVIDED, f"MIG-GPU-{SECOND}/2/0", "cuda:0", OTHER_SLICE, 0),
        (DIVIDED, f"MIG-GPU-{SECOND}/2/0", f"cuda:MIG-GPU-{SECOND}/2/0", OTHER_SLICE, 0),
        (DIVIDED, f"MIG-GPU-{SECOND}/2/0", "cuda:MIG-5222", OTHER_SLICE, 0),
        (cards(OLD, {"uuid": SECOND}), None, "cuda", SECOND, 1),
        (cards({"mode": "prohibited"}, {"uuid": SECOND}), None, "cuda", SECOND, 1),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_right_card_is_taken(lope, tmp_path, machine, visible, device, uuid, index):
    done = on_stand_in(lope, *tiny("run"), "--device", device, cards=machine, visible=visible)
    assert card_taken(done) == uuid
    assert rows(tmp_path / "run")[0]["device"] == f"cuda:{index}"


@pytest.mark.parametrize(
    ("machine", "visible", "device", "words"),
    [
        (THREE, None, "cuda:3", f"cuda:2 (Card c0ffee00, {THIRD})"),
        (THREE, None, "cuda:4294967296", "does not name one"),
        (THREE, None, "cuda:GPU-8932", "does not name one"),
        (THREE, None, "cuda:GPU-dead", "does not name one"),
        (THREE, "2", "cuda:2", "CUDA_VISIBLE_DEVICES='2' hides any others"),
        (THREE, "2", f"cuda:GPU-{FIRST}", "CUDA_VISIBLE_DEVICES='2' hides any others"),
        (THREE, "0,GPU-dead", "cuda:GPU-dead", "does not name one"),
        (DIVIDED, None, f"cuda:MIG-{OTHER_SLICE}", "only the MIG instance"),
        (DIVIDED, f"MIG-{SLICE},MIG-{OTHER_SLICE}", f"cuda:MIG-{OTHER_SLICE}", "only the MIG"),
        (DIVIDED, f"GPU-{FIRST},MIG-{SLICE}", f"cuda:GPU-{FIRST}", "does not name one"),
        (cards(OLD, {"uuid": SECOND}), None, "cuda:0", "Old Timer is too old"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_no_other_card_is_taken_instead(lope, tmp_path, machine, visible, device, words):
    args = [*tiny("run"), "--device", device]
    done = on_stand_in(lope, *args, status=2, cards=machine, visible=visible)
    (error,) = done.errors
    assert words in error
    assert not calls_of(done, "cuDevicePrimaryCtxRetain")
    assert not any(tmp_path.iterdir())


def gibibytes(uuid, taken):
    return {"uuid": uuid, "memory": 8 << 30, "taken": int(taken * 2**30)}


@pytest.mark.parametrize(
    ("first", "second", "opened", "device", "remark"),
    [
        (gibibytes(FIRST, 2), 0, [FIRST], "cuda:0", ""),
        (gibibytes(FIRST, 8), 1, [FIRST, SECOND], "cuda:1", " (cuda:0 cannot be opened)"),
        (
            {"uuid": FIRST, "mode": "taken"},
            0,
            [FIRST, SECOND],
            "cuda:1",
            " (cuda:0 cannot be opened)",
        ),
        (gibibytes(FIRST, 7), 0, [FIRST, SECOND], "cuda:1", " (cuda:0 has 1.0 GiB free)"),
        (gibibytes(FIRST, 7), 3, [FIRST, SECOND, THIRD], "cuda:1", " (cuda:0 has 1.0 GiB free)"),
        (gibibytes(FIRST, 3), 7, [FIRST, SECOND, THIRD], "cuda:0", ""),
    ],
)
def test_a_busy_or_full_card_is_passed_over(lope, tmp_path, first, second, opened, device, remark):
    machine = cards(first, gibibytes(SECOND, second), gibibytes(THIRD, 5))
    done = on_stand_in(lope, *tiny("run"), *ON_CUDA, cards=machine)
    assert [call.notes["uuid"] for call in calls_of(done, "cuDevicePrimaryCtxRetain")] == opened
    assert f"on {device} (Stand-in GPU, fp32){remark}" in done.stderr
    assert ("(cuda:0" in done.stderr) == bool(remark)
    assert rows(tmp_path / "run")[0]["device"] == device


def test_a_busy_card_that_is_named_is_not_passed_over(lope):
    machine = cards({"uuid": FIRST, "mode": "taken"}, {"uuid": SECOND})
    done = on_stand_in(lope, *tiny("run"), "--device", "cuda:0", status=2, cards=machine)
    assert card_taken(done) == FIRST


@pytest.mark.parametrize("capability", [75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121, 150])
def test_every_card_that_lope_was_built_for_has_kernels(lope, capability):
    precision = "config.precision=" + ("bf16" if capability >= 80 else "fp32")
    args, card = [*tiny("run", precision), *ON_CUDA], f"capability={capability}"
    if has_kernels_for(capability):
        assert not on_stand_in(lope, *args, cards=card, version=99000).warnings
    else:
        (error,) = on_stand_in(lope, *args, cards=card, status=2).errors
        assert "LOPE_CUDA_ARCHITECTURES" in error


def test_a_driver_as_old_as_the_compilers_major_version_is_enough(lope):
    (error,) = on_stand_in(lope, *tiny("run"), *ON_CUDA, status=2, version=11080).errors
    oldest = 1000 * int(re.search(r"needs CUDA (\d+)", error)[1])
    on_stand_in(lope, *tiny("run"), *ON_CUDA, version=oldest)
    on_stand_in(lope, *tiny("other"), *ON_CUDA, status=2, version=oldest - 910)


W2 = ["train", ROOT / "bench" / "workloads" / "w2.yaml", "--threads", 2, "--out", "run"]


def test_auto_takes_the_gpu_for_large_work(lope):
    # A failure cuts the run short, since the stand-in would be slow to make a whole update.
    stop = [*stop_at(1), "--set", "config.min_sample_timesteps_per_iteration=1"]
    done = on_stand_in(lope, *W2, *stop, status=1, fail="cuLaunchKernel:200:700")
    assert "on cuda:0 (Stand-in GPU, fp32), because the work is large enough" in done.stderr


def test_auto_goes_on_to_the_second_card(lope):
    stop = [*stop_at(1), "--set", "config.min_sample_timesteps_per_iteration=1"]
    machine = cards(gibibytes(FIRST, 7.999), gibibytes(SECOND, 0))
    done = on_stand_in(lope, *W2, *stop, status=1, cards=machine, fail="cuLaunchKernel:200:700")
    assert "on cuda:1 (Stand-in GPU, fp32) (cuda:0 has 1.0 MiB free), because" in done.stderr


@pytest.mark.parametrize("failure", ["no driver", "hidden by '-1'", "old card", "taken"])
def test_auto_says_why_large_work_stays_on_the_cpu(lope, tmp_path, failure):
    scenario, cause, _ = FAILURES[failure]
    first_line = on_stand_in(lope, *W2, *stop_at(1), **scenario).stderr.splitlines()[0]
    assert re.search(rf"on cpu \(.*\), because .*{re.escape(cause)}", first_line)
    assert rows(tmp_path / "run")[0]["device"] == "cpu"


def test_auto_does_not_load_the_driver_for_small_work(lope):
    done = on_stand_in(lope, "train", "--run", "PPO", "--env", "CartPole-v1", *stop_at(1))
    assert done.calls is None
    assert re.search(r"on cpu \(.*\), because the work is too small", done.stderr)


@pytest.mark.parametrize("args", [["--device", "cpu"], ["--set", "config.num_gpus=0"]])
def test_asking_for_the_cpu_does_not_load_the_driver(lope, args):
    assert on_stand_in(lope, *W2, *stop_at(1), *args).calls is None


def doctor(lope, **scenario):
    return json.loads(on_stand_in(lope, "doctor", "--json", **scenario).stdout)


@pytest.mark.parametrize("failure", FAILURES)
def test_doctor_gives_the_same_cause_and_remedy(lope, failure):
    scenario, cause, remedy = FAILURES[failure]
    report = doctor(lope, status=None, **scenario)
    diagnosis = json.dumps(report["cuda"])
    assert cause in diagnosis
    assert remedy in diagnosis
    assert not any(
        card["self_test"] and card["self_test"]["passed"] for card in report["cuda"]["devices"]
    )


def test_doctor_describes_and_tests_each_card(lope):
    new = {"name": "New One", "capability": 89, "memory": 3 << 30, "uuid": SECOND}
    report = doctor(lope, cards=cards(OLD, new), version=14020)
    assert "CUDA 14.2" in report["cuda"]["driver"]
    old, usable = report["cuda"]["devices"]
    assert "too old" in old["obstacle"]["cause"]
    assert old["self_test"] is None
    described = [usable[key] for key in ["id", "model", "memory", "uuid", "details", "obstacle"]]
    assert described == ["cuda:1", "New One", 3 << 30, SECOND, "compute capability 8.9", None]
    assert usable["self_test"]["passed"]
    assert [report["auto"][size]["device"] for size in ["small", "large"]] == ["cpu", "cuda:1"]


def test_doctor_fails_when_a_card_does(lope):
    done = on_stand_in(lope, "doctor", status=1, fail="cuLaunchKernel:30:700")
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in done.stdout
    assert done.errors == ["error: the self-test failed on cuda:0"]
