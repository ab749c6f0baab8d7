"""Reading the data in a report, and giving a trial rows to report on."""

import json
import re
from itertools import accumulate

RETURN = "env_runners/episode_return_mean"
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>&amp;\"'@DATA@"


def report(lope, folder="run"):
    """The page's data, with each trial's curves as {metric: {iteration: value}}."""
    lope("report", folder)
    page = (lope.cwd / folder / "report.html").read_text(errors="replace")
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])
    for trial, curves in data["trials"]:
        trial["curves"] = {
            data["metrics"][int(place)]: dict(zip(accumulate(pairs[::2]), pairs[1::2], strict=True))
            for place, pairs in curves.items()
        }
    return data | {"trials": [trial for trial, _ in data["trials"]]}


def numbers_in(row, prefix=""):
    """{path: number} for each number that is not in a list."""
    found = {}
    for key, value in row.items():
        if isinstance(value, dict):
            found |= numbers_in(value, f"{prefix}{key}/")
        elif type(value) in (int, float):
            found[prefix + key] = value
    return found


def put_rows(trial_folder, rows):
    numbered = (row | {"training_iteration": i + 1} for i, row in enumerate(rows))
    (trial_folder / "result.json").write_text("".join(f"{json.dumps(row)}\n" for row in numbered))


def statistics(policy="default_policy", **series):
    """Rows in which a policy's statistics take these values."""
    each = zip(*series.values(), strict=True)
    return [{"learners": {policy: dict(zip(series, values, strict=True))}} for values in each]
