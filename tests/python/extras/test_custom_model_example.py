"""examples/python/custom_model.py, as a user runs it."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from stand_in import IS_BUILT, ROOT, on_stand_in

SCRIPT = ROOT / "examples/python/custom_model.py"


@pytest.mark.parametrize("device", ["cpu", "cuda"] if IS_BUILT else ["cpu"])
def test_the_two_branch_model_reaches_50(device, lope, tmp_path):
    python = SimpleNamespace(command=sys.executable, cwd=tmp_path)
    done = on_stand_in(python, SCRIPT, "--gpus", int(device == "cuda"), logs=False)
    assert "TwoBranches was converted" in done.stderr
    checkpoint = Path(done.stdout.partition("checkpoint: ")[2].strip())
    trial = checkpoint.parent
    rows = [json.loads(line) for line in (trial / "result.json").read_text().splitlines()]
    returns = [row["env_runners"]["episode_return_mean"] for row in rows]
    assert max(returns[:-1]) < 50 <= returns[-1]
    assert len(rows) < 10
    assert rows[-1]["device"].startswith(device)
    assert all((trial / row["checkpoint"] / "state.safetensors").exists() for row in rows)
    # The command that is built from C has neither the class nor PyTorch.
    assert lope.json("evaluate", checkpoint, "--episodes", 10)["episode_return_mean"] > 50
