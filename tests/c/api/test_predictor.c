#include "support.h"

#include "base/path.h"
#include "compute/cpu/cpu.h"
#include "store/checkpoint.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 300, // more than the actor takes at once
    MOST_STATE = 4 * 37
};

static const char pendulum[] =
    "{run: SAC, env: Pendulum-v1, config: {model: {fcnet_hiddens: [150, 41]}}}";

typedef struct batch {
    float observations[ROWS * 3], states[ROWS * MOST_STATE], actions[ROWS];
} batch;

static lope_status act_on(lope_predictor *predictor, batch *arrays, size_t first, size_t rows,
                          uint64_t *seed) {
    lope_row_sizes size = lope_predictor_sizes(predictor);
    return lope_predictor_act(predictor, (char *)arrays->observations + first * size.observation,
                              rows * size.observation, (char *)arrays->states + first * size.state,
                              rows * size.state, arrays->actions + first, rows * size.action, seed,
                              &error);
}

static void draw_batch(batch *arrays) {
    draw_floats(arrays->observations, LOPE_COUNT(arrays->observations), 1);
    draw_floats(arrays->states, LOPE_COUNT(arrays->states), 2);
    draw_floats(arrays->actions, ROWS, 3);
}

static void compare_batch_sizes(void) {
    static batch whole, parts;
    lope_predictor *predictor = open_predictor(NULL);
    draw_batch(&whole);
    assert_int_equal(act_on(predictor, &whole, 0, ROWS, NULL), LOPE_OK);
    draw_batch(&parts);
    assert_memory_not_equal(parts.actions, whole.actions, sizeof whole.actions);
    for (size_t first = 0, part = 0, rows; first < ROWS; first += rows, part++) {
        rows = part % 2 ? 1 + part / 2 : 1;
        rows = rows < ROWS - first ? rows : ROWS - first;
        assert_int_equal(act_on(predictor, &parts, first, rows, NULL), LOPE_OK);
    }
    assert_memory_equal(&parts, &whole, sizeof whole);
    lope_predictor_destroy(predictor);
}

static void a_row_has_the_same_bits_in_a_batch_of_any_size(void **state) {
    (void)state;
    const char *experiments[] = {pendulum, REMEMBERING_EXPERIMENT}, *name = NULL;
    for (size_t i = 0; i < LOPE_COUNT(experiments); i++) {
        save_untrained(experiments[i]);
        for (int index = 0; (name = lope_cpu_instruction_set(index)); index++) {
            setenv("LOPE_INSTRUCTION_SET", name, 1);
            compare_batch_sizes();
        }
        unsetenv("LOPE_INSTRUCTION_SET");
    }
}

static void draws_follow_from_the_seed_and_the_row(void **state) {
    (void)state;
    static batch first, other; // every observation is the same
    save_untrained(pendulum);
    lope_predictor *predictor = open_predictor(NULL);
    uint64_t seed = 7, again = 7, next = 8;
    assert_int_equal(act_on(predictor, &first, 0, ROWS, &seed), LOPE_OK);
    int repeats = 0;
    for (int row = 1; row < ROWS; row++)
        repeats += first.actions[row] == first.actions[row % 256 == row ? 0 : row % 256];
    assert_int_equal(repeats, 0);

    assert_int_equal(act_on(predictor, &other, 0, 5, &again), LOPE_OK);
    assert_memory_equal(other.actions, first.actions, 5 * sizeof(float));
    assert_true(again == seed);

    assert_int_equal(act_on(predictor, &first, 0, 1, &seed), LOPE_OK);
    assert_true(first.actions[0] != other.actions[0]);
    assert_int_equal(act_on(predictor, &other, 0, 1, &next), LOPE_OK);
    assert_true(first.actions[0] != other.actions[0]); // seed 8 is not seed 7 a call later
    lope_predictor_destroy(predictor);
}

static void the_callers_rounding_neither_matters_nor_changes(void **state) {
    (void)state;
    static batch usual, upward;
    save_untrained(pendulum);
    lope_predictor *predictor = open_predictor(NULL);
    draw_batch(&usual);
    draw_batch(&upward);
    assert_int_equal(act_on(predictor, &usual, 0, ROWS, NULL), LOPE_OK);
    volatile float one = 1, tiny = 1e-30f, denormal = 1e-40f;
    fesetround(FE_UPWARD);
    lope_status status = act_on(predictor, &upward, 0, ROWS, NULL);
    volatile float sum = one + tiny, doubled = 2 * denormal;
    fesetround(FE_TONEAREST);
    assert_int_equal(status, LOPE_OK);
    assert_true(sum > 1 && doubled > 0);
    assert_memory_equal(&usual, &upward, sizeof usual);
    lope_predictor_destroy(predictor);
}

static void arrays_that_do_not_fit_are_refused(void **state) {
    (void)state;
    save_untrained(REMEMBERING_EXPERIMENT);
    lope_predictor *one = open_predictor(NULL);
    lope_row_sizes size = lope_predictor_sizes(one);
    assert_true(size.observation == 8 && size.state == 592 && size.action == 4);
    float seen[5] = {0}, kept[2 * MOST_STATE] = {0}, deed[2];
    const struct {
        const void *observations;
        size_t observations_size;
        void *states;
        size_t states_size;
        float *actions;
        size_t actions_size;
        const char *words;
    } calls[] = {
        {seen, 2, kept, 592, deed, 4,
         "`observations` has 2 bytes, and each of this policy's has 8"},
        {seen, 16, kept, 592, deed, 8, "`states` has 592 bytes, and this policy needs 592 for"},
        {seen, 16, kept, 1184, deed, 4, "`actions` has 4 bytes, and this policy needs 4 for each"},
        {seen, 8, NULL, 0, deed, 4, "this policy remembers, so `states` must have 592 bytes"},
        {NULL, 8, kept, 592, deed, 4, "`observations` must not be NULL"},
        {seen, 8, NULL, 592, deed, 4, "`states` must not be NULL"},
        {seen, 8, kept, 592, NULL, 4, "`actions` must not be NULL"},
        {(char *)seen + 1, 8, kept, 592, deed, 4, "`observations` must be aligned to 4 bytes"},
        {seen, SIZE_MAX / 2 + 9, kept, 592, deed, 4, "`states` has 592 bytes"}}; // it wraps round
    for (size_t i = 0; i < LOPE_COUNT(calls); i++)
        assert_failed(lope_predictor_act(one, calls[i].observations, calls[i].observations_size,
                                         calls[i].states, calls[i].states_size, calls[i].actions,
                                         calls[i].actions_size, NULL, &error),
                      LOPE_INVALID, calls[i].words);
    assert_int_equal(lope_predictor_act(one, NULL, 0, NULL, 0, NULL, 0, NULL, NULL), LOPE_OK);
    assert_int_equal(lope_predictor_act(one, seen, 7, kept, 592, deed, 4, NULL, NULL),
                     LOPE_INVALID);
    assert_failed(lope_predictor_act(NULL, seen, 8, kept, 592, deed, 4, NULL, &error), LOPE_INVALID,
                  "`predictor` must not be NULL");
    lope_predictor_destroy(one);
}

static void a_bad_value_changes_nothing(void **state) {
    (void)state;
    static batch given, before;
    save_untrained(REMEMBERING_EXPERIMENT);
    lope_predictor *predictor = open_predictor(NULL);
    uint64_t seed = 1;
    draw_batch(&given);
    given.observations[2 * 299 + 1] = NAN;
    before = given;
    assert_failed(act_on(predictor, &given, 0, ROWS, &seed), LOPE_INVALID,
                  "row 299: element 1 of the observation is NaN");
    assert_memory_equal(&given, &before, sizeof given);
    before.states[0] = given.states[0] = NAN;
    assert_failed(act_on(predictor, &given, 0, 1, &seed), LOPE_DIVERGED, "start as zeros?");
    assert_memory_equal(given.states, before.states, sizeof given.states);
    assert_true(seed == 1);
    assert_int_equal(act_on(predictor, &given, 1, 1, &seed), LOPE_OK);
    lope_predictor_destroy(predictor);
}

static void assert_unopened(const char *path, const char *policy, const char *words) {
    lope_predictor *predictor = (lope_predictor *)&error;
    assert_failed(lope_predictor_open(path, policy, &predictor, &error), LOPE_INVALID, words);
    assert_null(predictor);
}

static void one_of_several_policies_must_be_named(void **state) {
    (void)state;
    save_untrained("{run: PPO, env: MultiAgentCartPole, config: {env_config: {num_agents: 2}, "
                   "policies: [left, right], policy_mapping_fn: {agent_0: left, agent_1: right}}}");
    assert_unopened(folder, NULL, "name one of the checkpoint's policies: left, right");
    assert_unopened(folder, "middle", "has no policy middle. It has left, right");
    lope_predictor_destroy(open_predictor("right"));
}

// Rewrites the checkpoint with other settings, which are merged into its own.
static void amend_checkpoint(const char *changes) {
    lope_snapshot snapshot = {0};
    lope_path file;
    assert_int_equal(lope_path_join(&file, folder, LOPE_STATE_FILE, &error), LOPE_OK);
    assert_int_equal(lope_checkpoint_load(file.text, &snapshot, &error), LOPE_OK);
    json_t *training = lope_snapshot_get(&snapshot, "training"),
           *merged = json_loads(changes, 0, NULL);
    assert_int_equal(json_object_update_recursive(training, merged), 0);
    json_decref(merged);
    assert_int_equal(lope_snapshot_put(&snapshot, "training", training, &error), LOPE_OK);
    assert_int_equal(lope_checkpoint_save(folder, &snapshot, &error), LOPE_OK);
    lope_snapshot_release(&snapshot);
}

static void it_needs_nothing_that_a_checkpoint_names(void **state) {
    (void)state;
    save_untrained(SMALL_EXPERIMENT);
    amend_checkpoint("{\"env\": \"./absent.so\", \"config\": {\"device\": \"cuda:7\"}}");
    lope_predictor_destroy(open_predictor(NULL));
    amend_checkpoint("{\"config\": {\"model\": {\"custom_model\": \"absent:Model\"}}}");
    assert_unopened(folder, NULL, "runs only in PyTorch: act with lope.Policy");
}

static void what_is_no_checkpoint_is_refused(void **state) {
    (void)state;
    lope_path file;
    assert_int_equal(lope_path_join(&file, folder, LOPE_STATE_FILE, &error), LOPE_OK);
    FILE *text = fopen(file.text, "w");
    assert_true(text && fputs("these are not tensors", text) >= 0 && fclose(text) == 0);
    assert_unopened(folder, NULL, LOPE_STATE_FILE);
    assert_unopened(NULL, NULL, "`path` must not be NULL");
    assert_failed(lope_predictor_open(folder, NULL, NULL, &error), LOPE_INVALID, "`predictor`");
    assert_int_equal(lope_predictor_sizes(NULL).observation, 0);
    assert_string_equal(lope_predictor_spaces(NULL), "");
    lope_predictor_destroy(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_has_the_same_bits_in_a_batch_of_any_size),
        cmocka_unit_test(draws_follow_from_the_seed_and_the_row),
        cmocka_unit_test(the_callers_rounding_neither_matters_nor_changes),
        cmocka_unit_test(arrays_that_do_not_fit_are_refused),
        cmocka_unit_test(a_bad_value_changes_nothing),
        cmocka_unit_test(one_of_several_policies_must_be_named),
        cmocka_unit_test(it_needs_nothing_that_a_checkpoint_names),
        cmocka_unit_test(what_is_no_checkpoint_is_refused)};
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
