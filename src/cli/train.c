#include "base/signals.h"
#include "cli/command.h"
#include "cli/handover.h"

#include <stdlib.h>

static lope_status load(const lope_arguments *arguments, lope_console *console,
                        lope_experiment *experiment, lope_error *error) {
    lope_sources sources = lope_arguments_sources(arguments);
    const char *operand = arguments->operands[0], *flagged = arguments->values[LOPE_FLAG_FILE];
    if (operand && flagged)
        return lope_fail(error, LOPE_INVALID, "two experiment files, %s and %s; give one", operand,
                         flagged);
    sources.file = operand ? operand : flagged;
    char *text = NULL;
    if (sources.file)
        LOPE_TRY(lope_read_file(sources.file, LOPE_MAX_FILE_BYTES, &text, &sources.size, error));
    sources.text = text;
    lope_listener listener = lope_console_listener(console);
    lope_status status = lope_experiment_load(&sources, &listener, experiment, error);
    free(text);
    LOPE_TRY(status);
    status = lope_hand_over_if_needed(experiment, sources.file, console, error);
    if (status != LOPE_OK)
        lope_experiment_release(experiment);
    return status;
}

int lope_start_and_follow(lope_experiment *experiment, const char *out,
                          const lope_listener *listener, lope_console *console) {
    lope_error error;
    if (lope_take_rank(experiment, console, &error) != LOPE_OK) {
        lope_experiment_release(experiment);
        return lope_report_error(console, &error);
    }
    if (!experiment->tuning.is_tuned) {
        lope_run *run = NULL;
        if (lope_run_start(experiment, out, listener, &run, &error) != LOPE_OK)
            return lope_report_error(console, &error);
        return lope_follow_run(run, console);
    }
    lope_worker_words worker;
    lope_tuner *tuner = NULL;
    if (lope_find_worker(console->host, &worker, &error) != LOPE_OK) {
        lope_experiment_release(experiment);
        return lope_report_error(console, &error);
    }
    if (lope_tuner_start(experiment, out, worker.words, listener, &tuner, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    return lope_follow_tuner(tuner, console);
}

static int train(const lope_arguments *arguments, lope_console *console) {
    const char *out = arguments->values[LOPE_FLAG_OUT];
    lope_listener listener = lope_console_listener(console);
    lope_experiment experiment;
    lope_error error;
    console->holding = true;
    if (load(arguments, console, &experiment, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    lope_catch_stop_signals();
    return lope_start_and_follow(&experiment, out, &listener, console);
}

const lope_command lope_train_command = {
    {"train", "[FILE]", 0, 1,
     LOPE_TAKES(FILE) | LOPE_TAKES(RUN) | LOPE_TAKES(ENV) | LOPE_TAKES(CONFIG) | LOPE_TAKES(STOP) |
         LOPE_TAKES(SET) | LOPE_TAKES(NUM_SAMPLES) | LOPE_TAKES(OUT) | LOPE_TAKES(SEED) |
         LOPE_TAKES(THREADS) | LOPE_TAKES(DEVICE)},
    "start an experiment",
    "Trains the experiment in FILE, as amended by the flags, or the one that the flags alone "
    "describe. A search space in the config makes it tune. With no stop, training ends at the "
    "environment's reward threshold or after one "
    "million steps. Ctrl-C writes a checkpoint and exits.",
    "lope train --run PPO --env CartPole-v1 --set config.lr=1e-3",
    train};
