// How DQN, SAC and TD3 act, and their losses.
#include "policy_cases.h"

#include "formula/distributions.h"

// Some options are masked, though never a choice's last, and some deviations are out of bounds.
static lope_address draw_outputs(rig *self, lope_distribution shape) {
    lope_address table = draw_distributions(self, "outputs", self->rows, shape);
    for (word row = 0; row < self->rows; row++) {
        cell *at = self->image + table + row * width_of(shape);
        for (word choice = 0; choice < shape.choices; choice++)
            for (word left = options_of(self, shape, choice); left > 0; left--, at++)
                at->real = left > 1 && draw_below(self, 3) == 0 ? MASKED_LOGIT : at->real;
        if (shape.numbers > 0 && row % 3 > 0)
            at[shape.numbers].real = row % 3 == 1 ? 2.5f : -21;
    }
    return table;
}

static lope_distribution record_outputs(rig *self, lope_address table, lope_distribution shape,
                                        bool is_random) {
    shape = distribution_at(record_columns(self, table, width_of(shape), LOPE_NONE), shape);
    shape.log_stds = is_random ? shape.log_stds : LOPE_NONE;
    return shape;
}

void exploring(rig *self) {
    lope_distribution shape = choose_distribution(self);
    bool samples = option(self, "samples", 2); // as SAC does, and DQN and TD3 do not
    word manner = option(self, "manner", 3);   // noise that lasts; white noise; none
    bool has_noise = manner < 2, lasts = manner == 0;
    word rows = self->rows, elements = rows * action_width(shape);
    lope_address table = draw_outputs(self, shape);
    lope_explore_op op = {
        .act = {.key = has_noise ? random_words(self, "key", 2, UINT32_MAX) : LOPE_NONE,
                .bounds = shape.numbers ? draw_bounds(self, shape.numbers) : LOPE_NONE,
                .env_actions = float_array(self, "bounded", elements, 2 * SUMMING),
                .behaviour = {LOPE_NONE, LOPE_NONE, LOPE_NONE},
                .copies = rows},
        .is_greedy = !samples,
        .settings = random_words(self, "settings", LOPE_EXPLORE_WORDS, UINT32_MAX),
        .memory = lasts ? 0.6f : 0,
        .terms = lasts ? 3 : 1};
    op.owners = lasts && samples ? random_words(self, "owners", rows, 99) : LOPE_NONE;
    self->image[op.settings + LOPE_EXPLORE_EPSILON].real = 0.3f;
    self->image[op.settings + LOPE_EXPLORE_STDDEV].real = 0.4f;
    settle_logits(self, table, shape, samples ? op.act.key : LOPE_NONE);
    if (has_noise)
        op.act.behaviour.actions =
            float_array(self, "actions", (FIRST_STEP + STEPS) * elements, SUMMING);

    lope_program_pass(&self->program, rows);
    op.act.distribution = record_outputs(self, table, shape, samples);
    LOPE_ADD_OP(&self->program, LOPE_OP_EXPLORE, explore, op);
    run_steps(self, FIRST_STEP, STEPS);
}

static lope_bootstrap draw_bootstrap(rig *self, double tolerance) {
    lope_bootstrap bootstrap = {.rewards = random_floats(self, "rewards", self->rows, -2, 2)};
    bootstrap.discounts = random_floats(self, "discounts", self->rows, 0, 1);
    bootstrap.targets = float_array(self, "targets", self->rows, tolerance);
    return bootstrap;
}

static lope_address draw_choices(rig *self, lope_distribution shape) {
    word width = action_width(shape);
    lope_address actions = random_floats(self, "actions", self->rows * width, -1, 1);
    for (word row = 0; row < self->rows; row++)
        for (word choice = 0; choice < shape.choices; choice++)
            self->image[actions + row * width + shape.numbers + choice].real =
                (float)draw_below(self, options_of(self, shape, choice));
    return actions;
}

void valuing_actions(rig *self) {
    lope_distribution shape = choose_distribution(self);
    bool has_state = option(self, "duels", 2) || shape.choices == 0;
    word rows = self->rows;
    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    lope_td_loss_op op = {.is_huber = option(self, "Huber", 2), .row_weight = 0.7f};
    op.values.options = record_outputs(self, draw_outputs(self, shape), shape, false);
    op.values.state =
        has_state ? record_columns(self, random_floats(self, "states", rows, -1, 1), 1, LOPE_NONE)
                  : LOPE_NONE;
    lope_action_target_op aim = {op.values, .actions = draw_choices(self, shape)};
    aim.bootstrap = draw_bootstrap(self, SUMMING);
    LOPE_ADD_OP(program, LOPE_OP_ACTION_TARGET, action_target, aim);

    op.option_gradient = lope_program_scratch(program, shape.options + 1);
    op.state_gradient = op.option_gradient + shape.options;
    op.actions = aim.actions;
    op.targets = random_floats(self, "given targets", rows, -2, 2);
    op.weights = random_floats(self, "weights", rows, 0.1, 1);
    op.errors = float_array(self, "errors, losses and estimates", 3 * rows, SUMMING);
    op.losses = op.errors + rows;
    op.estimates = op.losses + rows;
    LOPE_ADD_OP(program, LOPE_OP_TD_LOSS, td_loss, op);
    record_output(self, "gradient", op.option_gradient, shape.options + has_state, SUMMING);
    run_steps(self, 0, 1);
}

// Each row's twin is clearly above the first critic, or clearly below.
static lope_twins record_critics(rig *self, word outputs, bool has_twin) {
    lope_address table = random_floats(self, "critics", self->rows * 2 * outputs, -2, 2);
    for (word row = 0; row < self->rows; row++) {
        cell *first = self->image + table + 2 * row * outputs;
        for (word i = 0; i < outputs; i++)
            first[outputs + i].real =
                first[i].real + draw_between(self, 0.1, 1) * (row % 2 ? 1.0f : -1.0f);
    }
    lope_column first = record_columns(self, table, 2 * outputs, LOPE_NONE);
    return (lope_twins){first, has_twin ? first + outputs : LOPE_NONE};
}

static lope_squashed record_squash(rig *self, lope_distribution shape, bool is_soft,
                                   bool has_noise) {
    lope_squash_op op = {.draw = 1, .noise = 0.4f, .noise_clip = 0.5f};
    op.key = has_noise ? random_words(self, "key", 2, UINT32_MAX) : LOPE_NONE;
    op.policy.distribution = record_outputs(self, draw_outputs(self, shape), shape, is_soft);
    op.policy.actions = lope_program_scratch(&self->program, width_of(shape) + 1);
    op.policy.noises = op.policy.actions + shape.numbers;
    op.policy.chances = op.policy.noises + shape.numbers;
    op.policy.log_prob = op.policy.chances + shape.options;
    LOPE_ADD_OP(&self->program, LOPE_OP_SQUASH, squash, op);
    record_output(self, "squashed", op.policy.actions, width_of(shape) + 1, 2 * SUMMING);
    return op.policy;
}

void climbing(rig *self) {
    lope_distribution shape = choose_distribution(self);
    bool is_soft = option(self, "soft", 2), has_twin = option(self, "twin", 2);
    word rows = self->rows, outputs = shape.choices ? shape.options : 1;
    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    lope_climb_op op = {.row_weight = 0.7f, .target_entropy = -1.5f, .entropy_share = 0.3f};
    op.policy = record_squash(self, shape, is_soft, is_soft || has_twin);
    op.critics = record_critics(self, outputs, has_twin);
    op.log_temperature = is_soft ? one_float(self, "log temperature", -0.8f) : LOPE_NONE;
    LOPE_ADD_OP(program, LOPE_OP_POLICY_TARGET, policy_target,
                {op.policy, op.critics, op.log_temperature, draw_bootstrap(self, 2 * SUMMING)});

    op.logit_gradient = lope_program_scratch(program, shape.options + 2 * outputs);
    op.gradients.first = op.logit_gradient + shape.options;
    op.gradients.twin = op.gradients.first + outputs;
    op.losses = float_array(self, "losses, log-probabilities and surpluses", 3 * rows, 2 * SUMMING);
    op.log_probs = op.losses + rows;
    op.surpluses = op.log_probs + rows;
    LOPE_ADD_OP(program, LOPE_OP_CLIMB, climb, op);
    record_output(self, "gradient", op.logit_gradient,
                  shape.options + (shape.numbers ? (1 + has_twin) * outputs : 0), SUMMING);
    if (shape.numbers > 0) {
        lope_address slopes = random_floats(self, "slopes", rows * shape.numbers, -1, 1);
        lope_column by_action = record_columns(self, slopes, shape.numbers, LOPE_NONE);
        lope_column means = lope_program_scratch(program, 2 * shape.numbers);
        LOPE_ADD_OP(program, LOPE_OP_UNSQUASH, unsquash,
                    {op.policy, by_action, means, means + shape.numbers, op.log_temperature, 0.7f});
        record_output(self, "numbers' gradient", means, (1 + is_soft) * shape.numbers, 2 * SUMMING);
    }
    run_steps(self, 0, 1);
}
