// Action distributions and PPO's losses.
#include "policy_cases.h"

#include "formula/random.h"

static const double half_log_two_pi = 0.9189385332046727;

static double log_total(const cell *logits, word size) {
    double total = 0;
    for (word i = 0; i < size; i++)
        total += exp((double)logits[i].real);
    return log(total);
}

lope_distribution choose_distribution(rig *self) {
    word kind = option(self, "distribution", 3);
    word size = draw_width(self, "size", kind == 0 ? 50 : 17);
    lope_distribution shape = {.choices = kind == 0,
                               .options = kind == 0 ? size : 0,
                               .numbers = kind == 0 ? 0 : size,
                               .option_counts = LOPE_NONE};
    if (kind == 2) {
        shape.choices = 3;
        shape.option_counts = random_words(self, "option counts", shape.choices, 6);
        for (word i = 0; i < shape.choices; i++)
            shape.options += ++self->image[shape.option_counts + i].bits;
    }
    return shape;
}

word width_of(lope_distribution shape) {
    return shape.options + 2 * shape.numbers;
}

word options_of(const rig *self, lope_distribution shape, word choice) {
    return shape.choices == 1 ? shape.options : self->image[shape.option_counts + choice].bits;
}

lope_address draw_distributions(rig *self, const char *name, word samples,
                                lope_distribution shape) {
    word width = width_of(shape);
    lope_address table = random_floats(self, name, samples * width, -1, 1);
    for (word sample = 0; sample < samples; sample++) {
        fill_floats(self, table + sample * width, shape.options, -4, 4);
        fill_floats(self, table + (sample + 1) * width - shape.numbers, shape.numbers, -0.7, 0.3);
    }
    return table;
}

lope_distribution distribution_at(lope_column first, lope_distribution shape) {
    shape.logits = first;
    shape.means = first + shape.options;
    shape.log_stds = shape.means + shape.numbers;
    return shape;
}

// True if rounding could change what this row chooses in some step.
static bool is_borderline(const cell *logits, word size, lope_key key, word draw) {
    double normaliser = log_total(logits, size), passed = 0;
    for (word i = 0; i + 1 < size; i++) {
        passed += exp(logits[i].real - normaliser);
        for (word step = FIRST_STEP; step < FIRST_STEP + STEPS; step++)
            if (fabs(random_uniform(key, step, draw) - passed) < 1e-4)
                return true;
    }
    return false;
}

void settle_logits(rig *self, lope_address table, lope_distribution shape, lope_address key) {
    for (word row = 0; row < self->rows; row++) {
        lope_address logits = table + row * width_of(shape);
        if (key == LOPE_NONE) { // ties, which the first must win
            for (word i = 0; i < shape.options; i++)
                self->image[logits + i].real = floorf(self->image[logits + i].real);
            continue;
        }
        lope_key bits = {self->image[key].bits, self->image[key + 1].bits};
        for (word choice = 0; choice < shape.choices; choice++) {
            word size = options_of(self, shape, choice);
            word draw = row * (shape.numbers + shape.choices) + shape.numbers + choice;
            while (is_borderline(self->image + logits, size, bits, draw))
                fill_floats(self, logits, size, -4, 4);
            logits += size;
        }
    }
}

lope_address draw_bounds(rig *self, word size) {
    lope_address bounds = exact_array(self, "bounds", 4 * size);
    for (word i = 0; i < size; i++) {
        cell *at = self->image + bounds + 4 * i;
        at[0].real = draw_between(self, 0.5, 2);
        at[1].real = draw_between(self, -0.5, 0.5);
        at[2].real = i % 3 == 2 ? -INFINITY : draw_between(self, -2, -1);
        at[3].real = i % 3 == 2 ? INFINITY : draw_between(self, 1, 2);
    }
    return bounds;
}

void acting(rig *self) {
    lope_distribution shape = choose_distribution(self);
    bool explores = option(self, "explores", 2);
    word manner = option(self, "manner", 3); // keeps nothing; keeps all; and one row has a NaN
    word rows = self->rows, width = width_of(shape), action_width = shape.numbers + shape.choices;
    word samples = (FIRST_STEP + STEPS) * rows;
    lope_address table = draw_distributions(self, "outputs", rows, shape);
    lope_act_op op = {.key = explores ? random_words(self, "key", 2, UINT32_MAX) : LOPE_NONE,
                      .bounds = shape.numbers ? draw_bounds(self, shape.numbers) : LOPE_NONE,
                      .env_actions = float_array(self, "bounded", rows * action_width, SUMMING),
                      .behaviour = {LOPE_NONE, LOPE_NONE, LOPE_NONE},
                      .copies = rows};
    settle_logits(self, table, shape, op.key);
    if (manner > 0)
        op.behaviour =
            (lope_behaviour){float_array(self, "actions", samples * action_width, SUMMING),
                             float_array(self, "log-probabilities", samples, SUMMING),
                             float_array(self, "distributions", samples * width, ROUNDING)};
    self->expects_nan = manner == 2;
    if (self->expects_nan)
        self->image[table + draw_below(self, rows * width)].real = NAN;

    lope_program_pass(&self->program, rows);
    op.distribution = distribution_at(record_columns(self, table, width, LOPE_NONE), shape);
    LOPE_ADD_OP(&self->program, LOPE_OP_ACT, act, op);
    run_steps(self, FIRST_STEP, STEPS);
}

void masking(rig *self) {
    word kind = option(self, "packed", 2) ? LOPE_BYTES : LOPE_NUMBERS;
    word rows = self->rows, options = draw_width(self, "options", 50), row_words = options + 2;
    lope_program_pass(&self->program, rows);
    lope_mask_op op = {.options = options,
                       .kind = kind,
                       .observations = exact_array(self, "masks", 2 * rows * row_words),
                       .row_words = row_words,
                       .first_word = 2,
                       .samples = LOPE_NONE};
    for (word i = 0; i < 2 * rows * row_words; i++)
        self->image[op.observations + i].bits =
            draw_below(self, UINT32_MAX) & (kind == LOPE_BYTES ? 0x01010101u : 0x80800000u);
    if (option(self, "listed", 2))
        op.samples = record_pick(self, random_selection(self, rows, true), 0, false);
    op.logits = record_columns(self, random_floats(self, "logits", rows * options, -4, 4), options,
                               LOPE_NONE);
    LOPE_ADD_OP(&self->program, LOPE_OP_MASK, mask, op);
    record_output(self, "masked", op.logits, options, ROUNDING);
    run_steps(self, 0, 1);
}

// Draws a sample's action, and returns its log-probability under `present`.
static double draw_action(rig *self, const cell *present, lope_distribution shape, cell *action) {
    double log_prob = 0;
    for (word i = 0; i < shape.choices; i++) {
        word size = options_of(self, shape, i), choice = draw_below(self, size);
        action[shape.numbers + i].real = (float)choice;
        log_prob += present[choice].real - log_total(present, size);
        present += size;
    }
    for (word i = 0; i < shape.numbers; i++) {
        double noise = draw_between(self, -2, 2), log_std = present[shape.numbers + i].real;
        action[i].real = (float)(present[i].real + noise * exp(log_std));
        log_prob -= noise * noise / 2 + log_std + half_log_two_pi;
    }
    return log_prob;
}

// The ratios fall on each side of both edges of a clip of 0.2, and near neither.
static lope_behaviour draw_behaviour(rig *self, lope_address present, word samples,
                                     lope_distribution shape) {
    static const double ratios[] = {0.3, 0.75, 0.85, 1, 1.15, 1.25, 2};
    word width = width_of(shape), action_width = shape.numbers + shape.choices;
    lope_behaviour behaviour = {exact_array(self, "actions", samples * action_width),
                                exact_array(self, "log-probabilities", samples),
                                draw_distributions(self, "behaviour", samples, shape)};
    for (word sample = 0; sample < samples; sample++) {
        double log_prob = draw_action(self, self->image + present + sample * width, shape,
                                      self->image + behaviour.actions + sample * action_width);
        double ratio =
            ratios[draw_below(self, LOPE_COUNT(ratios))] * draw_between(self, 0.98, 1.02);
        self->image[behaviour.log_probs + sample].real = (float)(log_prob - log(ratio));
        cell *old = self->image + behaviour.distributions + sample * width;
        for (word choice = 0; choice < shape.choices; choice++) {
            word size = options_of(self, shape, choice);
            float normaliser = (float)log_total(old, size);
            for (word i = 0; i < size; i++)
                old++->real -= normaliser;
        }
    }
    return behaviour;
}

void weighing_importance(rig *self) {
    lope_distribution shape = choose_distribution(self);
    word rows = self->rows, width = width_of(shape);
    double tolerance = shape.numbers ? 5 * SUMMING : SUMMING; // as in policy_losses
    lope_address present = draw_distributions(self, "outputs", rows, shape);
    lope_importance_op op = {.behaviour = draw_behaviour(self, present, rows, shape),
                             .ratios = float_array(self, "ratios", rows, tolerance),
                             .log_probs = LOPE_NONE,
                             .distributions = LOPE_NONE,
                             .most_log_gap = 0.7f};
    if (option(self, "keeps", 2)) {
        op.log_probs = float_array(self, "kept log-probabilities", rows, tolerance);
        op.distributions = float_array(self, "kept distributions", rows * width, tolerance);
    }
    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    op.samples = record_pick(self, (lope_selection){LOPE_NONE, rows}, rows, true);
    op.distribution = distribution_at(record_columns(self, present, width, op.samples), shape);
    op.spare = lope_program_scratch(program, 2 + shape.options);
    LOPE_ADD_OP(program, LOPE_OP_IMPORTANCE, importance, op);
    run_steps(self, 0, 1);
}

// Over all the steps, over the later ones, or over none.
static lope_tally choose_tally(rig *self, word statistics, double tolerance) {
    static const word skipped[] = {0, 1, STEPS};
    return (lope_tally){float_array(self, "tally", self->rows * statistics, tolerance),
                        FIRST_STEP + skipped[option(self, "tally", LOPE_COUNT(skipped))], 0.4f};
}

void policy_losses(rig *self) {
    lope_distribution shape = choose_distribution(self);
    bool penalises = option(self, "KL", 2);
    word rows = self->rows, samples = 2 * rows + 1;
    word width = width_of(shape);
    // A ratio's relative error is the absolute error of a log-probability, which grows with size.
    double tolerance = shape.numbers ? 5 * SUMMING : SUMMING;
    lope_address present = draw_distributions(self, "outputs", samples, shape);
    lope_policy_loss_op op = {.behaviour = draw_behaviour(self, present, samples, shape),
                              .clip = one_float(self, "clip", 0.2f),
                              .entropy_coeff = one_float(self, "entropy coefficient", 0.3f),
                              .kl_coeff = penalises ? one_float(self, "KL", 0.6f) : LOPE_NONE,
                              .row_weight = 0.7f,
                              .tally = choose_tally(self, LOPE_PPO_POLICY_STATISTICS, tolerance)};
    op.advantages = random_floats(self, "advantages", samples, -1, 3);
    op.advantage_moments = random_floats(self, "moments", LOPE_MOMENT_ARRAYS, 0.5, 1.5);
    if (!penalises && option(self, "plain", 2))
        op.clip = op.advantage_moments = LOPE_NONE;

    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    op.samples = record_pick(self, (lope_selection){LOPE_NONE, samples}, rows, true);
    op.distribution = distribution_at(record_columns(self, present, width, op.samples), shape);
    op.gradient = distribution_at(lope_program_scratch(program, width), shape);
    LOPE_ADD_OP(program, LOPE_OP_POLICY_LOSS, policy_loss, op);
    record_output(self, "gradient", op.gradient.logits, width, tolerance);
    run_steps(self, FIRST_STEP, STEPS);
}

void value_losses(rig *self) {
    word rows = self->rows, samples = 2 * rows + 1;
    lope_value_loss_op op = {.targets = random_floats(self, "targets", samples, -5, 5),
                             .cap = option(self, "capped", 2) ? 4 : INFINITY,
                             .row_weight = 0.7f};
    op.tally = choose_tally(self, LOPE_PPO_VALUE_STATISTICS, ROUNDING);
    lope_address values = exact_array(self, "values", samples);
    for (word i = 0; i < samples; i++) { // no error is near 2, where the cap begins
        float error = draw_below(self, 2) ? draw_between(self, 0, 1.9) : draw_between(self, 2.1, 4);
        self->image[values + i].real = self->image[op.targets + i].real + (i % 2 ? error : -error);
    }

    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    op.samples = record_pick(self, (lope_selection){LOPE_NONE, samples}, rows, true);
    op.values = record_columns(self, values, 1, op.samples);
    op.gradient = lope_program_scratch(program, 1);
    LOPE_ADD_OP(program, LOPE_OP_VALUE_LOSS, value_loss, op);
    record_output(self, "gradient", op.gradient, 1, ROUNDING);
    run_steps(self, FIRST_STEP, STEPS);
}

void adapting_kl(rig *self) {
    static const float divergences[] = {0.004f, 0.01f, 0.03f}, coefficients[] = {3e-8f, 0.2f, 8e7f};
    float kl = divergences[option(self, "divergence", LOPE_COUNT(divergences))];
    float coefficient = coefficients[option(self, "coefficient", LOPE_COUNT(coefficients))];
    lope_program_pass(&self->program, 1);
    LOPE_ADD_OP(&self->program, LOPE_OP_ADAPT_KL, adapt_kl,
                {one_float(self, "KL", kl), one_float(self, "coefficient", coefficient), 0.01f,
                 one_float(self, "before", 0)});
    run_steps(self, 0, 4);
}
