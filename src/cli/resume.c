#include "base/signals.h"
#include "cli/command.h"

static int resume(const lope_arguments *arguments, lope_console *console) {
    lope_sources amendments = lope_arguments_sources(arguments);
    lope_listener listener = lope_console_listener(console);
    bool trust = arguments->values[LOPE_FLAG_TRUST] != NULL;
    lope_run *run = NULL;
    lope_error error;
    console->holding = true;
    lope_catch_stop_signals();
    if (lope_run_resume(arguments->operands[0], &amendments, trust, &listener, &run, &error) !=
        LOPE_OK)
        return lope_report_error(console, &error);
    return lope_follow_run(run, console);
}

const lope_command lope_resume_command = {
    {"resume", "DIR", 1, 1,
     LOPE_TAKES(ENV) | LOPE_TAKES(CONFIG) | LOPE_TAKES(STOP) | LOPE_TAKES(SET) |
         LOPE_TAKES(THREADS) | LOPE_TAKES(DEVICE) | LOPE_TAKES(TRUST)},
    "carry on from the latest checkpoint",
    "Carries on the experiment in DIR exactly as if it had never stopped. A changed setting takes "
    "effect and is stored, unless the stored state cannot fit it. A larger stop extends a "
    "finished run.",
    "lope resume results --stop '{\"training_iteration\": 500}'",
    resume};
