#include "cli/parameters.h"

#include "config/json.h"
#include "store/buffer.h"

// A new string: the last `count` keys, joined by dots.
static json_t *join(const json_t *keys, size_t count) {
    lope_buffer text = {0};
    size_t total = json_array_size(keys), first = count < total ? total - count : 0;
    for (size_t i = first; i < total; i++) {
        lope_buffer_add_text(&text, i > first ? "." : "");
        lope_buffer_add_text(&text, json_string_value(json_array_get(keys, i)));
    }
    lope_buffer_add_byte(&text, '\0');
    json_t *joined = text.failed ? NULL : json_string_nocheck(text.data);
    lope_buffer_release(&text);
    return joined;
}

static bool collect(const json_t *node, json_t *keys, json_t *list) {
    if (!json_is_object(node) || lope_space_keyword(node)) {
        json_t *parameter = json_object();
        return json_array_append_new(list, parameter) == 0 &&
               json_object_set_new(parameter, "keys", lope_json_copy(keys)) == 0 &&
               json_object_set_new(parameter, "path", join(keys, json_array_size(keys))) == 0;
    }
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach((json_t *)node, key, inner) {
        if (json_array_append_new(keys, json_string_nocheck(key)) != 0 ||
            !collect(inner, keys, list))
            return false;
        json_array_remove(keys, json_array_size(keys) - 1);
    }
    return true;
}

// Names by its last `count` keys each parameter that has no name yet, unless another ends in them.
static bool name_by(json_t *list, size_t count, json_t *uses, bool *all_named) {
    *all_named = true;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < json_array_size(list); i++) {
            json_t *parameter = json_array_get(list, i), *keys = json_object_get(parameter, "keys");
            if (json_object_get(parameter, "name"))
                continue;
            json_t *name = join(keys, count);
            if (!name)
                return false;
            json_t *shared = json_object_get(uses, json_string_value(name));
            int failed = 0;
            if (pass == 0)
                failed = json_object_set_new(uses, json_string_value(name), json_boolean(shared));
            else if (json_is_false(shared) || count >= json_array_size(keys))
                failed = json_object_set(parameter, "name", name);
            else
                *all_named = false;
            json_decref(name);
            if (failed)
                return false;
        }
    return true;
}

json_t *lope_list_parameters(const lope_space *space) {
    json_t *list = json_array(), *keys = json_array(), *uses = json_object();
    bool whole = list && keys && uses && (!space->tree || collect(space->tree, keys, list));
    bool all_named = false;
    for (size_t count = 1; whole && !all_named; count++) {
        json_object_clear(uses);
        whole = name_by(list, count, uses, &all_named);
    }
    json_decref(keys);
    json_decref(uses);
    if (whole)
        return list;
    json_decref(list);
    return NULL;
}

const json_t *lope_parameter_value(const json_t *parameter, const json_t *values) {
    const json_t *keys = json_object_get(parameter, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++)
        values = json_object_get(values, json_string_value(json_array_get(keys, i)));
    return values;
}
