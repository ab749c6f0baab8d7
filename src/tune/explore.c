// A `pattern` is a node of the mutations: a space, or a plain value with spaces anywhere in it.
// Whatever gives JSON here gives a new reference, or NULL if memory ran out.
#include "tune/explore.h"

#include "config/scalar.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct explorer {
    const lope_scheduler_config *config;
    lope_draws draws;
    bool out_of_memory;
} explorer;

// The options of a choice or a grid, or NULL.
static const json_t *options_of(const json_t *pattern) {
    const char *keyword = lope_space_keyword(pattern);
    if (!keyword || (strcmp(keyword, "choice") != 0 && strcmp(keyword, "grid_search") != 0))
        return NULL;
    return json_object_get(pattern, keyword);
}

// The {count, of} of a repeat, or NULL.
static const json_t *repeat_of(const json_t *pattern) {
    return lope_space_keyword(pattern) ? json_object_get(pattern, "repeat") : NULL;
}

// The patterns were checked with the experiment, so only memory can fail.
static bool parse(explorer *self, const json_t *pattern, lope_space *space) {
    lope_error error;
    json_t *tree = json_pack("{sO}", "value", pattern);
    bool parsed = tree && lope_space_parse(tree, space, &error) == LOPE_OK;
    json_decref(tree);
    self->out_of_memory |= !parsed;
    return parsed;
}

static json_t *realise(const lope_space *space, const double *point) {
    json_t *tree = lope_space_realise(space, point);
    json_t *value = json_incref(json_object_get(tree, "value"));
    json_decref(tree);
    return value;
}

static json_t *sample(explorer *self, const json_t *pattern) {
    if (!lope_holds_space(pattern))
        return json_deep_copy(pattern);
    lope_space space;
    if (!parse(self, pattern, &space))
        return NULL;
    double *point = calloc((size_t)space.count + 1, sizeof *point);
    for (int i = 0; point && i < space.count; i++)
        point[i] = lope_dimension_is_active(&space.dimensions[i], point)
                       ? lope_dimension_at(&space.dimensions[i], lope_draw(&self->draws))
                       : NAN;
    json_t *value = point ? realise(&space, point) : NULL;
    free(point);
    lope_space_release(&space);
    return value;
}

static bool could_give(explorer *self, const json_t *pattern, const json_t *value);

// The first option that could give the value, or the number of options.
static size_t place_among(explorer *self, const json_t *options, const json_t *value) {
    size_t place = 0;
    while (place < json_array_size(options) &&
           !could_give(self, json_array_get(options, place), value))
        place++;
    return place;
}

static bool is_in_range(explorer *self, const json_t *pattern, const json_t *value) {
    double number = 0;
    lope_space space;
    if (!lope_as_number(value, &number) || !parse(self, pattern, &space))
        return false;
    bool inside = lope_dimension_snap(space.dimensions, number) == number;
    lope_space_release(&space);
    return inside;
}

static bool could_give_list(explorer *self, const json_t *pattern, const json_t *list) {
    const json_t *repeat = repeat_of(pattern);
    size_t length = json_array_size(list);
    bool could = length == json_array_size(pattern);
    if (repeat) {
        json_t *count = json_integer((json_int_t)length);
        self->out_of_memory |= !count;
        could = could_give(self, json_object_get(repeat, "count"), count);
        json_decref(count);
    }
    for (size_t i = 0; could && i < length; i++)
        could =
            could_give(self, repeat ? json_object_get(repeat, "of") : json_array_get(pattern, i),
                       json_array_get(list, i));
    return could;
}

static bool could_give(explorer *self, const json_t *pattern, const json_t *value) {
    const json_t *options = options_of(pattern);
    if (options)
        return place_among(self, options, value) < json_array_size(options);
    if (repeat_of(pattern) || json_is_array(pattern))
        return json_is_array(value) && could_give_list(self, pattern, value);
    if (lope_space_keyword(pattern))
        return lope_is_computed(pattern) || is_in_range(self, pattern, value);
    if (json_is_object(pattern)) {
        bool could = json_is_object(value) && json_object_size(value) == json_object_size(pattern);
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach((json_t *)pattern, key, member) {
            could = could && could_give(self, member, json_object_get(value, key));
        }
        return could;
    }
    double wanted = 0, found = 0;
    return json_equal(pattern, value) ||
           (lope_as_number(pattern, &wanted) && lope_as_number(value, &found) && wanted == found);
}

// Any factor but 1 moves a value that has room to move, however small the value is.
static double scale(const lope_dimension *range, double value, double factor) {
    bool has_steps = range->step > 0;
    if (!has_steps && value == 0)
        return lope_dimension_snap(range, (factor - 1) * (range->high - range->low));
    double scaled = lope_dimension_snap(range, value * factor);
    if (!has_steps || scaled != value || factor == 1)
        return scaled;
    bool rises = (factor > 1) == (value >= 0);
    return lope_dimension_snap(range, value + (rises ? range->step : -range->step));
}

// A function tells nothing of its range.
static json_t *scale_freely(const json_t *value, double number, double factor) {
    if (!json_is_integer(value))
        return json_real(fmin(fmax(number * factor, -DBL_MAX), DBL_MAX));
    lope_dimension integers = {LOPE_RANDINT, .low = number > 0 ? 1 : -0x1p53, 0x1p53, 1};
    return json_integer((json_int_t)scale(&integers, number, factor));
}

static json_t *mutate(explorer *self, const json_t *pattern, const json_t *value);

static json_t *mutate_number(explorer *self, const json_t *pattern, const json_t *value) {
    double number = 0;
    if (!lope_as_number(value, &number))
        return sample(self, pattern);
    double factor = self->config->perturbation_factors[lope_draw(&self->draws) < 0.5];
    if (lope_is_computed(pattern))
        return scale_freely(value, number, factor);
    lope_space space;
    if (!parse(self, pattern, &space))
        return NULL;
    double point = scale(space.dimensions, number, factor);
    json_t *mutated = realise(&space, &point);
    lope_space_release(&space);
    return mutated;
}

static json_t *mutate_choice(explorer *self, const json_t *pattern, const json_t *value) {
    const json_t *options = options_of(pattern);
    size_t place = place_among(self, options, value);
    if (place == json_array_size(options))
        return sample(self, pattern);
    size_t next = lope_draw(&self->draws) < 0.5 ? place - 1 : place + 1;
    if (next < json_array_size(options)) // place - 1 may have wrapped round
        return sample(self, json_array_get(options, next));
    return mutate(self, json_array_get(options, place), value);
}

static json_t *mutate_list(explorer *self, const json_t *pattern, const json_t *list) {
    const json_t *repeat = repeat_of(pattern);
    size_t had = json_array_size(list);
    double length = (double)json_array_size(pattern);
    if (repeat) {
        json_t *before = json_is_array(list) ? json_integer((json_int_t)had) : json_null();
        json_t *after = before ? mutate(self, json_object_get(repeat, "count"), before) : NULL;
        self->out_of_memory |= !after || !lope_as_number(after, &length);
        json_decref(before);
        json_decref(after);
    }
    json_t *mutated = json_array();
    for (size_t i = 0; i < (size_t)length; i++) {
        const json_t *of = repeat ? json_object_get(repeat, "of") : json_array_get(pattern, i);
        // A new element is a copy of the one before: a layer that wide can pass that one's output
        // on.
        json_t *element = repeat && had > 0 && i >= had
                              ? json_deep_copy(json_array_get(mutated, i - 1))
                              : mutate(self, of, json_array_get(list, i));
        self->out_of_memory |= json_array_append_new(mutated, element) != 0;
    }
    return mutated;
}

static json_t *mutate_mapping(explorer *self, const json_t *pattern, const json_t *value) {
    json_t *mutated = json_is_object(value) ? json_deep_copy(value) : json_object();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)pattern, key, member) {
        json_t *changed = mutate(self, member, json_object_get(value, key));
        self->out_of_memory |= json_object_set_new(mutated, key, changed) != 0;
    }
    return mutated;
}

// `value` may be NULL, or not fit the pattern.
static json_t *mutate(explorer *self, const json_t *pattern, const json_t *value) {
    if (repeat_of(pattern) || json_is_array(pattern))
        return mutate_list(self, pattern, value);
    if (!lope_space_keyword(pattern))
        return json_is_object(pattern) ? mutate_mapping(self, pattern, value)
                                       : json_deep_copy(pattern);
    if (!value || lope_draw(&self->draws) < self->config->resample_probability)
        return sample(self, pattern);
    return options_of(pattern) ? mutate_choice(self, pattern, value)
                               : mutate_number(self, pattern, value);
}

json_t *lope_explore(const lope_scheduler_config *config, const json_t *parameters,
                     lope_draws draws) {
    explorer self = {config, draws, false};
    json_t *mutated = mutate_mapping(&self, config->mutations, parameters);
    if (!self.out_of_memory)
        return mutated;
    json_decref(mutated);
    return NULL;
}
