"""The report of a large experiment: the time to write it, its size, and how it answers."""

import json
import time
from pathlib import Path
from statistics import median

from bench.browser import PAINTED, chromium
from bench.harness import Harness, execute
from bench.overhead import EMPTY_TRIALS
from bench.report import NOT_RUN, LeftOut, Row

ITERATIONS = 100

# What a reader clicks, with the selector of each.
CLICKS = {
    "sorting": "#trials th:nth-child(5) button",
    "choosing a trial": "#trials tbody tr:nth-child(9)",
    "redrawing every curve": "#curves .choices button[aria-pressed=false]",
}
TIMED_CLICK = f"""async (selector) => {{
    const start = performance.now();
    document.querySelector(selector).click();
    await ({PAINTED})();
    return performance.now() - start;
}}"""


def train(harness: Harness, trials: int) -> Path:
    """Tiny trials, whose rows are as long as any of PPO's."""
    folder = harness.new_folder()
    tuned = {"gamma": {"uniform": [0.9, 0.999]}, "entropy_coeff": {"choice": [0, 0.01, 0.1]}}
    experiment = EMPTY_TRIALS | {"config": EMPTY_TRIALS["config"] | tuned, "num_samples": trials}
    file = folder.with_suffix(".json")
    file.write_text(json.dumps(experiment | {"stop": {"training_iteration": ITERATIONS}}))
    execute([*harness.lope(), "train", str(file), "--device=cpu", f"--out={folder}", "--json"])
    return folder


def browse(harness: Harness, file: Path) -> dict[str, list[float]]:
    """The milliseconds until the page is drawn: on opening it, and after each click."""
    waits: dict[str, list[float]] = {name: [] for name in ["opening", *CLICKS]}
    with chromium() as browser:
        for _ in harness.seeds():
            with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
                start = time.perf_counter()
                page.goto(file.as_uri())
                page.evaluate(PAINTED)
                waits["opening"].append(1000 * (time.perf_counter() - start))
                for name, selector in CLICKS.items():
                    waits[name].append(page.evaluate(TIMED_CLICK, selector))
    return waits


def responsiveness(harness: Harness, file: Path) -> Row:
    name, most = "The slowest click, in headless Chromium", 1000
    target = f"at most {most:,} ms"
    try:
        waits = browse(harness, file)
    except LeftOut as reason:
        return Row(name, target, NOT_RUN, None, str(reason), {})
    slowest = max(median(waits[click]) for click in CLICKS)
    beside = ", ".join(f"{action} {median(each):,.0f} ms" for action, each in waits.items())
    return Row(name, target, f"{slowest:,.0f} ms", slowest <= most, beside, waits)


def measure(harness: Harness) -> list[Row]:
    trials, most_seconds, most_megabytes = harness.shorten(1000, 10), 2, 10
    folder = train(harness, trials)
    command = [*harness.lope(), "report", str(folder), "--json"]
    seconds = [execute(command)[1] for _ in harness.seeds()]
    file = folder / "report.html"
    megabytes = file.stat().st_size / 1e6
    read = sum(path.stat().st_size for path in folder.glob("t*/result.json")) / 1e6
    return [
        Row(
            f"Writing the report of {trials:,} trials of {ITERATIONS} iterations",
            f"at most {most_seconds} s",
            f"{median(seconds):.2f} s",
            median(seconds) <= most_seconds,
            f"the whole process, reading {read:.0f} MB of cached results",
            {"seconds": seconds},
        ),
        Row(
            "Its size",
            f"under {most_megabytes} MB",
            f"{megabytes:.1f} MB",
            megabytes < most_megabytes,
            "",
            {"megabytes": [megabytes]},
        ),
        responsiveness(harness, file),
    ]
