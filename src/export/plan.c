#include "export/plan.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

lope_value lope_plan_add(lope_plan *plan, lope_step step, const lope_value *inputs, size_t count) {
    step.input_count = count - (count > 0 && inputs[count - 1] == LOPE_NO_VALUE);
    step.inputs = plan->out_of_memory ? NULL : calloc(count + 1, sizeof *inputs);
    step.origin = plan->origin;
    if (!step.inputs ||
        !lope_make_room(&plan->steps, &plan->capacity, plan->count + 1, sizeof step)) {
        free(step.inputs);
        plan->out_of_memory = true;
        return 0;
    }
    for (size_t i = 0; i < step.input_count; i++)
        step.inputs[i] = inputs[i];
    plan->steps[plan->count] = step;
    return plan->count++;
}

word lope_plan_width(const lope_plan *plan, lope_value value) {
    return value < plan->count ? plan->steps[value].width : 0;
}

float *lope_plan_reserve(lope_plan *plan, size_t width, lope_value *constant) {
    *constant =
        lope_plan_add(plan, (lope_step){.kind = LOPE_STEP_CONSTANT, .width = (word)width}, NULL, 0);
    if (plan->out_of_memory)
        return NULL;
    float *values = plan->steps[*constant].values = calloc(width + 1, sizeof *values);
    plan->out_of_memory = !values;
    return values;
}

lope_value lope_plan_constant(lope_plan *plan, const float *values, size_t width) {
    lope_value constant = 0;
    float *copy = lope_plan_reserve(plan, width, &constant);
    if (copy)
        memcpy(copy, values, width * sizeof *values);
    return constant;
}

lope_value lope_plan_number(lope_plan *plan, float number) {
    return lope_plan_constant(plan, &number, 1);
}

static lope_value on_each(lope_plan *plan, lope_step_kind kind, const lope_value *inputs,
                          size_t count) {
    lope_step step = {.kind = kind};
    for (size_t i = 0; i < count; i++)
        if (lope_plan_width(plan, inputs[i]) > step.width)
            step.width = lope_plan_width(plan, inputs[i]);
    return lope_plan_add(plan, step, inputs, count);
}

lope_value lope_plan_map(lope_plan *plan, lope_step_kind kind, lope_value input) {
    return on_each(plan, kind, &input, 1);
}

lope_value lope_plan_pair(lope_plan *plan, lope_step_kind kind, lope_value first,
                          lope_value second) {
    return on_each(plan, kind, (lope_value[]){first, second}, 2);
}

lope_value lope_plan_with(lope_plan *plan, lope_step_kind kind, lope_value first, float second) {
    return lope_plan_pair(plan, kind, first, lope_plan_number(plan, second));
}

lope_value lope_plan_select(lope_plan *plan, lope_value test, lope_value yes, lope_value no) {
    return on_each(plan, LOPE_STEP_SELECT, (lope_value[]){test, yes, no}, 3);
}

lope_value lope_plan_clamp(lope_plan *plan, lope_value input, float least, float most) {
    lope_value raised = lope_plan_with(plan, LOPE_STEP_AT_LEAST, input, least);
    return lope_plan_with(plan, LOPE_STEP_AT_MOST, raised, most);
}

lope_value lope_plan_slice(lope_plan *plan, lope_value input, word first, word width) {
    if (width == lope_plan_width(plan, input))
        return input;
    return lope_plan_add(plan, (lope_step){.kind = LOPE_STEP_SLICE, .width = width, .first = first},
                         &input, 1);
}

static lope_value in_groups(lope_plan *plan, lope_step_kind kind, lope_value input, word groups,
                            word width) {
    return lope_plan_add(plan, (lope_step){.kind = kind, .width = width, .groups = groups}, &input,
                         1);
}

lope_value lope_plan_transpose(lope_plan *plan, lope_value input, word groups) {
    word width = lope_plan_width(plan, input);
    return groups == 1 || groups == width
               ? input
               : in_groups(plan, LOPE_STEP_TRANSPOSE, input, groups, width);
}

lope_value lope_plan_sum(lope_plan *plan, lope_value input) {
    return in_groups(plan, LOPE_STEP_SUM, input, 1, 1);
}

// Neighbours with as many options share a step.
lope_value lope_plan_by_choice(lope_plan *plan, lope_step_kind kind, lope_value input,
                               const word *options, word count) {
    bool widens = kind == LOPE_STEP_ONE_HOT;
    lope_values parts = {0};
    for (word first = 0, end = 0, offset = 0; first < count; first = end) {
        while (end < count && options[end] == options[first])
            end++;
        word groups = end - first, all = groups * options[first], taken = widens ? groups : all;
        lope_value part = lope_plan_slice(plan, input, offset, taken);
        lope_plan_gather(plan, &parts, in_groups(plan, kind, part, groups, widens ? all : groups));
        offset += taken;
    }
    return lope_plan_join(plan, &parts);
}

void lope_plan_gather(lope_plan *plan, lope_values *parts, lope_value part) {
    if (lope_make_room(&parts->items, &parts->capacity, parts->count + 1, sizeof part))
        parts->items[parts->count++] = part;
    else
        plan->out_of_memory = true;
}

lope_value lope_plan_join(lope_plan *plan, lope_values *parts) {
    lope_step step = {.kind = LOPE_STEP_JOIN};
    for (size_t i = 0; i < parts->count; i++)
        step.width += lope_plan_width(plan, parts->items[i]);
    lope_value joined =
        parts->count == 1 ? parts->items[0] : lope_plan_add(plan, step, parts->items, parts->count);
    free(parts->items);
    *parts = (lope_values){0};
    return joined;
}

size_t *lope_plan_last_uses(const lope_plan *plan, lope_value also) {
    size_t *last = calloc(plan->count, sizeof *last);
    if (!last)
        return NULL;
    for (size_t i = 0; i < plan->outputs.count; i++)
        last[plan->outputs.items[i].value] = plan->count;
    if (also != LOPE_NO_VALUE)
        last[also] = plan->count;
    for (size_t user = plan->count; user-- > 0;) {
        const lope_step *step = &plan->steps[user];
        size_t until = step->kind == LOPE_STEP_SLICE ? last[user] : user;
        for (size_t i = 0; last[user] && i < step->input_count; i++)
            if (last[step->inputs[i]] < until)
                last[step->inputs[i]] = until;
    }
    return last;
}

void lope_plan_release(lope_plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->steps[i].inputs);
        free(plan->steps[i].values);
    }
    free(plan->steps);
    free(plan->inputs.items);
    free(plan->outputs.items);
    free(plan->module);
    *plan = (lope_plan){0};
}
