// What train and resume do once their tuner has begun.
#include "base/clock.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/parameters.h"
#include "cli/standing.h"
#include "cli/table.h"
#include "tune/folder.h"

#include <math.h>

enum {
    TALLEST_TABLE = 22,
    SHORTEST_TABLE = 3,
    LINES_AROUND_TABLE = 3 // the counts, and the cursor's line on either side
};
static const double redraw_seconds = 0.2;

typedef struct watch {
    lope_console *console;
    const lope_tuner *tuner;
    json_t *parameters; // NULL if memory ran out, which only costs the table those columns
    double started, next_look, next_line;
} watch;

lope_status lope_find_worker(const lope_host *host, lope_worker_words *worker, lope_error *error) {
    *worker = (lope_worker_words){.own = {worker->program.text, "worker", NULL}};
    worker->words = host && host->worker ? host->worker : worker->own;
    return worker->words == worker->own ? lope_own_program(&worker->program, error) : LOPE_OK;
}

static void draw(const watch *view, lope_terminal terminal, double now) {
    int height = (int)fmin(terminal.rows - LINES_AROUND_TABLE, TALLEST_TABLE);
    if (height < 0 || terminal.columns < 2)
        return;
    lope_table table = {lope_tuner_experiment(view->tuner),
                        lope_tuner_trials(view->tuner),
                        view->parameters,
                        terminal.columns - 1,
                        height,
                        terminal.colour,
                        "\033[K\n"};
    char counts[256];
    lope_format(counts, (size_t)fmin(sizeof counts, terminal.columns), "%s   %s",
                lope_show_states(table.experiment, table.trials).text,
                lope_show_duration(now - view->started).text);
    lope_buffer frame = {0};
    lope_buffer_add_text(&frame, counts);
    lope_buffer_add_text(&frame, table.line_end);
    int rows = 1 + (height >= SHORTEST_TABLE ? lope_table_draw(&table, &frame) : 0);
    if (!frame.failed)
        lope_console_draw(view->console, &frame, rows);
    lope_buffer_release(&frame);
}

static void tell_progress(const watch *view, double now) {
    const lope_experiment *experiment = lope_tuner_experiment(view->tuner);
    const lope_trial_list *trials = lope_tuner_trials(view->tuner);
    int best = lope_best_trial(trials, experiment->mode);
    char leader[256] = "";
    if (best >= 0 && !isnan(trials->records[best].score))
        lope_format(leader, sizeof leader, "; best %s, with %s %s", lope_name_trial(best).text,
                    experiment->metric, lope_show_metric(trials->records[best].score).text);
    lope_console_tell(view->console, "after %s: %s%s", lope_show_duration(now - view->started).text,
                      lope_show_states(experiment, trials).text, leader);
}

static void update(watch *view) {
    double now = lope_seconds();
    if (view->console->quiet || now < view->next_look)
        return;
    view->next_look = now + redraw_seconds;
    lope_terminal terminal = lope_terminal_describe();
    if (terminal.live) {
        draw(view, terminal, now);
        return;
    }
    view->console->has_view = false; // sent to the background: the screen is the shell's again
    if (now < view->next_line)
        return;
    view->next_line = lope_next_plain_line(view->started, now);
    tell_progress(view, now);
}

static lope_status tune(lope_tuner *tuner, lope_console *console, lope_error *error) {
    double now = lope_seconds();
    watch view = {.console = console,
                  .tuner = tuner,
                  .parameters = lope_list_parameters(&lope_tuner_experiment(tuner)->tuning.space),
                  .started = now,
                  .next_line = lope_next_plain_line(now, now)};
    lope_status status = LOPE_OK;
    while (!lope_tuner_is_done(tuner) && (status = lope_tuner_step(tuner, error)) == LOPE_OK)
        update(&view);
    json_decref(view.parameters);
    return status;
}

static lope_status tell_results(lope_console *console, const char *folder, bool interrupted,
                                double seconds, lope_error *error) {
    lope_overview *overview = console->overview;
    const lope_experiment *experiment = &overview->experiment;
    int64_t counts[LOPE_TRIAL_STATES];
    lope_count_trials(experiment, &overview->trials, counts);
    bool has_more =
        counts[LOPE_TRIAL_PENDING] + counts[LOPE_TRIAL_PAUSED] + counts[LOPE_TRIAL_INTERRUPTED] > 0;
    lope_amount states = lope_show_states(experiment, &overview->trials);
    if (interrupted)
        lope_console_tell(console, "%s: %s.", lope_show_interruption(console).text, states.text);
    else if (has_more && isfinite(experiment->time_budget_s))
        lope_console_tell(console, "Finished, as time_budget_s is spent: %s.", states.text);
    else
        lope_console_tell(console, "Finished in %s: %s.", lope_show_duration(seconds).text,
                          states.text);
    LOPE_TRY(lope_print_standing(stderr, overview, lope_stream_width(stderr), TALLEST_TABLE,
                                 console->in_script, error));
    bool retries = !interrupted && !has_more, needs_time = has_more && !interrupted;
    if (!retries || counts[LOPE_TRIAL_FAILED] > 0)
        lope_console_tell(console, "To %s%s: %s%s",
                          retries ? "try the failed trials again" : "carry on",
                          retries && console->in_script ? ", add resume_errored=True to" : "",
                          lope_resume_remedy(experiment, folder, console->in_script).text,
                          needs_time && !console->in_script ? " --set time_budget_s=SECONDS" : "");
    return LOPE_OK;
}

static int exit_status_of(const lope_tuner *tuner, lope_status status) {
    int64_t counts[LOPE_TRIAL_STATES];
    lope_count_trials(lope_tuner_experiment(tuner), lope_tuner_trials(tuner), counts);
    if (status == LOPE_INTERRUPTED)
        return LOPE_EXIT_SIGNAL + lope_stop_signal();
    if (status == LOPE_INVALID || status == LOPE_DEVICE)
        return LOPE_EXIT_REFUSED;
    return status != LOPE_OK || counts[LOPE_TRIAL_FAILED] > 0 ? LOPE_EXIT_FAILED : 0;
}

int lope_follow_tuner(lope_tuner *tuner, lope_console *console) {
    lope_console_tell(console, "%s", lope_tuner_summary(tuner));
    lope_console_stop_holding(console);
    lope_console_tell(console, "Results go to %s", lope_tuner_folder(tuner));
    lope_error error;
    double started = lope_seconds();
    lope_status ending = lope_path_set(&console->folder, lope_tuner_folder(tuner), &error);
    if (ending == LOPE_OK)
        ending = tune(tuner, console, &error);
    int exit_status = exit_status_of(tuner, ending);
    lope_tuner_close(tuner);

    bool broke = ending != LOPE_OK && ending != LOPE_INTERRUPTED;
    if (broke)
        lope_report_error(console, &error);
    if (!console->json && (broke || console->quiet))
        return exit_status;
    lope_status status = lope_overview_open(console->folder.text, NULL, &console->overview, &error);
    if (status == LOPE_OK && !broke && !console->quiet)
        status = tell_results(console, console->folder.text, ending == LOPE_INTERRUPTED,
                              lope_seconds() - started, &error);
    return status == LOPE_OK || broke ? exit_status : lope_report_error(console, &error);
}
