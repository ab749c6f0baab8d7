"""A seeded slice of the campaigns in tests/campaigns, and proof that their judge sees a loss."""

import random

import pytest

from tests.campaigns.faults import KINDS, SUBJECTS, Campaign, Case
from tests.campaigns.faults_bench import Bench, Fault, scratch
from tests.campaigns.faults_folders import contents, secured_rows
from tests.campaigns.kills import kill_often


@pytest.fixture
def bench_of(build_dir):
    with scratch() as place:
        yield lambda subject: Bench(build_dir, subject, place / subject)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_some_faults_of_every_kind(bench_of, subject):
    campaign, draws = Campaign(bench_of(subject)), random.Random(subject)
    kinds = [*KINDS["disk"], *KINDS["memory"]]
    plan = campaign.plan(["train", "resume"], campaign.roles, kinds, every=False)
    endings = {campaign.judge(case) for cases in plan for case in draws.sample(cases, 2)}
    assert {"error", "killed", "success"} <= endings


@pytest.mark.parametrize("subject", ["run", "replay", "rounds"])
def test_some_kills(bench_of, subject):
    assert kill_often(bench_of(subject), 6, random.Random(subject))[0] == 0


def test_the_subjects_clone_a_trial_and_link_a_chunk(bench_of):
    assert any("inherited_" in name for name in bench_of("pbt").unbroken)
    calls = Campaign(bench_of("replay")).survey(Case("train", "command", "disk"))
    assert int.from_bytes(b"link", "little") in calls


@pytest.mark.parametrize(
    ("name", "change", "verdict"),
    [
        ("result.json", lambda data: data.partition(b"\n")[2], "result.json differs"),
        ("checkpoint_000003/state.safetensors", lambda data: data[:-1] + b"\xff", "damaged"),
        ("partial", lambda data: b"half", "partial is left over"),
    ],
)
def test_the_judge_sees_a_loss(bench_of, name, change, verdict):
    bench = bench_of("run")
    path = bench.folder / "t0000" / name
    path.write_bytes(change(path.read_bytes() if path.exists() else b""))
    with pytest.raises(Fault, match=verdict):
        bench.require_recovery(contents(bench.folder))


def test_the_judge_sees_a_run_that_starts_over(bench_of):
    bench = bench_of("run")
    before = secured_rows(bench.folder)
    bench.clear()
    bench.finish()
    assert contents(bench.folder) == bench.unbroken
    bench.secured = before
    with pytest.raises(Fault, match="t0000 lost progress"):
        bench.require_progress_kept()


def test_a_worker_that_is_lost_at_once_costs_its_trial_nothing(bench_of):
    campaign = Campaign(bench_of("pbt"))
    for library, kind in [("disk", "kill"), ("memory", "once"), ("memory", "lasting")]:
        assert campaign.judge(Case("train", "worker", library, kind, 0)) == "retried"


def test_a_resume_tidies_the_trials_that_have_ended(bench_of):
    bench = bench_of("pbt")
    (bench.folder / "t0001" / "removing.tmp").mkdir()
    bench.require_recovery(contents(bench.folder))
