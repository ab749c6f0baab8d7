"""APPO beside its own environments with no learner."""

import json
from dataclasses import replace

from bench.harness import Harness, execute, result_file
from bench.report import Row
from bench.speed import learned
from bench.workload import STEPS


def appo(harness: Harness) -> list[Row]:
    folder = harness.new_folder()
    arguments = ["examples/appo-bipedalwalker.yaml", "--env=bench.walkers:Recorded"]
    arguments += [f"--set=config.env_config.folder={folder.parent}"]
    arguments += [f"--set=stop.{STEPS}={harness.shorten(400_000)}"]
    run = replace(harness, in_python=True).train(arguments, 1, folder)
    last = json.loads(result_file(folder).read_text().splitlines()[-1])
    rate = run.steps / last["time_total_s"]  # neither side counts starting its processes
    lag = last["learners"]["default_policy"]["diff_num_grad_updates_vs_sampler_policy"]
    bare, _ = execute([*harness.python(), "-m", "bench.walkers", str(folder.parent)])
    share = rate / sum(bare)
    return [
        Row(
            f"APPO on BipedalWalker-v3, {len(bare)} runners",
            "80% of their rate with no learning",
            f"{share:.1%}",
            share >= 0.8,
            f"lope: {rate:,.0f} steps/s, {learned([run])}, policy lag {lag:.1f}. "
            f"The same steps alone, in as many processes: {sum(bare):,.0f} steps/s",
            {"steps_per_s": [rate], "return": [run.return_at()], "bare_steps_per_s": bare},
        )
    ]
