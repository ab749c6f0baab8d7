// Lowering what follows the model: the mask, the likeliest action, and the environment's units.
#include "export/lowering_parts.h"

#include "formula/squashing.h"

// Not 0 for each option that is allowed.
static lope_value mask_of(lope_lowering *self) {
    const lope_spaces *spaces = self->plan->spaces;
    lope_values parts = {0};
    for (size_t i = 0; i < spaces->mask_count; i++)
        lope_plan_gather(self->plan, &parts, self->leaves[spaces->first_mask + i].raw);
    return lope_plan_join(self->plan, &parts);
}

static lope_value by_choice(lope_plan *plan, lope_step_kind kind, lope_value input) {
    const lope_row_layout *action = &plan->spaces->action;
    return lope_plan_by_choice(plan, kind, input, action->options, action->choices);
}

// For each choice, the value and how far an advantage is above the mean of those allowed.
static lope_value duel(lope_plan *plan, lope_value advantages, lope_value value) {
    const lope_row_layout *action = &plan->spaces->action;
    lope_value masked = lope_plan_number(plan, MASKED_LOGIT);
    lope_values parts = {0};
    for (word i = 0, first = 0; i < action->choices; first += action->options[i++]) {
        lope_value own = lope_plan_slice(plan, advantages, first, action->options[i]);
        lope_value allowed = lope_plan_pair(plan, LOPE_STEP_EXCEEDS, own, masked);
        lope_value total =
            lope_plan_sum(plan, lope_plan_pair(plan, LOPE_STEP_MULTIPLY, own, allowed));
        lope_value count =
            lope_plan_with(plan, LOPE_STEP_AT_LEAST, lope_plan_sum(plan, allowed), 1);
        lope_value mean = lope_plan_pair(plan, LOPE_STEP_DIVIDE, total, count);
        // Rounding leaves a masked one as it is.
        lope_value lead = lope_plan_pair(plan, LOPE_STEP_SUBTRACT, own, mean);
        lope_plan_gather(plan, &parts, lope_plan_pair(plan, LOPE_STEP_ADD, lead, value));
    }
    return lope_plan_join(plan, &parts);
}

// Gives the choices, and replaces `logits` by those of the distribution.
static lope_value choose(lope_lowering *self, lope_value *logits, lope_value value) {
    lope_plan *plan = self->plan;
    lope_value masked = lope_plan_number(plan, MASKED_LOGIT);
    if (self->policy->foreign) // a module may mask with an infinity
        *logits = lope_plan_pair(plan, LOPE_STEP_AT_LEAST, *logits, masked);
    lope_value ranks = *logits;
    if (plan->spaces->mask_count) {
        // Whatever is allowed outranks all that is not, even with a logit that is NaN.
        lope_value mask = mask_of(self);
        lope_value is_sound = lope_plan_pair(plan, LOPE_STEP_EXCEEDS, ranks, masked);
        ranks = lope_plan_select(plan, is_sound, ranks, masked);
        ranks = lope_plan_select(plan, mask, ranks, lope_plan_number(plan, 2 * MASKED_LOGIT));
        *logits = lope_plan_select(plan, mask, *logits, masked);
        lope_value one = lope_plan_number(plan, 1);
        plan->allowed = by_choice(plan, LOPE_STEP_SUM,
                                  lope_plan_select(plan, mask, one, lope_plan_number(plan, 0)));
    }
    if (value != LOPE_NO_VALUE)
        *logits = duel(plan, *logits, value);
    return by_choice(plan, LOPE_STEP_BEST, ranks);
}

// As lope_policy_initialise has it.
static lope_value stretch(lope_plan *plan, lope_value numbers, const float *low, const float *high,
                          word count) {
    lope_value scale = 0, shift = 0;
    float *scales = lope_plan_reserve(plan, count, &scale);
    float *shifts = lope_plan_reserve(plan, count, &shift);
    for (word i = 0; scales && shifts && i < count; i++) {
        float half = (high[i] - low[i]) / 2;
        scales[i] = isfinite(half) ? half : 1;
        shifts[i] = isfinite(half) ? low[i] + half : 0;
    }
    return lope_plan_pair(plan, LOPE_STEP_ADD,
                          lope_plan_pair(plan, LOPE_STEP_MULTIPLY, numbers, scale), shift);
}

static lope_value numbers_of(lope_lowering *self, lope_value means) {
    lope_plan *plan = self->plan;
    const lope_row_layout *action = &plan->spaces->action;
    lope_value numbers = means;
    if (self->policy->form != LOPE_STOCHASTIC)
        numbers = lope_plan_map(plan, LOPE_STEP_TANH, numbers);
    if (self->policy->stretches_actions)
        numbers = stretch(plan, numbers, action->low, action->high, action->numbers);
    numbers = lope_plan_pair(plan, LOPE_STEP_AT_LEAST, numbers,
                             lope_plan_constant(plan, action->low, action->numbers));
    return lope_plan_pair(plan, LOPE_STEP_AT_MOST, numbers,
                          lope_plan_constant(plan, action->high, action->numbers));
}

static void give_leaves(lope_plan *plan, lope_value numbers, lope_value choices) {
    const lope_row_layout *action = &plan->spaces->action;
    for (size_t i = 0; i < action->leaf_count; i++) {
        const lope_leaf *leaf = &action->leaves[i];
        lope_port *port = &plan->outputs.items[i];
        port->value =
            leaf->kind == LOPE_CHOICES
                ? lope_plan_slice(plan, choices, leaf->offset - action->numbers, leaf->elements)
                : lope_plan_slice(plan, numbers, leaf->offset, leaf->elements);
        if (leaf->kind != LOPE_CHOICES && port->type->most > 0)
            port->value = lope_plan_clamp(plan, lope_plan_map(plan, LOPE_STEP_ROUND, port->value),
                                          port->type->least, port->type->most);
    }
}

static const char *describe(lope_policy_form form, const lope_row_layout *action) {
    bool squashes = form == LOPE_SQUASHED;
    if (form == LOPE_GREEDY)
        return "the Q-value of each option";
    if (form == LOPE_DETERMINISTIC)
        return "the numbers, before tanh";
    if (action->numbers == 0)
        return "the logit of each option";
    if (action->choices == 0)
        return squashes ? "the means, then the log standard deviations, before tanh"
                        : "the means, then the log standard deviations";
    return squashes ? "the logits, then the means and log standard deviations before tanh"
                    : "the logits, then the means, then the log standard deviations";
}

lope_status lope_lower_actions(lope_lowering *self, lope_value outputs, lope_value value) {
    LOPE_TRY(self->error->status);
    lope_plan *plan = self->plan;
    const lope_row_layout *action = &plan->spaces->action;
    lope_policy_form form = self->policy->form;
    word options = action->option_total, count = action->numbers;
    lope_value choices = 0, numbers = 0;
    lope_values parts = {0};
    plan->origin = "the action";
    if (action->choices) {
        lope_value logits = lope_plan_slice(plan, outputs, 0, options);
        choices = choose(self, &logits, value);
        lope_plan_gather(plan, &parts, logits);
    }
    if (count) {
        lope_value means = lope_plan_slice(plan, outputs, options, count);
        numbers = numbers_of(self, means);
        lope_plan_gather(plan, &parts, means);
    }
    if (count && form != LOPE_DETERMINISTIC) {
        lope_value log_stds = lope_plan_slice(plan, outputs, options + count, count);
        if (form == LOPE_SQUASHED)
            log_stds = lope_plan_clamp(plan, log_stds, LEAST_LOG_STD, MOST_LOG_STD);
        lope_plan_gather(plan, &parts, log_stds);
    }
    give_leaves(plan, numbers, choices);
    plan->distribution = describe(form, action);
    return lope_ports_add_floats(&plan->outputs, LOPE_PORT_DISTRIBUTION, "action_dist_inputs",
                                 lope_output_width(plan->spaces, form),
                                 lope_plan_join(plan, &parts), self->error);
}
