// Environments, and the trajectories through them. A row is a copy.
#include "cases.h"

enum {
    STEPS = 6
};

typedef struct environment {
    word observation_size, choices; // 0 choices: continuous
    double option;
    double ranges[LOPE_BUILTIN_VARIABLES]; // states so far out that walls and goals are met
} environment;

static const environment environments[] = {
    [LOPE_CART_POLE] = {4, 2, 1, {2.4, 2, 0.2, 2}},
    [LOPE_PENDULUM] = {3, 0, 9.81, {9, 8, 0, 0}},
    [LOPE_ACROBOT] = {6, 3, 0, {3, 3, 4, 9}},
    [LOPE_MOUNTAIN_CAR] = {2, 3, 0.01, {1.2, 0.07, 0, 0}},
    [LOPE_MOUNTAIN_CAR_CONTINUOUS] = {2, 0, 0.01, {1.2, 0.07, 0, 0}},
};

static lope_env_port reserve_port(rig *self, word size, double tolerance) {
    word rows = self->rows;
    lope_env_port port = {.actions = float_array(self, "actions", rows, tolerance),
                          .resting = exact_array(self, "resting", rows),
                          .observations = float_array(self, "observations", rows * size, tolerance),
                          .final_observations =
                              float_array(self, "final observations", rows * size, tolerance),
                          .rewards = float_array(self, "rewards", rows, tolerance),
                          .endings = exact_array(self, "endings", rows)};
    for (word copy = 0; copy < rows; copy++)
        self->image[port.resting + copy].bits = copy % 9 == 5;
    return port;
}

// Resets the copies, and leaves the program empty.
static lope_builtin_op start_environment(rig *self, word kind, double tolerance,
                                         double state_tolerance) {
    word rows = self->rows, size = environments[kind].observation_size;
    uint64_t bits = 0;
    memcpy(&bits, &environments[kind].option, sizeof bits);
    lope_builtin_op op = {
        .kind = kind,
        .observation_size = size,
        .time_limit = 4,
        .option_bits = {(word)bits, (word)(bits >> 32)},
        .variables = double_array(self, "state", rows * LOPE_BUILTIN_VARIABLES, state_tolerance),
        .counters = random_words(self, "counters", rows * LOPE_COPY_COUNTERS, UINT32_MAX)};
    op.port = reserve_port(self, size, tolerance);
    lope_program_pass(&self->program, rows);
    LOPE_ADD_OP(&self->program, LOPE_OP_RESET_BUILTIN, builtin, op);
    run_steps(self, 0, 1);
    lope_program_clear(&self->program);
    for (word copy = 0; copy < rows; copy++)
        fill_words(self, op.counters + copy * LOPE_COPY_COUNTERS + LOPE_COPY_ELAPSED, 1, 4);
    return op;
}

void stepping_environments(rig *self) {
    word kind = option(self, "environment", LOPE_COUNT(environments));
    word steps = option(self, "steps", 3);
    const environment *chosen = &environments[kind];
    lope_builtin_op op = start_environment(self, kind, ROUNDING, 1e-11);
    if (steps == 0)
        return;
    for (word copy = 0; copy < self->rows; copy++) {
        self->image[op.port.actions + copy].real =
            chosen->choices ? (float)draw_below(self, chosen->choices) : draw_between(self, -3, 3);
        double state[LOPE_BUILTIN_VARIABLES];
        for (int i = 0; i < LOPE_BUILTIN_VARIABLES; i++)
            state[i] = draw_between(self, -chosen->ranges[i], chosen->ranges[i]);
        memcpy(self->image + op.variables + copy * 2 * LOPE_BUILTIN_VARIABLES, state, sizeof state);
    }
    lope_program_pass(&self->program, self->rows);
    LOPE_ADD_OP(&self->program, LOPE_OP_STEP_BUILTIN, builtin, op);
    run_steps(self, 0, steps);
}

static lope_record_op reserve_record(rig *self, lope_env_port port, word size, double tolerance) {
    bool whole_episodes = option(self, "whole episodes", 2), keeps = option(self, "keeps", 2);
    word rows = self->rows, samples = keeps ? STEPS * rows : rows;
    lope_record_op op = {
        .port = port,
        .observation_size = size,
        .copies = rows,
        .samples_per_step = keeps ? rows : 0,
        .cut_after = whole_episodes ? LOPE_NONE : STEPS,
        .rest_after = whole_episodes ? STEPS / 2 : LOPE_NONE,
        .gamma = 0.9f,
        .reward_clip = 0.5f * ((float)draw_below(self, 3) - 1),
        .return_so_far = float_array(self, "return so far", rows, tolerance),
        .length_so_far = random_words(self, "length so far", rows, 100),
        .discounted_so_far = float_array(self, "discounted so far", rows, tolerance),
        .steps_taken = exact_array(self, "steps taken", rows),
        .cuts_made = exact_array(self, "cuts made", rows),
        .cut_observations = float_array(self, "cut observations", STEPS * rows * size, tolerance),
        .rewards = float_array(self, "recorded rewards", samples, tolerance),
        .discounted_returns = float_array(self, "discounted returns", samples, tolerance),
        .next = exact_array(self, "next", samples),
        .episode_returns = float_array(self, "episode returns", samples, tolerance),
        .episode_lengths = exact_array(self, "episode lengths", samples)};
    fill_floats(self, op.return_so_far, rows, -1, 1);
    fill_floats(self, op.discounted_so_far, rows, -1, 1);
    return op;
}

void recording_steps(rig *self) {
    word rows = self->rows, size = draw_width(self, "size", 100);
    lope_env_port port = reserve_port(self, size, 0);
    lope_program_pass(&self->program, rows);
    lope_record_op record = reserve_record(self, port, size, ROUNDING);
    word words = record.state_size = draw_width(self, "state", 40);
    record.states = random_floats(self, "new states", rows * words, -1, 1);
    record.cut_states = exact_array(self, "cut states", STEPS * rows * words);
    LOPE_ADD_OP(&self->program, LOPE_OP_RECORD, record, record);
    LOPE_ADD_OP(&self->program, LOPE_OP_CARRY, carry,
                {words, record.states, exact_array(self, "states", rows * words), port.endings});
    for (word step = 0; step < STEPS; step++) {
        fill_floats(self, port.observations, rows * size, -1, 1);
        fill_floats(self, port.final_observations, rows * size, -1, 1);
        fill_floats(self, port.rewards, rows, -1, 1);
        for (word copy = 0; copy < rows; copy++)
            self->image[port.endings + copy].bits = draw_below(self, 2) ? draw_below(self, 4) : 0;
        self->image[port.endings + draw_below(self, rows)].bits = LOPE_LIFE_LOST;
        run_steps(self, step, 1);
    }
}

void estimating_advantages(rig *self) {
    enum {
        SLOTS = 3,
        LONGEST = 20
    };
    word rows = self->rows, samples = LONGEST * rows;
    lope_advantage_op op = {.trajectories.count = rows,
                            .gamma = 0.97f,
                            .lambda = 0.8f,
                            .next = exact_array(self, "next", samples),
                            .return_moments = LOPE_NONE,
                            .ratios = LOPE_NONE,
                            .advantages = float_array(self, "advantages", samples, SUMMING),
                            .targets = float_array(self, "targets", samples, SUMMING)};
    op.trajectories.lengths = random_words(self, "steps taken", rows, LONGEST + 1);
    op.rewards = random_floats(self, "rewards", samples, -2, 2);
    op.values = random_floats(self, "values", samples, -2, 2);
    op.cut_values = random_floats(self, "cut values", SLOTS * rows, -2, 2);
    if (option(self, "scales", 2)) // far enough to take some rewards past the limit
        op.return_moments = random_floats(self, "moments", LOPE_MOMENT_ARRAYS, 5.5, 7);
    for (word sample = 0; sample < samples; sample++) {
        bool is_last =
            sample / rows + 1 == self->image[op.trajectories.lengths + sample % rows].bits;
        self->image[op.next + sample].bits = is_last || draw_below(self, 5) == 0
                                                 ? LOPE_NEXT_NOTHING + draw_below(self, 1 + SLOTS)
                                                 : LOPE_NEXT_SAMPLE;
    }
    if (option(self, "corrects", 2)) {
        op.ratios = random_floats(self, "ratios", samples, 0.1, 2.5);
        op.target_ratio_cap = 1.3f;
        op.advantage_ratio_cap = 1.8f;
        op.residuals = float_array(self, "residuals", samples, SUMMING);
    }
    if (option(self, "listed", 2)) {
        lope_trajectories listed = {rows, LOPE_NONE, exact_array(self, "list", samples),
                                    exact_array(self, "starts", rows + 1)};
        word count = self->image[listed.starts].bits = 0;
        for (word row = 0; row < rows; row++) {
            for (word step = 0; step < self->image[op.trajectories.lengths + row].bits; step++)
                self->image[listed.list + count++].bits = step * rows + row;
            self->image[listed.starts + row + 1].bits = count;
        }
        op.trajectories = listed;
    }
    lope_program_pass(&self->program, rows);
    LOPE_ADD_OP(&self->program, LOPE_OP_ADVANTAGE, advantage, op);
    run_steps(self, 0, 1);
}

// Each step of a row feeds its next within one run. The pendulum has no edge to fall over.
void rolling_out(rig *self) {
    const double tolerance = 5 * SUMMING;
    word rows = self->rows, samples = STEPS * rows;
    lope_builtin_op pendulum = start_environment(self, LOPE_PENDULUM, tolerance, tolerance);
    word size = pendulum.observation_size;
    network net = {.activation = LOPE_TANH, .depth = 1, .learned_constants = 1};
    net.widths[0] = size;
    net.widths[1] = draw_width(self, "hidden", 64);
    net.widths[2] = 1;
    draw_network(self, &net, exact_array(self, "parameters", network_size(&net)), LOPE_NONE);
    lope_address bounds = exact_array(self, "bounds", 4);
    memcpy(self->image + bounds, (const float[]){2, 0, -2, 2}, 4 * sizeof(float));

    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    lope_observe_op input = observation_of(self, pendulum.port.observations, size, LOPE_NONE);
    input.archive = float_array(self, "archive", samples * size, tolerance);
    input.copies = rows;
    record_forward(self, &net, input, false);
    LOPE_ADD_OP(program, LOPE_OP_ACT, act,
                {.distribution = {.numbers = 1,
                                  .option_counts = LOPE_NONE,
                                  .means = net.outputs,
                                  .log_stds = net.constants},
                 .key = random_words(self, "key", 2, UINT32_MAX),
                 .bounds = bounds,
                 .env_actions = pendulum.port.actions,
                 .behaviour = {float_array(self, "kept actions", samples, tolerance),
                               float_array(self, "log-probabilities", samples, tolerance),
                               float_array(self, "distributions", 2 * samples, tolerance)},
                 .copies = rows});
    LOPE_ADD_OP(program, LOPE_OP_STEP_BUILTIN, builtin, pendulum);
    LOPE_ADD_OP(program, LOPE_OP_RECORD, record,
                reserve_record(self, pendulum.port, size, tolerance));
    run_steps(self, 0, STEPS);
}
