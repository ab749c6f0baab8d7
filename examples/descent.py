"""Noisy gradient descent on a bowl, as a program that lope can tune, pause and clone."""

import json
import os
import random
from pathlib import Path

STEPS = 40


def main() -> None:
    config = json.loads(os.environ["LOPE_CONFIG"])
    state = {"step": 0, "x": 5.0}
    if folder := os.environ.get("LOPE_RESTORE_DIR"):
        state = json.loads(Path(folder, "state.json").read_text())

    print("lope: can_save", flush=True)
    with Path(os.environ["LOPE_REQUESTS"]).open() as requests:
        while True:
            state["step"] += 1
            noise = random.Random(f"{os.environ['LOPE_SEED']} {state['step']}").gauss(0, 1)
            state["x"] -= config["lr"] * (2 * state["x"] + noise)
            report = {"loss": state["x"] ** 2, "done": state["step"] >= STEPS}
            print("lope:", json.dumps(report), flush=True)

            while (request := requests.readline()) == "save\n":
                Path(os.environ["LOPE_SAVE_DIR"], "state.json").write_text(json.dumps(state))
                print("lope: saved", flush=True)
            if request != "continue\n":
                return


if __name__ == "__main__":
    main()
