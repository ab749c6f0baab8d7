// The experiments that one lope train is to run: one, or all that a file of RLlib's names.
#ifndef LOPE_CLI_AGENDA_H
#define LOPE_CLI_AGENDA_H

#include "cli/command.h"

typedef struct lope_agenda {
    lope_experiment *experiments; // owned. If there are several, each has a name of its own.
    size_t count;
} lope_agenda;

// `agenda` starts as {0}; release it whatever the status. It may hand over to Python.
lope_status lope_agenda_load(const lope_arguments *arguments, lope_console *console,
                             lope_agenda *agenda, lope_error *error);
void lope_agenda_release(lope_agenda *agenda);

// If the experiment has a storage_path, points `*out` at `folder`, a place in it that is free.
lope_status lope_choose_folder(const lope_experiment *experiment, lope_path *folder,
                               const char **out, lope_error *error);

// in_turn.c: trains several, each in a folder of its own. Gives the exit status.
int lope_train_in_turn(lope_agenda *agenda, const char *out, lope_console *console);

// dry_run.c: checks and prints them. Gives the exit status.
int lope_dry_run(const lope_agenda *agenda, lope_console *console);

// Finds, without training or writing, what would keep an experiment from starting. What another
// machine might have, a GPU or a Python environment, is only a warning if `may_run_elsewhere`.
lope_status lope_rehearse(const lope_experiment *experiment, bool may_run_elsewhere,
                          lope_console *console, lope_error *error);

#endif
