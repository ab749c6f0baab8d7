// The flags that there are, and reading them from a command's words.
#ifndef LOPE_CLI_ARGUMENTS_H
#define LOPE_CLI_ARGUMENTS_H

#include "cli/rllib_flags.h"

// In the order of --help.
typedef enum lope_flag {
    LOPE_FLAG_FILE,
    LOPE_FLAG_RUN,
    LOPE_FLAG_ENV,
    LOPE_FLAG_CONFIG,
    LOPE_FLAG_STOP,
    LOPE_FLAG_SET,
    LOPE_FLAG_NUM_SAMPLES,
    LOPE_FLAG_OUT,
    LOPE_FLAG_PAGE,
    LOPE_FLAG_ONNX,
    LOPE_FLAG_C,
    LOPE_FLAG_POLICY,
    LOPE_FLAG_RENDER,
    LOPE_FLAG_EPISODES,
    LOPE_FLAG_SEED,
    LOPE_FLAG_EXPLORE,
    LOPE_FLAG_THREADS,
    LOPE_FLAG_DEVICE,
    LOPE_FLAG_TRUST,
    LOPE_FLAG_DRY_RUN,
    LOPE_FLAG_JSON,
    LOPE_FLAG_QUIET,
    LOPE_FLAG_HELP,
    LOPE_FLAG_COUNT
} lope_flag;

#define LOPE_TAKES(name) (1U << LOPE_FLAG_##name)
#define LOPE_TAKES_RLLIB_FLAGS LOPE_TAKES(COUNT) // those of rllib_flags.h
_Static_assert(LOPE_FLAG_COUNT < 32, "a command's flags are the bits of an unsigned");

typedef struct lope_syntax {
    const char *name;     // of the command
    const char *operands; // as --help shows them
    int least, most;      // operands; at most 2
    unsigned flags;       // beyond --json, --quiet and --help, which every command takes
} lope_syntax;

// Borrows from the words.
typedef struct lope_arguments {
    const char *values[LOPE_FLAG_COUNT]; // NULL if absent, and "" for a flag that takes no value
    const char *operands[2];             // NULL if absent
    const char **settings;               // owned: each --set
    size_t setting_count;
    char samples[64]; // --num-samples, as one of those settings
    lope_rllib_flags rllib;
} lope_arguments;

// `arguments` starts as {0}; release it whatever the status. A refusal may show `example`.
lope_status lope_arguments_parse(const lope_syntax *syntax, const char *example, int count,
                                 char **words, lope_arguments *arguments, lope_error *error);
void lope_arguments_release(lope_arguments *arguments);

// What the flags say about the experiment.
lope_sources lope_arguments_sources(const lope_arguments *arguments);

// Leaves `number` as it is if the flag is absent.
lope_status lope_arguments_integer(const lope_arguments *arguments, lope_flag flag, int64_t least,
                                   int64_t most, int64_t *number, lope_error *error);

// A line for each of the command's flags, on stdout.
void lope_print_flags(const lope_syntax *syntax);

// The one of `names` that `word` is likeliest to be a slip for, or NULL if none is near.
const char *lope_nearest_word(const char *word, const char *const *names, size_t count);

#endif
