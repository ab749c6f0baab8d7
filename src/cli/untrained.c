#include "cli/untrained.h"

void lope_warn_if_untrained(const lope_snapshot *snapshot, const char *file,
                            const lope_listener *listener) {
    json_t *progress = lope_snapshot_get(snapshot, "progress");
    const json_t *steps = json_object_get(progress, "num_env_steps_sampled_lifetime");
    if (json_is_integer(steps) && json_integer_value(steps) == 0)
        lope_say(listener, LOPE_WARNING,
                 "this policy is untrained: %s was saved before the run's first step. If the run "
                 "was cut short, lope resume carries it on.",
                 file);
    json_decref(progress);
}
