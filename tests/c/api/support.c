#include "support.h"

#include "base/folders.h"

#include <stdlib.h>
#include <string.h>

char folder[] = "/tmp/lope-api-XXXXXX";
lope_error error;

int make_folder(void **state) {
    (void)state;
    return mkdtemp(folder) ? 0 : -1;
}

int remove_folder(void **state) {
    (void)state;
    return lope_remove_tree(folder, &error) == LOPE_OK ? 0 : -1;
}

void assert_failed(lope_status status, lope_status expected, const char *words) {
    assert_int_equal(status, expected);
    assert_int_equal(error.status, expected);
    if (!strstr(error.message, words))
        fail_msg("\"%s\" is not in \"%s\"", words, error.message);
}

void save_untrained(const char *experiment) {
    lope_trainer *trainer = NULL;
    if (lope_trainer_create(experiment, &trainer, &error) != LOPE_OK ||
        lope_trainer_save(trainer, folder, &error) != LOPE_OK)
        fail_msg("%s", error.message);
    lope_trainer_destroy(trainer);
}

lope_predictor *open_predictor(const char *policy) {
    lope_predictor *predictor = NULL;
    if (lope_predictor_open(folder, policy, &predictor, &error) != LOPE_OK)
        fail_msg("%s", error.message);
    return predictor;
}

void draw_floats(float *values, size_t count, uint32_t seed) {
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525u + 1013904223u;
        values[i] = (float)(seed >> 8) / (1 << 23) - 1;
    }
}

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
