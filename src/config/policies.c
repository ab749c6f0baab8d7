#include "config/policies.h"

#include <string.h>

bool lope_policy_is_trained(const lope_training *training, const char *policy) {
    const json_t *trained = json_object_get(training->options, "policies_to_train");
    for (size_t i = 0; i < json_array_size(trained); i++) {
        const char *name = json_string_value(json_array_get(trained, i));
        if (name && strcmp(name, policy) == 0)
            return true;
    }
    return !json_is_array(trained);
}

lope_status lope_training_of_policy(const lope_training *training, const char *policy,
                                    lope_training *own, lope_error *error) {
    const json_t *policies = json_object_get(training->options, "policies");
    json_t *changes = json_object_get(json_object_get(policies, policy), "config");
    if (json_object_size(changes) == 0) {
        *own = *training;
        json_incref(own->document);
        return LOPE_OK;
    }
    json_t *document = json_deep_copy(training->document);
    lope_status status = json_object_update_recursive(json_object_get(document, "config"), changes)
                             ? lope_out_of_memory(error)
                             : lope_training_from_json(document, policy, own, error);
    json_decref(document);
    return status;
}
