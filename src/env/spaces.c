#include "env/spaces.h"

static json_t *bounds_json(const lope_spaces *spaces,
                           float (*bound_of)(const lope_spaces *, word)) {
    json_t *bounds = json_array();
    for (word i = 0; bounds && i < spaces->action_size; i++) {
        float bound = bound_of(spaces, i);
        if (json_array_append_new(bounds, isfinite(bound) ? json_real(bound) : json_null()) != 0) {
            json_decref(bounds);
            return NULL;
        }
    }
    return bounds;
}

json_t *lope_spaces_json(const lope_spaces *spaces) {
    int size = (int)spaces->action_size;
    json_t *action = spaces->discrete ? json_pack("{ss si}", "type", "Discrete", "n", size)
                                      : json_pack("{ss s[i] so so}", "type", "Box", "shape", size,
                                                  "low", bounds_json(spaces, lope_action_low),
                                                  "high", bounds_json(spaces, lope_action_high));
    return json_pack("{s{ss s[i]} so}", "observation", "type", "Box", "shape",
                     (int)spaces->observation_size, "action", action);
}
