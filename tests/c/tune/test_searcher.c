// Grid, random and TPE search. Every seed is fixed, so no outcome is a matter of luck.
#include "../assertions.h"

#include "tune/parzen.h"
#include "tune/searcher.h"

#include <stdlib.h>

enum {
    MOST_DIMENSIONS = 8,
    STARTUP = 10,
    SEEDS = 11
};

typedef double point[MOST_DIMENSIONS];
typedef double score_function(const double *at);

static const char mixed[] = "{\"a\": {\"choice\": [\"p\", \"q\", \"r\", \"s\", \"t\"]},"
                            " \"b\": {\"loguniform\": [1e-8, 1]},"
                            " \"c\": {\"quniform\": [-2, 3, 0.25]},"
                            " \"d\": {\"randint\": [-3, 17]},"
                            " \"e\": {\"uniform\": [-10, 30]}}";

// A count from 1 to 3, then three elements.
static const char layers[] = "{\"a\": {\"repeat\": {\"count\": {\"randint\": [1, 4]},"
                             " \"of\": {\"uniform\": [0, 1]}}}}";

static lope_space parse(const char *config) {
    json_t *tree = json_pack("{so}", "config", json_loads(config, 0, NULL));
    assert_non_null(tree);
    lope_space space = {0};
    SUCCEEDS(lope_space_parse(tree, &space, &error));
    json_decref(tree);
    assert_in_range(space.count, 0, MOST_DIMENSIONS);
    return space;
}

static lope_searcher *create(lope_search_kind kind, const lope_space *space, uint64_t seed) {
    lope_search_config config = {kind, STARTUP, 24, NULL};
    lope_searcher *searcher;
    SUCCEEDS(lope_searcher_create(&config, space, seed, &searcher, &error));
    return searcher;
}

static void suggest(lope_searcher *searcher, int number, double *at) {
    memset(at, 0, sizeof(point));
    SUCCEEDS(lope_searcher_suggest(searcher, number, at, &error));
}

// The points of a whole search, for the caller to free.
static point *search(lope_search_kind kind, const char *config, score_function *score, int trials,
                     uint64_t seed) {
    lope_space space = parse(config);
    lope_searcher *searcher = create(kind, &space, seed);
    point *points = calloc((size_t)trials, sizeof *points);
    assert_non_null(points);
    for (int i = 0; i < trials; i++) {
        suggest(searcher, i, points[i]);
        SUCCEEDS(lope_searcher_observe(searcher, points[i], score(points[i]), &error));
    }
    lope_searcher_destroy(searcher);
    lope_space_release(&space);
    return points;
}

static double constant(const double *at) {
    (void)at;
    return 1;
}

static double squared(double x) {
    return x * x;
}

// Pearson's statistic must lie within four deviations of its mean.
static void assert_even(const int *counts, int cells) {
    double total = 0, statistic = 0;
    for (int i = 0; i < cells; i++)
        total += counts[i];
    for (int i = 0; i < cells; i++)
        statistic += squared(counts[i] - total / cells) / (total / cells);
    assert_near(statistic, cells - 1, 4 * sqrt(2.0 * (cells - 1)));
}

static void the_first_grid_changes_fastest_and_each_pass_draws_afresh(void **state) {
    (void)state;
    const char *config = "{\"a\": {\"grid_search\": [1, 2]}, \"b\": {\"uniform\": [0, 1]},"
                         " \"c\": {\"grid_search\": [1, 2, 3]}}";
    const int order[6][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {0, 2}, {1, 2}};
    for (lope_search_kind kind = LOPE_SEARCH_RANDOM; kind <= LOPE_SEARCH_TPE; kind++) {
        point *points = search(kind, config, constant, 36, 1);
        for (int i = 0; i < 36; i++) {
            assert_true(points[i][0] == order[i % 6][0] && points[i][2] == order[i % 6][1]);
            for (int earlier = 0; earlier < i; earlier++)
                assert_true(points[i][1] != points[earlier][1]);
        }
        free(points);
    }
}

static const int mixed_cells[] = {5, 8, 21, 20, 10};

// Which of its equally likely cells a coordinate of `mixed` is in. It must be a legal value.
static int cell_of(const double *at, int dimension) {
    const double cells[] = {at[0], floor(log10(at[1]) + 8), (at[2] + 2) * 4, at[3] + 3,
                            floor((at[4] + 10) / 4)};
    double cell = cells[dimension];
    assert_true(cell == floor(cell) && cell >= 0 && cell < mixed_cells[dimension]);
    return (int)cell;
}

static void random_coordinates_follow_their_distributions_independently(void **state) {
    (void)state;
    const int trials = 20000;
    point *points = search(LOPE_SEARCH_RANDOM, mixed, constant, trials, 2);
    for (int first = 0; first < 5; first++) {
        int second = (first + 1) % 5, alone[21] = {0}, pairs[441] = {0}, in_turn[441] = {0};
        for (int i = 0; i < trials; i++) {
            int cell = cell_of(points[i], first);
            alone[cell]++;
            pairs[cell * mixed_cells[second] + cell_of(points[i], second)]++;
            if (i % 2 == 1)
                in_turn[cell * mixed_cells[first] + cell_of(points[i - 1], first)]++;
        }
        assert_even(alone, mixed_cells[first]);
        assert_even(pairs, mixed_cells[first] * mixed_cells[second]);
        assert_even(in_turn, mixed_cells[first] * mixed_cells[first]);
    }
    free(points);
}

static void a_random_point_follows_from_the_seed_and_its_number(void **state) {
    (void)state;
    const uint64_t seed = 3, others[] = {4, seed + (UINT64_C(1) << 40)};
    point *points = search(LOPE_SEARCH_RANDOM, mixed, constant, 30, seed), at;
    lope_space space = parse(mixed);
    lope_searcher *searcher = create(LOPE_SEARCH_RANDOM, &space, seed);
    for (int i = 29; i >= 0; i--) {
        suggest(searcher, i, at);
        assert_memory_equal(at, points[i], sizeof at);
    }
    lope_searcher_destroy(searcher);
    for (size_t i = 0; i < LOPE_COUNT(others); i++) {
        searcher = create(LOPE_SEARCH_RANDOM, &space, others[i]);
        suggest(searcher, 0, at);
        assert_true(at[4] != points[0][4]);
        lope_searcher_destroy(searcher);
    }
    lope_space_release(&space);
    free(points);
}

// Both scores have a highest value of 0.
static double mixed_score(const double *at) {
    return -(at[0] != 3) - squared((log10(at[1]) + 6) / 2) - squared(at[2] - 2.75) -
           squared((at[3] - 4) / 5) - squared((at[4] - 1) / 10);
}

static double layers_score(const double *at) {
    if (at[0] < 3)
        return -1.5 + at[0] / 4 - squared(at[1] - 0.2);
    return -squared(at[1] - 0.2) - squared(at[2] - 0.9) - squared(at[3] - 0.5);
}

static void only_active_dimensions_have_coordinates(void **state) {
    (void)state;
    for (lope_search_kind kind = LOPE_SEARCH_RANDOM; kind <= LOPE_SEARCH_TPE; kind++) {
        point *points = search(kind, layers, constant, 150, 5);
        bool lengths[4] = {false};
        for (int i = STARTUP; i < 150; i++) {
            double length = points[i][0];
            assert_true(length == 1 || length == 2 || length == 3);
            lengths[(int)length] = true;
            for (int element = 1; element <= 3; element++) {
                double value = points[i][element];
                assert_true(element <= length ? value >= 0 && value <= 1 : isnan(value));
            }
        }
        assert_true(lengths[1] && lengths[2] && lengths[3]);
        free(points);
    }
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_regret(lope_search_kind kind, const char *config, score_function *score) {
    double regrets[SEEDS];
    for (int seed = 0; seed < SEEDS; seed++) {
        point *points = search(kind, config, score, 100, 100 + seed);
        regrets[seed] = INFINITY;
        for (int i = 0; i < 100; i++)
            regrets[seed] = fmin(regrets[seed], -score(points[i]));
        free(points);
    }
    qsort(regrets, SEEDS, sizeof *regrets, ascending);
    return regrets[SEEDS / 2];
}

static void tpe_has_a_tenth_of_the_regret_of_random_search(void **state) {
    (void)state;
    assert_near(median_regret(LOPE_SEARCH_TPE, mixed, mixed_score), 0,
                median_regret(LOPE_SEARCH_RANDOM, mixed, mixed_score) / 10);
    assert_near(median_regret(LOPE_SEARCH_TPE, layers, layers_score), 0,
                median_regret(LOPE_SEARCH_RANDOM, layers, layers_score) / 10);
}

static void tpe_starts_at_random_and_suggests_only_legal_values(void **state) {
    (void)state;
    point *points = search(LOPE_SEARCH_TPE, mixed, mixed_score, 200, 6);
    point *random = search(LOPE_SEARCH_RANDOM, mixed, mixed_score, STARTUP + 1, 6);
    assert_memory_equal(points, random, STARTUP * sizeof(point));
    assert_true(points[STARTUP][4] != random[STARTUP][4]);
    for (int i = 0; i < 200; i++) {
        for (int dimension = 0; dimension < 5; dimension++)
            cell_of(points[i], dimension);
    }
    free(points);
    free(random);
}

static double diverges_above_a_half(const double *at) {
    return at[0] > 0.5 ? NAN : -INFINITY;
}

static void tpe_ranks_nan_below_every_number(void **state) {
    (void)state;
    point *points =
        search(LOPE_SEARCH_TPE, "{\"a\": {\"uniform\": [0, 1]}}", diverges_above_a_half, 110, 7);
    int diverged = 0;
    for (int i = STARTUP; i < 110; i++)
        diverged += points[i][0] > 0.5;
    assert_in_range(diverged, 0, 20); // at random, 50
    free(points);
}

static double depends_on_the_grid(const double *at) {
    return -squared(at[1] - (at[0] == 0 ? 0.2 : 0.8));
}

static void tpe_suits_its_suggestion_to_the_grid_point(void **state) {
    (void)state;
    const char *config = "{\"a\": {\"grid_search\": [1, 2]}, \"b\": {\"uniform\": [0, 1]}}";
    lope_space space = parse(config);
    lope_searcher *searcher = create(LOPE_SEARCH_TPE, &space, 8);
    point *points = search(LOPE_SEARCH_RANDOM, config, constant, 200, 8), at;
    for (int i = 0; i < 200; i++)
        SUCCEEDS(
            lope_searcher_observe(searcher, points[i], depends_on_the_grid(points[i]), &error));
    int suited = 0;
    for (int i = 200; i < 300; i++) {
        suggest(searcher, i, at);
        suited += fabs(at[1] - (i % 2 == 0 ? 0.2 : 0.8)) < 0.1;
    }
    assert_in_range(suited, 60, 100); // with no regard to the grid, at most half
    free(points);
    lope_searcher_destroy(searcher);
    lope_space_release(&space);
}

static void tpe_keeps_trying_a_rival_to_the_best_trial(void **state) {
    (void)state;
    lope_space space = parse("{\"a\": {\"uniform\": [0, 1]}, \"b\": {\"uniform\": [0, 1]}}");
    lope_searcher *searcher = create(LOPE_SEARCH_TPE, &space, 12);
    // Far more than a tenth of the trials are in one heap, and all of those beat the rival.
    for (int i = 0; i < 40; i++)
        SUCCEEDS(lope_searcher_observe(searcher, (double[]){0.2 + i * 1e-4, 0.2}, 2, &error));
    SUCCEEDS(lope_searcher_observe(searcher, (double[]){0.8, 0.8}, 1, &error));
    for (int i = 0; i < 25; i++) {
        const double even[] = {0.1 + 0.2 * (i % 5), 0.1 + 0.2 * floor(i / 5.0)};
        SUCCEEDS(lope_searcher_observe(searcher, even, NAN, &error));
    }
    int near_the_rival = 0;
    for (int i = 100; i < 200; i++) {
        point at;
        suggest(searcher, i, at);
        near_the_rival += hypot(at[0] - 0.8, at[1] - 0.8) < 0.2;
    }
    assert_in_range(near_the_rival, 25, 60);
    lope_searcher_destroy(searcher);
    lope_space_release(&space);
}

static double with_ties_and_nans(const double *at) {
    return at[1] > 0.7 ? NAN : round(4 * layers_score(at));
}

static void the_same_scores_in_any_order_restore_tpe(void **state) {
    (void)state;
    const int trials = 602, told[] = {13, 101, 601}; // primes, so any stride visits all
    point *points = search(LOPE_SEARCH_TPE, layers, with_ties_and_nans, trials, 9), at;
    lope_space space = parse(layers);
    for (size_t i = 0; i < LOPE_COUNT(told); i++) {
        for (int stride = 1; stride < 12; stride += 5) {
            lope_searcher *searcher = create(LOPE_SEARCH_TPE, &space, 9);
            for (int k = 0; k < told[i]; k++) {
                const double *ended = points[k * stride % told[i]];
                SUCCEEDS(lope_searcher_observe(searcher, ended, with_ties_and_nans(ended), &error));
            }
            suggest(searcher, told[i] + 1, at); // a trial that runs beside it changes nothing
            assert_true(at[1] != points[told[i]][1]);
            suggest(searcher, told[i], at);
            assert_memory_equal(at, points[told[i]], sizeof at);
            lope_searcher_destroy(searcher);
        }
    }
    lope_space_release(&space);
    free(points);
}

static double always_nan(const double *at) {
    (void)at;
    return NAN;
}

static void tpe_copes_with_extreme_spaces_and_no_usable_score(void **state) {
    (void)state;
    const char *config = "{\"a\": {\"choice\": [7]}, \"b\": {\"loguniform\": [1e-300, 1e300]},"
                         " \"c\": {\"randint\": [5, 6]}, \"d\": {\"uniform\": [-8e307, 8e307]}}";
    score_function *scores[] = {constant, always_nan};
    for (size_t k = 0; k < LOPE_COUNT(scores); k++) {
        free(search(LOPE_SEARCH_TPE, "{}", scores[k], 20, 10));
        point *points = search(LOPE_SEARCH_TPE, config, scores[k], 40, 10);
        for (int i = 1; i < 40; i++) {
            assert_true(points[i][0] == 0 && points[i][2] == 5);
            assert_true(points[i][1] >= 1e-300 && points[i][1] <= 1e300);
            assert_true(fabs(points[i][3]) <= 8e307 && points[i][3] != points[i - 1][3]);
        }
        free(points);
    }
}

// The draws and the density are separate code, so each checks the other.
static void a_parzen_density_is_that_of_its_draws(void **state) {
    (void)state;
    enum {
        OPTIONS = 3,
        BINS = 10,
        SLICES = 50,
        DRAWS = 60000
    };
    lope_space space = parse("{\"a\": {\"choice\": [1, 2, 3]}, \"b\": {\"uniform\": [0, 1]}}");
    const double trials[][2] = {{0, 0.02}, {0, 0.3}, {2, 0.97}, {1, NAN}};
    const double weights[] = {3, 0.5, 1.5, 1}, total = 7; // with the prior's
    lope_parzen parzen = {0};
    assert_true(lope_parzen_allocate(&parzen, &space, LOPE_COUNT(trials)));
    lope_parzen_clear(&parzen);
    for (size_t i = 0; i < LOPE_COUNT(trials); i++)
        lope_parzen_add(&parzen, trials[i], weights[i]);
    lope_parzen_fit(&parzen, (size_t[]){40, 30}, 1);

    int counts[OPTIONS][BINS] = {{0}};
    lope_draws draws = {{11, 0}, 0};
    for (int i = 0; i < DRAWS; i++) {
        double at[2] = {0};
        lope_parzen_draw(&parzen, &draws, at);
        counts[(int)at[0]][(int)(at[1] * BINS)]++;
    }
    for (int option = 0; option < OPTIONS; option++) {
        for (int bin = 0; bin < BINS; bin++) {
            double expected = 0;
            for (int slice = 0; slice < SLICES; slice++) {
                double at[2] = {option, (bin + (slice + 0.5) / SLICES) / BINS};
                expected += exp(lope_parzen_log_density(&parzen, at));
            }
            expected *= DRAWS / (total * OPTIONS * BINS * SLICES);
            assert_near(counts[option][bin], expected, 4 * sqrt(expected));
        }
    }
    lope_parzen_release(&parzen);
    lope_space_release(&space);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_grid_changes_fastest_and_each_pass_draws_afresh),
        cmocka_unit_test(random_coordinates_follow_their_distributions_independently),
        cmocka_unit_test(a_random_point_follows_from_the_seed_and_its_number),
        cmocka_unit_test(only_active_dimensions_have_coordinates),
        cmocka_unit_test(tpe_has_a_tenth_of_the_regret_of_random_search),
        cmocka_unit_test(tpe_starts_at_random_and_suggests_only_legal_values),
        cmocka_unit_test(tpe_ranks_nan_below_every_number),
        cmocka_unit_test(tpe_suits_its_suggestion_to_the_grid_point),
        cmocka_unit_test(tpe_keeps_trying_a_rival_to_the_best_trial),
        cmocka_unit_test(the_same_scores_in_any_order_restore_tpe),
        cmocka_unit_test(tpe_copes_with_extreme_spaces_and_no_usable_score),
        cmocka_unit_test(a_parzen_density_is_that_of_its_draws),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
