#include "config/values.h"

#include "config/json.h"
#include "config/listing.h"
#include "config/network.h"
#include "config/scalar.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(sizeof(lope_order) == sizeof(int), "a choice is stored as an int");

typedef struct reading {
    json_t *value; // NULL if memory ran out
    union {
        int integer;
        int span[2];
        uint64_t seed;
        double number;
        bool boolean;
        const char *text;
        lope_schedule schedule;
        lope_widths widths;
        double factors[2];
        const json_t *list;
    } field;
} reading;

static bool read_in_range(const lope_option *option, const json_t *value, double *number) {
    if (!lope_as_number(value, number) || (*number != 0 && fabs(*number) < FLT_MIN))
        return false;
    return *number <= option->most &&
           (option->above_least ? *number > option->least : *number >= option->least);
}

static bool read_count(const lope_option *option, const json_t *value, int *count) {
    double number = 0;
    if (!read_in_range(option, value, &number) || number != floor(number))
        return false;
    *count = (int)number;
    return true;
}

// Appends `item`. If that fails, releases the list and gives NULL.
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static bool read_integer(const lope_option *option, lope_node node, reading *out) {
    if (!read_count(option, node.value, &out->field.integer))
        return false;
    out->value = json_integer(out->field.integer);
    return true;
}

static bool read_span(const lope_option *option, lope_node node, reading *out) {
    int *span = out->field.span;
    bool is_pair = json_array_size(node.value) == 2;
    for (size_t end = 0; end < 2; end++)
        if (!read_count(option, is_pair ? json_array_get(node.value, end) : node.value, &span[end]))
            return false;
    if (span[0] > span[1])
        return false;
    out->value = is_pair ? json_pack("[ii]", span[0], span[1]) : json_integer(span[0]);
    return true;
}

static bool read_seed(lope_node node, reading *out) {
    json_int_t seed = 0;
    if (!lope_as_integer(node.value, &seed) || seed < 0)
        return false;
    out->field.seed = (uint64_t)seed;
    out->value = json_integer(seed);
    return true;
}

static bool read_number(const lope_option *option, lope_node node, reading *out) {
    bool is_on = false;
    if (option->allows_switch && !lope_as_number(node.value, &(double){0}) &&
        lope_as_boolean(node.value, &is_on)) {
        out->field.number = is_on ? -1 : 0;
        out->value = json_boolean(is_on);
        return true;
    }
    if (!read_in_range(option, node.value, &out->field.number))
        return false;
    out->value = lope_tidy_number(out->field.number);
    return true;
}

// The text of a string, or of anything unquoted, such as the name 2024. Else "".
static const char *word(lope_node node) {
    const char *text = json_string_value(json_is_string(node.value) ? node.value : node.marks);
    return text && !json_is_null(node.value) ? text : "";
}

static bool read_boolean(lope_node node, reading *out) {
    bool is_boolean = lope_as_boolean(node.value, &out->field.boolean);
    out->value = json_boolean(out->field.boolean);
    return is_boolean;
}

static bool read_choice(const lope_option *option, lope_node node, reading *out) {
    bool is_on = false;
    const char *given = !lope_as_boolean(node.value, &is_on) ? word(node)
                        : is_on                              ? "true"
                                                             : "false";
    for (int index = 0; option->choices[index]; index++) {
        const char *words = option->choices[index];
        if (!lope_is_one_of(given, words))
            continue;
        if (option->size == sizeof(bool))
            out->field.boolean = index;
        else
            out->field.integer = index;
        out->value = json_stringn(words, strcspn(words, " "));
        return true;
    }
    return false;
}

static bool read_schedule(const lope_option *option, lope_node node, reading *out) {
    lope_schedule *schedule = &out->field.schedule;
    if (read_in_range(option, node.value, &schedule->values[0])) {
        schedule->count = 1;
        out->value = lope_tidy_number(schedule->values[0]);
        return true;
    }
    size_t count = json_array_size(node.value);
    if (count < 1 || count > LOPE_MAX_SCHEDULE_POINTS)
        return false;
    schedule->count = (int)count;
    double *steps = schedule->steps, *values = schedule->values;
    for (size_t index = 0; index < count; index++) {
        const json_t *point = json_array_get(node.value, index);
        if (json_array_size(point) != 2 ||
            !lope_as_number(json_array_get(point, 0), &steps[index]) || steps[index] < 0 ||
            (index > 0 && steps[index] <= steps[index - 1]) ||
            !read_in_range(option, json_array_get(point, 1), &values[index]))
            return false;
    }
    out->value = json_array();
    for (size_t index = 0; index < count; index++) {
        json_t *point = append(json_array(), lope_tidy_number(steps[index]));
        out->value = append(out->value, append(point, lope_tidy_number(values[index])));
    }
    return true;
}

static bool read_widths(const lope_option *option, lope_node node, reading *out) {
    lope_widths *widths = &out->field.widths;
    size_t count = json_array_size(node.value);
    if (!json_is_array(node.value) || count > LOPE_MAX_LAYERS)
        return false;
    widths->count = (int)count;
    for (size_t index = 0; index < count; index++)
        if (!read_count(option, json_array_get(node.value, index), &widths->values[index]))
            return false;
    out->value = json_array();
    for (size_t index = 0; index < count; index++)
        out->value = append(out->value, json_integer(widths->values[index]));
    return true;
}

static bool read_factors(const lope_option *option, lope_node node, reading *out) {
    double *factors = out->field.factors;
    if (json_array_size(node.value) != 2 ||
        !read_in_range(option, json_array_get(node.value, 0), &factors[0]) ||
        !read_in_range(option, json_array_get(node.value, 1), &factors[1]))
        return false;
    out->value = append(json_array(), lope_tidy_number(factors[0]));
    out->value = append(out->value, lope_tidy_number(factors[1]));
    return true;
}

static bool read_words(lope_node node, reading *out) {
    size_t count = json_array_size(node.value);
    for (size_t index = 0; index < count; index++)
        if (!lope_node_item_text(node, index))
            return false;
    if (count == 0 || !*lope_node_item_text(node, 0))
        return false;
    out->value = json_array();
    for (size_t index = 0; index < count; index++)
        out->value = append(out->value, json_string(lope_node_item_text(node, index)));
    out->field.list = out->value;
    return true;
}

static bool keep_whole(lope_node node, reading *out) {
    out->field.list = out->value = json_incref(node.value);
    return true;
}

static bool keep_text(const char *text, reading *out) {
    if (!*text)
        return false;
    out->value = json_string(text);
    out->field.text = json_string_value(out->value);
    return true;
}

static bool is_folder_name(const char *text) {
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("/\\:*?\"<>|\x7F", *at))
            return false;
    return strlen(text) <= LOPE_LONGEST_NAME;
}

static bool read_algorithm(lope_node node, reading *out) {
    int index = 0;
    lope_algorithm_info info;
    lope_error unused;
    return lope_algorithm_find(word(node), &index, &unused) == LOPE_OK &&
           lope_algorithm_info_at(index, &info) && keep_text(info.name, out);
}

bool lope_parse_device(const char *text, lope_hardware *hardware) {
    static const struct {
        const char *name;
        lope_device_kind kind;
        const char *selector_letters;
    } devices[] = {
        {"auto", LOPE_DEVICE_AUTO, ""},
        {"cpu", LOPE_DEVICE_CPU, ""},
        {"cuda", LOPE_DEVICE_CUDA, "0123456789abcdefABCDEF-/GPUMI"}, // also GPU-UUID and MIG-UUID
        {"opencl", LOPE_DEVICE_OPENCL, "0123456789"},
    };
    char name[16];
    size_t length = strcspn(text, ":");
    const char *selector = text + length + (text[length] == ':');
    if (!lope_format(name, sizeof name, "%.*s", (int)length, text) || (text[length] && !*selector))
        return false;
    bool is_id = strncmp(selector, "GPU-", 4) == 0 || strncmp(selector, "MIG-", 4) == 0;
    if (!is_id && selector[strspn(selector, "0123456789")] != '\0')
        return false;
    for (size_t index = 0; index < LOPE_COUNT(devices); index++) {
        if (lope_is_one_of(name, devices[index].name)) {
            hardware->kind = devices[index].kind;
            return selector[strspn(selector, devices[index].selector_letters)] == '\0' &&
                   lope_format(hardware->selector, sizeof hardware->selector, "%s", selector);
        }
    }
    return false;
}

static bool read_mapping(lope_node node, reading *out) {
    if (!json_is_object(node.value))
        return false;
    out->value = json_incref(node.value);
    return true;
}

static bool read_policy_mapping(lope_node node, reading *out) {
    if (!json_is_object(node.value))
        return (strchr(word(node), ':') || lope_starts_with(word(node), "<python ")) &&
               keep_text(word(node), out);
    const char *pattern = NULL;
    json_t *policy = NULL;
    json_object_foreach(node.value, pattern, policy) {
        if (!*word(lope_node_member(node, pattern)))
            return false;
    }
    out->value = json_object();
    json_object_foreach(node.value, pattern, policy) {
        if (json_object_set_new(out->value, pattern,
                                json_string(word(lope_node_member(node, pattern))))) {
            json_decref(out->value);
            out->value = NULL;
        }
    }
    return true;
}

// Null, auto, a switch and, for a limit that can be lifted, infinity.
static bool read_special(const lope_option *option, lope_node node, reading *out) {
    bool is_limit = option->type == LOPE_OPTION_NUMBER && option->most == FLT_MAX;
    if (option->null_means &&
        (json_is_null(node.value) ||
         (is_limit && !option->allows_switch && lope_is_one_of(word(node), ".inf inf infinity")))) {
        if (is_limit)
            out->field.number = INFINITY;
        out->value = json_null();
        return true;
    }
    bool is_on = false;
    if (option->true_means && !lope_as_number(node.value, &(double){0}) &&
        lope_as_boolean(node.value, &is_on)) {
        out->field.integer = is_on ? option->true_means : 0;
        out->value = json_integer(out->field.integer);
        return true;
    }
    if (!option->allows_auto || !lope_is_one_of(word(node), "auto"))
        return false;
    if (option->type == LOPE_OPTION_NUMBER)
        out->field.number = INFINITY;
    out->value = json_string("auto");
    return true;
}

static bool read_value(const lope_option *option, lope_node node, reading *out) {
    switch (option->type) {
    case LOPE_OPTION_INTEGER:
        return read_integer(option, node, out);
    case LOPE_OPTION_SPAN:
        return read_span(option, node, out);
    case LOPE_OPTION_SEED:
        return read_seed(node, out);
    case LOPE_OPTION_NUMBER:
        return read_number(option, node, out);
    case LOPE_OPTION_BOOLEAN:
        return read_boolean(node, out);
    case LOPE_OPTION_CHOICE:
        return read_choice(option, node, out);
    case LOPE_OPTION_SCHEDULE:
        return read_schedule(option, node, out);
    case LOPE_OPTION_WIDTHS:
        return read_widths(option, node, out);
    case LOPE_OPTION_FACTORS:
        return read_factors(option, node, out);
    case LOPE_OPTION_COMMAND:
    case LOPE_OPTION_POLICIES:
        return read_words(node, out);
    case LOPE_OPTION_POLICY_MAPPING:
        return read_policy_mapping(node, out);
    case LOPE_OPTION_FILTERS:
        return lope_are_conv_filters(node.value) && keep_whole(node, out);
    case LOPE_OPTION_NETWORK:
        return lope_check_network(node.value, &(lope_space_fault){0}, &(lope_error){0}) ==
                   LOPE_OK &&
               keep_whole(node, out);
    case LOPE_OPTION_TEXT:
        return keep_text(word(node), out);
    case LOPE_OPTION_NAME:
        return is_folder_name(word(node)) && keep_text(word(node), out);
    case LOPE_OPTION_ALGORITHM:
        return read_algorithm(node, out);
    case LOPE_OPTION_DEVICE:
        return lope_parse_device(word(node), &(lope_hardware){0}) && keep_text(word(node), out);
    default:
        return read_mapping(node, out);
    }
}

lope_status lope_option_read(const lope_option *option, lope_node node, lope_experiment *experiment,
                             json_t **value) {
    reading out;
    memset(&out, 0, sizeof out);
    if (!read_special(option, node, &out) && !read_value(option, node, &out))
        return LOPE_INVALID;
    if (experiment)
        memcpy((char *)experiment + option->offset, &out.field, option->size);
    *value = out.value;
    return out.value ? LOPE_OK : LOPE_MEMORY;
}

lope_status lope_option_default(const lope_option *option, json_t **value, lope_error *error) {
    const char *text = option->fallback;
    if (strchr("[{", *text))
        return lope_json_parse(text, strlen(text), 0, value, error);
    *value = lope_plain_scalar(text);
    return *value ? LOPE_OK : lope_out_of_memory(error);
}
