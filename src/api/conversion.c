#include "api/conversion.h"

#include "env/rows.h"

#include <stdlib.h>

static const double most_exact = 1 << 24;

static lope_status read_starts(lope_conversion *conversion, const lope_leaf *leaf,
                               const json_t *space, const char *role, lope_error *error) {
    const lope_row_layout *layout = conversion->layout;
    if (!conversion->starts)
        conversion->starts = calloc(layout->choices, sizeof(float));
    if (!conversion->starts)
        return lope_out_of_memory(error);
    for (word i = 0; i < leaf->elements; i++) {
        double start = lope_start_of_choice(space, i);
        if (start < -most_exact || start + lope_leaf_options(layout, leaf)[i] - 1 > most_exact)
            return lope_fail(error, LOPE_INVALID,
                             "the %s space has a choice that starts at %.0f, and a float holds "
                             "whole numbers only as far as 16,777,216",
                             role, start);
        conversion->starts[leaf->offset - layout->numbers + i] = (float)start;
    }
    return LOPE_OK;
}

static lope_status mark_whole(lope_conversion *conversion, const lope_leaf *leaf,
                              lope_error *error) {
    if (!conversion->is_whole)
        conversion->is_whole = calloc(conversion->layout->numbers, sizeof(bool));
    if (!conversion->is_whole)
        return lope_out_of_memory(error);
    for (word i = 0; i < leaf->elements; i++)
        conversion->is_whole[leaf->offset + i] = true;
    return LOPE_OK;
}

lope_status lope_conversion_make(lope_conversion *conversion, const lope_row_layout *layout,
                                 const char *role, lope_error *error) {
    conversion->layout = layout;
    for (size_t number = 0; number < layout->leaf_count; number++) {
        const lope_leaf *leaf = &layout->leaves[number];
        const json_t *space = lope_space_of_leaf(layout, number);
        const char *dtype = json_string_value(json_object_get(space, "dtype"));
        if (leaf->kind == LOPE_CHOICES && json_object_get(space, "start"))
            LOPE_TRY(read_starts(conversion, leaf, space, role, error));
        if (leaf->kind == LOPE_NUMBERS && dtype && !lope_starts_with(dtype, "float"))
            LOPE_TRY(mark_whole(conversion, leaf, error));
    }
    return LOPE_OK;
}

void lope_conversion_release(lope_conversion *conversion) {
    free(conversion->starts);
    free(conversion->is_whole);
}

static void shift_choices(const lope_conversion *conversion, float *rows, size_t count,
                          float sign) {
    const lope_row_layout *layout = conversion->layout;
    for (size_t row = 0; conversion->starts && row < count; row++)
        for (word i = 0; i < layout->choices; i++)
            rows[row * layout->words + layout->numbers + i] += sign * conversion->starts[i];
}

void lope_convert_observations(const lope_conversion *conversion, float *rows, size_t count) {
    shift_choices(conversion, rows, count, -1);
}

// Halves go to the even number, as in NumPy, whatever the caller's rounding mode.
static float nearest_whole(float value) {
    return value - remainderf(value, 1);
}

void lope_convert_actions(const lope_conversion *conversion, float *rows, size_t count) {
    const lope_row_layout *layout = conversion->layout;
    shift_choices(conversion, rows, count, 1);
    for (size_t row = 0; conversion->is_whole && row < count; row++) {
        float *numbers = rows + row * layout->words;
        for (word i = 0; i < layout->numbers; i++)
            numbers[i] = conversion->is_whole[i] ? nearest_whole(numbers[i]) : numbers[i];
    }
}
