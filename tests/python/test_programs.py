"""Any program as a trial: reports, failures, checkpoints, and what a kill leaves."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from tuning import count_rows, iterations_of, processes_in, program, rows, statuses, wait_for

REPORT = """echo 'lope: {"score": 1}'"""
FOREVER = f"while :; do {REPORT}; done"

# Counts its iterations. While the file "hold" exists, it does not get past the third.
COUNTER = r"""
n=0
[ -z "$LOPE_RESTORE_DIR" ] || n=$(cat "$LOPE_RESTORE_DIR/inner/n")
echo "$n" >> starts
echo 'lope: can_save'
exec 3< "$LOPE_REQUESTS"
while :; do
  while [ $n = 3 ] && [ -e hold ]; do touch held; sleep 0.01; done
  if [ $n = 3 ] && [ -e fail ]; then rm fail; exit 1; fi
  n=$((n + 1))
  echo "lope: {\"score\": $n}"
  while read -r request <&3 && [ "$request" = save ]; do
    mkdir "$LOPE_SAVE_DIR/inner"
    echo $n > "$LOPE_SAVE_DIR/inner/n"
    echo 'lope: saved'
  done
  [ "$request" = continue ] || exit 0
done
"""
SIX = {"training_iteration": 6}


def run(lope, script, **settings):
    (trial,) = lope.json(*program(lope, script, {}, **settings))["trials"]
    return trial


def failure(lope, script, config=None, **settings):
    done = lope(*program(lope, script, config or {}, **settings), status=1)
    message = (lope.cwd / "run/t0000/error.txt").read_text().strip()
    assert message in done.stderr
    return message


def scores(trial):
    return [row["score"] for row in rows(trial)]


def checkpoints(trial):
    return sorted(int(path.name[-6:]) for path in Path(trial["dir"]).glob("checkpoint_*"))


def test_a_program_gets_its_config_and_surroundings(lope):
    names = ["LOPE_CONFIG", "LOPE_TRIAL_ID", "LOPE_TRIAL_DIR", "LOPE_SEED", "OMP_NUM_THREADS"]
    code = f"""
import json, os, sys
seen = {{name: os.environ[name] for name in {names}}}
print("lope:", json.dumps(seen | {{"score": 1, "cwd": os.getcwd(), "stdin": sys.stdin.read()}}))
"""
    words = ["$(touch hacked)", "'; touch hacked; '\né"]
    config = {"word": {"grid_search": words}, "deep": {"n": [1, 2.5]}}
    result = lope.json(*program(lope, "", config, command=[sys.executable, "-c", code]))
    for number, trial in enumerate(result["trials"]):
        (row,) = rows(trial)
        assert json.loads(row["LOPE_CONFIG"]) == {"word": words[number], "deep": {"n": [1, 2.5]}}
        assert row["LOPE_TRIAL_ID"] == row["trial_id"] == f"t000{number}"
        assert row["LOPE_TRIAL_DIR"] == str(lope.cwd / "run" / trial["id"])
        assert (row["LOPE_SEED"], row["OMP_NUM_THREADS"]) == (str(5 + number), "1")
        assert (row["cwd"], row["stdin"]) == (str(lope.cwd), "")
    assert statuses(result) == ["finished"] * 2
    assert not (lope.cwd / "hacked").exists()


def test_reports_become_rows_and_the_rest_is_logged(lope):
    script = r"""
echo 'hello lope: {}'; echo oops >&2
printf '%s\n' 'lope: {"score": NaN, "a": [-Infinity, inf], "text": "\" NaN"}'
head -c 100000 /dev/zero | tr '\0' x; echo
printf lo; sleep 0.05; printf 'pe:{"score": 2, "training_iteration": 9}\r\n'
printf 'lope: {"score": 3}'
"""
    trial = run(lope, script)
    first = rows(trial)[0]
    assert (first["a"], first["text"]) == ([None, None], '" NaN')
    assert scores(trial) == [None, 2, 3]
    assert iterations_of(trial) == [1, 2, 3]
    assert [row["done"] for row in rows(trial)] == [False, False, True]
    folder = Path(trial["dir"])
    assert (folder / "output.log").read_text() == "hello lope: {}\n" + "x" * 100000 + "\n"
    assert (folder / "stderr.log").read_text() == "oops\n"
    assert len((folder / "progress.csv").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"{REPORT}; echo 'no such file' >&2; exit 3", ["status 3", "no such file"]),
        ("kill -SEGV $$", ["SIGSEGV"]),
        ("echo 'lope: {score: 1}'", ["malformed", "{score: 1}"]),
        ("echo 'lope: [1]'", ["not a JSON object"]),
        ("printf lope:; head -c 2000000 /dev/zero", ["more than 1"]),
        ("echo hello", ["without a report"]),
        (f"{REPORT}; echo 'lope: can_save'", ["before any report"]),
        ("echo 'lope: saved'", ["had not been asked"]),
    ],
)
def test_a_failure_says_what_happened(lope, script, words):
    message = failure(lope, script)
    assert all(word in message for word in words), message


def test_a_missing_program_is_named(lope):
    assert "cannot run no-such-trainer" in failure(lope, "", command=["no-such-trainer"])


def test_a_command_that_never_works_ends_the_experiment_early(lope):
    arguments = program(lope, "", {}, command=["no-such-trainer"], num_samples=50)
    assert "cannot run no-such-trainer" in lope.refuses(*arguments, "--quiet")
    assert len(list(lope.cwd.glob("run/t*"))) < 50


def test_a_stop_key_that_is_never_reported_is_named(lope):
    message = failure(lope, REPORT, stop={"scroe": 5})
    assert "scroe" in message
    assert "nearest known one is score" in message


def test_a_stop_key_may_appear_late(lope):
    script = f"""{REPORT}; echo 'lope: {{"score": 1, "val": {{"loss": 0.1}}}}'; {FOREVER}"""
    assert iterations_of(run(lope, script, stop={"loss": {"below": 0.2}})) == [1, 2]


def test_a_stop_ends_even_a_stubborn_program_and_its_children(lope):
    trial = run(lope, f"trap '' TERM; sleep 100 & {FOREVER}", stop=SIX)
    assert (trial["status"], iterations_of(trial)) == ("finished", [1, 2, 3, 4, 5, 6])
    wait_for(lambda: not processes_in(lope.cwd))


def test_a_child_that_holds_stdout_does_not_hold_up_the_trial(lope):
    assert run(lope, f"sleep 1000 & {REPORT}")["status"] == "finished"
    wait_for(lambda: not processes_in(lope.cwd))


def test_a_hung_program_is_killed(lope):
    assert "hung" in failure(lope, "sleep 100 & sleep 100", report_timeout_s=0.3)
    wait_for(lambda: not processes_in(lope.cwd))


def test_a_program_that_only_prints_starts_again_after_a_kill(lope):
    script = f"{REPORT}; {REPORT}; [ -e again ] || {{ sleep 100 & sleep 100; }}; {REPORT}"
    tuner = lope.start(*program(lope, script, {}))
    wait_for(lambda: count_rows(lope.cwd / "run") == 2)
    tuner.kill()
    wait_for(lambda: not processes_in(lope.cwd))
    (lope.cwd / "again").touch()
    (trial,) = lope.json("resume", "run", "--trust")["trials"]
    assert iterations_of(trial) == [1, 2, 3]


def test_a_program_that_exited_is_not_run_again(lope):
    trial = run(lope, f"echo >> starts; {REPORT}; {REPORT}", stop=SIX)
    before = rows(trial)
    log = Path(trial["dir"], "result.json")
    log.write_text(log.read_text().splitlines(keepends=True)[0])  # as a kill could leave it
    lope("resume", "run", "--trust", "--stop", {"training_iteration": 9})
    assert (lope.cwd / "starts").read_text() == "\n"
    assert rows(trial) == before


def test_checkpoints_follow_the_settings_and_extend_a_run(lope):
    trial = run(lope, COUNTER, stop=SIX, checkpoint={"frequency": 2, "num_to_keep": 2})
    assert checkpoints(trial) == [4, 6]
    assert Path(trial["checkpoint"], "inner/n").read_text() == "6\n"
    lope("resume", "run", "--trust", "--stop", {"training_iteration": 7})
    assert (lope.cwd / "starts").read_text().split() == ["0", "6"]
    assert scores(trial) == iterations_of(trial) == [1, 2, 3, 4, 5, 6, 7]


def test_a_retry_starts_from_the_checkpoint(lope):
    (lope.cwd / "fail").touch()
    trial = run(lope, COUNTER, stop=SIX, checkpoint={"frequency": 2}, max_failures=1)
    assert (lope.cwd / "starts").read_text().split() == ["0", "2"]
    assert scores(trial) == iterations_of(trial) == [1, 2, 3, 4, 5, 6]


def test_ctrl_c_reaches_a_program_only_as_a_request_to_save(lope):
    (lope.cwd / "hold").touch()
    tuner = lope.start(*program(lope, COUNTER, {}), start_new_session=True)
    wait_for((lope.cwd / "held").exists)
    os.killpg(tuner.pid, signal.SIGINT)
    (lope.cwd / "hold").unlink()
    assert tuner.wait(60) == 128 + signal.SIGINT
    (trial,) = lope.json("status", "run")["trials"]
    last = iterations_of(trial)[-1]
    assert (trial["status"], checkpoints(trial)) == ("interrupted", [last])
    lope("resume", "run", "--trust", "--stop", {"training_iteration": last + 1})
    assert (lope.cwd / "starts").read_text().split() == ["0", str(last)]


def test_a_program_may_not_take_the_state_file_s_name(lope):
    script = COUNTER.replace('> "$LOPE_SAVE_DIR/inner/n', '> "$LOPE_SAVE_DIR/state.safetensors')
    assert "state.safetensors" in failure(lope, script, stop=SIX)


def test_pbt_refuses_a_program_that_cannot_save_at_its_first_report(lope):
    scheduler = {"type": "pbt", "perturbation_interval": 1000}
    config = {"lr": {"uniform": [0, 1]}}
    script = f"{REPORT}; sleep 100"
    assert "can_save" in failure(lope, script, config, scheduler=scheduler, num_samples=2)


def test_pbt_gives_a_clone_the_donor_s_state_and_its_own_config(lope):
    script = COUNTER.replace("n=$((n + 1))", "n=$((n + LOPE_SEED * LOPE_SEED))")  # 25 or 36
    scheduler = {"type": "pbt", "perturbation_interval": 2, "quantile_fraction": 0.5, "synch": True}
    config = {"lr": {"uniform": [0, 1]}}
    settings = {"scheduler": scheduler, "num_samples": 2, "stop": {"training_iteration": 4}}
    slow, fast = lope.json(*program(lope, script, config, **settings))["trials"]
    assert scores(fast) == [36, 72, 108, 144]
    assert scores(slow) == [25, 50, 72 + 25, 72 + 50]


def test_the_example_descends(lope):
    out = lope.cwd / "run"
    result = lope.json("train", "examples/descent.yaml", "--out", out, "--seed", 1, cwd=ROOT)
    assert statuses(result) == ["finished"] * 4
    best = next(trial for trial in result["trials"] if trial["id"] == result["best"])
    state = json.loads(Path(best["checkpoint"], "state.json").read_text())
    assert state["step"] == 40
    assert best["last"]["loss"] == pytest.approx(state["x"] ** 2)
    assert best["last"]["loss"] < 5**2 / 4
