// Random numbers and the actions drawn from them, judged by their distributions. Every seed is
// fixed, so no outcome is a matter of luck.
#include "support.h"

#include "formula/random.h"

enum {
    SIDE = 8,
    CELLS = SIDE * SIDE,
    COPIES = 501,
    STEPS = 200,
    SAMPLES = COPIES * STEPS
};

static const lope_key key = {12345, 678};

// The known answers for threefry2x32 with 20 rounds, published with Random123.
static void threefry_gives_the_published_answers(void **state) {
    (void)state;
    const struct {
        lope_key counter, key, answer;
    } known[] = {
        {{0, 0}, {0, 0}, {0x6b200159, 0x99ba4efe}},
        {{0xffffffff, 0xffffffff}, {0xffffffff, 0xffffffff}, {0x1cb996fc, 0xbb002be7}},
        {{0x243f6a88, 0x85a308d3}, {0x13198a2e, 0x03707344}, {0xc4923a9c, 0x483df7a0}},
    };
    for (size_t i = 0; i < LOPE_COUNT(known); i++) {
        lope_key answer = random_key(known[i].key, known[i].counter.low, known[i].counter.high);
        assert_int_equal(answer.low, known[i].answer.low);
        assert_int_equal(answer.high, known[i].answer.high);
    }
}

static void a_uniform_draw_is_never_zero_or_one(void **state) {
    (void)state;
    assert_true(uniform_from_bits(0) > 0);
    assert_true(uniform_from_bits(UINT32_MAX) < 1);
    assert_true(uniform_from_bits(0) == 1 - uniform_from_bits(UINT32_MAX));
}

// `shares` should be uniform on (0, 1), and independent of the one `gap` further on.
static void assert_uniform_pairs(const char *what, const double *shares, size_t count, size_t gap) {
    word singles[CELLS] = {0}, pairs[CELLS] = {0};
    for (size_t i = 0; i < count; i++) {
        assert_true(shares[i] > 0 && shares[i] < 1);
        singles[(int)(shares[i] * CELLS)]++;
        if (i / gap % 2 == 1)
            pairs[(int)(shares[i - gap] * SIDE) * SIDE + (int)(shares[i] * SIDE)]++;
    }
    assert_drawn_from(what, singles, NULL, CELLS);
    assert_drawn_from(what, pairs, NULL, CELLS);
}

static void uniform_draws_are_uniform_and_independent(void **state) {
    (void)state;
    static double shares[SAMPLES];
    for (word i = 0; i < SAMPLES; i++)
        shares[i] = random_uniform(key, i / COPIES, i % COPIES);
    assert_uniform_pairs("neighbouring copies", shares, SAMPLES, 1);
    assert_uniform_pairs("neighbouring steps", shares, SAMPLES, COPIES);
}

static void normal_draws_have_the_right_tails(void **state) {
    (void)state;
    enum {
        REACH = 8, // half standard deviations each side; the end cells take the rest
        BINS = 2 * REACH + 2
    };
    word counts[BINS] = {0};
    double probabilities[BINS];
    for (int bin = 0; bin < BINS; bin++)
        probabilities[bin] = (bin == BINS - 1 ? 1 : normal_below((bin - REACH) / 2.0)) -
                             (bin == 0 ? 0 : normal_below((bin - REACH - 1) / 2.0));
    for (word i = 0; i < 1000000; i++)
        counts[(int)fmin(fmax(ceil(2.0 * random_normal(key, 7, i)) + REACH, 0), BINS - 1)]++;
    assert_drawn_from("normal draws", counts, probabilities, BINS);
}

// Every copy has the same distribution: `size` logits, or means and then log standard deviations.
static void act(lope_program *program, const float *outputs, word size, bool gaussian,
                float *actions, float *log_probs) {
    lope_device *device = program->device;
    word width = gaussian ? 2 * size : size, action_width = gaussian ? size : 1;
    lope_program_pass(program, COPIES);
    lope_column first = lope_program_scratch(program, width);
    LOPE_ADD_OP(program, LOPE_OP_HEAD, linear,
                {.y = first, .outputs = width, .bias = put(device, outputs, width)});
    lope_act_op op = {.distribution = {!gaussian, gaussian ? 0 : size, gaussian ? size : 0,
                                       LOPE_NONE, first, first, first + size},
                      .copies = COPIES};
    op.key = put(device, &key, 2);
    op.bounds = lope_device_reserve(device, (size_t)4 * size);
    op.env_actions = lope_device_reserve(device, (size_t)COPIES * action_width);
    op.behaviour.actions = lope_device_reserve(device, (size_t)SAMPLES * action_width);
    op.behaviour.log_probs = lope_device_reserve(device, SAMPLES);
    op.behaviour.distributions = lope_device_reserve(device, (size_t)SAMPLES * width);
    LOPE_ADD_OP(program, LOPE_OP_ACT, act, op);
    SUCCEEDS(lope_program_run(program, 0, STEPS, &error));
    SUCCEEDS(lope_device_read(device, op.behaviour.actions, actions, (size_t)SAMPLES * action_width,
                              &error));
    SUCCEEDS(lope_device_read(device, op.behaviour.log_probs, log_probs, SAMPLES, &error));
}

static void check_categorical(lope_program *program) {
    enum {
        SIZE = 7
    };
    // Far too large to take exp of, and with an impossible choice at each end.
    static const float logits[SIZE] = {-900, 501, 499, 502.5f, 500, 498, -900};
    static float actions[SAMPLES], log_probs[SAMPLES];
    act(program, logits, SIZE, false, actions, log_probs);

    double total = 0, probabilities[SIZE], pair_probabilities[SIZE * SIZE];
    for (int i = 0; i < SIZE; i++)
        total += exp(logits[i] - 500.0);
    for (int i = 0; i < SIZE; i++)
        probabilities[i] = exp(logits[i] - 500.0) / total;
    for (int i = 0; i < SIZE * SIZE; i++)
        pair_probabilities[i] = probabilities[i / SIZE] * probabilities[i % SIZE];
    word counts[SIZE] = {0}, by_copy[SIZE * SIZE] = {0}, by_step[SIZE * SIZE] = {0};
    for (int i = 0; i < SAMPLES; i++) {
        int choice = (int)actions[i];
        assert_true(choice >= 0 && choice < SIZE && actions[i] == (float)choice);
        assert_near(log_probs[i], log(probabilities[choice]), 1e-6);
        counts[choice]++;
        if (i % 2 == 1)
            by_copy[(int)actions[i - 1] * SIZE + choice]++;
        if (i / COPIES % 2 == 1)
            by_step[(int)actions[i - COPIES] * SIZE + choice]++;
    }
    assert_drawn_from("choices", counts, probabilities, SIZE);
    assert_drawn_from("neighbouring copies", by_copy, pair_probabilities, LOPE_COUNT(by_copy));
    assert_drawn_from("neighbouring steps", by_step, pair_probabilities, LOPE_COUNT(by_step));
}

static void categorical_actions_follow_their_logits(void **state) {
    (void)state;
    on_each_instruction_set(check_categorical);
}

static void check_gaussian(lope_program *program) {
    enum {
        SIZE = 3
    };
    static const float outputs[2 * SIZE] = {0, -2, 0.5f, 0, 1, -1.5f};
    static float actions[SAMPLES][SIZE], log_probs[SAMPLES];
    static double shares[SAMPLES * SIZE];
    act(program, outputs, SIZE, true, actions[0], log_probs);
    for (int sample = 0; sample < SAMPLES; sample++) {
        double density = 1;
        for (int i = 0; i < SIZE; i++) {
            double deviation = exp((double)outputs[SIZE + i]);
            double noise = (actions[sample][i] - (double)outputs[i]) / deviation;
            shares[sample * SIZE + i] = normal_below(noise);
            density *= exp(-noise * noise / 2) / (deviation * sqrt(2 * M_PI));
        }
        assert_near(log_probs[sample], log(density), 1e-5);
    }
    assert_uniform_pairs("neighbouring dimensions", shares, LOPE_COUNT(shares), 1);
    assert_uniform_pairs("across copies and dimensions", shares, LOPE_COUNT(shares), SIZE - 1);
    assert_uniform_pairs("neighbouring copies", shares, LOPE_COUNT(shares), SIZE);
    assert_uniform_pairs("neighbouring steps", shares, LOPE_COUNT(shares), SIZE * COPIES);
}

static void gaussian_actions_are_normal_and_independent(void **state) {
    (void)state;
    on_each_instruction_set(check_gaussian);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threefry_gives_the_published_answers),
        cmocka_unit_test(a_uniform_draw_is_never_zero_or_one),
        cmocka_unit_test(uniform_draws_are_uniform_and_independent),
        cmocka_unit_test(normal_draws_have_the_right_tails),
        cmocka_unit_test(categorical_actions_follow_their_logits),
        cmocka_unit_test(gaussian_actions_are_normal_and_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
