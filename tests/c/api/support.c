#include "support.h"

json_t *train_for(lope_trainer *trainer, int iterations) {
    const char *text = NULL;
    for (int i = 0; i < iterations; i++)
        if (lope_trainer_train(trainer, &text, NULL, NULL) != LOPE_OK)
            return NULL;
    json_t *result = json_loads(text, 0, NULL);
    json_object_del(result, "time_total_s");
    json_object_del(result, "time_this_iter_s");
    json_object_del(result, "env_steps_per_s");
    json_object_del(result, "timers");
    return result;
}
