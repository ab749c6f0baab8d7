#include "config/forms.h"

#include <string.h>

static const char host_object[] = "<python ";
static const char runs_code[] = "lope never runs a value as code";
static const char is_foreign[] = "lope's spaces are grid_search, choice, uniform, loguniform, "
                                 "quniform, qloguniform, randint, randn, qrandn and repeat";

static const lope_form repeat = {"repeat", .is_repeat = true};
static const lope_form computed = {"sample_from", .is_computed = true};
static const lope_form forms[] = {
    {"grid_search", LOPE_GRID, .is_reserved = true},
    {"choice", .kind = LOPE_CHOICE},
    {"uniform", .kind = LOPE_UNIFORM},
    {"loguniform", .kind = LOPE_LOGUNIFORM},
    {"quniform", .kind = LOPE_QUNIFORM, .has_step = true},
    {"qloguniform", .kind = LOPE_LOGUNIFORM, .has_step = true},
    {"randint", .kind = LOPE_RANDINT},
    {"randn", .kind = LOPE_NORMAL},
    {"qrandn", .kind = LOPE_NORMAL, .has_step = true},
    {"eval", .is_reserved = true, .refusal = runs_code},
    {"sample_from", .is_reserved = true, .refusal = runs_code},
    {"qrandint", .refusal = is_foreign},
    {"lograndint", .refusal = is_foreign},
    {"qlograndint", .refusal = is_foreign},
};

const lope_form *lope_form_of(const json_t *node) {
    if (json_object_size(node) != 1)
        return NULL;
    void *only = json_object_iter((json_t *)node);
    const char *key = json_object_iter_key(only);
    const json_t *argument = json_object_iter_value(only);
    if (strcmp(key, repeat.keyword) == 0)
        return json_object_get(argument, "of") ? &repeat : NULL;
    if (strcmp(key, computed.keyword) == 0 && json_is_string(argument) &&
        strncmp(json_string_value(argument), host_object, strlen(host_object)) == 0)
        return &computed;
    // `eval: true` and `eval: {episodes: 5}` are somebody's settings, not code.
    if (strcmp(key, "eval") == 0 && !json_is_string(argument))
        return NULL;
    for (size_t index = 0; index < LOPE_COUNT(forms); index++)
        if (strcmp(key, forms[index].keyword) == 0)
            return forms[index].is_reserved || json_is_array(argument) ? &forms[index] : NULL;
    return NULL;
}

const char *lope_space_keyword(const json_t *node) {
    const lope_form *found = lope_form_of(node);
    return found ? found->keyword : NULL;
}

// With `wanted` NULL, any form.
static bool holds(const json_t *node, const lope_form *wanted) {
    const lope_form *found = lope_form_of(node);
    if (found && (!wanted || found == wanted))
        return true;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)node, key, member) {
        if (holds(member, wanted))
            return true;
    }
    for (size_t index = 0; index < json_array_size(node); index++)
        if (holds(json_array_get(node, index), wanted))
            return true;
    return false;
}

bool lope_holds_space(const json_t *node) {
    return holds(node, NULL);
}

bool lope_holds_computed(const json_t *node) {
    return holds(node, &computed);
}

bool lope_is_computed(const json_t *node) {
    return lope_form_of(node) == &computed;
}

bool lope_resembles_space(const json_t *mapping) {
    for (size_t index = 0; index < LOPE_COUNT(forms); index++)
        if (json_object_get(mapping, forms[index].keyword))
            return true;
    return json_object_get(mapping, repeat.keyword) != NULL;
}
