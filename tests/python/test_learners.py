"""Several learners, on real Open MPI: under mpirun, and started by lope itself."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import probe
import pytest
import runs
import shuffle
from devices import DEVICES, OPENCL
from launching import mpirun
from reference_actor_critic import A2CUpdate
from reference_ppo import Update
from test_ppo_update import assert_agrees, first_state, is_clear
from tuning import processes_in, wait_for

TWO = "config.num_learners=2"
FOR_LEARNERS = 13  # in src/algo/streams.h
COPIES = probe.CONFIG["num_envs_per_env_runner"]
BATCH = probe.CONFIG["train_batch_size"]


@pytest.fixture(autouse=True, scope="module")
def _without_mpis_leaks(tmp_path_factory):
    """LeakSanitizer reads one file of suppressions, and cannot name a library that is unloaded."""
    with pytest.MonkeyPatch.context() as patch:
        if "ASAN_OPTIONS" in os.environ:
            folder = tmp_path_factory.mktemp("leaks")
            lists = Path(__file__).parents[1].glob("*.supp")
            (folder / "all.supp").write_text("".join(path.read_text() for path in lists))
            (folder / "keep.c").write_text("int dlclose(void *library) { return !library; }")
            subprocess.run(["cc", "-shared", "-okeep.so", "keep.c"], cwd=folder, check=True)
            patch.setenv("LD_PRELOAD", str(folder / "keep.so"))
            patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
            patch.setenv("LSAN_OPTIONS", f"suppressions={folder}/all.supp:print_suppressions=0")
        yield


def seed_of(rank):
    key = shuffle.threefry((probe.SEED & shuffle.WORD, probe.SEED >> 32), FOR_LEARNERS, 0)
    low, high = shuffle.threefry(key, rank, 0)
    return (high << 32 | low) >> 1 if rank else probe.SEED


class JoinedMinibatches(Update):
    """One learner, whose every minibatch is the two learners' together."""

    def minibatches(self):
        epochs, size = self.config["num_epochs"], self.minibatch_size() // 2
        number, halves = -(-BATCH * epochs // size), []
        for rank in range(2):
            own = np.flatnonzero([copy // COPIES == rank for copy, _ in self.samples])
            order = shuffle.epochs(seed_of(rank), self.number - 1, BATCH, epochs + 1)
            halves.append(own[order[: number * size]].reshape(number, size))
        return np.hstack(halves)


def train_pair(lope, device, config, run):
    """Each rank has a folder for the probe's logs. Gives the run of one learner with all copies."""
    folders = [lope.cwd / "first", lope.cwd / "second"]
    plugin = lope.command.parent / "plugins" / "probe.so"
    config = config | {"train_batch_size": 2 * BATCH}
    words = [lope.command, "train", "--run", run, "--env", plugin, "--config", config]
    words += ["--set", TWO, "--seed", probe.SEED, "--device", device.name, "--out", "run"]
    words += ["--set", "checkpoint.frequency=1", *runs.stop_at(2)]
    for folder in folders:
        folder.mkdir()
    with mpirun(lope.cwd, 2) as launcher:
        first, second = (["-n", 1, "-wdir", folder, *words] for folder in folders)
        done = launcher(*first, ":", *second, env=device.environment)
    assert done.stderr.count(f"for each of 2 learners, on {device.name}") == 1
    assert {path.suffix for path in folders[1].iterdir()} == {".bin"}
    logs = [log for folder in folders for log in probe.read_logs(folder, config["env_config"])]
    assert len({log.observation[0].tobytes() for log in logs}) == 2 * COPIES
    config |= {"num_envs_per_env_runner": 2 * COPIES}
    config["minibatch_size"] = 2 * config.get("minibatch_size", 0)
    return probe.Run(folders[0], config, logs, runs.rows(folders[0] / "run"))


@pytest.mark.parametrize("device", [DEVICES[0], OPENCL], ids=str)
def test_two_learners_take_the_steps_of_one_on_the_joined_batch(lope, tmp_path, device):
    """Weights, Adam's moments, both filters, the KL coefficient and every statistic."""
    changes = {"use_kl_loss": True, "kl_target": 0.001, "metrics_num_episodes_for_smoothing": 6}
    config = probe.amend(probe.CONFIG, changes)
    first = first_state(lope, tmp_path / "start", DEVICES[0], config)
    run = train_pair(lope, device, config, "PPO")
    updates = [JoinedMinibatches(run, 1, first), JoinedMinibatches(run, 2, run.state(1))]
    for update in updates:
        assert is_clear(update.learn())
        assert_agrees(update)
    assert any((update.history["norm"] > config["grad_clip"]).any() for update in updates)
    assert run.state(2)["kl_coeff/value"] != np.float32(config["kl_coeff"])

    ended = [[], []]
    for copy, log in enumerate(run.logs):
        for last, total, _ in probe.episodes(log, config["env_config"]):
            ended[copy // COPIES].append((last, copy, total))
    newest = [total for own in ended for *_, total in sorted(own)[-3:]]
    sampled = run.rows[-1]["env_runners"]
    assert sampled["episode_return_mean"] == pytest.approx(np.mean(newest), 1e-5)
    assert sampled["num_episodes_lifetime"] == sum(map(len, ended))
    assert run.rows[-1]["num_env_steps_sampled_lifetime"] == 4 * BATCH


def test_learners_with_batches_of_different_sizes_weigh_each_sample_alike(lope, tmp_path):
    unused = {"num_epochs", "minibatch_size", "clip_param", "vf_clip_param"}
    unused |= {"use_kl_loss", "kl_coeff", "kl_target"}
    config = {key: value for key, value in probe.CONFIG.items() if key not in unused}
    config |= {"batch_mode": "complete_episodes", "normalize_advantages": True, "threads": 2}
    first = first_state(lope, tmp_path / "start", DEVICES[0], config, "A2C")
    run = train_pair(lope, DEVICES[0], config, "A2C")
    run.config |= {"num_epochs": 1, "clip_param": 9, "vf_clip_param": None, "use_kl_loss": False}
    run.config |= {"kl_target": 0}
    assert len(set(np.bincount([copy // COPIES for copy, _ in run.batch(1)]))) == 2
    for number, before in [(1, first), (2, run.state(1))]:
        assert_agrees(A2CUpdate(run, number, before).learn())
    steps = len(run.batch(1) + run.batch(2))
    assert run.rows[-1]["num_env_steps_sampled_lifetime"] == steps


def test_a_checkpoint_resumes_with_any_number_and_exactly_with_the_same(lope, tmp_path):
    uneven = [TWO, "config.batch_mode=complete_episodes"]
    lope(*runs.train("whole", 4, *uneven))
    lope(*runs.train("parts", 2, *uneven))
    with mpirun(tmp_path, 2, "-n", 2, lope.command) as launcher:
        assert launcher.json("resume", "parts", *runs.stop_at(4))["best"] == "t0000"
    runs.assert_same_run(tmp_path / "parts", tmp_path / "whole")

    for count, iterations in [(1, 5), (3, 6)]:
        done = lope(
            "resume", "parts", "--set", f"config.num_learners={count}", *runs.stop_at(iterations)
        )
        assert ("for each of 3 learners" in done.stderr) == (count == 3)
        steps = runs.rows(tmp_path / "parts")[-1]["num_env_steps_sampled_lifetime"]
        bits = runs.final_bits(tmp_path / "parts")
        assert (
            bits["default_policy/observation_filter/count"][1] == np.full(4, steps, "f4").tobytes()
        )
        owners = {name.split("/")[1] for name in bits if name.startswith("envs/learner.")}
        assert owners == {f"learner.{rank}" for rank in range(1, count)}


def test_replay_buffers_resume_exactly_and_are_copied_for_a_new_learner(lope, tmp_path):
    config = {"num_learners": 2, "train_batch_size": 16, "buffer_size": 180, "learning_starts": 20}
    config |= {"prioritized_replay": True, "observation_filter": "MeanStdFilter", "threads": 1}
    config |= {"min_sample_timesteps_per_iteration": 40, "model": {"fcnet_hiddens": [8]}}
    words = ["train", "--run", "SAC", "--env", "Pendulum-v1", "--config", config, "--seed", 1]
    lope(*words, "--out", "whole", *runs.stop_at(2))
    lope(*words, "--out", "parts", *runs.stop_at(1))
    assert "Sanitizer" not in lope("resume", "parts", *runs.stop_at(2)).stderr  # from any rank
    runs.assert_same_run(tmp_path / "parts", tmp_path / "whole")

    def held():
        return runs.rows(tmp_path / "parts")[-1]["learners"]["default_policy"]["replay_buffer_size"]

    assert held() == 80
    lope("resume", "parts", "--set", "config.num_learners=3", *runs.stop_at(3))
    assert held() == 3 * (40 + 14)
    done = lope("resume", "parts", "--set", "config.num_learners=1", *runs.stop_at(4))
    assert "for each of 3 learners, and this run keeps 1 of them" in done.stderr
    assert held() == 54 + 40


def test_recurrent_policies_that_learners_see_by_turns_resume_exactly(lope, tmp_path):
    """An agent that has fallen leaves its learner with no samples until the other falls too."""
    config = {"num_learners": 2, "train_batch_size": 8, "learning_starts": 20, "threads": 1}
    config |= {"min_sample_timesteps_per_iteration": 40, "num_envs_per_env_runner": 1}
    config |= {"env_config": {"num_agents": 2}, "policies": ["agent_0", "agent_1"]}
    config |= {"training_intensity": 1, "observation_filter": "MeanStdFilter"}
    config["model"] = {"fcnet_hiddens": [], "use_lstm": True, "lstm_cell_size": 4, "max_seq_len": 2}
    words = ["train", "--run", "DQN", "--env", "MultiAgentCartPole", "--config", config]
    lope(*words, "--seed", 1, "--out", "whole", *runs.stop_at(4))
    lope(*words, "--seed", 1, "--out", "parts", *runs.stop_at(2))
    lope("resume", "parts", *runs.stop_at(4))
    runs.assert_same_run(tmp_path / "parts", tmp_path / "whole")
    seen = runs.rows(tmp_path / "whole")[-1]["learners"].values()
    assert min(policy["replay_buffer_size"] for policy in seen) < 150


def rank_among(folder, rank):
    for process in processes_in(folder):
        with contextlib.suppress(OSError):
            variables = Path(f"/proc/{process}/environ").read_bytes().split(b"\0")
            if b"OMPI_COMM_WORLD_RANK=%d" % rank in variables:
                return int(process)
    raise AssertionError(f"no process is rank {rank}")


def start_endless(runner, folder, *settings):
    process = runner.start(
        *runs.train("run", runs.FOREVER, TWO, *settings), env={"TMPDIR": str(folder)}
    )
    runs.wait_until_training(process)
    wait_for(lambda: (folder / "run/t0000/result.json").stat().st_size)
    return process


def assert_nothing_is_left(folder):
    wait_for(lambda: not processes_in(folder))
    assert [path.name for path in folder.iterdir()] == ["run"]


def test_two_runs_share_no_folder_of_open_mpi_s(lope, tmp_path):
    for out in ("one", "other"):
        words = runs.train(out, runs.FOREVER, TWO)
        runs.wait_until_training(lope.start(*words, env={"TMPDIR": str(tmp_path)}))
    assert len(list(tmp_path.glob("ompi.*"))) == 2
    lope.close()
    wait_for(lambda: not list(tmp_path.glob("ompi.*")))


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_ends_the_run_with_one_message_and_a_checkpoint(lope, tmp_path, rank):
    process = start_endless(lope, tmp_path, "checkpoint.frequency=1")
    assert os.sched_getaffinity(rank_among(tmp_path, rank)) == os.sched_getaffinity(process.pid)
    os.kill(rank_among(tmp_path, rank), signal.SIGKILL)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert message.count("error: ") == 1
    assert "a process of the 2 learners was killed by signal 9" in message
    assert "last good checkpoint" in message
    assert_nothing_is_left(tmp_path)
    further = len(runs.rows(tmp_path / "run")) + 1
    lope("resume", "run", "--set", "config.num_learners=1", *runs.stop_at(further))
    assert runs.rows(tmp_path / "run")[-1]["training_iteration"] == further


def test_a_rank_killed_under_mpirun_leaves_a_checkpoint_and_no_process(lope, tmp_path):
    with mpirun(tmp_path, 2, "-n", 2, lope.command) as launcher:
        process = start_endless(launcher, tmp_path, "checkpoint.frequency=1")
        os.kill(rank_among(tmp_path, 1), signal.SIGKILL)
        assert "process rank 1 with PID" in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGKILL
    assert_nothing_is_left(tmp_path)
    lope("resume", "run", *runs.stop_at(len(runs.rows(tmp_path / "run")) + 1))


def test_the_ranks_do_not_outlive_a_killed_command(lope, tmp_path):
    start_endless(lope, tmp_path).kill()
    assert_nothing_is_left(tmp_path)


@pytest.mark.parametrize("is_launched", [False, True])
def test_sigterm_to_every_process_writes_a_checkpoint_first(lope, tmp_path, is_launched):
    """As Slurm sends it, in the middle of an iteration that would never end."""
    with mpirun(tmp_path, 2, "-n", 2, lope.command) as launcher:
        endless = f"config.min_sample_timesteps_per_iteration={runs.FOREVER}"
        process = (launcher if is_launched else lope).start(*runs.train("run", 1, TWO, endless))
        runs.wait_until_training(process)
        wait_for(lambda: "Results go to" in process.stderr.readline())
        for other in {*map(int, processes_in(tmp_path))} - {is_launched and process.pid}:
            with contextlib.suppress(ProcessLookupError):  # the first may have ended them all
                os.kill(other, signal.SIGTERM)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGTERM
    assert message.count("Interrupted by signal 15; nothing is lost") == 1
    assert any(name.startswith("envs/learner.1/") for name in runs.final_bits(tmp_path / "run"))
    assert_nothing_is_left(tmp_path)


@pytest.mark.parametrize(
    ("fault", "status", "text"), [("create", 2, "no licence"), ("NaN reward", 1, "reward")]
)
def test_an_error_on_another_rank_is_told_once(lope, tmp_path, fault, status, text):
    plugin = lope.command.parent / "plugins" / "faulty.so"
    words = [lope.command, *runs.train("run", 100, TWO, env=plugin)]
    with mpirun(tmp_path, 2) as launcher:
        faulty = ["env", f"PLUGIN_FAULT={fault}", *words]
        done = launcher("-n", 1, *words, ":", "-n", 1, *faulty, status=status)
    (line,) = (line for line in done.stderr.splitlines() if "error: " in line)
    assert "error: learner 1: " in line
    assert text in line
    assert ("last good checkpoint" in done.stderr) == (fault != "create")


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ("config.num_learners=3", "num_learners is 3, but mpirun started 2 processes"),
        ("config.num_learners=0", "mpirun started 2 processes, but num_learners is not set"),
        ("num_samples=2", "so they cannot tune"),
    ],
)
def test_a_launch_that_does_not_fit_is_explained_once(lope, tmp_path, setting, text):
    with mpirun(tmp_path, 2, "-n", 2, lope.command) as launcher:
        assert text in launcher.refuses(*runs.train("run", 1, TWO, setting))
    assert not (tmp_path / "run").exists()


def test_without_mpi_one_learner_trains_and_two_say_what_to_install(lope, tmp_path):
    nowhere = {"PATH": str(tmp_path), "LOPE_MPI_LIBRARY": str(tmp_path / "libmpi.so")}
    lope(*runs.train("one", 1, "config.num_learners=1"), env=nowhere)
    assert "apt-get install openmpi-bin" in lope.refuses(*runs.train("two", 1, TWO), env=nowhere)
    del nowhere["PATH"]
    assert "libmpi.so, which cannot be loaded" in lope.refuses(
        *runs.train("two", 1, TWO), env=nowhere
    )
    assert not (tmp_path / "two").exists()


def test_each_key_keeps_its_meaning_in_rllib(lope):
    def summary(**config):
        config |= {"num_learners": 2, "num_envs_per_env_runner": 4, "minibatch_size": 16}
        config |= {"min_sample_timesteps_per_iteration": 0, "num_epochs": 1}
        words = ["train", "--run", "PPO", "--env", "CartPole-v1", "--config", config]
        return lope(*words, *runs.stop_at(1)).stderr

    assert "4 copies x 8 steps for each of 2" in summary(train_batch_size=64)
    assert "8 copies x 8 steps for each of 2" in summary(
        train_batch_size_per_learner=64, num_env_runners=4
    )


def test_a_trial_under_the_tuner_starts_its_own_learners(lope, tmp_path):
    lope(*runs.train("single", 2, TWO))
    search = ["config.gamma={grid_search: [0.99]}", "resources_per_trial.cpu=1"]
    lope(*runs.train("tuned", 2, TWO, *search))
    assert runs.final_bits(tmp_path / "tuned") == runs.final_bits(tmp_path / "single")
