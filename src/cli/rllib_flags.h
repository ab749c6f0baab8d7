// The flags of the `rllib train` command that lope train has no flag of its own for.
#ifndef LOPE_CLI_RLLIB_FLAGS_H
#define LOPE_CLI_RLLIB_FLAGS_H

#include "config/experiment.h"

enum {
    LOPE_RLLIB_FLAGS = 29
};

typedef struct lope_rllib_flag {
    const char *name;
    const char *form; // what it takes, or NULL
} lope_rllib_flag;

lope_rllib_flag lope_rllib_flag_at(int flag);

// Starts as {0}, and borrows from the command's words.
typedef struct lope_rllib_flags {
    lope_keyed_flag keyed[LOPE_RLLIB_FLAGS]; // by number; one that sets nothing has no text
    bool is_idle[LOPE_RLLIB_FLAGS];          // it was given, and has no effect
    const char *experiment_name;
} lope_rllib_flags;

// `value` is "" for a flag that takes none. Fails for one that asks for what lope does another way.
lope_status lope_rllib_flags_add(lope_rllib_flags *given, int flag, const char *value,
                                 lope_error *error);

// Warns of those that have no effect.
void lope_rllib_flags_report(const lope_rllib_flags *given, const lope_listener *listener);

// Their part of --help, on stdout.
void lope_print_rllib_flags(void);

#endif
