#include "config/training.h"

#include "config/experiment.h"
#include "config/listing.h"
#include "config/options.h"

#include <string.h>

lope_status lope_training_from_json(const json_t *document, const char *source,
                                    lope_training *training, lope_error *error) {
    lope_experiment experiment;
    lope_sources sources = {.file = source, .json = document ? document : json_null()};
    lope_status status = lope_experiment_load(&sources, NULL, &experiment, error);
    if (status == LOPE_OK && experiment.tuning.is_tuned) {
        lope_experiment_release(&experiment);
        status = lope_fail(error, LOPE_INVALID,
                           "%s: this is a tuned experiment, where one trial's settings are needed",
                           source);
    }
    *training = experiment.training;
    json_incref(training->document);
    lope_experiment_release(&experiment);
    return status;
}

json_t *lope_training_portable_json(const lope_training *training) {
    int algorithm = 0;
    lope_algorithm_find(training->run, &algorithm, &(lope_error){0});
    json_t *portable = json_deep_copy(training->document);
    lope_option option;
    for (int index = 0; lope_option_at(algorithm, index, &option); index++)
        if (lope_option_is_hardware(&option))
            json_object_del(json_object_get(portable, "config"), option.path + strlen("config."));
    return portable;
}

void lope_training_release(lope_training *training) {
    json_decref(training->document);
    memset(training, 0, sizeof *training);
}
