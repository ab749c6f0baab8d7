// Episodes on their way through the device's ring into the window, against a list of them all.
#include "../assertions.h"
#include "algo/episodes.h"
#include "compute/cpu/cpu.h"

enum {
    SAMPLES = 600,
    MOST_EPISODES = 8 * SAMPLES
};

// Episode n, counted from 1, has length n and return -n.
typedef struct history {
    lope_program program;
    lope_batch batch;
    lope_episode_window window;
    word episodes;
} history;

// One batch, in which an episode ends at every `gap`th sample. A list leaves out the odd ones.
static void gather(history *self, word samples, word gap, bool listed) {
    float returns[2 * SAMPLES];
    word lengths[2 * SAMPLES], list[SAMPLES];
    for (word sample = 0; sample < 2 * SAMPLES; sample++) {
        returns[sample] = NAN;
        lengths[sample] = MOST_EPISODES;
    }
    for (word i = 0; i < samples; i++) {
        list[i] = listed ? 2 * i : i;
        lengths[list[i]] = (i + 1) % gap == 0 ? ++self->episodes : 0;
        returns[list[i]] = -(float)lengths[list[i]];
    }
    lope_device *device = self->program.device;
    lope_batch *batch = &self->batch;
    SUCCEEDS(
        lope_device_write(device, batch->episode_returns, returns, LOPE_COUNT(returns), &error));
    SUCCEEDS(
        lope_device_write(device, batch->episode_lengths, lengths, LOPE_COUNT(lengths), &error));
    SUCCEEDS(lope_device_write(device, batch->list, list, samples, &error));
    batch->samples = (lope_selection){listed ? batch->list : LOPE_NONE, samples};
    lope_program_clear(&self->program);
    lope_window_record(&self->window, &self->program, batch);
    SUCCEEDS(lope_program_run(&self->program, 0, 1, &error));
}

static void assert_newest_come_last(history *self) {
    const lope_episode_window *window = &self->window;
    SUCCEEDS(lope_window_take(&self->window, self->program.device, &error));
    assert_int_equal(window->lifetime, self->episodes);
    for (word place = 0; place < window->op.capacity; place++) {
        word age = window->op.capacity - 1 - place;
        word expected = age < self->episodes ? self->episodes - age : 0;
        assert_int_equal(window->lengths[place], expected);
        assert_near(window->returns[place], -(double)expected, 0);
    }
}

static void check_window(word capacity, bool listed) {
    history self = {0};
    lope_state state = {0};
    SUCCEEDS(lope_cpu_open(NULL, 1, &self.program.device, &error));
    lope_device *device = self.program.device;
    SUCCEEDS(lope_window_create(&self.window, device, capacity, NULL, &state, &error));
    self.batch.episode_returns = lope_device_reserve(device, (size_t)2 * SAMPLES);
    self.batch.episode_lengths = lope_device_reserve(device, (size_t)2 * SAMPLES);
    self.batch.list = lope_device_reserve(device, SAMPLES);

    // An iteration is up to three batchs, each of {samples, gap}.
    static const word iterations[][3][2] = {{{50, 99}},                    // no episode
                                            {{1, 1}},                      // one
                                            {{30, 10}, {9, 99}, {40, 20}}, // a few
                                            {{7, 1}},       // as many as one of the windows holds
                                            {{SAMPLES, 6}}, // and another
                                            {{SAMPLES, 1}}, // round and round
                                            {{300, 5}, {299, 4}, {20, 3}}, // round, between batchs
                                            {{50, 99}},                    // none, after a wrap
                                            {{SAMPLES, 1}, {SAMPLES, 250}}}; // a few, after a wrap
    for (size_t i = 0; i < LOPE_COUNT(iterations); i++) {
        for (int j = 0; j < 3 && iterations[i][j][0] > 0; j++)
            gather(&self, iterations[i][j][0], iterations[i][j][1], listed);
        assert_newest_come_last(&self);
    }
    lope_state_release(&state);
    lope_window_release(&self.window);
    lope_program_release(&self.program);
    lope_device_close(device);
}

static void the_window_holds_the_newest_episodes_in_order(void **state) {
    (void)state;
    static const word capacities[] = {1, 2, 7, 100, 1000, 5000};
    for (size_t i = 0; i < LOPE_COUNT(capacities); i++) {
        check_window(capacities[i], false);
        check_window(capacities[i], true);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_holds_the_newest_episodes_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
