"""An experiment's results as pandas tables."""

import math

import pytest

from lope import tune


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def objective(config):
        for loss in config["curve"]["losses"]:
            tune.report({"loss": loss, "nested": {"twice": 2 * loss}})

    space = {"curve": {"losses": tune.grid_search([[5, 1, 4], [3, 2, math.nan], [6, 3]])}, "k": 7}
    running = tune.RunConfig(storage_path=tmp_path_factory.mktemp("frames"), verbose=0)
    tuning = tune.TuneConfig(metric="loss", mode="min", max_concurrent_trials=1)
    return tune.Tuner(objective, param_space=space, tune_config=tuning, run_config=running).fit()


def test_a_row_for_each_trial_has_its_last_report_and_its_config(results):
    table = results.get_dataframe()
    assert list(table["loss"]) == pytest.approx([4, math.nan, 3], nan_ok=True)
    assert list(table["nested/twice"]) == pytest.approx([8, math.nan, 6], nan_ok=True)
    assert list(table["config/k"]) == [7, 7, 7]
    assert table["config/curve/losses"][2] == [6, 3]
    assert list(table["logdir"]) == [result.path for result in results]


def test_a_filter_picks_each_trials_best_report(results):
    assert list(results.get_dataframe("loss", "min")["loss"]) == [1, 2, 3]
    assert list(results.get_dataframe("twice", "max")["training_iteration"]) == [1, 1, 1]


def test_a_trials_table_has_every_report(results):
    table = results[0].metrics_dataframe
    assert list(table["loss"]) == [5, 1, 4] and list(table["training_iteration"]) == [1, 2, 3]


def test_the_tables_of_an_analysis(results):
    analysis = tune.ExperimentAnalysis(results.experiment_path)
    assert analysis.results_df.loc["t0000", "loss"] == 4
    assert analysis.best_result_df.loc["t0002", "loss"] == 3
    assert list(analysis.best_dataframe["loss"]) == [6, 3]
    assert list(analysis.trial_dataframes["t0000"]["nested/twice"]) == [10, 2, 8]
