// Reading a tree's spaces as dimensions.
#include "config/space.h"

#include "config/forms.h"
#include "config/scalar.h"
#include "config/show.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_REPEATED = 100000 // values that every `repeat` together may make
};

// Beyond this, neighbouring steps cannot be told apart in 15 digits.
static const double most_steps = 1e14;

// In standard deviations. Two draws in a billion lie beyond it.
static const double normal_reach = 6;

typedef struct parser {
    lope_space *space;
    int repeated;
    lope_space_fault *fault;
    lope_error *error;
} parser;

// Where a node lies.
typedef struct site {
    lope_dimension dimension; // the name and the parent that a dimension here would have
    const json_t *within;     // the nearest space around it, or NULL
    const json_t *repeat;     // the outermost `repeat` around it, or NULL
    const struct site *repeat_site;
    bool keeps_plain; // members with no space in them are copied too
} site;

static void accuse(parser *state, const json_t *node, const site *at) {
    state->fault->node = node;
    lope_format(state->fault->name, sizeof state->fault->name, "%s", at->dimension.name);
}

#define refuse(state, node, at, ...)                                                               \
    (accuse(state, node, at), lope_fail((state)->error, LOPE_INVALID, __VA_ARGS__))

static void extend_name(site *at, const char *format, ...) LOPE_PRINTF(2, 3);
static void extend_name(site *at, const char *format, ...) {
    char *name = at->dimension.name;
    size_t used = strlen(name);
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(name + used, sizeof at->dimension.name - used, format, arguments);
    va_end(arguments);
}

static void depend(site *at, int parent, double low, double high) {
    at->dimension.parent = parent;
    at->dimension.parent_low = low;
    at->dimension.parent_high = high;
}

static lope_status add_dimension(parser *state, const json_t *node, const site *at,
                                 const lope_dimension *dimension) {
    lope_space *space = state->space;
    if (space->count == LOPE_MAX_DIMENSIONS)
        return refuse(state, node, at, "an experiment may tune at most %d values",
                      LOPE_MAX_DIMENSIONS);
    if ((space->count & (space->count - 1)) == 0) { // full at each power of two
        size_t room = space->count ? 2 * (size_t)space->count : 1;
        lope_dimension *grown = realloc(space->dimensions, room * sizeof *grown);
        if (!grown)
            return lope_out_of_memory(state->error);
        space->dimensions = grown;
    }
    space->dimensions[space->count++] = *dimension;
    return LOPE_OK;
}

// Each of these puts its copy of the node in `*copy`, which the caller releases even on failure.
static lope_status parse_node(parser *state, const json_t *node, const site *at, json_t **copy);

static lope_status parse_item(parser *state, const json_t *node, const site *at, json_t *list) {
    json_t *item = NULL;
    lope_status status = parse_node(state, node, at, &item);
    if (json_array_append_new(list, item) && status == LOPE_OK)
        return lope_out_of_memory(state->error);
    return status;
}

static lope_status parse_member(parser *state, const json_t *node, const site *at, json_t *mapping,
                                const char *key) {
    json_t *member = NULL;
    lope_status status = parse_node(state, node, at, &member);
    if (json_object_set_new(mapping, key, member) && status == LOPE_OK)
        return lope_out_of_memory(state->error);
    return status;
}

static lope_status parse_list(parser *state, const json_t *node, const site *at, json_t **copy) {
    *copy = json_array();
    for (size_t index = 0; index < json_array_size(node); index++) {
        site inner = *at;
        inner.keeps_plain = true;
        extend_name(&inner, "[%zu]", index);
        LOPE_TRY(parse_item(state, json_array_get(node, index), &inner, *copy));
    }
    return LOPE_OK;
}

static int compare_keys(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

// The copy has its keys in order, which is the order of the dimensions.
static lope_status parse_mapping(parser *state, const json_t *node, const site *at, json_t **copy) {
    *copy = json_object();
    const char **keys = calloc(json_object_size(node) + 1, sizeof *keys), *key = NULL;
    if (!keys)
        return lope_out_of_memory(state->error);
    size_t count = 0;
    bool keeps_plain = at->keeps_plain || lope_resembles_space(node);
    json_t *member = NULL;
    json_object_foreach((json_t *)node, key, member) {
        if (keeps_plain || lope_holds_space(member))
            keys[count++] = key;
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    lope_status status = LOPE_OK;
    for (size_t index = 0; index < count && status == LOPE_OK; index++) {
        site inner = *at;
        inner.keeps_plain = keeps_plain;
        extend_name(&inner, "%s%s", *at->dimension.name ? "." : "",
                    lope_show_text(keys[index]).text);
        status =
            parse_member(state, json_object_get(node, keys[index]), &inner, *copy, keys[index]);
    }
    free(keys);
    return status;
}

static lope_status grow_grid(parser *state, const json_t *node, const site *at, size_t length) {
    if (at->within)
        return refuse(state, node, at, "a grid cannot lie inside a %s; use choice there",
                      lope_space_keyword(at->within));
    double size = (double)state->space->grid_size * (double)length;
    if (size > LOPE_MAX_TRIALS)
        return refuse(state, node, at,
                      "that makes a grid of at least %.0f trials, and there may be at most %d",
                      size, LOPE_MAX_TRIALS);
    state->space->grid_size = (int64_t)size;
    return LOPE_OK;
}

static lope_status parse_options(parser *state, const json_t *node, const json_t *options,
                                 const site *at, json_t **copy) {
    const lope_form *written = lope_form_of(node);
    size_t count = json_array_size(options);
    if (count == 0)
        return refuse(state, node, at, "%s takes a list of one value or more", written->keyword);
    if (written->kind == LOPE_GRID)
        LOPE_TRY(grow_grid(state, node, at, count));
    lope_dimension dimension = at->dimension;
    dimension.kind = written->kind;
    dimension.high = (double)(count - 1);
    dimension.step = 1;
    int number = state->space->count;
    LOPE_TRY(add_dimension(state, node, at, &dimension));
    *copy = json_pack("{s[]}", written->keyword);
    for (size_t index = 0; index < count; index++) {
        site inner = {at->dimension, node, at->repeat, at->repeat_site, true};
        depend(&inner, number, (double)index, (double)index);
        LOPE_TRY(parse_item(state, json_array_get(options, index), &inner,
                            json_object_get(*copy, written->keyword)));
    }
    return LOPE_OK;
}

// Moves the ends in to multiples of the step.
static lope_status quantise(parser *state, const json_t *node, const site *at,
                            lope_dimension *range) {
    if (range->step <= 0)
        return refuse(state, node, at, "the step must be above 0");
    double first = range->low / range->step, last = range->high / range->step;
    if (fmax(fabs(first), fabs(last)) > most_steps)
        return refuse(state, node, at, "the step is too small for the range; use uniform");
    // 0.3 / 0.1 falls just short of 3.
    first = ceil(first - 1e-15 * fabs(first));
    last = floor(last + 1e-15 * fabs(last));
    if (first > last)
        return refuse(state, node, at, "no multiple of the step lies in that range");
    lope_dimension whole_line = {LOPE_QUNIFORM, .low = -INFINITY, INFINITY, range->step};
    range->low = lope_dimension_snap(&whole_line, first * range->step);
    range->high = lope_dimension_snap(&whole_line, last * range->step);
    return LOPE_OK;
}

static lope_status parse_range(parser *state, const json_t *node, const json_t *bounds,
                               const site *at, json_t **copy) {
    const lope_form *written = lope_form_of(node);
    lope_dimension range = at->dimension;
    range.kind = written->kind;
    bool has_step = written->has_step, is_integer = range.kind == LOPE_RANDINT;
    bool is_normal = range.kind == LOPE_NORMAL;
    if (json_array_size(bounds) != (has_step ? 3U : 2U) ||
        !lope_as_number(json_array_get(bounds, 0), &range.low) ||
        !lope_as_number(json_array_get(bounds, 1), &range.high) ||
        (has_step && !lope_as_number(json_array_get(bounds, 2), &range.step)))
        return refuse(state, node, at, "%s takes %s numbers, [%s%s]", written->keyword,
                      has_step ? "three" : "two", is_normal ? "mean, sd" : "low, high",
                      has_step ? ", step" : "");
    if (is_normal) {
        range.mean = range.low;
        range.deviation = range.high;
        if (range.deviation <= 0)
            return refuse(state, node, at, "the standard deviation must be above 0");
        range.low = range.mean - normal_reach * range.deviation;
        range.high = range.mean + normal_reach * range.deviation;
    }
    if (range.low > range.high)
        return refuse(state, node, at, "the range is reversed: give the low end first");
    if (range.low == range.high)
        return refuse(state, node, at, "the range is empty: the high end must be above the low%s",
                      is_integer ? ", and is never drawn" : "");
    if (!isfinite(range.high - range.low))
        return refuse(state, node, at, "the range is too wide for a 64-bit float");
    if (range.kind == LOPE_LOGUNIFORM && range.low <= 0)
        return refuse(state, node, at, "both ends of loguniform must be above 0");
    if (has_step)
        LOPE_TRY(quantise(state, node, at, &range));
    if (is_integer) {
        if (range.low != floor(range.low) || range.high != floor(range.high) ||
            fmax(-range.low, range.high) > most_steps)
            return refuse(state, node, at, "randint takes two integers from -1e14 to 1e14");
        range.high -= 1;
        range.step = 1;
    }
    *copy = json_deep_copy(node);
    return add_dimension(state, node, at, &range);
}

static bool read_length(const json_t *value, double *length) {
    return lope_as_number(value, length) && *length == floor(*length) && *length >= 0 &&
           *length <= LOPE_MAX_DIMENSIONS;
}

// Rewrites a list of lengths as rising integers, so that those above any bound lie together.
static lope_status sort_lengths(json_t *options, lope_error *error) {
    int tally[LOPE_MAX_DIMENSIONS + 1] = {0};
    double length = 0;
    for (size_t index = 0; index < json_array_size(options); index++) {
        if (!read_length(json_array_get(options, index), &length))
            return LOPE_INVALID;
        tally[(int)length]++;
    }
    json_array_clear(options);
    for (int next = 0; next <= LOPE_MAX_DIMENSIONS; next++)
        for (; tally[next] > 0; tally[next]--)
            if (json_array_append_new(options, json_integer(next)))
                return lope_out_of_memory(error);
    return LOPE_OK;
}

// The lengths that a `repeat` may have.
typedef struct lengths {
    double least, most;
    int dimension;         // or -1
    const json_t *options; // of a choice or a grid, rising; or NULL
} lengths;

// `count` is the copy. LOPE_INVALID sets no message.
static lope_status read_lengths(parser *state, json_t *count, lengths *found) {
    const lope_form *written = lope_form_of(count);
    if (!written) {
        bool is_length = read_length(count, &found->least);
        *found = (lengths){found->least, found->least, -1, NULL};
        return is_length ? LOPE_OK : LOPE_INVALID;
    }
    if (written->is_repeat || written->is_computed)
        return LOPE_INVALID;
    if (written->kind == LOPE_GRID || written->kind == LOPE_CHOICE) {
        json_t *options = json_object_get(count, written->keyword);
        LOPE_TRY(sort_lengths(options, state->error));
        found->options = options;
        found->least = json_number_value(json_array_get(options, 0));
        found->most = json_number_value(json_array_get(options, json_array_size(options) - 1));
        return LOPE_OK;
    }
    const lope_dimension *range = &state->space->dimensions[found->dimension];
    found->least = range->low;
    found->most = range->high;
    return range->step > 0 && range->step == floor(range->step) && range->low >= 0 &&
                   range->high <= LOPE_MAX_DIMENSIONS
               ? LOPE_OK
               : LOPE_INVALID;
}

// The lowest coordinate at which the list has an element number `index`.
static double first_with(const lengths *count, int index) {
    if (!count->options)
        return index + 1;
    size_t option = 0;
    while (json_integer_value(json_array_get(count->options, option)) <= index)
        option++;
    return (double)option;
}

static lope_status parse_repeat(parser *state, const json_t *node, const json_t *argument,
                                const site *at, json_t **copy) {
    const json_t *count = json_object_get(argument, "count");
    if (!count || json_object_size(argument) != 2)
        return refuse(state, node, at, "repeat takes {count: COUNT, of: VALUE}");
    *copy = json_pack("{s{}}", "repeat");
    json_t *parts = json_object_get(*copy, "repeat");
    lengths length = {.dimension = state->space->count};
    site inner = {at->dimension, at->within, at->repeat, at->repeat_site, true};
    extend_name(&inner, ".count");
    LOPE_TRY(parse_member(state, count, &inner, parts, "count"));
    lope_status status = read_lengths(state, json_object_get(parts, "count"), &length);
    if (status == LOPE_INVALID)
        return refuse(state, node, at,
                      "its count must be an integer from 0 to %d, or a space of such integers",
                      LOPE_MAX_DIMENSIONS);
    LOPE_TRY(status);
    if (length.most == 0)
        return refuse(state, node, at, "its count is never above 0; write [] for an empty list");
    for (int index = 0; index < (int)length.most; index++) {
        inner = (site){at->dimension, node, at->repeat ? at->repeat : node,
                       at->repeat ? at->repeat_site : at, true};
        extend_name(&inner, "[%d]", index);
        if (index >= length.least)
            depend(&inner, length.dimension, first_with(&length, index),
                   state->space->dimensions[length.dimension].high);
        LOPE_TRY(parse_member(state, json_object_get(argument, "of"), &inner, parts, "of"));
    }
    return LOPE_OK;
}

static lope_status parse_node(parser *state, const json_t *node, const site *at, json_t **copy) {
    if (at->repeat && ++state->repeated > MAX_REPEATED)
        return refuse(state, at->repeat, at->repeat_site, "repeats may make at most %d values",
                      MAX_REPEATED);
    const lope_form *written = lope_form_of(node);
    if (!written) {
        if (json_is_object(node))
            return parse_mapping(state, node, at, copy);
        if (json_is_array(node))
            return parse_list(state, node, at, copy);
        *copy = json_incref((json_t *)node);
        return LOPE_OK;
    }
    const json_t *argument = json_object_get(node, written->keyword);
    if (written->refusal)
        return refuse(state, node, at, "%s", written->refusal);
    if (written->is_computed) {
        *copy = json_deep_copy(node);
        return LOPE_OK;
    }
    if (written->is_repeat)
        return parse_repeat(state, node, argument, at, copy);
    if (written->kind == LOPE_GRID || written->kind == LOPE_CHOICE)
        return parse_options(state, node, argument, at, copy);
    return parse_range(state, node, argument, at, copy);
}

lope_status lope_space_parse_for(const json_t *tree, lope_space *space, lope_space_fault *fault,
                                 lope_error *error) {
    *space = (lope_space){.grid_size = 1};
    parser state = {space, 0, fault, error};
    lope_status status = parse_mapping(&state, tree, &(site){.dimension.parent = -1}, &space->tree);
    if (status == LOPE_OK && !space->tree)
        status = lope_out_of_memory(error);
    if (status != LOPE_OK)
        lope_space_release(space);
    return status;
}

lope_status lope_space_parse(const json_t *tree, lope_space *space, lope_error *error) {
    lope_space_fault fault = {0};
    lope_status status = lope_space_parse_for(tree, space, &fault, error);
    if (status == LOPE_INVALID)
        lope_prefix_error(error, "%s is %s, but ", fault.name, lope_show_value(fault.node).text);
    return status;
}

void lope_space_release(lope_space *space) {
    free(space->dimensions);
    json_decref(space->tree);
    *space = (lope_space){0};
}
