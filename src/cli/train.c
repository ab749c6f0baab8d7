#include "base/signals.h"
#include "cli/agenda.h"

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

static int carry_out(lope_agenda *agenda, const lope_arguments *arguments, lope_console *console) {
    const char *out = arguments->values[LOPE_FLAG_OUT];
    if (arguments->values[LOPE_FLAG_DRY_RUN])
        return lope_dry_run(agenda, console);
    lope_catch_stop_signals();
    if (agenda->count > 1)
        return lope_train_in_turn(agenda, out, console);
    lope_listener listener = lope_console_listener(console);
    lope_path folder;
    lope_error error;
    if (!out && lope_choose_folder(agenda->experiments, &folder, &out, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    return lope_start_and_follow(agenda->experiments, out, &listener, console);
}

static int train(const lope_arguments *arguments, lope_console *console) {
    lope_agenda agenda = {0};
    lope_error error;
    console->holding = true;
    int exit_status = lope_agenda_load(arguments, console, &agenda, &error) == LOPE_OK
                          ? carry_out(&agenda, arguments, console)
                          : lope_report_error(console, &error);
    lope_agenda_release(&agenda);
    return exit_status;
}

const lope_command lope_train_command = {
    {"train", "[FILE]", 0, 1,
     LOPE_TAKES(FILE) | LOPE_TAKES(RUN) | LOPE_TAKES(ENV) | LOPE_TAKES(CONFIG) | LOPE_TAKES(STOP) |
         LOPE_TAKES(SET) | LOPE_TAKES(NUM_SAMPLES) | LOPE_TAKES(OUT) | LOPE_TAKES(SEED) |
         LOPE_TAKES(THREADS) | LOPE_TAKES(DEVICE) | LOPE_TAKES(DRY_RUN) | LOPE_TAKES_RLLIB_FLAGS},
    "start an experiment: one run, or a search over many",
    "Trains the experiment in FILE, as amended by the flags, or the one that the flags alone "
    "describe. A search space in the config makes it tune. With no stop, training ends at the "
    "environment's reward threshold or after one "
    "million steps. Ctrl-C writes a checkpoint and exits. FILE may be RLlib's, which names one "
    "experiment or several; those have RLlib's defaults, and run in turn.",
    "lope train --run PPO --env CartPole-v1 --set config.lr=1e-3",
    train};
