"""lope evaluate, inspect and status, and plugins that a stored run names."""

import json
import shutil
from pathlib import Path

import pytest
from runs import contents, names, rows, stop_at, train


def test_a_trained_policy_beats_an_untrained_one(lope):
    lope(*train("untrained", 1, "checkpoint.at_end=false"))
    lope("train", "--run", "PPO", "--env", "CartPole-v0", "--out", "trained", "--seed", 1)
    assert lope.json("evaluate", "untrained", "--explore")["episode_return_mean"] < 50
    result = lope.json("evaluate", "trained")
    assert (result["episodes"], result["device"]) == (100, "cpu")
    assert 190 <= result["episode_return_mean"] == result["episode_len_mean"] <= 200
    text = lope("evaluate", "trained").stdout
    assert f"mean return {result['episode_return_mean']:.1f} over 100 episodes" in text


def test_evaluation_is_decided_by_its_flags_and_changes_nothing(lope, tmp_path):
    lope(*train("run", 2, env="Pendulum-v1"))
    before = contents(tmp_path)

    def evaluate(*args):
        return lope.json("evaluate", "run", "--episodes", 2, *args)

    result = evaluate("--seed", 1)
    assert result == evaluate("--seed", 1, "--device", "cpu")
    assert result != evaluate("--seed", 2)
    assert result != evaluate("--seed", 1, "--explore")
    low, high = result["episode_return_min"], result["episode_return_max"]
    assert result["episode_return_mean"] == pytest.approx((low + high) / 2)
    assert result["episode_return_std"] == pytest.approx((high - low) / 2)
    assert contents(tmp_path) == before


def test_evaluation_ignores_the_stored_hardware(lope, tmp_path):
    lope(*train("run", 1))
    file = tmp_path / "run" / "experiment.json"
    stored = json.loads(file.read_text())
    stored["config"]["device"] = "cuda:99"
    file.write_text(json.dumps(stored))
    assert lope.json("evaluate", "run")["device"] == "cpu"
    assert "--device cpu" in lope.refuses("resume", "run", *stop_at(2))
    lope("resume", "run", *stop_at(2), "--device", "cpu")
    assert "cuda:99" in lope.refuses("evaluate", "run", "--device", "cuda:99")


def test_an_environment_that_does_not_fit_is_refused(lope):
    lope(*train("run", 1))
    lope("evaluate", "run", "--env", "CartPole-v0")
    lope.refuses("evaluate", "run", "--env", "Pendulum-v1")
    assert "CartPole-v1" in lope.refuses("evaluate", "run", "--env", "CartPol-v1")


def test_what_a_path_means(lope, tmp_path):
    lope(*train("run", 6, "checkpoint.frequency=1", "metric=training_iteration", "mode=min"))
    first, third, last = (tmp_path / "run" / "t0000" / name for name in names(1, 3, 6))
    alone = shutil.copy(third / "state.safetensors", tmp_path / "alone.safetensors")
    for path, meant in [
        ("run", first),
        ("run/t0000/", last),
        (third, third),
        (third / "state.safetensors", third),
    ]:
        assert Path(lope.json("inspect", path)["file"]) == meant / "state.safetensors"
        assert f"{meant.name}/state.safetensors" in lope("evaluate", path).stderr
    assert lope.json("evaluate", alone) == lope.json("evaluate", third)


def test_inspect_agrees_with_the_file(lope, tmp_path, load_tensors):
    lope(*train("run", 2))
    shown = lope.json("inspect", "run")
    tensors = load_tensors(tmp_path / "run")
    assert {each["name"]: (each["dtype"], each["shape"]) for each in shown["tensors"]} == {
        name: (f"{array.dtype.kind.upper()}{8 * array.itemsize}", list(array.shape))
        for name, array in tensors.items()
    }
    assert shown["training"]["config"]["model"]["fcnet_hiddens"] == [16]
    assert shown["progress"]["training_iteration"] == 2
    assert shown["spaces"]
    text = lope("inspect", "run").stdout
    assert "env: CartPole-v1" in text
    assert "the checksums match" in text
    assert [name for name in tensors if name not in text] == []


def test_status_for_people(lope, tmp_path):
    lope(*train("run", 2))
    score = rows(tmp_path / "run")[-1]["env_runners"]["episode_return_mean"]
    text = lope("status", "run").stdout
    for words in ["t0000: finished", f"{score:.1f}", "2 iterations, 1,024 steps", "_000002"]:
        assert words in text


@pytest.fixture
def plugin(build_dir, tmp_path):
    return Path(shutil.copy(build_dir / "plugins" / "chatty.so", tmp_path / "mine.so"))


def test_a_stored_plugin_is_loaded_only_with_consent(lope, tmp_path, plugin):
    assert "--trust" in lope(*train("run", 1, env="./mine.so")).stderr
    code = plugin.read_bytes()
    plugin.write_text("any attempt to load this fails")
    lope("status", "run")
    lope("inspect", "run")
    for args in [["evaluate", "run"], ["resume", "run"], ["resume", "run", *stop_at(2)]]:
        message = lope.refuses(*args)
        assert str(plugin) in message
        assert "--trust" in message
        assert "--trust" not in lope.refuses(*args, "--trust")

    plugin.write_bytes(code)
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    lope("evaluate", "../run", "--episodes", 1, "--trust", cwd=elsewhere)
    lope("resume", "../run", *stop_at(2), "--trust", cwd=elsewhere)
    assert "env changes" not in lope("resume", "run", *stop_at(3), "--env", "./mine.so").stderr

    plugin.rename(elsewhere / "moved.so")
    lope("evaluate", "run", "--episodes", 1, "--env", "elsewhere/moved.so")
    lope("resume", "run", *stop_at(4), "--env", "elsewhere/moved.so")
    lope("resume", "run", *stop_at(5), "--trust")


def test_what_a_plugin_prints_stays_out_of_the_json(lope, plugin):
    for args in [train("run", 1, env=plugin), ["evaluate", "run", "--trust"]]:
        done = lope(*args, "--json")
        assert json.loads(done.stdout)
        assert "chatty says goodbye" in done.stderr


def test_a_failing_environment_fails_the_run_which_can_be_resumed(lope, plugin):
    fails = {"CHATTY_FAILS": "1"}
    done = lope(*train("run", 2, env=plugin), "--json", status=1, env=fails)
    assert "is on fire" in json.loads(done.stdout)["trials"][0]["error"]
    assert "lope resume run --trust" in done.stderr
    assert "\x1b" not in done.stderr + lope("status", "run").stdout
    assert "is on fire" in lope("evaluate", "run", "--trust", status=1, env=fails).stderr
    assert lope.json("resume", "run", "--trust")["trials"][0]["status"] == "finished"


@pytest.mark.parametrize(
    ("key", "trained", "changed"),
    [
        ("config.model.fcnet_hiddens", "[16]", "[8]"),
        ("config.model.fcnet_activation", "tanh", "relu"),
        ("config.model.vf_share_layers", "false", "true"),
        ("config.model.free_log_std", "true", "false"),
        ("config.observation_filter", "MeanStdFilter", "NoFilter"),
        ("config.normalize_actions", "true", "false"),
    ],
)
def test_what_the_weights_were_learned_for_cannot_change(lope, tmp_path, key, trained, changed):
    lope(*train("run", 1, f"{key}={trained}", env="Pendulum-v1"))
    before = contents(tmp_path)
    for command in [["evaluate", "run"], ["resume", "run", *stop_at(2)]]:
        message = lope.refuses(*command, "--set", f"{key}={changed}")
        assert f"--set {key}={changed}: {key}: cannot change from {trained} to {changed}" in message
    assert contents(tmp_path) == before
    lope("resume", "run", *stop_at(2), "--set", f"{key}={trained}")


def test_what_lope_chose_may_be_spelled_out_but_not_changed(lope):
    lope(*train("run", 1))
    refused = lope.refuses("resume", "run", *stop_at(2), "--set", "config.vf_share_layers=true")
    assert "cannot change from null to true" in refused
    lope("resume", "run", *stop_at(2), "--set", "config.vf_share_layers=false")


def test_a_setting_that_evaluation_does_not_use_is_reported(lope):
    lope(*train("run", 1, env="Pendulum-v1"))
    for setting in ["seed=5", "config.evaluation_config.explore=true", "stop.time_total_s=1"]:
        key = setting.split("=")[0]
        assert f"{key} has no effect" in lope("evaluate", "run", "--set", setting).stderr
    for setting in ["config.env_config.g=5", "config.threads=1", "env=Pendulum-v1"]:
        assert "warning" not in lope("evaluate", "run", "--set", setting).stderr
