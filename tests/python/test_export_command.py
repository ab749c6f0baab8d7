"""lope export as a command. What it writes is run in extras/test_export.py."""

from runs import contents


def train(lope, env, model):
    config = {"model": model, "train_batch_size": 40, "minibatch_size": 20, "num_epochs": 1}
    config |= {"num_envs_per_env_runner": 1, "min_sample_timesteps_per_iteration": 1}
    flags = ["--config", config, "--stop", {"training_iteration": 1}, "--threads", 1]
    lope("train", "--run", "PPO", "--env", env, *flags, "--out", "run")
    return "run"


def test_a_mistake_gets_one_message_and_changes_no_file(lope, tmp_path):
    checkpoint = train(lope, "CartPole-v1", {"fcnet_hiddens": [4]})
    (tmp_path / "old.onnx").write_text("old")
    for words, message in [
        ([checkpoint], "either --onnx FILE or --c FILE"),
        ([checkpoint, "--onnx", "old.onnx", "--c", "new.c"], "not both"),
        (["nowhere", "--onnx", "old.onnx"], "nowhere"),
        ([checkpoint, "--onnx", "old.onnx", "--policy", "other"], "default_policy"),
        ([checkpoint, "--onnx", "run"], "is a folder"),
        ([checkpoint, "--c", "missing/new.c"], "missing/new.c"),
        ([checkpoint, "--onnx", "new.c"], "must end in .onnx"),
    ]:
        assert message in lope.refuses("export", *words)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["old.onnx", "run"]
    assert (tmp_path / "old.onnx").read_text() == "old"
    assert lope("export", checkpoint, "--onnx", "old.onnx").stdout.splitlines()[1:] == [
        "  in  observation: float32 [batch, 4]",
        "  out action: int64 [batch]",
        "  out action_dist_inputs: float32 [batch, 2]",
    ]


def test_no_command_writes_over_a_file_of_the_run(lope, tmp_path):
    run = train(lope, "CartPole-v1", {"fcnet_hiddens": [4]})
    before = contents(tmp_path)
    files = {path.suffix: path for path in before if path.is_file()}
    assert {".json", ".db", ".csv", ".safetensors"} <= files.keys()
    for path in [*files.values(), "run/experiment.db-wal", "run/t0001"]:
        for command in ("export --onnx", "export --c", "report --out", "evaluate --render"):
            assert " in ." in lope.refuses(*command.split(), path, run)
    assert contents(tmp_path) == before


def test_json_describes_the_file(lope, tmp_path):
    layers = [{"conv": 2, "kernel": 2}, {"max_pool": 2}, "layer_norm", {"lstm": 3}]
    run = train(lope, "ConnectFour", {"layers": layers, "num_framestacks": 2})
    for flag, names in [
        ("--onnx", ["observation.action_mask", "observation.observation", "state_in"]),
        ("--c", ["observation_action_mask", "observation_observation", "state"]),
    ]:
        file = tmp_path / f"file.{flag[2:]}"
        summary = lope.json("export", run, flag, file.name)
        assert (summary["file"], summary["bytes"]) == (str(file), file.stat().st_size)
        assert summary["checkpoint"].endswith("checkpoint_000001/state.safetensors")
        assert summary["policy"] == "default_policy"
        shapes = {port["name"]: port["shape"] for port in summary["inputs"]}
        assert shapes == dict(zip(names, [[7], [6, 7, 2], [84 + 2 * 3]], strict=True))
