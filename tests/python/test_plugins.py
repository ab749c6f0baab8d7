"""Environment plugins: the example, faults (tests/plugins/faulty.c), and resuming."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import runs
from runs import stop_at, train

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def faulty(build_dir):
    return build_dir / "plugins" / "faulty.so"


@pytest.fixture
def boat(build_dir):
    return build_dir / "plugins" / "boat.so"


def having(fault):
    return {"PLUGIN_FAULT": fault}


def lines(done, level):
    return [line for line in done.stderr.splitlines() if line.startswith(f"{level}: ")]


def test_the_manuals_commands_build_and_solve_the_example(lope, tmp_path):
    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)
    build, learn, evaluate = map(shlex.split, block[1].splitlines())
    for folder in ["include", "examples"]:
        (tmp_path / folder).symlink_to(ROOT / folder)
    subprocess.run(build, cwd=tmp_path, check=True)

    last = lope.json(*learn[1:])["trials"][0]["last"]
    assert runs.rows(tmp_path / "boat")[0]["env_runners"]["episode_return_mean"] < 0.5
    assert last["env_runners"]["episode_return_mean"] >= 0.98
    assert last["num_env_steps_sampled_lifetime"] < 200_000
    with_wind = lope.json(*evaluate[1:])
    assert with_wind["episode_return_mean"] >= 0.9
    against = lope.json(*evaluate[1:], "--set", "config.env_config.wind=-50")
    assert against["episode_len_mean"] > 1.2 * with_wind["episode_len_mean"]


@pytest.mark.parametrize("setting", ["wind=51", "wind=0.5", "wind=strong", "wnd=3"])
def test_the_example_refuses_a_bad_option(lope, boat, setting):
    message = lope.refuses(*train("run", 1, f"config.env_config.{setting}", env=boat))
    assert "only wind, an integer from -50 to 50" in message


def test_a_file_that_is_no_plugin_is_refused(lope, tmp_path, build_dir):
    (tmp_path / "text.so").write_text("This is not a shared library.\n" * 10)
    for path, reason in [
        (tmp_path / "missing.so", "No such file"),
        (tmp_path / "text.so", "cannot use the plugin"),
        (build_dir / "plugins" / "disk_faults.so", "no lope_env_entry"),
    ]:
        message = lope.refuses(*train("run", 1, env=path))
        assert str(path) in message
        assert reason in message
    assert not (tmp_path / "run").exists()


REFUSALS = {
    "no plugin": "no lope_env_entry that returns a plugin",
    "no version": "abi_version is 0, and this lope knows version 1",
    "newer version": "abi_version is 2, and this lope knows version 1",
    "no name": "must set name, create, destroy, reset and step",
    "no step": "must set name, create, destroy, reset and step",
    "no load": "both save and load, or neither",
    "create": r"create failed: no licence for 100%s of the \x1b[2Jcopies",
    "no observations": "observation_size is 0",
    "sizes differ": "copy 2 has other sizes than copy 0",
    "no actions": "discrete_actions is 0 and continuous_actions is 0",
    "negative actions": "continuous_actions is -2",
    "both kinds of action": "discrete_actions is 4 and continuous_actions is 2",
    "crossed bounds": "action 1 has the empty range -1 to -2",
    "NaN bound": "action 1 has the empty range -1 to nan",
    "negative limit": "max_episode_steps is -5",
    "no state size": "state_size must be set",
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_an_unusable_plugin_is_refused_before_anything_is_written(lope, tmp_path, faulty, fault):
    message = lope.refuses(*train("run", 1, env=faulty), env=having(fault))
    assert str(faulty) in message
    assert REFUSALS[fault] in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("first reset", "reset failed: the door is stuck"),
        ("first reset NaN", "element 2 of the observation from reset is NaN"),
    ],
)
def test_a_failed_first_reset_leaves_no_folder(lope, tmp_path, faulty, fault, words):
    (error,) = lines(lope(*train("run", 1, env=faulty), env=having(fault), status=1), "error")
    assert "Walker, copy 2" in error
    assert words in error
    assert not (tmp_path / "run").exists()


AT_RESET, AT_STEP = (f"Walker, copy 2, step {step} of its episode: " for step in [1, 4])
FAILURES = {
    "late reset": AT_RESET + "reset failed: the door is stuck",
    "late reset NaN": AT_RESET + "element 2 of the observation from reset is NaN",
    "step": AT_STEP + "step failed: the motor burned out",
    "NaN observation": AT_STEP + "element 1 of the observation is NaN",
    "infinite observation": AT_STEP + "element 1 of the observation is infinite",
    "NaN final observation": AT_STEP + "element 0 of the observation is NaN",
    "NaN reward": AT_STEP + "the reward is NaN",
    "infinite reward": AT_STEP + "the reward is infinite",
    "huge reward": "the variance of the discounted returns, in update 1 of iteration 6",
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("fault", FAILURES)
def test_a_failure_is_named_and_the_run_goes_on_once_it_is_fixed(
    lope, tmp_path, faulty, fault, threads
):
    """Each copy takes 128 steps an iteration, so the fault strikes in the sixth."""

    def arguments(out):
        return train(out, 7, "checkpoint.frequency=2", env=faulty, threads=threads)

    failed = lope(*arguments("run"), env=having(fault), status=1)
    (error,) = lines(failed, "error")
    assert FAILURES[fault] in error
    assert "checkpoint_000004" in failed.stderr
    assert runs.checkpoints(tmp_path / "run") == runs.names(2, 4)
    (trial,) = lope.json("status", "run")["trials"]
    assert (trial["status"], trial["last"]["training_iteration"]) == ("failed", 5)
    assert FAILURES[fault] in trial["error"]

    assert not lines(lope("resume", "run", "--trust"), "warning")
    lope(*arguments("unbroken"))
    runs.assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_an_observation_that_overflows_the_filter_is_named(lope, faulty):
    failed = lope(*train("run", 7, env=faulty), env=having("huge observation"), status=1)
    (error,) = lines(failed, "error")
    assert "observation" in error


@pytest.mark.parametrize("fault", ["step", "NaN reward"])
def test_a_failure_ends_whole_episodes_and_evaluation_too(lope, faulty, fault):
    whole = train("run", 20, "config.batch_mode=complete_episodes", env=faulty)
    for arguments in [whole, ["evaluate", "run", "--trust", "--episodes", 400]]:
        (error,) = lines(lope(*arguments, env=having(fault), status=1), "error")
        assert FAILURES[fault] in error


@pytest.mark.parametrize("threads", [1, 2])
def test_save_and_load_resume_exactly(lope, tmp_path, load_tensors, boat, threads):
    wind = "config.env_config.wind=20"
    lope(*train("unbroken", 5, wind, env=boat, threads=threads))
    lope(*train("run", 2, wind, env=boat, threads=threads))
    assert load_tensors(tmp_path / "run")["envs/length_so_far"].any()
    assert not lines(lope("resume", "run", "--trust", *stop_at(5)), "warning")
    runs.assert_same_run(tmp_path / "run", tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("before", "after", "setting", "copies", "reason"),
    [
        ("no save or load", "no save or load", None, 4, "has no save and load"),
        ("no save or load", "", None, 4, "size of their state"),
        ("", "longer state", None, 4, "size of their state"),
        ("", "another name", None, 4, "the environment or its env_config"),
        ("", "", "config.env_config.anything=1", 4, "the environment or its env_config"),
        ("", "", "config.num_envs_per_env_runner=2", 2, "number of copies"),
        ("", "", "config.num_envs_per_env_runner=8", 8, "number of copies"),
    ],
)
def test_episodes_that_cannot_go_on_start_again(
    lope, tmp_path, load_tensors, faulty, before, after, setting, copies, reason
):
    lope(*train("run", 2, env=faulty), env=having(before))
    old = load_tensors(tmp_path / "run")
    assert (old["envs/length_so_far"] == 6).all()

    settings = ["--set", "config.lr=0", *(["--set", setting] if setting else [])]
    resumed = lope("resume", "run", "--trust", *stop_at(3), *settings, env=having(after))
    (warning,) = lines(resumed, "warning")
    assert "episodes start again" in warning
    assert reason in warning

    new = load_tensors(tmp_path / "run")
    finished, unfinished = divmod(runs.STEPS_PER_ITERATION // copies, 10)
    assert new["envs/length_so_far"].ravel().tolist() == [unfinished] * copies
    assert new["progress/episodes"] == old["progress/episodes"] + finished * copies
    assert set(new["episodes/lengths"]) == {10}
    for name in ["optimizer/steps", "observation_filter/count", "return_filter/count"]:
        assert (new[f"default_policy/{name}"] == 1.5 * old[f"default_policy/{name}"]).all()
    weights = [name for name in old if "/model/" in name]
    assert weights
    assert all(np.array_equal(new[name], old[name]) for name in weights)


def test_a_plugin_with_other_spaces_cannot_take_over_a_run(lope, tmp_path, faulty, boat):
    lope(*train("run", 1, env=faulty))
    for command in [["resume", "run", *stop_at(2)], ["evaluate", "run"]]:
        message = lope.refuses(*command, "--env", boat)
        assert re.search(r"observation space is .*\[3\].*Boat's is .*\[4\]", message)
    assert len(runs.rows(tmp_path / "run")) == 1


@pytest.mark.parametrize(
    ("setting", "need"),
    [
        ("evaluation_interval=1", "evaluation"),
        ("batch_mode=complete_episodes", "complete_episodes"),
    ],
)
def test_an_endless_episode_is_an_error_where_its_end_is_awaited(lope, faulty, setting, need):
    tiny = ["num_envs_per_env_runner=1", "model.fcnet_hiddens=[]", setting]
    arguments = train("run", 1, *(f"config.{each}" for each in tiny), env=faulty)
    (error,) = lines(lope(*arguments, env=having("no limit"), status=1), "error")
    assert f"{need} needs it to: set config.horizon, or max_episode_steps" in error
