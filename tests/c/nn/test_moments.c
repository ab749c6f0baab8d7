// Means and variances, against two-pass sums in double precision.
#include "support.h"

#include "nn/moments.h"

#include <float.h>

enum {
    MOST_COLUMNS = 70,
    MOST_VALUES = 300000
};

static float table[MOST_VALUES];

// Columns differ, and some lie so far from zero that a sum of squares would lose their spread.
static void draw_table(uint64_t *seed, float *values, word count, word columns, double drift) {
    static const double offsets[] = {1e4, 0, -3e5, 1}, spreads[] = {1, 1e-3, 20, 1e4};
    assert_true(values + (size_t)count * columns <= table + MOST_VALUES);
    for (word i = 0; i < count * columns; i++) {
        word kind = i % columns % LOPE_COUNT(offsets);
        values[i] = (float)(offsets[kind] + spreads[kind] * (drift + uniform(seed, -1, 1)));
    }
}

// Against every `gap`th of the table's first samples. `merges` is how often the mean was rounded.
static void assert_moments(lope_device *device, const lope_moments *moments, word count, word gap,
                           word merges) {
    word columns = moments->columns;
    float found[LOPE_MOMENT_ARRAYS * MOST_COLUMNS];
    SUCCEEDS(lope_device_read(device, moments->address, found, (size_t)LOPE_MOMENT_ARRAYS * columns,
                              &error));
    for (word column = 0; column < columns; column++) {
        double mean = 0, variance = 0;
        for (size_t i = 0; i < count; i++)
            mean += table[i * gap * columns + column] / (double)count;
        for (size_t i = 0; i < count; i++)
            variance += pow(table[i * gap * columns + column] - mean, 2) / count;
        // Means are held in single precision, which is all that may blur the result.
        double blur = FLT_EPSILON * (fabs(mean) + 4 * sqrt(variance)) * sqrt(merges);
        assert_near(found[LOPE_MOMENT_MEAN * columns + column], mean, blur);
        double found_variance = found[LOPE_MOMENT_VARIANCE * columns + column];
        assert_near(found_variance, variance, 2e-6 * variance + blur * sqrt(variance));
        assert_near(found[LOPE_MOMENT_SCALE * columns + column] * sqrt(found_variance + 1e-8), 1,
                    3e-7);
        assert_near(found[LOPE_MOMENT_COUNT * columns + column], count, 0);
    }
}

static void measure(lope_program *program, const lope_moments *moments, const float *values,
                    word rows, lope_selection over) {
    lope_address address = put(program->device, values, (size_t)rows * moments->columns);
    lope_program_clear(program);
    lope_moments_record(program, moments, &address, 1, over);
    SUCCEEDS(lope_program_run(program, 0, 1, &error));
}

static void check_batches(lope_program *program) {
    static const word shapes[][2] = {{1, 4},    {2, 4},     {3, 1},    {17, 5},    {288, 4},
                                     {4001, 1}, {2000, 70}, {4096, 7}, {300000, 1}};
    uint64_t seed = 1;
    for (size_t i = 0; i < LOPE_COUNT(shapes); i++) {
        word count = shapes[i][0], columns = shapes[i][1];
        lope_moments moments = lope_moments_reserve(program->device, columns, false);
        for (int batch = 0; batch < 2; batch++) { // the second owes nothing to the first
            draw_table(&seed, table, count, columns, 3 * batch);
            measure(program, &moments, table, count, (lope_selection){LOPE_NONE, count});
            assert_moments(program->device, &moments, count, 1, 1);
        }
    }
}

static void a_batch_has_its_own_mean_and_variance(void **state) {
    (void)state;
    on_each_instruction_set(check_batches);
}

static void check_list(lope_program *program) {
    enum {
        COUNT = 333,
        COLUMNS = 5
    };
    uint64_t seed = 2;
    word list[COUNT];
    draw_table(&seed, table, 2 * COUNT, COLUMNS, 0);
    for (word i = 0; i < COUNT; i++) {
        list[i] = 2 * i;
        table[(2 * i + 1) * COLUMNS + i % COLUMNS] = NAN;
    }
    lope_moments moments = lope_moments_reserve(program->device, COLUMNS, false);
    measure(program, &moments, table, 2 * COUNT,
            (lope_selection){put(program->device, list, COUNT), COUNT});
    assert_moments(program->device, &moments, COUNT, 2, 1);
}

static void only_listed_samples_count(void **state) {
    (void)state;
    on_each_instruction_set(check_list);
}

static void check_running(lope_program *program) {
    enum {
        COLUMNS = 6
    };
    static const word counts[] = {1, 1, 500, 3, 4000, 64, 1, 1000, 129, 2048};
    lope_moments moments = lope_moments_reserve(program->device, COLUMNS, true);
    SUCCEEDS(lope_moments_initialise(&moments, program->device, &error));
    float start[LOPE_MOMENT_ARRAYS][COLUMNS];
    SUCCEEDS(lope_device_read(program->device, moments.address, start, sizeof start / sizeof(word),
                              &error));
    for (int column = 0; column < COLUMNS; column++)
        assert_true(start[LOPE_MOMENT_MEAN][column] == 0 && start[LOPE_MOMENT_SCALE][column] == 1);

    uint64_t seed = 3;
    for (word batch = 0, total = 0; batch < LOPE_COUNT(counts); batch++) {
        float *values = table + (size_t)total * COLUMNS;
        draw_table(&seed, values, counts[batch], COLUMNS, batch % 3);
        measure(program, &moments, values, counts[batch],
                (lope_selection){LOPE_NONE, counts[batch]});
        total += counts[batch];
        assert_moments(program->device, &moments, total, 1, batch + 1);
    }
}

static void running_moments_are_those_of_everything_seen(void **state) {
    (void)state;
    on_each_instruction_set(check_running);
}

static void check_constant_and_nan(lope_program *program) {
    enum {
        COUNT = 100
    };
    float values[COUNT][2], found[LOPE_MOMENT_ARRAYS][2];
    lope_moments moments = lope_moments_reserve(program->device, 2, false);
    for (int spoilt = 0; spoilt < COUNT; spoilt += 33) {
        for (int i = 0; i < COUNT; i++) {
            values[i][0] = 1234.567f;
            values[i][1] = i == spoilt ? NAN : 1;
        }
        measure(program, &moments, values[0], COUNT, (lope_selection){LOPE_NONE, COUNT});
        SUCCEEDS(lope_device_read(program->device, moments.address, found,
                                  sizeof found / sizeof(word), &error));
        assert_near(found[LOPE_MOMENT_MEAN][0], 1234.567f, 0);
        assert_near(found[LOPE_MOMENT_VARIANCE][0], 0, 0);
        assert_true(isnan(found[LOPE_MOMENT_MEAN][1]) && isnan(found[LOPE_MOMENT_VARIANCE][1]));
    }
}

static void a_constant_has_no_variance_and_a_nan_shows_in_its_own_column(void **state) {
    (void)state;
    on_each_instruction_set(check_constant_and_nan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_has_its_own_mean_and_variance),
        cmocka_unit_test(only_listed_samples_count),
        cmocka_unit_test(running_moments_are_those_of_everything_seen),
        cmocka_unit_test(a_constant_has_no_variance_and_a_nan_shows_in_its_own_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
