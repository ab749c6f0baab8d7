#include "cli/rllib_flags.h"

#include "cli/console.h"

#include <string.h>

static const char own_engine[] = "lope has its own engine.";
static const char own_logs[] = "Every result is in result.json, and --quiet prints less.";
static const char no_ray[] = "lope starts no Ray cluster.";
static const char stays[] = "Results stay in the experiment's folder.";

// Each sets the key at `path`, or has a reason to be `idle`, or is refused with a `remedy`. They
// apply in this order, so a scheduler's type comes before its parameters.
static const struct {
    lope_rllib_flag flag;
    const char *path, *idle, *remedy;
    bool is_word;
} flags[] = {
    {{"--checkpoint-freq", "N"}, .path = "checkpoint.frequency"},
    {{"--checkpoint-at-end", NULL}, .path = "checkpoint.at_end"},
    {{"--keep-checkpoints-num", "N"}, .path = "checkpoint.num_to_keep"},
    {{"--checkpoint-score-attr", "METRIC"}, .path = "checkpoint.score_attribute", .is_word = true},
    {{"--restore", "PATH"}, .path = "restore", .is_word = true},
    {{"--max-failures", "N"}, .path = "max_failures"},
    {{"--resources-per-trial", "JSON"}, .path = "resources_per_trial"},
    {{"--scheduler", "TYPE"}, .path = "scheduler.type", .is_word = true},
    {{"--scheduler-config", "JSON"}, .path = "scheduler"},
    {{"--experiment-name", "NAME"}, .path = "name", .is_word = true},
    {{"--local-dir", "DIR"}, .path = "storage_path", .is_word = true},
    {{"--ray-num-gpus", "N"},
     .idle = "lope finds the GPUs itself, and --device chooses among them."},
    {{"--ray-num-cpus", "N"}, .idle = "See --threads and max_concurrent_trials."},
    {{"--torch", NULL}, .idle = own_engine},
    {{"--eager", NULL}, .idle = own_engine},
    {{"--trace", NULL}, .idle = own_engine},
    {{"--framework", "NAME"}, .idle = own_engine},
    {{"-v", NULL}, .idle = own_logs},
    {{"-vv", NULL}, .idle = own_logs},
    {{"--local-mode", NULL}, .idle = no_ray},
    {{"--ray-ui", NULL}, .idle = no_ray},
    {{"--no-ray-ui", NULL}, .idle = no_ray},
    {{"--ray-num-nodes", "N"}, .idle = no_ray},
    {{"--ray-object-store-memory", "BYTES"}, .idle = no_ray},
    {{"--upload-dir", "URI"}, .idle = stays},
    {{"--sync-on-checkpoint", NULL}, .idle = stays},
    {{"--export-formats", "LIST"}, .idle = "Use lope export on the results."},
    {{"--resume", NULL}, .remedy = "carry on with lope resume DIR"},
    {{"--ray-address", "ADDRESS"},
     .remedy = "put the address in the variable RAY_ADDRESS, and add --set executor=ray"},
};
_Static_assert(LOPE_COUNT(flags) == LOPE_RLLIB_FLAGS,
               "each flag has its place in lope_rllib_flags");

lope_rllib_flag lope_rllib_flag_at(int flag) {
    return flags[flag].flag;
}

lope_status lope_rllib_flags_add(lope_rllib_flags *given, int flag, const char *value,
                                 lope_error *error) {
    const char *name = flags[flag].flag.name, *path = flags[flag].path;
    if (flags[flag].remedy)
        return lope_fail(error, LOPE_INVALID, "lope train has no %s; %s", name, flags[flag].remedy);
    lope_keyed_flag keyed = {name, path, *value ? value : "true", flags[flag].is_word};
    if (strcmp(name, "--ray-num-gpus") == 0) {
        if (value[strspn(value, "0123456789")])
            return lope_fail(error, LOPE_INVALID, "%s must be a whole number of GPUs", name);
        if (!value[strspn(value, "0")])
            keyed = (lope_keyed_flag){name, "config.device", "cpu", true};
    }
    if (strcmp(name, "--experiment-name") == 0)
        given->experiment_name = value;
    given->is_idle[flag] = !keyed.path;
    given->keyed[flag] = keyed.path ? keyed : (lope_keyed_flag){0};
    return LOPE_OK;
}

void lope_rllib_flags_report(const lope_rllib_flags *given, const lope_listener *listener) {
    for (int flag = 0; flag < LOPE_RLLIB_FLAGS; flag++)
        if (given->is_idle[flag])
            lope_say(listener, LOPE_WARNING, "%s has no effect. %s", flags[flag].flag.name,
                     flags[flag].idle);
}

void lope_print_rllib_flags(void) {
    lope_print(stdout, "%s", "");
    lope_print(stdout, "As in the rllib train command, these set a key of the experiment:");
    for (int flag = 0; flag < LOPE_RLLIB_FLAGS; flag++) {
        lope_rllib_flag info = flags[flag].flag;
        char form[64];
        lope_format(form, sizeof form, "%s %s", info.name, info.form ? info.form : "");
        if (flags[flag].path)
            lope_print(stdout, "  %-32s%s", form, flags[flag].path);
    }
    lope_print_paragraph(stdout, 0,
                         "--ray-num-gpus 0 asks for the CPU. Its other flags, such as --torch, -v "
                         "and -vv, are accepted and reported as having no effect.");
}
