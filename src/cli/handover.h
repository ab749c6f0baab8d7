// The command built from C leaves what needs Python to the one that Python hosts.
#ifndef LOPE_CLI_HANDOVER_H
#define LOPE_CLI_HANDOVER_H

#include "cli/console.h"
#include "config/experiment.h"

// If the experiment needs Python and one with this version of lope is found, that takes this
// process's place and starts the command again. So call it before anything is written. If none is
// found it succeeds, and the library then says what is missing. `file`, which may be NULL, is the
// experiment file that was read.
lope_status lope_hand_over_if_needed(const lope_experiment *experiment, const char *file,
                                     lope_console *console, lope_error *error);

#endif
