// What a replay buffer draws, against a plain list of all that it was given.
#include "../assertions.h"
#include "algo/transfer.h"
#include "replay_world.h"
#include "store/checkpoint.h"

#include <stdlib.h>

enum {
    ROWS = 32
};

typedef struct view {
    float observations[ROWS * WORLD_WORDS], states[ROWS * WORLD_WORDS];
    word next[ROWS];
} view;

typedef struct draw {
    view now, then;
    float actions[ROWS], rewards[ROWS], discounts[ROWS], weights[ROWS];
} draw;

// Of many draws.
typedef struct tally {
    int times[WORLD_STEPS]; // by transition
    int returns[8];         // by their steps
    int continued;          // rows that go on from the one before
} tally;

static void get(const world *self, lope_address from, void *to, size_t width) {
    size_t rows = lope_replay_minibatch(self->replay)->rows;
    SUCCEEDS(lope_device_read(self->batch.device, from, to, rows * width, &error));
}

static void get_view(const world *self, const lope_replay_view *from, view *to) {
    get(self, from->observations, to->observations, self->spaces.observation.words);
    get(self, from->states, to->states, self->policy.state_words);
    get(self, from->next, to->next, 1);
}

static bool draw_rows(const world *self, word key, draw *rows) {
    const lope_minibatch *minibatch = lope_replay_minibatch(self->replay);
    bool drawn = false;
    *rows = (draw){0};
    SUCCEEDS(lope_replay_draw(self->replay, (lope_key){key * 2654435761u, key}, &drawn, &error));
    get_view(self, &minibatch->now, &rows->now);
    get_view(self, &minibatch->then, &rows->then);
    get(self, minibatch->actions, rows->actions, 1);
    get(self, minibatch->rewards, rows->rewards, 1);
    get(self, minibatch->discounts, rows->discounts, 1);
    get(self, minibatch->weights, rows->weights, 1);
    return drawn;
}

static bool shows(const world *self, const view *rows, size_t row, const sight *seen) {
    size_t words = self->spaces.observation.words, state_words = self->policy.state_words;
    return memcmp(rows->observations + row * words, seen->observation, words * sizeof(word)) == 0 &&
           memcmp(rows->states + row * state_words, seen->state, state_words * sizeof(word)) == 0;
}

static int known_following(const world *self, int number) {
    int following = self->transitions[number].following;
    return following >= 0 && self->transitions[following].arrival >= 0 ? following : -1;
}

// The last transition of the row's return, if that is the one of up to so many steps, or else -1.
static int end_of_return(const world *self, const draw *rows, size_t row, int steps) {
    int last = (int)rows->actions[row];
    const sight *start = &self->transitions[last].now;
    double sum = self->transitions[last].reward, discount = 0.9;
    while (--steps > 0 && known_following(self, last) >= 0) {
        last = known_following(self, last);
        sum += discount * self->transitions[last].reward;
        discount *= 0.9;
    }
    const transition *end = &self->transitions[last];
    bool agrees = fabs(rows->rewards[row] - sum) < 1e-5 &&
                  fabs(rows->discounts[row] - (end->is_ending ? 0 : discount)) < 1e-6 &&
                  shows(self, &rows->then, row, end->is_ending ? start : &end->then);
    return agrees ? last : -1;
}

static void check_rows(const world *self, const draw *rows, tally *counts) {
    const lope_minibatch *minibatch = lope_replay_minibatch(self->replay);
    const int *n_step = self->plan.replay.n_step;
    int ends[ROWS + 1] = {0};
    for (size_t row = 0; row < minibatch->rows; row++) {
        int number = (int)rows->actions[row], steps = n_step[0];
        assert_in_range(number, 0, self->made - 1);
        assert_true(self->transitions[number].arrival >= 0);
        assert_true(shows(self, &rows->now, row, &self->transitions[number].now));
        while ((ends[row] = end_of_return(self, rows, row, steps)) < 0)
            assert_true(++steps <= n_step[1]);
        counts->times[number]++;
        counts->returns[steps]++;
    }
    for (size_t row = 0; row < minibatch->rows; row++) {
        bool is_last = (row + 1) % minibatch->sequence == 0;
        int following = known_following(self, (int)rows->actions[row]);
        bool goes_on = !is_last && following >= 0;
        assert_int_equal(rows->now.next[row], goes_on ? LOPE_NEXT_SAMPLE : LOPE_NEXT_NOTHING);
        assert_true(!goes_on || (int)rows->actions[row + 1] == following);
        counts->continued += goes_on;
        if (is_last)
            assert_int_equal(rows->then.next[row], LOPE_NEXT_NOTHING);
        else if (rows->discounts[row] > 0 && rows->discounts[row + 1] > 0)
            assert_int_equal(rows->then.next[row] == LOPE_NEXT_SAMPLE,
                             known_following(self, ends[row]) == ends[row + 1]);
    }
}

static tally *check_draws(const world *self, int draws) {
    static tally counts;
    memset(&counts, 0, sizeof counts);
    for (int i = 0; i < draws; i++) {
        draw rows;
        assert_true(draw_rows(self, (word)(self->made * 1000 + i), &rows));
        check_rows(self, &rows, &counts);
    }
    return &counts;
}

// All of the `newest` are drawn, and none but the `most` newest.
static void check_holdings(const world *self, int newest, int most) {
    const tally *counts = check_draws(self, 600);
    size_t distinct = 0;
    for (int i = 0; i < self->made; i++) {
        int age = self->arrived - self->transitions[i].arrival;
        distinct += counts->times[i] > 0;
        if (self->transitions[i].arrival >= 0 && (age <= newest || age > most))
            assert_int_equal(counts->times[i] > 0, age <= newest);
    }
    assert_in_range(lope_replay_size(self->replay), distinct, self->plan.replay.capacity);
    assert_int_equal(counts->continued > 0, self->plan.sequence > 1);
    for (int steps = self->plan.replay.n_step[0]; steps <= self->plan.replay.n_step[1]; steps++)
        assert_true(counts->returns[steps] > 0);
}

static lope_replay_config settings(int capacity, bool prioritised) {
    return (lope_replay_config){
        capacity, prioritised, .alpha = 0.5, .beta = 0.4, .least_priority = 0.25, .n_step = {1, 1}};
}

static world_plan mixed_plan(word number) {
    word sampler = number / 3 % 4;
    world_plan plan = {.stack = (world_stack)(number % 3),
                       .recurrent_words = number / 12 % 2 * 2,
                       .sequence = number / 12 % 2 ? 5 : 1,
                       .owners = 1 + number % 5,
                       .steps = number / 24 % 2 ? 7 : 1,
                       .in_turns = sampler == 1,
                       .idles = sampler == 2,
                       .whole_episodes = sampler == 3,
                       .is_dull = number / 48 % 2,
                       .terminations = 8,
                       .truncations = 8,
                       .lost_lives = sampler == 0 || sampler == 3 ? 8 : 0,
                       .lost_copies = 25,
                       .lies = 5,
                       .replay = settings(400, number % 7 < 3)};
    plan.restarts = sampler == 0 && !plan.is_dull ? 5 : 0;
    plan.replay.n_step[0] = number % 11 < 3 ? 1 : 2;
    plan.replay.n_step[1] = number % 11 < 2 ? 1 : number % 11 < 7 ? 4 : 2;
    return plan;
}

static void every_row_is_a_transition_that_happened(void **state) {
    (void)state;
    for (word number = 0; number < 96; number++) {
        world *self = world_create(mixed_plan(number));
        draw rows;
        assert_false(draw_rows(self, 0, &rows));
        while (self->arrived < 1000) {
            world_roll_out(self, 1 + self->arrived / 100);
            if (self->arrived > 0)
                check_draws(self, 2);
        }
        if (number % 2 == number / 48)
            check_holdings(self, 100, 500);
        world_destroy(self);
    }
}

// Beyond a slot for each transition, each owner needs one for the observation that it has reached.
static void each_frame_is_stored_once(void **state) {
    (void)state;
    for (word number = 0; number < 12; number++) {
        bool in_turns = number / 3 % 2;
        world *self = world_create((world_plan){.stack = (world_stack)(number % 3),
                                                .owners = 4,
                                                .steps = number < 6 ? 1 : 5,
                                                .in_turns = in_turns,
                                                .terminations = 10,
                                                .lost_lives = in_turns ? 0 : 10,
                                                .replay = settings(304, false)});
        world_roll_out(self, 300 / 4 / (int)self->plan.steps);
        assert_int_equal(lope_replay_size(self->replay), self->arrived);
        check_holdings(self, 300, 300);
        world_destroy(self);
    }
}

static void the_smallest_capacity_still_draws(void **state) {
    (void)state;
    for (word number = 0; number < 12; number++) {
        world_plan plan = mixed_plan(number);
        plan.replay.capacity = 1;
        world *self = world_create(plan);
        int successes = 0;
        for (word i = 0; i < 100; i++) {
            draw rows;
            world_roll_out(self, 1);
            if (!draw_rows(self, i, &rows))
                continue;
            check_rows(self, &rows, &(tally){0});
            successes++;
        }
        assert_true(successes > 70);
        world_destroy(self);
    }
}

// Two tables, whose sizes have the mean (number % 8)^2.
static void prioritise_all(world *self) {
    lope_address table = lope_device_reserve(self->batch.device, (size_t)2 * ROWS);
    for (word i = 0; i < 300; i++) {
        draw rows;
        float errors[2][ROWS];
        assert_true(draw_rows(self, i, &rows));
        for (int row = 0; row < ROWS; row++) {
            float size = powf(fmodf(rows.actions[row], 8), 2);
            errors[0][row] = 0.5f * size;
            errors[1][row] = -1.5f * size;
        }
        SUCCEEDS(lope_device_write(self->batch.device, table, errors, (size_t)2 * ROWS, &error));
        SUCCEEDS(lope_replay_prioritise(self->replay, table, 2, &error));
    }
}

// Those from `fresh` on have never been given an error.
static void check_priorities(const world *self, int first, int fresh, double alpha) {
    enum {
        DRAWS = 2000
    };
    static double priorities[WORLD_STEPS];
    double total = 0, chi_squared = 0, count = self->made - first;
    for (int i = first; i < self->made; i++)
        total += priorities[i] = pow(pow(i < fresh ? i % 8 : 7, 2) + 0.25, alpha);
    const tally *counts = check_draws(self, DRAWS);
    for (int i = first; i < self->made; i++) {
        double expected = DRAWS * ROWS * priorities[i] / total;
        chi_squared += pow(counts->times[i] - expected, 2) / expected;
    }
    assert_near(chi_squared, count, 4 * sqrt(2 * count));

    draw rows;
    assert_true(draw_rows(self, 1, &rows));
    double weights[ROWS], greatest = 0;
    for (int row = 0; row < ROWS; row++) {
        weights[row] = pow(count * priorities[(int)rows.actions[row]] / total, -0.4);
        greatest = fmax(greatest, weights[row]);
    }
    for (int row = 0; row < ROWS; row++)
        assert_near(rows.weights[row], weights[row] / greatest, 1e-5);
}

static lope_path folder;

static void save(const world *self) {
    lope_snapshot snapshot = {0};
    SUCCEEDS(lope_capture_state(self->batch.device, &self->state, &snapshot, &error));
    SUCCEEDS(lope_checkpoint_save(folder.text, &snapshot, &error));
    lope_snapshot_release(&snapshot);
}

static lope_status restore(const world *self, lope_error *error) {
    lope_snapshot snapshot = {0};
    LOPE_TRY(lope_checkpoint_load(folder.text, &snapshot, error));
    lope_status status =
        lope_restore_state(self->batch.device, &self->state, &snapshot, true, "", error);
    lope_snapshot_release(&snapshot);
    return status == LOPE_OK ? lope_replay_start(self->replay, true, error) : status;
}

static void move_to(world *self, lope_replay_config config) {
    save(self);
    world_replace_buffer(self, config);
    SUCCEEDS(restore(self, &error));
}

static void draws_follow_the_priorities(void **state) {
    (void)state;
    world *self =
        world_create((world_plan){.owners = 1, .steps = 1, .replay = settings(90, false)});
    world_roll_out(self, 200);
    check_priorities(self, 200 - 89, 0, 0);
    move_to(self, settings(90, true));
    check_priorities(self, 200 - 89, 0, 0);
    prioritise_all(self);
    world_roll_out(self, 10);
    check_priorities(self, 210 - 89, 200, 0.5);

    lope_replay_config steeper = settings(50, true);
    steeper.alpha = 0.8;
    move_to(self, steeper);
    world_roll_out(self, 3);
    check_priorities(self, 213 - 49, 200, 0.8);
    world_destroy(self);
}

static void a_restored_buffer_goes_on_as_the_saved_one(void **state) {
    (void)state;
    for (word number = 0; number < 96; number += 7) {
        draw rows[2];
        for (int restores = 0; restores < 2; restores++) {
            world *self = world_create(mixed_plan(number));
            while (self->arrived < 600)
                world_roll_out(self, 1);
            if (self->plan.sequence == 1)
                prioritise_all(self);
            if (restores)
                move_to(self, self->plan.replay);
            world_roll_out(self, 3);
            assert_true(draw_rows(self, 5, &rows[restores]));
            world_destroy(self);
        }
        assert_memory_equal(&rows[0], &rows[1], sizeof *rows);
    }
}

static void another_capacity_keeps_the_newest(void **state) {
    (void)state;
    world *self = world_create((world_plan){
        .stack = STACK_IN_OBSERVATION, .owners = 1, .steps = 1, .replay = settings(200, true)});
    world_roll_out(self, 530);
    check_holdings(self, 196, 196); // less the latest observation, and the oldest one's frames
    move_to(self, settings(100, true));
    check_holdings(self, 96, 96);
    move_to(self, settings(300, false));
    world_roll_out(self, 50);
    check_holdings(self, 146, 146);
    assert_string_equal(self->warning, "");

    save(self);
    self->envs.stacked_frames = 0;
    world_replace_buffer(self, settings(300, false));
    SUCCEEDS(restore(self, &error));
    assert_int_equal(lope_replay_size(self->replay), 0);
    assert_non_null(strstr(self->warning, "starts empty, because the checkpoint's is laid out"));
    world_destroy(self);
}

static void a_link_that_leads_nowhere_is_refused(void **state) {
    (void)state;
    world *self =
        world_create((world_plan){.owners = 1, .steps = 1, .replay = settings(100, false)});
    world_roll_out(self, 10);
    word *slot = lope_bulk_change(self->state.bulks[0], 8); // its tag, `before` and `after`
    slot[2] = 3;
    save(self);
    slot[2] = 1;
    lope_error error;
    assert_int_equal(restore(self, &error), LOPE_INVALID);
    assert_non_null(strstr(error.message, "is damaged: its row 8 makes no sense"));
    check_holdings(self, 10, 10);
    world_destroy(self);
}

static int make_folder(void **state) {
    (void)state;
    folder = (lope_path){"/tmp/lope-replay-XXXXXX"};
    return mkdtemp(folder.text) == NULL;
}

static int remove_folder(void **state) {
    (void)state;
    lope_error error;
    return (int)lope_remove_tree(folder.text, &error);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_a_transition_that_happened),
        cmocka_unit_test(each_frame_is_stored_once),
        cmocka_unit_test(the_smallest_capacity_still_draws),
        cmocka_unit_test(draws_follow_the_priorities),
        cmocka_unit_test(a_restored_buffer_goes_on_as_the_saved_one),
        cmocka_unit_test(another_capacity_keeps_the_newest),
        cmocka_unit_test(a_link_that_leads_nowhere_is_refused),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
