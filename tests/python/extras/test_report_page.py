"""The report in headless Chromium. A test fails on any request, dialog or console message."""

import contextlib
import json
import random
import re
import sqlite3
from statistics import correlation, mean

import pytest
from reports import HOSTILE, RETURN, numbers_in, put_rows, statistics
from runs import train
from tuning import RATES, experiment, program, returns, rows

from bench.browser import PAINTED, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def complaints():
    heard = []
    yield heard
    assert heard == []


@pytest.fixture
def visit(browser, lope, complaints):
    """Writes the report of the folder `run`, and opens it."""
    address = (lope.cwd / "run" / "report.html").as_uri()
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda what: complaints.append(str(what)))
        page.on("request", lambda sent: sent.url == address or complaints.append(sent.url))

        def open_report():
            lope("report", "run")
            page.goto(address)
            page.evaluate(PAINTED)
            return page

        yield open_report


def column(page, title):
    place = page.locator("#trials th").all_text_contents().index(title)
    return page.locator(f"#trials td:nth-child({place + 1})").all_text_contents()


def number(text):
    return float(text.replace(",", ""))


def sort_by(page, title):
    page.locator("#trials th").get_by_text(title, exact=True).click()


def tips(page, plot):
    """The lines of each tooltip that the pointer finds as it sweeps a chart."""
    sweep = """(plot) => {
        const [box, tip] = [plot.getBoundingClientRect(), plot.querySelector(".tip")];
        const found = new Set();
        for (let clientX = box.left; clientX < box.right; clientX += 20)
            for (let clientY = box.top; clientY < box.bottom; clientY += 20) {
                plot.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
                if (!tip.hidden) found.add([...tip.children].map((e) => e.textContent).join("\\n"));
            }
        return [...found];
    }"""
    return [tip.split("\n") for tip in page.locator(plot).first.evaluate(sweep)]


def test_a_single_run_shows_its_results_in_any_light_and_width(lope, visit):
    (trial,) = lope.json(*experiment(lope, {"evaluation_interval": 2}, 6))["trials"]
    page = visit()
    assert page.text_content("h1") == "PPO on CartPole-v1"
    shown = [line for name, line, *_ in tips(page, "#curves .plot") if name == "training"]
    points = {
        number(steps): number(value)
        for value, steps in (re.fullmatch(r"(\S+) at (\S+) steps", line).groups() for line in shown)
    }
    known = {32 * (i + 1): value for i, value in enumerate(returns(trial)) if value is not None}
    assert points == pytest.approx(known, rel=1e-3)

    names, values = (page.locator(f"#latest {tag}").all_text_contents() for tag in ("dt", "dd"))
    last = numbers_in(trial["last"])
    assert len(names) > 20
    assert list(map(number, values)) == pytest.approx([last[name] for name in names], rel=1e-5)
    learning = sum(row["timers"]["learner_update_timer"] for row in rows(trial))
    figure, unit = re.search(r"Learning([\d.]+) (m?s)", page.text_content("#time")).groups()
    assert float(figure) / (1000 if unit == "ms" else 1) == pytest.approx(learning, rel=0.06)

    picture = "(canvas) => canvas.toDataURL()"
    light = page.locator("canvas").first.evaluate(picture)
    page.emulate_media(color_scheme="dark")
    page.evaluate(PAINTED)
    assert page.locator("canvas").first.evaluate(picture) != light
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate(PAINTED)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_seeds_share_a_band_and_the_table_sorts(lope, visit):
    config = {"num_epochs": {"grid_search": [2, 10, 1]}}
    trials = lope.json(*experiment(lope, config, 5, num_samples=3))["trials"]
    page = visit()
    scores = {trial["id"]: returns(trial)[-1] for trial in trials}
    ends = {
        tip[3]: [number(each) for each in re.findall(r"[\d.]+", f"{tip[1].split()[0]} {tip[2]}")]
        for tip in tips(page, "#curves .plot")
        if tip[0] == "Mean of 3 of 3 seeds" and tip[1].endswith("at 160 steps")
    }
    for first, epochs in enumerate([2, 10, 1]):
        seeds = list(scores.values())[first::3]
        expected = [mean(seeds), min(seeds), max(seeds)]
        assert ends[f"num_epochs {epochs}"] == pytest.approx(expected, rel=1e-3)

    assert column(page, "Trial") == sorted(scores, key=lambda trial: -scores[trial])
    sort_by(page, "episode_return_mean")
    shown = list(map(number, column(page, "episode_return_mean")))
    assert shown == pytest.approx(sorted(scores.values()), rel=1e-4)
    sort_by(page, "num_epochs")
    assert column(page, "num_epochs") == ["1"] * 3 + ["2"] * 3 + ["10"] * 3
    sort_by(page, "num_epochs")
    assert column(page, "Trial") == [f"t000{i}" for i in (1, 4, 7, 0, 3, 6, 2, 5, 8)]

    def ranks(values):
        return [sorted(values).index(value) + (values.count(value) - 1) / 2 for value in values]

    spearman = correlation(ranks([2, 10, 1] * 3), ranks(list(scores.values())))
    assert f"rank correlation {spearman:.2f}" in page.text_content("#parameters")


def test_the_family_tree_agrees_with_the_tuners_schedules(lope, visit):
    scheduler = {"type": "pbt", "perturbation_interval": 2, "quantile_fraction": 0.5, "synch": True}
    result = lope.json(*experiment(lope, RATES, 9, num_samples=4, scheduler=scheduler))
    page = visit()
    assert max(len(trial["schedule"]) for trial in result["trials"]) > 2
    for trial in result["trials"]:
        page.locator("#trials tbody tr", has_text=trial["id"]).click()
        told = re.findall(r"t\d+", page.text_content("#ancestry"))[1:] or [trial["id"]]
        assert told == [stage["trial"] for stage in trial["schedule"]]
    rates = {
        re.match(r"(\w+), iterations (\d+)", tip[0]).groups(): number(tip[-1].split()[1])
        for tip in tips(page, "#family .plot")
    }
    for stage in (stage for trial in result["trials"] for stage in trial["schedule"]):
        shown = rates[stage["trial"], str(stage["from_iteration"])]
        assert shown == pytest.approx(stage["parameters"]["config"]["lr"], rel=1e-3)


def test_a_flag_leads_to_its_curve_among_several_policies(lope, visit):
    config = {"policies": ["a", "b"], "policy_mapping_fn": {"agent_0": "a", "agent_1": "b"}}
    lope(*experiment(lope, config | {"env_config": {"num_agents": 2}}, 3, env="MultiAgentCartPole"))
    page = visit()
    assert "policy b" in page.text_content("#curves .legend")
    assert page.locator("#flags").count() == 0
    put_rows(lope.cwd / "run" / "t0000", statistics("b", mean_kl_loss=[0.01, 0.5, 0.01], x=[1] * 3))
    visit().click("#flags button")
    assert "t0000, policy b: 0.5 at iteration 2" in page.text_content("#flags")
    assert page.input_value("#curves select") == "learners/b/mean_kl_loss"


def test_users_words_stay_text(lope, visit):
    metric = "<b>m</b><script>"
    row = {metric: 1, HOSTILE: 2, "__proto__": 3, "learners": {HOSTILE: {"mean_kl_loss": 9}}}
    (lope.cwd / "row").write_text(f"lope: {json.dumps(row)}\n")
    (lope.cwd / "message").write_text(HOSTILE)
    script = "cat row # <i>\ncase $LOPE_CONFIG in *constructor*) cat message >&2; exit 1;; esac"
    config = {"<u>key": {"grid_search": [HOSTILE, "constructor", None]}}
    config["__proto__"] = {"grid_search": [7]}
    lope(*program(lope, script, config, metric=metric), status=None)
    page = visit()
    page.click("#flags button")
    assert "<i>" in page.text_content("h1") and "<i>" in page.title()
    assert column(page, "<u>key") == [HOSTILE, "null", "constructor"]
    assert (column(page, "__proto__"), column(page, metric)) == (["7"] * 3, ["1"] * 3)
    assert HOSTILE in page.text_content("#failures pre")
    assert {HOSTILE, "__proto__"} <= set(page.locator("option").all_text_contents())
    assert any(f"{metric} 1" in tip for tip in tips(page, "#parameters .plot"))
    assert page.locator("img, b, i, u").count() == 0
    assert page.locator("script").count() == 2


def test_the_page_runs_no_script_but_its_own(lope, visit, complaints):
    lope(*program(lope, "exit 1", {}), status=1)
    page = visit()
    assert "No trial has reported" in page.text_content("#curves")
    assert "t0000 failed" in page.text_content("#failures")
    assert complaints == []
    file = lope.cwd / "run" / "report.html"
    file.write_text(file.read_text().replace("</body>", "<script>window.ran = 1</script>"))
    page.reload()
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in complaints.pop()


def multiply(folder, count):
    """Gives an experiment of one trial `count` of them, each of 100 rows in which all varies."""
    draw = random.Random(3)
    names = numbers_in(json.loads((folder / "t0000" / "result.json").read_text().splitlines()[-1]))
    put_rows(folder / "t0000", [{name: draw.gauss(0, 1e-5) for name in names} for _ in range(100)])
    with contextlib.closing(sqlite3.connect(folder / "experiment.db")) as database, database:
        for i in range(count):
            database.execute("REPLACE INTO trials VALUES (?, 'finished', NULL)", [i])
            database.execute(
                "REPLACE INTO tuning (trial, parameters, iterations, score) VALUES (?, ?, 100, ?)",
                [i, json.dumps({"config": {"lr": (i + 1) / 10_000}}), i * 7 % count],
            )
            if i > 0:
                (folder / f"t{i:04}").symlink_to("t0000")


def test_a_thousand_trials_fit_and_only_a_page_of_them_is_in_the_table(lope, visit):
    lope(*experiment(lope, RATES))
    multiply(lope.cwd / "run", 1000)
    page = visit()
    assert (lope.cwd / "run" / "report.html").stat().st_size < 10_000_000
    assert page.locator("*").count() < 1000
    assert page.input_value("#curves select") == RETURN
    assert column(page, "episode_return_mean") == [str(999 - i) for i in range(20)]
    sort_by(page, "lr")
    page.get_by_text("Next").click()
    assert column(page, "Trial") == [f"t{i:04}" for i in range(20, 40)]
    page.fill("#trials input", "t099")
    assert column(page, "Trial") == [f"t{i:04}" for i in range(990, 1000)]


def test_the_time_before_a_restored_checkpoint_is_not_counted(lope, visit, tmp_path):
    lope(*train("run", 1))
    timers = {"env_runner_sampling_timer": 1, "learner_update_timer": 2}
    each = {"time_this_iter_s": 4, "timers": timers}
    put_rows(tmp_path / "run" / "t0000", [each | {"time_total_s": 9000 + i} for i in (4, 8)])
    assert re.search(r"Other[^,]*, 25%", visit().text_content("#time"))
