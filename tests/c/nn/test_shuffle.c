// The order in which PICK visits a batch.
#include "support.h"

#include "compute/cpu/cpu.h"

// A program that keeps the samples of one minibatch.
typedef struct shuffler {
    lope_program *program;
    lope_address key, kept;
    word minibatch;
} shuffler;

static shuffler record_shuffler(lope_program *program, word count, word minibatch, word key) {
    shuffler self = {program, put(program->device, &key, 1), 0, minibatch};
    lope_pick_op op = {.from = {LOPE_NONE, count}, .key = self.key, .minibatch = minibatch};
    while (1u << op.bits < count)
        op.bits++;
    lope_program_clear(program);
    lope_program_pass(program, minibatch);
    op.samples = lope_program_scratch(program, 1);
    LOPE_ADD_OP(program, LOPE_OP_PICK, pick, op);
    self.kept = record_kept(program, op.samples, 1, minibatch);
    return self;
}

static void take(const shuffler *self, word step, word *samples) {
    SUCCEEDS(lope_program_run(self->program, step, 1, &error));
    SUCCEEDS(lope_device_read(self->program->device, self->kept, samples, self->minibatch, &error));
}

static void assert_permutation(const word *samples, word count) {
    bool *seen = calloc(count, sizeof *seen);
    assert_non_null(seen);
    word different = 0;
    for (word i = 0; i < count; i++) {
        different += samples[i] < count && !seen[samples[i]];
        seen[samples[i] % count] = true;
    }
    free(seen);
    assert_int_equal(different, count);
}

enum {
    EPOCHS = 3,
    LARGEST = 65537
};

// Minibatches are laid end to end, so some lie across two epochs.
static void check_epochs(lope_program *program, word count, word minibatch, word first_epoch) {
    static word samples[(EPOCHS + 1) * LARGEST];
    shuffler self = record_shuffler(program, count, minibatch, 0xFFFFFFFEu * count);
    word first_step = (word)((uint64_t)first_epoch * count / minibatch);
    for (word step = 0; step * minibatch < EPOCHS * count; step++)
        take(&self, first_step + step, samples + (size_t)step * minibatch);
    for (size_t epoch = 0; epoch < EPOCHS; epoch++)
        assert_permutation(samples + epoch * count, count);
}

static void check_permutations(lope_program *program) {
    static const word larger[] = {255, 256, 257, 1000, 4000, 4096, 4097, 65535, LARGEST};
    for (word count = 1; count <= 130; count++)
        check_epochs(program, count, count - count / 3, 0);
    for (size_t i = 0; i < LOPE_COUNT(larger); i++)
        check_epochs(program, larger[i], 128, 0);
    check_epochs(program, 4000, 128, 128 * 20000); // after 2^33 samples
}

static void every_epoch_takes_every_sample_once(void **state) {
    (void)state;
    on_each_instruction_set(check_permutations);
}

static word agreements(const word *first, const word *second, word count) {
    word same = 0;
    for (word i = 0; i < count; i++)
        same += first[i] == second[i];
    return same;
}

// Two random orders agree in one place on average, and in 12 about once in a billion times.
static void check_differences(lope_program *program) {
    enum {
        COUNT = 1000,
        ORDERS = 40
    };
    static word orders[ORDERS + 1][COUNT];
    for (word i = 0; i < COUNT; i++)
        orders[ORDERS][i] = i;
    for (word order = 0; order < ORDERS; order++) {
        shuffler self = record_shuffler(program, COUNT, COUNT, order / 10 * 0x9E3779B9u);
        take(&self, order % 10, orders[order]);
    }
    for (word order = 1; order <= ORDERS; order++)
        for (word other = 0; other < order; other++)
            assert_in_range(agreements(orders[order], orders[other], COUNT), 0, 11);
}

static void epochs_and_keys_give_unrelated_orders(void **state) {
    (void)state;
    on_each_instruction_set(check_differences);
}

enum {
    BANDS = 16
};

// Each table counts pairs of numbers by their bands: by their high digits, or by their low ones.
typedef struct tables {
    word places[2][BANDS * BANDS];     // a position and its sample
    word neighbours[2][BANDS * BANDS]; // a sample and the next
    word gaps[4096];                   // the distance between those
} tables;

static void count_pair(word counts[2][BANDS * BANDS], word first, word second, word count) {
    counts[0][first * BANDS / count * BANDS + second * BANDS / count]++;
    counts[1][first % BANDS * BANDS + second % BANDS]++;
}

static void check_uniformity(lope_program *program, word count) {
    static word samples[4096];
    tables seen = {0};
    shuffler self = record_shuffler(program, count, count, 777);
    for (word epoch = 0; epoch < 1000000 / count; epoch++) {
        take(&self, epoch, samples);
        for (word i = 0; i < count; i++)
            count_pair(seen.places, i, samples[i], count);
        for (word i = 1; i < count; i++) {
            count_pair(seen.neighbours, samples[i - 1], samples[i], count);
            seen.gaps[(samples[i] + count - samples[i - 1]) % count]++;
        }
    }
    // A sample is never its own neighbour, and a permutation fixes the totals of rows and columns.
    double band = (double)count / BANDS, pairs[BANDS * BANDS], freedom = (BANDS - 1) * (BANDS - 1);
    for (int cell = 0; cell < BANDS * BANDS; cell++)
        pairs[cell] = band * (band - (cell / BANDS == cell % BANDS)) / (count * (count - 1.0));
    for (int digits = 0; digits < 2; digits++) {
        assert_chi_square("places", seen.places[digits], NULL, LOPE_COUNT(pairs), freedom);
        assert_chi_square("neighbours", seen.neighbours[digits], pairs, LOPE_COUNT(pairs), freedom);
    }
    assert_chi_square("gaps", seen.gaps + 1, NULL, count - 1, count - 2);
}

// With so few bits the orders are not quite equally likely, but nothing is rare or common.
static void check_small_batch(lope_program *program, word count) {
    enum {
        MOST = 32,
        EXPECTED = 1500
    };
    word samples[MOST], places[MOST][MOST] = {{0}}, neighbours[MOST][MOST] = {{0}};
    shuffler self = record_shuffler(program, count, count, 777);
    for (word epoch = 0; epoch < EXPECTED * count; epoch++) {
        take(&self, epoch, samples);
        for (word i = 0; i < count; i++)
            places[i][samples[i]]++;
        for (word i = 1; i < count; i++)
            neighbours[samples[i - 1]][samples[i]]++;
    }
    for (word first = 0; first < count; first++) {
        for (word second = 0; second < count; second++) {
            assert_near(places[first][second], EXPECTED, 0.15 * EXPECTED);
            if (first != second)
                assert_near(neighbours[first][second], EXPECTED, 0.4 * EXPECTED);
        }
    }
}

static void places_and_neighbours_are_uniform(void **state) {
    (void)state;
    static const word small[] = {2, 3, 4, 7, 8, 16, 17, 32}, large[] = {512, 528, 1024, 4000, 4096};
    lope_program program = {0};
    SUCCEEDS(lope_cpu_open(NULL, 1, &program.device, &error));
    for (size_t i = 0; i < LOPE_COUNT(small); i++)
        check_small_batch(&program, small[i]);
    for (size_t i = 0; i < LOPE_COUNT(large); i++)
        check_uniformity(&program, large[i]);
    lope_program_release(&program);
    lope_device_close(program.device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_epoch_takes_every_sample_once),
        cmocka_unit_test(epochs_and_keys_give_unrelated_orders),
        cmocka_unit_test(places_and_neighbours_are_uniform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
