#include "env/spaces.h"

#include "base/memory.h"
#include "config/json.h"
#include "config/show.h"

#include <stdlib.h>

enum {
    MOST_ELEMENTS = 1 << 24, // in a row, or options in all: a float counts exactly this far
    DEEPEST = 16
};

typedef struct reader {
    lope_row_layout *layout;
    const char *role;
    size_t leaf_capacity, option_capacity, low_capacity, high_capacity;
    size_t elements;
    char path[96];
    lope_error *error;
} reader;

static bool reads_actions(const reader *self) {
    return strcmp(self->role, "action") == 0;
}

static lope_status refuse(const reader *self, const char *problem) {
    return lope_fail(self->error, LOPE_INVALID, "the %s space%s%s %s", self->role,
                     *self->path ? " at " : "", lope_show_text(self->path).text, problem);
}

static lope_status stored(const reader *self, int failed) {
    return failed ? lope_out_of_memory(self->error) : LOPE_OK;
}

static lope_status read_shape(reader *self, const json_t *sizes, lope_leaf *leaf) {
    if (!json_is_array(sizes) || json_array_size(sizes) > LOPE_MAX_RANK)
        return refuse(self, "has no shape, or more than 8 axes");
    size_t elements = 1;
    for (; (size_t)leaf->shape.rank < json_array_size(sizes); leaf->shape.rank++) {
        json_int_t size = json_integer_value(json_array_get(sizes, (size_t)leaf->shape.rank));
        if (size < 1)
            return refuse(self, "has no elements");
        if (size > MOST_ELEMENTS || (elements *= (size_t)size) > MOST_ELEMENTS)
            return refuse(self, "has more than 16,777,216 elements");
        leaf->shape.sizes[leaf->shape.rank] = (size_t)size;
    }
    leaf->elements = (word)elements;
    return LOPE_OK;
}

static lope_status add_choice(reader *self, json_int_t options) {
    lope_row_layout *layout = self->layout;
    if (options < 1 || options > MOST_ELEMENTS - (json_int_t)layout->option_total)
        return refuse(self, "must have from 1 to 16,777,216 values to choose from");
    LOPE_TRY(stored(self, !lope_make_room(&layout->options, &self->option_capacity,
                                          (size_t)layout->choices + 1, sizeof(word))));
    layout->options[layout->choices++] = (word)options;
    layout->option_total += (word)options;
    return LOPE_OK;
}

static float bound_at(const json_t *bounds, size_t index, float none) {
    const json_t *bound = json_is_array(bounds) ? json_array_get(bounds, index) : bounds;
    return json_is_number(bound) ? (float)json_number_value(bound) : none;
}

static bool are_bounds(const json_t *bounds, word count) {
    bool fits = !bounds || json_is_null(bounds) || json_is_number(bounds) ||
                json_array_size(bounds) == count;
    for (size_t i = 0; fits && i < json_array_size(bounds); i++)
        fits = json_is_number(json_array_get(bounds, i)) || json_is_null(json_array_get(bounds, i));
    return fits;
}

static json_t *bounds_json(const float *bounds, word count) {
    json_t *list = json_array();
    for (word i = 0; list && i < count; i++) {
        json_t *bound = bounds ? lope_json_number(bounds[i]) : json_null();
        if (json_array_append_new(list, bound) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static lope_status read_bounds(reader *self, const json_t *space, word count, json_t *plain) {
    lope_row_layout *layout = self->layout;
    size_t total = (size_t)layout->numbers + count;
    LOPE_TRY(stored(
        self, !lope_make_room(&layout->low, &self->low_capacity, total, sizeof(float)) ||
                  !lope_make_room(&layout->high, &self->high_capacity, total, sizeof(float))));
    float *low = layout->low + layout->numbers, *high = layout->high + layout->numbers;
    for (word i = 0; i < count; i++) {
        low[i] = bound_at(json_object_get(space, "low"), i, -INFINITY);
        high[i] = bound_at(json_object_get(space, "high"), i, INFINITY);
        if (low[i] > high[i] || low[i] == INFINITY || high[i] == -INFINITY)
            return refuse(self, "has an element whose range is empty");
    }
    return stored(self, json_object_set_new(plain, "low", bounds_json(low, count)) ||
                            json_object_set_new(plain, "high", bounds_json(high, count)));
}

static lope_status read_highest(reader *self, const json_t *space, lope_leaf *leaf, json_t *plain) {
    const json_t *bounds = json_object_get(space, "high");
    float highest = 1;
    for (word i = 0; i < leaf->elements && highest < UINT8_MAX; i++)
        highest = fmaxf(highest, bound_at(bounds, i, UINT8_MAX));
    leaf->highest = (word)fminf(highest, UINT8_MAX);
    return stored(self, leaf->highest < UINT8_MAX &&
                            json_object_set_new(plain, "high", json_integer(leaf->highest)));
}

static lope_status read_box(reader *self, const json_t *space, lope_leaf *leaf, json_t *plain) {
    json_t *dtype = json_object_get(space, "dtype");
    const char *name = json_is_string(dtype) ? json_string_value(dtype) : "float32";
    bool is_action = reads_actions(self);
    leaf->kind = !is_action && strcmp(name, "uint8") == 0 ? LOPE_BYTES : LOPE_NUMBERS;
    if (leaf->kind == LOPE_BYTES || (is_action && strcmp(name, "float32") != 0))
        LOPE_TRY(stored(self, json_object_set(plain, "dtype", dtype)));
    if (!are_bounds(json_object_get(space, "low"), leaf->elements) ||
        !are_bounds(json_object_get(space, "high"), leaf->elements))
        return refuse(self, "needs as its low and its high one number, or a flat list with a "
                            "number or null for each element");
    if (is_action)
        LOPE_TRY(read_bounds(self, space, leaf->elements, plain));
    if (leaf->kind == LOPE_BYTES)
        LOPE_TRY(read_highest(self, space, leaf, plain));
    self->layout->numbers += leaf->kind == LOPE_NUMBERS ? leaf->elements : 0;
    return LOPE_OK;
}

static bool is_all_zero(const json_t *start) {
    for (size_t i = 0; i < json_array_size(start); i++)
        if (json_integer_value(json_array_get(start, i)) != 0)
            return false;
    return json_integer_value(start) == 0;
}

// `key` names the count of options, or a list of them. With none there are two.
static lope_status read_choices(reader *self, const json_t *space, const char *key,
                                const lope_leaf *leaf, json_t *plain) {
    json_t *counts = key ? json_object_get(space, key) : NULL,
           *start = json_object_get(space, "start");
    for (word i = 0; i < leaf->elements; i++)
        LOPE_TRY(add_choice(
            self,
            key ? json_integer_value(json_is_array(counts) ? json_array_get(counts, i) : counts)
                : 2));
    return stored(self, (key && json_object_set(plain, key, counts)) ||
                            (!is_all_zero(start) && json_object_set(plain, "start", start)));
}

static lope_status read_leaf(reader *self, const json_t *space, const char *type, json_t *plain) {
    lope_row_layout *layout = self->layout;
    lope_leaf leaf = {.kind = LOPE_CHOICES, .elements = 1};
    lope_format(leaf.path, sizeof leaf.path, "%s", self->path);
    bool is_box = strcmp(type, "Box") == 0, is_one = strcmp(type, "Discrete") == 0,
         is_binary = strcmp(type, "MultiBinary") == 0;
    if (!is_box && !is_one && !is_binary && strcmp(type, "MultiDiscrete") != 0) {
        refuse(self, "is a ");
        return lope_extend_error(
            self->error,
            "%s, which lope cannot use. Allowed: Box, Discrete, MultiDiscrete, "
            "MultiBinary, and a Dict or Tuple of these",
            lope_show_text(type).text);
    }
    if (!is_one) {
        LOPE_TRY(read_shape(self, json_object_get(space, "shape"), &leaf));
        LOPE_TRY(stored(self, json_object_set(plain, "shape", json_object_get(space, "shape"))));
    }
    if ((self->elements += leaf.elements) > MOST_ELEMENTS)
        return refuse(self, "brings the elements to more than 16,777,216");
    const char *key = is_one ? "n" : is_binary ? NULL : "nvec";
    LOPE_TRY(is_box ? read_box(self, space, &leaf, plain)
                    : read_choices(self, space, key, &leaf, plain));
    LOPE_TRY(stored(self, !lope_make_room(&layout->leaves, &self->leaf_capacity,
                                          layout->leaf_count + 1, sizeof leaf)));
    layout->leaves[layout->leaf_count++] = leaf;
    return LOPE_OK;
}

// Fills `plain`, an empty object, with the space less its defaults.
static lope_status read_space(reader *self, const json_t *space, int depth, json_t *plain) {
    const char *type = json_string_value(json_object_get(space, "type"));
    if (!type)
        return refuse(self, "is missing");
    LOPE_TRY(stored(self, json_object_set(plain, "type", json_object_get(space, "type"))));
    bool has_keys = strcmp(type, "Dict") == 0;
    if (!has_keys && strcmp(type, "Tuple") != 0)
        return read_leaf(self, space, type, plain);

    const json_t *members = json_object_get(space, "spaces");
    if (json_array_size(members) == 0 || depth == DEEPEST)
        return refuse(self, "is empty, or nested more than 16 deep");
    json_t *list = json_array();
    LOPE_TRY(stored(self, json_object_set_new(plain, "spaces", list)));
    size_t length = strlen(self->path), room = sizeof self->path - length;
    for (size_t i = 0; i < json_array_size(members); i++) {
        json_t *member = json_array_get(members, i), *key = json_array_get(member, 0);
        if (has_keys && !json_is_string(key))
            return refuse(self, "has a key that is not text");
        const char *dot = depth > 0 ? "." : "";
        if (!(has_keys ? lope_format(self->path + length, room, "%s%s", dot, json_string_value(key))
                       : lope_format(self->path + length, room, "%s%zu", dot, i)))
            return refuse(self, "has keys of more than 95 bytes together");
        json_t *inner = json_object();
        LOPE_TRY(stored(
            self, json_array_append_new(list, has_keys ? json_pack("[Oo]", key, inner) : inner)));
        LOPE_TRY(read_space(self, has_keys ? json_array_get(member, 1) : member, depth + 1, inner));
        self->path[length] = '\0';
    }
    return LOPE_OK;
}

static lope_status read_layout(const json_t *both, const char *role, lope_row_layout *layout,
                               lope_error *error) {
    reader self = {.layout = layout, .role = role, .error = error};
    layout->space = json_object();
    LOPE_TRY(stored(&self, !layout->space));
    LOPE_TRY(read_space(&self, json_object_get(both, role), 0, layout->space));
    for (lope_leaf_kind kind = 0; kind < LOPE_LEAF_KINDS; kind++) {
        for (lope_leaf *leaf = layout->leaves; leaf < layout->leaves + layout->leaf_count; leaf++) {
            if (leaf->kind != kind)
                continue;
            leaf->offset = layout->words;
            layout->words += lope_leaf_words(leaf);
        }
    }
    return LOPE_OK;
}

static bool starts_with_mask(const char *path) {
    static const char key[] = "action_mask";
    return lope_starts_with(path, key) && (!path[strlen(key)] || path[strlen(key)] == '.');
}

bool lope_leaf_is_mask(const lope_leaf *leaf) {
    bool found = starts_with_mask(leaf->path);
    for (const char *dot = strchr(leaf->path, '.'); dot; dot = strchr(dot + 1, '.'))
        found |= starts_with_mask(dot + 1);
    return found;
}

static lope_status find_mask(lope_spaces *spaces, lope_error *error) {
    word elements = 0;
    for (size_t i = spaces->observation.leaf_count; i-- > 0;) {
        if (!starts_with_mask(spaces->observation.leaves[i].path))
            continue;
        spaces->first_mask = i;
        spaces->mask_count++;
        elements += spaces->observation.leaves[i].elements;
    }
    if (spaces->mask_count == 0 || elements == spaces->action.option_total)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "action_mask has %u elements, and the action space has %u discrete options",
                     elements, spaces->action.option_total);
}

lope_status lope_spaces_parse(const json_t *both, lope_spaces *spaces, lope_error *error) {
    LOPE_TRY(read_layout(both, "observation", &spaces->observation, error));
    LOPE_TRY(read_layout(both, "action", &spaces->action, error));
    return find_mask(spaces, error);
}

json_t *lope_flat_spaces_json(word observations, word choices, word dimensions, const float *low,
                              const float *high) {
    json_t *action =
        choices ? json_pack("{ss si}", "type", "Discrete", "n", (int)choices)
                : json_pack("{ss s[i] so so}", "type", "Box", "shape", (int)dimensions, "low",
                            bounds_json(low, dimensions), "high", bounds_json(high, dimensions));
    return json_pack("{s{ss s[i]} so}", "observation", "type", "Box", "shape", (int)observations,
                     "action", action);
}

lope_status lope_spaces_make_flat(word observations, word choices, word dimensions,
                                  const float *low, const float *high, lope_spaces *spaces,
                                  lope_error *error) {
    json_t *both = lope_flat_spaces_json(observations, choices, dimensions, low, high);
    lope_status status = both ? lope_spaces_parse(both, spaces, error) : lope_out_of_memory(error);
    json_decref(both);
    return status;
}

static void release_layout(lope_row_layout *layout) {
    json_decref(layout->space);
    free(layout->leaves);
    free(layout->options);
    free(layout->low);
    free(layout->high);
}

void lope_spaces_release(lope_spaces *spaces) {
    release_layout(&spaces->observation);
    release_layout(&spaces->action);
    *spaces = (lope_spaces){0};
}

json_t *lope_spaces_json(const lope_spaces *spaces) {
    return json_pack("{sO sO}", "observation", spaces->observation.space, "action",
                     spaces->action.space);
}

static json_t *layout_json(const lope_row_layout *layout) {
    static const char *const kinds[LOPE_LEAF_KINDS] = {"numbers", "choices", "bytes"};
    json_t *leaves = json_array();
    bool whole = leaves != NULL;
    for (size_t i = 0; whole && i < layout->leaf_count; i++) {
        const lope_leaf *leaf = &layout->leaves[i];
        json_t *shape = json_array();
        for (int axis = 0; whole && axis < leaf->shape.rank; axis++)
            whole =
                !json_array_append_new(shape, json_integer((json_int_t)leaf->shape.sizes[axis]));
        whole &= !json_array_append_new(leaves, json_pack("{ss ss si so}", "path", leaf->path,
                                                          "kind", kinds[leaf->kind], "offset",
                                                          (int)leaf->offset, "shape", shape));
    }
    json_t *row =
        whole ? json_pack("{si sO}", "words", (int)layout->words, "leaves", leaves) : NULL;
    json_decref(leaves);
    return row;
}

json_t *lope_spaces_layout_json(const lope_spaces *spaces) {
    return json_pack("{so so}", "observation", layout_json(&spaces->observation), "action",
                     layout_json(&spaces->action));
}
