// From a space's coordinates to a trial's values.
#include "config/json.h"
#include "config/scalar.h"
#include "config/space.h"

#include <math.h>
#include <string.h>

double lope_dimension_snap(const lope_dimension *dimension, double value) {
    if (dimension->step > 0) {
        value = round(value / dimension->step) * dimension->step + 0.0; // the sum turns -0 into 0
        if (dimension->step != floor(dimension->step)) { // 3 x 0.1 is 0.30000000000000004
            char digits[32];
            lope_format(digits, sizeof digits, "%.15g", value);
            lope_parse_number(digits, &value);
        }
    }
    return fmin(fmax(value, dimension->low), dimension->high);
}

// The inverse of the standard normal distribution function, by bisection.
static double normal_at(double unit) {
    double below = -8, above = 8;
    for (int round = 0; round < 52; round++) {
        double middle = (below + above) / 2;
        *(erfc(-middle / sqrt(2)) / 2 < unit ? &below : &above) = middle;
    }
    return above;
}

double lope_dimension_at(const lope_dimension *dimension, double unit) {
    double low = dimension->low, high = dimension->high, step = dimension->step;
    double value = low + unit * (high - low);
    if (dimension->kind == LOPE_NORMAL)
        value = dimension->mean + dimension->deviation * normal_at(unit);
    else if (dimension->kind == LOPE_LOGUNIFORM && unit > 0) // half a step less rounds it down
        value = exp(log(low) + unit * (log(high + step) - log(low))) - step / 2;
    else if (step > 0)
        value = low + floor(unit * (round((high - low) / step) + 1)) * step;
    return lope_dimension_snap(dimension, value);
}

bool lope_dimension_is_active(const lope_dimension *dimension, const double *point) {
    return dimension->parent < 0 || (point[dimension->parent] >= dimension->parent_low &&
                                     point[dimension->parent] <= dimension->parent_high);
}

// A walk over the tree meets the dimensions in their order.
typedef struct cursor {
    const lope_space *space;
    const double *point;
    int next;
} cursor;

static json_t *realise(cursor *at, const json_t *node);

// Passes what depends on dimension `parent`, up to the first that needs it at `coordinate` or more.
static void skip_dependants(cursor *at, int parent, double coordinate) {
    for (; at->next < at->space->count; at->next++) {
        const lope_dimension *next = &at->space->dimensions[at->next];
        if (next->parent < parent || (next->parent == parent && next->parent_low >= coordinate))
            return;
    }
}

// With an `element`, that many of it; without, the items of `list`.
static json_t *realise_list(cursor *at, const json_t *list, const json_t *element, size_t count) {
    json_t *values = json_array();
    for (size_t index = 0; index < count; index++) {
        if (json_array_append_new(values,
                                  realise(at, element ? element : json_array_get(list, index)))) {
            json_decref(values);
            return NULL;
        }
    }
    return values;
}

static json_t *realise_mapping(cursor *at, const json_t *mapping) {
    json_t *values = json_object(), *member = NULL;
    const char *key = NULL;
    json_object_foreach((json_t *)mapping, key, member) {
        if (json_object_set_new(values, key, realise(at, member))) {
            json_decref(values);
            return NULL;
        }
    }
    return values;
}

static json_t *realise_dimension(cursor *at, const json_t *argument) {
    int number = at->next++;
    const lope_dimension *dimension = &at->space->dimensions[number];
    double value = lope_dimension_snap(dimension, at->point[number]);
    if (dimension->kind != LOPE_GRID && dimension->kind != LOPE_CHOICE) {
        bool is_integer = dimension->step > 0 && dimension->step == floor(dimension->step);
        return is_integer ? lope_tidy_number(value) : json_real(value);
    }
    skip_dependants(at, number, value);
    json_t *option = realise(at, json_array_get(argument, (size_t)value));
    skip_dependants(at, number, INFINITY);
    return option;
}

static json_t *realise_repeat(cursor *at, const json_t *argument) {
    const json_t *count = json_object_get(argument, "count");
    const char *keyword = lope_space_keyword(count);
    double length = 0;
    int number = at->next;
    if (keyword) {
        length = lope_dimension_snap(&at->space->dimensions[number], at->point[number]);
        lope_dimension_kind kind = at->space->dimensions[at->next++].kind;
        if (kind == LOPE_GRID || kind == LOPE_CHOICE)
            length =
                json_number_value(json_array_get(json_object_get(count, keyword), (size_t)length));
    } else {
        lope_as_number(count, &length);
    }
    json_t *list = realise_list(at, NULL, json_object_get(argument, "of"), (size_t)length);
    if (keyword)
        skip_dependants(at, number, INFINITY);
    return list;
}

static json_t *realise(cursor *at, const json_t *node) {
    const char *keyword = lope_space_keyword(node);
    if (keyword && strcmp(keyword, "repeat") == 0)
        return realise_repeat(at, json_object_get(node, keyword));
    if (keyword && !lope_is_computed(node))
        return realise_dimension(at, json_object_get(node, keyword));
    if (json_is_object(node))
        return realise_mapping(at, node);
    if (json_is_array(node))
        return realise_list(at, node, NULL, json_array_size(node));
    return lope_json_copy(node);
}

json_t *lope_space_realise(const lope_space *space, const double *point) {
    return realise_mapping(&(cursor){space, point, 0}, space->tree);
}
