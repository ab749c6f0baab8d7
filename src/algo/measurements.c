#include "algo/measurements.h"

#include "config/json.h"

json_t *lope_measurements(const lope_named_value *values, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; object && i < count; i++) {
        json_t *value = lope_json_number(values[i].value);
        if (json_object_set_new_nocheck(object, values[i].name, value) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}
