"""Schedulers follow the rules of docs/schedulers.md for any order of reports and resumes."""

import math
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from properties import examples, program, tuning_driver

TRIALS = 6
SCORES = st.sampled_from([*range(-4, 5), None])  # ties are common, and None is NaN
# Which trial reports, how far it has gone since it last did, its score, and whether the tuner was
# resumed just before.
REPORTS = st.lists(
    st.tuples(st.integers(0, TRIALS - 1), st.sampled_from([1, 1, 1, 2, 5]), SCORES, st.booleans()),
    min_size=15,
    max_size=40,
)


@pytest.fixture(scope="module")
def call():
    with tuning_driver() as call:
        yield call


def start(call, trials, **scheduler):
    experiment = program({"x": {"uniform": [0, 1]}}, num_samples=trials, scheduler=scheduler)
    assert call("load", experiment) == trials


def verdicts(call, reports):
    """Yields each report of a trial that has not stopped, and whether it stops the trial."""
    times, stopped = [0] * TRIALS, set()
    for trial, advance, score, is_resumed in reports:
        if trial in stopped:
            continue
        if is_resumed:
            call("resume")
        times[trial] += advance
        verdict = call("report", trial, times[trial], score)
        assert verdict in ("continue", "stop")
        yield trial, times[trial], score, verdict == "stop"
        if verdict == "stop":
            stopped.add(trial)
            call("end", trial)


@examples(50)
@given(st.integers(1, 3), st.sampled_from([2, 4, 8]), st.integers(3, 12), REPORTS)
def test_asha_stops_those_strictly_below_the_percentile_of_a_rung(
    call, grace, factor, end, reports
):
    start(call, TRIALS, type="asha", grace_period=grace, reduction_factor=factor, max_t=end)
    rungs = {grace * factor**power: {} for power in range(4)}
    for trial, time, score, stops in verdicts(call, reports):
        rung = rungs.get(max((at for at in rungs if at <= min(time, end)), default=None))
        expected = time >= end
        if rung is not None and trial not in rung:
            earlier = [other for other in rung.values() if other is not None]
            rung[trial] = score
            if earlier and not expected:
                expected = score is None or score < np.percentile(earlier, 100 * (1 - 1 / factor))
        assert stops == expected


@examples(50)
@given(st.integers(1, 3), st.integers(1, 3), REPORTS)
def test_median_stops_those_never_as_good_as_the_typical_mean(call, grace, least, reports):
    start(call, TRIALS, type="median", grace_period=grace, min_samples_required=least)
    history = [{} for _ in range(TRIALS)]

    def numbers(trial, since, until):
        return [s for t, s in history[trial].items() if since <= t <= until and s is not None]

    every_time = [(trial, 1, score, is_resumed) for trial, _, score, is_resumed in reports]
    for trial, time, score, stops in verdicts(call, every_time[:32]):
        history[trial][time] = score
        rivals = [other for other in range(TRIALS) if other != trial and time in history[other]]
        means = [statistics.mean(s) for other in rivals if (s := numbers(other, grace, time))]
        assert stops == (
            len(means) >= least
            and (score is None or max(numbers(trial, 0, time)) < statistics.median(means))
        )


def group_size(count, fraction):
    return min(math.ceil(count * fraction), count // 2)


def rank(score):
    return -math.inf if score is None else score


FRACTIONS = st.sampled_from([0, 0.125, 0.25, 0.5])


@examples(50)
@given(st.integers(2, 9), FRACTIONS, st.integers(1, 3), st.data())
def test_synchronous_pbt_replaces_the_bottom_from_the_top(call, count, fraction, interval, data):
    rules = {"synch": True, "quantile_fraction": fraction, "perturbation_interval": interval}
    start(call, count, type="pbt", **rules)
    live = list(range(count))
    for end in range(interval, 3 * interval + 1, interval):
        scores = dict(zip(live, data.draw(st.permutations([None, *range(count)])), strict=False))
        order = data.draw(st.permutations(live))
        for trial in order:
            assert call("exploits") == []
            assert call("may_start", trial)
            for time in range(end - interval + 1, end + 1):
                verdict = call("report", trial, time, scores[trial])
                assert verdict == ("save" if time == end else "continue")
            verdict = call("saved", trial, False)
            if trial != order[-1]:
                assert verdict == "pause"
                assert not call("may_start", trial)
            if data.draw(st.booleans()):
                call("resume")
        ranked = sorted(live, key=lambda trial, scores=scores: rank(scores[trial]))
        size, exploits = group_size(len(live), fraction), call("exploits")
        assert sorted(trial for trial, _ in exploits) == sorted(ranked[:size])
        assert all(donor in ranked[len(live) - size :] for _, donor in exploits)
        if len(live) > 2 and data.draw(st.booleans()):
            call("end", live.pop())


@examples(50)
@given(FRACTIONS, st.integers(1, 3), st.integers(0, 4), REPORTS)
def test_asynchronous_pbt_judges_each_when_it_is_due(call, fraction, interval, burn_in, reports):
    rules = {"quantile_fraction": fraction, "perturbation_interval": interval}
    start(call, TRIALS, type="pbt", burn_in_period=burn_in, **rules)
    times, last_due, scores, clones = [0] * TRIALS, [0] * TRIALS, {}, set()
    for trial, advance, score, is_resumed in reports:
        if is_resumed:
            call("resume")
        times[trial] += advance
        is_due = times[trial] >= max(last_due[trial] + interval, burn_in)
        assert call("report", trial, times[trial], score) == ("save" if is_due else "continue")
        if not is_due:
            continue
        last_due[trial], scores[trial] = times[trial], rank(score)
        clones.discard(trial)
        verdict, exploits = call("saved", trial, False), call("exploits")
        assert verdict == ("pause" if exploits else "continue")
        size, ranked = group_size(len(scores), fraction), sorted(scores.values())
        if exploits:  # among ties, either may be taken
            ((replaced, donor),) = exploits
            assert replaced == trial != donor and donor not in clones and size > 0
            assert scores[trial] <= ranked[size - 1] and scores[donor] >= ranked[-size]
            assert scores[donor] > -math.inf
            scores[trial] = scores[donor]
            clones.add(trial)
        elif size > 0 and scores[trial] < ranked[size]:  # surely at the bottom, so it had no donor
            above = {other for other in scores if scores[other] > ranked[-size - 1]}
            assert above <= clones
