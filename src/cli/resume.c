#include "base/signals.h"
#include "cli/command.h"
#include "cli/handover.h"
#include "tune/folder.h"

// Sets `is_tuned` if the stored experiment is, with these amendments or none. It may hand over,
// or follow another learner.
static lope_status survey(const char *folder, const lope_sources *amendments, lope_console *console,
                          bool *is_tuned, lope_error *error) {
    lope_experiment experiment;
    LOPE_TRY(lope_folder_read(folder, amendments, NULL, &experiment, error));
    *is_tuned = *is_tuned || experiment.tuning.is_tuned;
    lope_status status =
        amendments ? lope_hand_over_if_needed(&experiment, NULL, console, error) : LOPE_OK;
    if (status == LOPE_OK && amendments)
        status = lope_take_rank(&experiment, console, error);
    lope_experiment_release(&experiment);
    return status;
}

int lope_resume_and_follow(const char *folder, const lope_sources *amendments, bool trust,
                           const lope_listener *listener, lope_console *console) {
    bool is_tuned = false;
    lope_error error;
    if (survey(folder, NULL, console, &is_tuned, &error) != LOPE_OK ||
        survey(folder, amendments, console, &is_tuned, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    if (!console->in_script)
        lope_catch_stop_signals();
    if (!is_tuned) {
        lope_run *run = NULL;
        if (lope_run_resume(folder, amendments, trust, listener, &run, &error) != LOPE_OK)
            return lope_report_error(console, &error);
        return lope_follow_run(run, console);
    }
    lope_worker_words worker;
    lope_tuner *tuner = NULL;
    if (lope_find_worker(console->host, &worker, &error) != LOPE_OK ||
        lope_tuner_resume(folder, amendments, trust, worker.words, listener, &tuner, &error) !=
            LOPE_OK)
        return lope_report_error(console, &error);
    return lope_follow_tuner(tuner, console);
}

static int resume(const lope_arguments *arguments, lope_console *console) {
    const char *folder = arguments->operands[0];
    lope_sources amendments = lope_arguments_sources(arguments);
    lope_listener listener = lope_console_listener(console);
    bool trust = arguments->values[LOPE_FLAG_TRUST] != NULL;
    console->holding = true;
    return lope_resume_and_follow(folder, &amendments, trust, &listener, console);
}

const lope_command lope_resume_command = {
    {"resume", "DIR", 1, 1,
     LOPE_TAKES(ENV) | LOPE_TAKES(CONFIG) | LOPE_TAKES(STOP) | LOPE_TAKES(SET) |
         LOPE_TAKES(NUM_SAMPLES) | LOPE_TAKES(THREADS) | LOPE_TAKES(DEVICE) | LOPE_TAKES(TRUST)},
    "carry on from the latest checkpoint",
    "Carries on the experiment in DIR exactly as if it had never stopped. A changed setting takes "
    "effect and is stored, unless the stored state cannot fit it. A larger stop, or more "
    "samples, extends a finished experiment.",
    "lope resume results --stop '{\"training_iteration\": 500}'",
    resume};
