#include "env/rows.h"

#include "config/show.h"

#include <string.h>

// Such as "element [1, 2] of the observation at arm.angles".
static void name_element(const lope_leaf *leaf, size_t index, const char *what, char *text,
                         size_t size) {
    char place[LOPE_MAX_RANK * 10 + 1] = "";
    size_t stride = leaf->elements;
    for (int axis = 0; axis < leaf->shape.rank; axis++) {
        stride /= leaf->shape.sizes[axis];
        size_t length = strlen(place);
        lope_format(place + length, sizeof place - length, "%s%zu", axis ? ", " : "",
                    index / stride % leaf->shape.sizes[axis]);
    }
    char element[sizeof place + 16] = "";
    if (leaf->shape.rank > 0)
        lope_format(element, sizeof element,
                    leaf->shape.rank > 1 ? "element [%s] of " : "element %s of ", place);
    lope_format(text, size, "%s%s%s%s", element, what, *leaf->path ? " at " : "",
                lope_show_text(leaf->path).text);
}

// `*leaves` counts down to the one that is wanted, depth first.
static const json_t *find_leaf(const json_t *space, size_t *leaves) {
    const json_t *members = json_object_get(space, "spaces"), *found = NULL;
    if (!members)
        return (*leaves)-- == 0 ? space : NULL;
    for (size_t i = 0; !found && i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        found = find_leaf(json_is_array(member) ? json_array_get(member, 1) : member, leaves);
    }
    return found;
}

const json_t *lope_space_of_leaf(const lope_row_layout *layout, size_t number) {
    return find_leaf(layout->space, &number);
}

double lope_start_of_choice(const json_t *space, size_t index) {
    const json_t *start = json_object_get(space, "start");
    return json_number_value(json_is_array(start) ? json_array_get(start, index) : start);
}

static size_t first_bad_choice(const float *values, const word *options, size_t count) {
    size_t index = 0;
    while (index < count && values[index] >= 0 && values[index] < (float)options[index] &&
           values[index] == (float)(word)values[index])
        index++;
    return index;
}

lope_status lope_row_check(const lope_row_layout *layout, const float *row, const char *what,
                           lope_error *error) {
    for (size_t number = 0; number < layout->leaf_count; number++) {
        const lope_leaf *leaf = &layout->leaves[number];
        if (leaf->kind == LOPE_BYTES)
            continue;
        const float *values = row + leaf->offset;
        const word *options =
            leaf->kind == LOPE_CHOICES ? layout->options + (leaf->offset - layout->numbers) : NULL;
        size_t index = options ? first_bad_choice(values, options, leaf->elements)
                               : lope_first_non_finite(values, leaf->elements);
        if (index == leaf->elements)
            continue;
        char element[320];
        name_element(leaf, index, what, element, sizeof element);
        if (!options || !isfinite(values[index]))
            return lope_fail(error, LOPE_DIVERGED, "%s is %s", element,
                             isnan(values[index]) ? "NaN" : "infinite");
        double start = lope_start_of_choice(lope_space_of_leaf(layout, number), index);
        return lope_fail(error, LOPE_ENVIRONMENT,
                         "%s is %.9g, and its space has the whole numbers from %.0f to %.0f",
                         element, start + values[index], start, start + options[index] - 1);
    }
    return LOPE_OK;
}

static bool allows(const lope_spaces *spaces, const float *row, word option) {
    const lope_leaf *leaf = spaces->observation.leaves + spaces->first_mask;
    for (; option >= leaf->elements; leaf++)
        option -= leaf->elements;
    row += leaf->offset;
    return leaf->kind == LOPE_BYTES ? ((const unsigned char *)row)[option] != 0 : row[option] != 0;
}

lope_status lope_observation_check(const lope_spaces *spaces, const float *row, const char *what,
                                   lope_error *error) {
    LOPE_TRY(lope_row_check(&spaces->observation, row, what, error));
    for (word choice = 0, first = 0; spaces->mask_count && choice < spaces->action.choices;
         choice++) {
        word option = first;
        first += spaces->action.options[choice];
        while (option < first && !allows(spaces, row, option))
            option++;
        if (option < first)
            continue;
        lope_set_error(error, LOPE_ENVIRONMENT, "the action_mask of %s allows no action", what);
        return spaces->action.choices == 1
                   ? LOPE_ENVIRONMENT
                   : lope_extend_error(error, " for the action's choice %u", choice);
    }
    return LOPE_OK;
}

lope_status lope_reward_check(float reward, lope_error *error) {
    if (isfinite(reward))
        return LOPE_OK;
    return lope_fail(error, LOPE_DIVERGED, "the reward is %s", isnan(reward) ? "NaN" : "infinite");
}
