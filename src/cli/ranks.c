// The command as one of several learners.
#include "base/process.h"
#include "base/relay.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "cli/command.h"

static lope_status check_launch(const lope_experiment *experiment, lope_launcher launcher,
                                lope_error *error) {
    if (experiment->tuning.user_code)
        return LOPE_OK;
    int count = experiment->training.config.num_learners;
    if (count == 0 && launcher.size > 1)
        return lope_fail(
            error, LOPE_INVALID,
            "%s started %d processes, but num_learners is not set: make it %d for them "
            "to learn together, or 1 for each to train a run of its own",
            launcher.name, launcher.size, launcher.size);
    if (count > 1 && launcher.size > 1 && experiment->tuning.is_tuned)
        return lope_fail(error, LOPE_INVALID,
                         "the processes that %s starts are the learners of one run, so they cannot "
                         "tune. Leave out the launcher: each trial then starts its own learners",
                         launcher.name);
    return lope_check_learners(&experiment->training, launcher, error);
}

lope_status lope_take_rank(const lope_experiment *experiment, lope_console *console,
                           lope_error *error) {
    lope_launcher launcher = lope_find_launcher();
    // A launcher may have started Ray's nodes, and this driver on the first of them.
    if (launcher.rank == 0 && experiment->tuning.executor == LOPE_EXECUTOR_RAY)
        launcher = (lope_launcher){.size = 1};
    LOPE_TRY(check_launch(experiment, launcher, error));
    if (launcher.rank == 0 || experiment->tuning.user_code ||
        experiment->training.config.num_learners <= 1)
        return LOPE_OK;
    if (!console->in_script) // the leader says when to stop
        lope_catch_stop_signals();
    LOPE_TRY(lope_learner_follow(console->host, error));
    console->json = false;
    return lope_fail(error, LOPE_INTERRUPTED, LOPE_HAS_FOLLOWED);
}

bool lope_leaves_error_to_leader(void) {
    enum {
        SECONDS = 3
    };
    if (lope_find_launcher().rank == 0 || lope_stop_signal())
        return false;
    lope_sleep(SECONDS);
    return lope_stop_signal() != 0;
}

// What goes wrong here is the leader's to report, or else the leader has gone.
int lope_serve_as_rank(lope_console *console) {
    lope_error error;
    lope_divert_stdout();
    if (lope_relay_serve(&error) != LOPE_OK)
        return LOPE_EXIT_FAILED;
    if (lope_find_launcher().rank == 0 || lope_learner_follow(console->host, &error) == LOPE_OK)
        return 0;
    lope_sleep(1); // for rank 0 to say why it could not join either
    return LOPE_EXIT_FAILED;
}
