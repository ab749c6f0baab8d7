// What train and resume do once their run has begun.
#include "base/signals.h"
#include "cli/amounts.h"
#include "cli/command.h"
#include "cli/standing.h"
#include "cli/view.h"

#include <math.h>
#include <string.h>

// Whole numbers as counts, and others with the digits that a threshold may need.
static lope_amount show_value(double value) {
    lope_amount amount = lope_show_count(value);
    if (value < 0 || value != floor(value))
        lope_format(amount.text, sizeof amount.text, "%.6g", value);
    return amount;
}

static void tell_default_goal(lope_console *console, const lope_goal *goal) {
    char text[256] = "";
    for (int i = 0; i < goal->count && goal->rules[i].is_default; i++) {
        const lope_rule *rule = &goal->rules[i];
        lope_amount value = show_value(rule->value);
        if (rule->is_budget)
            lope_console_tell(console, "note: no stop was given, so training ends %safter %s steps",
                              text, value.text);
        else
            lope_format(text, sizeof text, "at a mean return of %s or ", value.text);
    }
}

static lope_amount show_reason(const lope_trial *trial) {
    const lope_rule *rule = lope_trial_reached(trial);
    lope_amount reason = {"a callback ended it"};
    if (strcmp(rule->name, LOPE_ENDED_BY_CALLBACK) != 0)
        lope_format(reason.text, sizeof reason.text, "%s %s %s", rule->name,
                    rule->below ? "fell to" : "reached", show_value(rule->value).text);
    return reason;
}

static lope_remedy how_to_resume(const lope_console *console, const lope_run *run) {
    return lope_resume_remedy(lope_run_experiment(run), lope_run_folder(run), console->in_script);
}

static void tell_results(lope_console *console, const lope_run *run) {
    const lope_trial *trial = lope_run_trial(run);
    const json_t *row = lope_trial_row(trial);
    double score = lope_result_number(row, LOPE_RETURN_METRIC);
    double window = lope_run_experiment(run)->training.config.metrics_num_episodes_for_smoothing;
    double episodes = fmin(window, lope_result_number(row, LOPE_EPISODES_METRIC));
    if (row && isnan(score))
        lope_console_tell(console, "  return      none yet: no episode has ended");
    else if (row)
        lope_console_tell(console, "  return      %s over the last %s", lope_show_score(score).text,
                          lope_show_plural(episodes, "episode").text);
    json_t *returns = lope_policy_returns_of(row), *value = NULL;
    const char *policy = NULL;
    json_object_foreach(returns, policy, value) {
        lope_console_tell(console, "    %-9s %s", policy,
                          lope_show_score(lope_result_number(returns, policy)).text);
    }
    if (row)
        lope_console_tell(console, "  trained     %s", lope_show_work(row).text);

    lope_path checkpoint;
    if (!lope_trial_checkpoint(trial, &checkpoint))
        return;
    bool is_stale = lope_trial_is_done(trial) && json_is_null(json_object_get(row, "checkpoint"));
    lope_console_tell(console, "  checkpoint  %s%s", checkpoint.text,
                      is_stale ? " (from earlier: checkpoint.at_end is off)" : "");
    lope_console_tell(
        console, "  evaluate    %s",
        lope_evaluate_remedy(lope_run_experiment(run), checkpoint.text, console->in_script).text);
}

static int tell_failure(lope_console *console, const lope_run *run, const lope_error *error) {
    if (console->in_script && error->status != LOPE_STORAGE) // as under a tuner, it fails alone
        lope_console_insist(console, "The trial failed: %s", error->message);
    else
        lope_report_error(console, error);
    lope_path checkpoint;
    if (lope_trial_checkpoint(lope_run_trial(run), &checkpoint))
        lope_console_insist(console, "  last good checkpoint  %s", checkpoint.text);
    lope_console_insist(
        console, "  once that is fixed    %s%s", how_to_resume(console, run).text,
        error->status == LOPE_DIVERGED && !console->in_script ? " [--set PATH=VALUE]" : "");
    return LOPE_EXIT_FAILED;
}

lope_amount lope_show_interruption(const lope_console *console) {
    lope_amount shown = {"Interrupted"};
    if (!console->in_script)
        lope_format(shown.text, sizeof shown.text, "Interrupted by signal %d", lope_stop_signal());
    return shown;
}

static int train(lope_run *run, lope_console *console) {
    const lope_trial *trial = lope_run_trial(run);
    if (lope_trial_reached(trial)) {
        lope_console_tell(console, "Nothing to do: %s already.", show_reason(trial).text);
        tell_results(console, run);
        if (!console->in_script)
            lope_console_tell(console, "  go further  %s --stop JSON",
                              how_to_resume(console, run).text);
        return 0;
    }

    lope_view view;
    lope_error error;
    lope_status status = LOPE_OK;
    lope_view_start(&view, console, trial);
    while ((status = lope_run_step(run, &error)) == LOPE_OK && !lope_trial_reached(trial))
        lope_view_update(&view);

    if (status == LOPE_OK) {
        lope_console_tell(console, "Finished: %s.", show_reason(trial).text);
        tell_results(console, run);
        return 0;
    }
    if (status != LOPE_INTERRUPTED)
        return tell_failure(console, run, &error);
    lope_console_tell(console, "%s; nothing is lost.", lope_show_interruption(console).text);
    tell_results(console, run);
    lope_console_tell(console, "  resume      %s", how_to_resume(console, run).text);
    return LOPE_EXIT_SIGNAL + lope_stop_signal();
}

int lope_follow_run(lope_run *run, lope_console *console) {
    const lope_trial *trial = lope_run_trial(run);
    lope_console_tell(console, "%s", lope_learner_summary(lope_trial_learner(trial)));
    lope_console_stop_holding(console);
    tell_default_goal(console, lope_trial_goal(trial));
    if (!lope_trial_reached(trial))
        lope_console_tell(console, "Results go to %s", lope_run_folder(run));
    int exit_status = train(run, console);

    lope_error error;
    lope_status status = lope_path_set(&console->folder, lope_run_folder(run), &error);
    lope_run_close(run);
    if (status == LOPE_OK && console->json)
        status = lope_overview_open(console->folder.text, NULL, &console->overview, &error);
    if (status != LOPE_OK && exit_status != LOPE_EXIT_FAILED)
        return lope_report_error(console, &error);
    return exit_status;
}
