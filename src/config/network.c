#include "config/network.h"

#include "config/scalar.h"
#include "config/values.h"

#include <string.h>

enum {
    WIDEST_KERNEL = 256
};

static const char activations[] = "tanh relu gelu linear";

static bool is_between(const json_t *value, json_int_t least, json_int_t most) {
    json_int_t number = 0;
    return lope_holds_space(value) ||
           (lope_as_integer(value, &number) && number >= least && number <= most);
}

static bool is_word(const json_t *value, const char *words) {
    const char *text = json_string_value(value);
    return text && lope_is_one_of(text, words) && strstr(words, text); // in lower case
}

static bool are_sizes(const json_t *value, json_int_t least, size_t count) {
    bool fits = json_array_size(value) == count;
    for (size_t i = 0; fits && i < count; i++)
        fits = is_between(json_array_get(value, i), least, WIDEST_KERNEL);
    return fits || (!json_is_array(value) && is_between(value, least, WIDEST_KERNEL));
}

static bool is_width(const json_t *value) {
    return !json_is_array(value) && is_between(value, 1, LOPE_MAX_WIDTH);
}

static bool is_cell_size(const json_t *value) {
    return !json_is_array(value) && is_between(value, 1, LOPE_MAX_CELL_SIZE);
}

static bool is_pair(const json_t *value) {
    return are_sizes(value, 1, 2);
}

static bool is_padding(const json_t *value) {
    return is_word(value, "same valid") || are_sizes(value, 0, 2) || are_sizes(value, 0, 4);
}

static bool is_flag(const json_t *value) {
    return lope_as_boolean(value, &(bool){0});
}

static bool is_activation(const json_t *value) {
    return is_word(value, activations);
}

static bool is_order(const json_t *value) {
    return is_word(value, "first last");
}

static bool is_epsilon(const json_t *value) {
    double number = 0;
    return lope_as_number(value, &number) && number >= 1e-30 && number <= 1;
}

static bool is_list(const json_t *value) {
    return json_is_array(value);
}

#define WIDTH is_width, "an integer from 1 to 65536"
#define CELLS is_cell_size, "an integer from 1 to 8192"
#define PAIR is_pair, "an integer from 1 to 256, or [down, across]"
#define FLAG is_flag, "true or false"

// The kinds, in the order of their enum, and then the settings.
static const struct {
    const char *key;
    bool (*test)(const json_t *);
    const char *allowed, *settings;
} keys[] = {
    {"dense", WIDTH, "activation bias"},
    {"conv", WIDTH, "kernel stride padding activation bias channels"},
    {"max_pool", PAIR, "stride padding channels"},
    {"mean_pool", PAIR, "stride padding channels"},
    {"lstm", CELLS, ""},
    {"gru", CELLS, ""},
    {"layer_norm", FLAG, "activation epsilon"},
    {"residual", is_list, "a list of layers", "activation"},
    {"embedding", WIDTH, ""},
    {"flatten", FLAG, ""},
    {"activation", is_activation, "tanh, relu, gelu or linear", ""},
    {"kernel", PAIR, NULL},
    {"stride", PAIR, NULL},
    {"padding", is_padding,
     "same, valid, an integer from 0 to 256, [down, across] or [top, bottom, left, right]", NULL},
    {"bias", FLAG, NULL},
    {"channels", is_order, "first or last", NULL},
    {"epsilon", is_epsilon, "a number from 1e-30 to 1", NULL},
};

lope_entry lope_entry_of(const json_t *item) {
    if (lope_as_number(item, &(double){0}))
        return (lope_entry){LOPE_ENTRY_DENSE, keys[LOPE_ENTRY_DENSE].key, item};
    if (is_activation(item))
        return (lope_entry){LOPE_ENTRY_ACTIVATION, keys[LOPE_ENTRY_ACTIVATION].key, item};
    for (lope_entry_kind kind = 0; kind < LOPE_ENTRY_UNKNOWN; kind++) {
        const json_t *argument = json_object_get(item, keys[kind].key);
        if (argument || (keys[kind].test == is_flag && is_word(item, keys[kind].key)))
            return (lope_entry){kind, keys[kind].key, argument};
    }
    return (lope_entry){.kind = LOPE_ENTRY_UNKNOWN};
}

// What is known of the next layer's input.
typedef enum flow {
    ANYTHING,
    COMPUTED, // an image or a vector
    VECTOR
} flow;

typedef struct checker {
    lope_space_fault *fault; // its name is that of the node being checked
    lope_error *error;
} checker;

#define refuse(self, at, ...)                                                                      \
    ((self)->fault->node = (at), lope_fail((self)->error, LOPE_INVALID, __VA_ARGS__))

// Names a member of the node whose name is `length` long.
static void enter(checker *self, size_t length, const char *key) {
    char *name = self->fault->name;
    lope_format(name + length, sizeof self->fault->name - length, ".%s", lope_show_text(key).text);
}

static lope_status check_settings(checker *self, const json_t *item, lope_entry entry) {
    size_t length = strlen(self->fault->name);
    const char *key = NULL, *settings = keys[entry.kind].settings;
    json_t *value = NULL;
    json_object_foreach((json_t *)item, key, value) {
        size_t row = 0;
        while (row < LOPE_COUNT(keys) && strcmp(keys[row].key, key) != 0)
            row++;
        enter(self, length, key);
        if (row != entry.kind && row < LOPE_ENTRY_ACTIVATION)
            return refuse(self, value, "%s and %s are two layers: give each an item of the list",
                          entry.name, key);
        if (row != entry.kind && (row == LOPE_COUNT(keys) || !lope_is_one_of(key, settings)))
            return refuse(self, value, "%s has no such setting%s%s", entry.name,
                          *settings ? ". It has: " : "", settings);
        if (!lope_space_keyword(value) && !keys[row].test(value))
            return refuse(self, value, "must be %s", keys[row].allowed);
    }
    self->fault->name[length] = '\0';
    return LOPE_OK;
}

// The value of a mapping's first key has a line, where the mapping has none.
static lope_status refuse_unknown(checker *self, const json_t *item) {
    self->fault->node = item;
    void *member = json_object_iter((json_t *)item);
    if (member) {
        enter(self, strlen(self->fault->name), json_object_iter_key(member));
        self->fault->node = json_object_iter_value(member);
    }
    return lope_fail(self->error, LOPE_INVALID,
                     "that is no layer. A layer is a width, an activation, layer_norm, flatten, or "
                     "a mapping like {dense: 64} with the key dense, conv, max_pool, mean_pool, "
                     "lstm, gru, layer_norm, residual, embedding or activation");
}

static lope_status check_list(checker *self, const json_t *list, flow *input);

static lope_status check_item(checker *self, const json_t *item, flow *input) {
    if (json_is_array(item) || lope_space_keyword(item))
        return check_list(self, item, input);
    lope_entry entry = lope_entry_of(item);
    if (entry.kind == LOPE_ENTRY_UNKNOWN ||
        (entry.kind == LOPE_ENTRY_ACTIVATION && json_object_size(item) > 1))
        return refuse_unknown(self, item);
    if (entry.kind == LOPE_ENTRY_DENSE && entry.argument == item && !is_width(item))
        return refuse(self, item, "must be %s", keys[entry.kind].allowed);
    LOPE_TRY(check_settings(self, item, entry));
    bool is_on = !lope_holds_space(entry.argument);
    if (keys[entry.kind].test == is_flag && entry.argument &&
        (!lope_as_boolean(entry.argument, &is_on) || !is_on))
        return LOPE_OK;
    bool needs_image = entry.kind >= LOPE_ENTRY_CONV && entry.kind <= LOPE_ENTRY_MEAN_POOL;
    if (entry.argument && entry.argument != item)
        enter(self, strlen(self->fault->name), entry.name);
    if (needs_image && *input == VECTOR)
        return refuse(self, entry.argument,
                      "it needs an image, and the layers before it give a vector");
    if (entry.kind == LOPE_ENTRY_EMBEDDING && *input != ANYTHING)
        return refuse(self, entry.argument,
                      "an embedding reads the observation, so it must be an encoder's first layer");
    *input = *input == ANYTHING ? COMPUTED : *input;
    if (entry.kind == LOPE_ENTRY_RESIDUAL)
        return check_list(self, entry.argument, input);
    *input = needs_image || entry.kind == LOPE_ENTRY_ACTIVATION ? *input : VECTOR;
    return LOPE_OK;
}

static lope_status check_list(checker *self, const json_t *list, flow *input) {
    if (lope_space_keyword(list))
        return LOPE_OK;
    if (!json_is_array(list))
        return refuse(self, list, "must be a list of layers, like [{dense: 64}, layer_norm]");
    char *name = self->fault->name;
    size_t length = strlen(name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        lope_format(name + length, sizeof self->fault->name - length, "[%zu]", i);
        LOPE_TRY(check_item(self, json_array_get(list, i), input));
    }
    return LOPE_OK;
}

static lope_status check_encoders(checker *self, const json_t *encoders, flow *output) {
    if (!json_is_object(encoders))
        return refuse(self, encoders,
                      "must be a mapping from keys of the observation to lists of layers");
    if (lope_space_keyword(encoders))
        return LOPE_OK;
    size_t length = strlen(self->fault->name);
    const char *key = NULL;
    json_t *list = NULL;
    json_object_foreach((json_t *)encoders, key, list) {
        enter(self, length, key);
        *output = ANYTHING;
        LOPE_TRY(json_is_object(list) ? check_encoders(self, list, output)
                                      : check_list(self, list, output));
        *output = json_object_size(encoders) > 1 || *output == VECTOR ? VECTOR : COMPUTED;
    }
    return LOPE_OK;
}

lope_status lope_check_network(const json_t *network, lope_space_fault *fault, lope_error *error) {
    static const char *const parts[] = {"encoders", "trunk", "policy", "value"};
    checker self = {fault, error};
    *fault = (lope_space_fault){0};
    flow input = ANYTHING;
    if (!json_is_object(network) || lope_space_keyword(network))
        return json_is_null(network) ? LOPE_OK : check_list(&self, network, &input);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)network, key, value) {
        enter(&self, 0, key);
        if (!lope_is_one_of(key, "encoders trunk policy value") ||
            !strstr("encoders trunk policy value", key))
            return refuse(&self, value, "a network has only encoders, trunk, policy and value");
    }
    for (size_t i = 0; i < LOPE_COUNT(parts); i++) {
        flow branch = input;
        value = json_object_get(network, parts[i]);
        enter(&self, 0, parts[i]);
        if (value && !json_is_null(value))
            LOPE_TRY(i == 0 ? check_encoders(&self, value, &input)
                            : check_list(&self, value, i == 1 ? &input : &branch));
    }
    return LOPE_OK;
}

bool lope_are_conv_filters(const json_t *filters) {
    bool fits = json_array_size(filters) > 0 && json_array_size(filters) <= LOPE_MAX_LAYERS;
    for (size_t i = 0; fits && i < json_array_size(filters); i++) {
        const json_t *entry = json_array_get(filters, i), *padding = json_array_get(entry, 3);
        fits = json_array_size(entry) >= 3 && json_array_size(entry) <= 4 &&
               is_width(json_array_get(entry, 0)) && is_pair(json_array_get(entry, 1)) &&
               is_pair(json_array_get(entry, 2)) && (!padding || is_padding(padding));
    }
    return fits;
}
