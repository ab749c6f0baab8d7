// Each scheduler against worked cases, against a model that sorts everything afresh, and against a
// twin that is restored from its notes between every two calls.
#include "../assertions.h"
#include "base/text.h"
#include "tune/scheduler.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST = 40, // trials
    LONGEST = 32
};

static uint64_t chance;

static int below(int limit) {
    chance = chance * 6364136223846793005u + 1442695040888963407u;
    return (int)((chance >> 33) % (uint64_t)limit);
}

// With ties and NaNs.
static double some_score(void) {
    return below(8) == 0 ? NAN : (below(24) - 8) / 4.0;
}

// Every call goes to both schedulers, and they must agree. Only `steady` lives through the test.
typedef struct rig {
    lope_scheduler_config config;
    lope_scheduler *steady, *restored;
    int count;
    char *notes[MOST]; // as last given by lope_scheduler_next_changed
    bool left[MOST];
} rig;

static void restore(rig *self) {
    for (int trial = 0; self->restored && lope_scheduler_next_changed(self->restored, &trial);) {
        json_t *notes = lope_scheduler_notes(self->restored, trial);
        free(self->notes[trial]);
        assert_non_null(self->notes[trial] = json_dumps(notes, 0));
        json_decref(notes);
    }
    lope_scheduler_destroy(self->restored);
    SUCCEEDS(lope_scheduler_create(&self->config, 7, &self->restored, &error));
    for (int trial = 0; trial < self->count; trial++) {
        json_t *notes = self->notes[trial] ? json_loads(self->notes[trial], 0, NULL) : NULL;
        SUCCEEDS(lope_scheduler_add(self->restored, notes, &error));
        lope_scheduler_set_live(self->restored, trial, !self->left[trial]);
        json_decref(notes);
    }
}

static void begin(rig *self, lope_scheduler_config config, int count) {
    *self = (rig){.config = config, .count = count};
    SUCCEEDS(lope_scheduler_create(&self->config, 7, &self->steady, &error));
    for (int trial = 0; trial < count; trial++)
        SUCCEEDS(lope_scheduler_add(self->steady, NULL, &error));
    restore(self);
}

static void end(rig *self) {
    lope_scheduler_destroy(self->steady);
    lope_scheduler_destroy(self->restored);
    for (int trial = 0; trial < self->count; trial++)
        free(self->notes[trial]);
}

static lope_verdict report(rig *self, int trial, double time, double score) {
    lope_verdict verdict = LOPE_PAUSE, twin = LOPE_PAUSE;
    SUCCEEDS(lope_scheduler_report(self->steady, trial, time, score, &verdict, &error));
    SUCCEEDS(lope_scheduler_report(self->restored, trial, time, score, &twin, &error));
    assert_int_equal(verdict, twin);
    restore(self);
    return verdict;
}

static lope_verdict saved(rig *self, int trial, bool others_wait) {
    lope_verdict verdict = lope_scheduler_saved(self->steady, trial, others_wait);
    assert_int_equal(lope_scheduler_saved(self->restored, trial, others_wait), verdict);
    restore(self);
    return verdict;
}

static bool next_exploit(rig *self, int *trial, int *donor) {
    int twin[2] = {-1, -1};
    *trial = *donor = -1;
    bool found = lope_scheduler_next_exploit(self->steady, trial, donor);
    assert_int_equal(lope_scheduler_next_exploit(self->restored, twin, twin + 1), found);
    assert_true(twin[0] == *trial && twin[1] == *donor);
    restore(self);
    if (found) {
        json_t *none = json_object(), *mutated = lope_scheduler_explore(self->steady, *trial, none);
        json_t *again = lope_scheduler_explore(self->restored, *trial, none);
        assert_true(json_equal(mutated, again));
        json_decref(none);
        json_decref(mutated);
        json_decref(again);
    }
    return found;
}

static void set_live(rig *self, int trial, bool live) {
    self->left[trial] = !live;
    lope_scheduler_set_live(self->steady, trial, live);
    restore(self);
}

static double turn(const rig *self, int trial) {
    double found = lope_scheduler_turn(self->steady, trial);
    assert_true(lope_scheduler_turn(self->restored, trial) == found);
    return found;
}

static int rising(const void *first, const void *second) {
    double one = *(const double *)first, other = *(const double *)second;
    return (one > other) - (one < other);
}

static double percentile(double *values, int count, double fraction) {
    qsort(values, (size_t)count, sizeof *values, rising);
    double position = (count - 1) * fraction, under = values[(int)floor(position)];
    return under + (values[(int)ceil(position)] - under) * (position - floor(position));
}

static lope_scheduler_config asha(double grace, double factor, double max_t) {
    return (lope_scheduler_config){.kind = LOPE_SCHEDULER_ASHA,
                                   .grace_period = grace,
                                   .reduction_factor = factor,
                                   .max_t = max_t,
                                   .brackets = 1};
}

static lope_scheduler_config median(double grace, int least) {
    return (lope_scheduler_config){
        .kind = LOPE_SCHEDULER_MEDIAN, .grace_period = grace, .min_samples_required = least};
}

static json_t *mutations;

static lope_scheduler_config pbt(bool synch, double interval, double fraction) {
    return (lope_scheduler_config){.kind = LOPE_SCHEDULER_PBT,
                                   .synch = synch,
                                   .perturbation_interval = interval,
                                   .quantile_fraction = fraction,
                                   .mutations = mutations};
}

static void fifo_runs_trials_in_order_to_their_end(void **state) {
    (void)state;
    rig all;
    begin(&all, (lope_scheduler_config){.kind = LOPE_SCHEDULER_FIFO}, 2);
    assert_int_equal(report(&all, 0, 1e9, 1), LOPE_CONTINUE);
    assert_int_equal(report(&all, 1, 1e9, NAN), LOPE_CONTINUE);
    assert_true(turn(&all, 0) < turn(&all, 1) && isfinite(turn(&all, 1)));
    end(&all);
}

static void asha_follows_worked_cases(void **state) {
    (void)state;
    const struct {
        int trial, time;
        double score;
        lope_verdict verdict;
    } steps[] = {
        {5, 1, NAN, LOPE_CONTINUE}, // no real score is there yet
        {0, 1, 2, LOPE_CONTINUE},
        {1, 1, 4, LOPE_CONTINUE},
        {2, 1, 1, LOPE_STOP},
        {3, 1, 3, LOPE_CONTINUE},
        {4, 1, NAN, LOPE_STOP},
        {2, 1, 9, LOPE_STOP},      // restored before it had stopped
        {3, 1, -9, LOPE_CONTINUE}, // and after it had passed
        {0, 2, 5, LOPE_CONTINUE},
        {1, 5, 0, LOPE_CONTINUE}, // a jump to the rung at 4
        {1, 6, 0, LOPE_CONTINUE}, // never goes back to that at 2
        {3, 2, 5, LOPE_CONTINUE}, // a tie
        {0, 4, INFINITY, LOPE_CONTINUE},
        {3, 4, -INFINITY, LOPE_STOP},
        {0, 8, 9, LOPE_STOP},
    };
    rig all;
    begin(&all, asha(1, 2, 8), 6);
    for (size_t i = 0; i < LOPE_COUNT(steps); i++)
        if (report(&all, steps[i].trial, steps[i].time, steps[i].score) != steps[i].verdict)
            fail_msg("step %zu", i);
    end(&all);
}

static void asha_keeps_the_rung_at_max_t_for_a_larger_budget(void **state) {
    (void)state;
    rig all;
    begin(&all, asha(1, 3, 243), 2); // log(243) / log(3) is just short of 5
    assert_int_equal(report(&all, 0, 81, 1), LOPE_CONTINUE);
    assert_int_equal(report(&all, 1, 81, 1), LOPE_CONTINUE);
    assert_int_equal(report(&all, 0, 243, 5), LOPE_STOP);
    all.config.max_t = 1000;
    assert_int_equal(report(&all, 0, 244, 5), LOPE_CONTINUE);
    assert_int_equal(report(&all, 1, 242, 2), LOPE_CONTINUE);
    assert_int_equal(report(&all, 1, 243, 2), LOPE_STOP);
    end(&all);
}

static void asha_matches_a_model(void **state) {
    (void)state;
    for (int round = 0; round < 6; round++) {
        int grace = 1 + round % 2, factor = 2 + round % 3, counts[LONGEST] = {0};
        int times[MOST] = {0}, passed[MOST] = {0};
        double entries[LONGEST][MOST];
        rig all;
        begin(&all, asha(grace, factor, 27), MOST);
        for (int step = 0; step < 250; step++) {
            int trial = below(MOST), rung = 0;
            if (all.left[trial])
                continue;
            int time = times[trial] += 1 + below(4) * below(2);
            double score = some_score() + time;
            for (int at = grace; at <= time && at <= 27; at *= factor)
                rung = at;
            bool stops = time >= 27;
            if (rung > passed[trial]) {
                passed[trial] = rung;
                stops |= counts[rung] > 0 &&
                         !(score >= percentile(entries[rung], counts[rung], 1 - 1.0 / factor));
                if (!isnan(score))
                    entries[rung][counts[rung]++] = score;
            }
            assert_int_equal(report(&all, trial, time, score), stops ? LOPE_STOP : LOPE_CONTINUE);
            all.left[trial] = stops;
        }
        end(&all);
    }
}

// With scores that only fall, a trial stops at its bracket's first rung.
static void asha_weighs_brackets_by_their_rungs(void **state) {
    (void)state;
    lope_scheduler_config config = asha(1, 4, 100);
    config.brackets = 3;
    lope_scheduler *scheduler = NULL;
    SUCCEEDS(lope_scheduler_create(&config, 1, &scheduler, &error));
    int stopped_at[101] = {0};
    for (int trial = 0; trial < 10000; trial++) {
        SUCCEEDS(lope_scheduler_add(scheduler, NULL, &error));
        int time = 0;
        for (lope_verdict verdict = LOPE_CONTINUE; verdict == LOPE_CONTINUE;)
            SUCCEEDS(lope_scheduler_report(scheduler, trial, ++time, -trial, &verdict, &error));
        stopped_at[time]++;
    }
    double total = exp(4) + exp(3) + exp(2);
    assert_near(stopped_at[1], 10000 * exp(4) / total, 200);
    assert_near(stopped_at[4], 10000 * exp(3) / total, 200);
    assert_near(stopped_at[16], 10000 * exp(2) / total, 150);
    assert_int_equal(stopped_at[100], 3);
    lope_scheduler_destroy(scheduler);
}

static bool median_model_stops(double scores[][LONGEST + 1], const int *times, int trial, int grace,
                               int least) {
    int time = times[trial], count = 0;
    double means[MOST], best = NAN;
    for (int other = 0; other < MOST; other++) {
        double sum = 0, real = 0;
        for (int at = grace; other != trial && times[other] >= time && at <= time; at++) {
            sum += isnan(scores[other][at]) ? 0 : scores[other][at];
            real += !isnan(scores[other][at]);
        }
        if (real > 0)
            means[count++] = sum / real;
    }
    for (int at = 1; at <= time; at++)
        best = fmax(best, scores[trial][at]);
    return count >= least && (isnan(scores[trial][time]) || best < percentile(means, count, 0.5));
}

static void median_matches_a_model(void **state) {
    (void)state;
    for (int round = 0; round < 4; round++) {
        int grace = 1 + round, least = 1 + round % 3, times[MOST] = {0}, stopped = 0;
        double scores[MOST][LONGEST + 1];
        rig all;
        begin(&all, median(grace, least), 16);
        for (int step = 0; step < 500; step++) {
            int trial = below(16);
            if (all.left[trial] || times[trial] == LONGEST)
                continue;
            if (times[trial] > 0 && below(5) == 0) // as from a checkpoint
                assert_int_equal(report(&all, trial, 1 + below(times[trial]), 99), LOPE_CONTINUE);
            int time = ++times[trial];
            double score = below(25) ? below(1000000) * 1e-6 + trial % 5 * time * 0.02 : NAN;
            scores[trial][time] = score;
            bool stops = median_model_stops(scores, times, trial, grace, least);
            assert_int_equal(report(&all, trial, time, score), stops ? LOPE_STOP : LOPE_CONTINUE);
            all.left[trial] = stops;
            stopped += stops;
        }
        assert_true(stopped > 2);
        end(&all);
    }
}

static void median_compares_long_trials_that_report_at_other_times(void **state) {
    (void)state;
    rig all;
    begin(&all, median(0, 1), 2);
    for (int step = 1; step <= 1000; step++)
        assert_int_equal(report(&all, 0, 4000.0 * step, step), LOPE_CONTINUE);
    assert_true(strlen(all.notes[0]) < 2500);
    // The first trial's mean passes 300 at time 2.4e6.
    double time = 0;
    do
        time += 7001;
    while (report(&all, 1, time, 300) == LOPE_CONTINUE && time < 4e6);
    assert_true(time >= 2.4e6 && time <= 2.4e6 * 17 / 16 + 7001);
    end(&all);
}

static void pbt_replaces_a_quantile_by_tunes_count(void **state) {
    (void)state;
    const int replaced[] = {0, 0, 1, 1, 1, 2, 2, 2, 2, 3};
    for (int count = 1; count <= 9; count++) {
        rig all;
        begin(&all, pbt(true, 2, 0.25), count);
        for (int trial = 0; trial < count; trial++) {
            assert_int_equal(report(&all, trial, 1, 0), LOPE_CONTINUE);
            assert_int_equal(report(&all, trial, 2, trial), LOPE_SAVE);
            assert_int_equal(saved(&all, trial, true),
                             trial == count - 1 ? LOPE_CONTINUE : LOPE_PAUSE);
        }
        int exploits = 0;
        for (int trial = 0, donor = 0; next_exploit(&all, &trial, &donor); exploits++)
            assert_true(trial < replaced[count] && donor >= count - replaced[count]);
        assert_int_equal(exploits, replaced[count]);
        end(&all);
    }
}

static void pbt_draws_donors_evenly_and_afresh(void **state) {
    (void)state;
    rig all;
    begin(&all, pbt(false, 1, 0.5), 6);
    int given[6] = {0}, trial = 0, donor = 0;
    for (int other = 1; other < 6; other++) {
        report(&all, other, 1, other);
        assert_int_equal(saved(&all, other, true), LOPE_PAUSE);
    }
    assert_false(next_exploit(&all, &trial, &donor));
    for (int time = 1; time <= 300; time++) {
        report(&all, 0, time, NAN);
        assert_int_equal(saved(&all, 0, false), LOPE_PAUSE);
        assert_true(next_exploit(&all, &trial, &donor));
        given[donor]++;
    }
    for (int other = 1; other < 6; other++)
        assert_near(given[other], other >= 3 ? 100 : 0, other >= 3 ? 30 : 0);
    end(&all);
}

typedef struct member {
    int time, saved_at;
    double score;
    bool runs, has_score, is_clone, waits;
} member;

typedef struct model {
    rig all;
    member members[MOST];
    int round_end, exploits;
} model;

// The number of live trials with a score that rank below this one, or of them all for -1.
static int model_rank(const model *self, int trial) {
    int rank = 0;
    for (int i = 0; i < self->all.count; i++) {
        const member *other = &self->members[i], *one = &self->members[trial < 0 ? i : trial];
        double lead = (isnan(one->score) ? -99 : one->score) -
                      (isnan(other->score) ? -99 : other->score) +
                      (other->is_clone - one->is_clone) * 1e-3 + (trial - i) * 1e-6;
        rank += !self->all.left[i] && other->has_score && (trial < 0 || lead > 0);
    }
    return rank;
}

// Sets which trials are to be replaced, and which may give. `due` is the one that just saved, or
// -1.
static void model_decide(model *self, int due, bool *takes, bool *gives) {
    const lope_scheduler_config *config = &self->all.config;
    int live = 0, waiting = 0, latest = 0, ranked = model_rank(self, -1), donors = 0;
    int size = (int)fmin(ceil(ranked * config->quantile_fraction), floor(ranked / 2.0));
    for (int i = 0; i < self->all.count; i++) {
        const member *one = &self->members[i];
        if (self->all.left[i])
            continue;
        live++;
        waiting += one->waits;
        latest = one->saved_at > latest ? one->saved_at : latest;
        donors += gives[i] = one->has_score && !one->is_clone && !isnan(one->score) &&
                             model_rank(self, i) >= ranked - size;
    }
    bool round_ends = live > 0 && waiting == live;
    if (round_ends)
        self->round_end = (int)fmax(self->round_end + config->perturbation_interval, latest);
    for (int i = 0; i < self->all.count; i++) {
        takes[i] = (config->synch ? round_ends : i == due) && !self->all.left[i] && donors > 0 &&
                   model_rank(self, i) < size;
        self->members[i].waits &= !round_ends;
    }
}

static void model_event(model *self, int due) {
    bool takes[MOST] = {false}, gives[MOST] = {false}, others_wait = below(2);
    model_decide(self, due, takes, gives);
    if (due >= 0) {
        member *one = &self->members[due];
        one->runs = !(takes[due] || (self->all.config.synch ? one->waits : others_wait));
        assert_int_equal(saved(&self->all, due, others_wait),
                         one->runs ? LOPE_CONTINUE : LOPE_PAUSE);
    }
    bool any_live = false, any_may = false;
    for (int i = 0; i < self->all.count; i++) {
        any_live |= !self->all.left[i];
        any_may |= !self->all.left[i] && isfinite(turn(&self->all, i));
        assert_true(!takes[i] || isinf(turn(&self->all, i)));
    }
    assert_int_equal(any_may, any_live);
    for (int trial = 0, donor = 0; next_exploit(&self->all, &trial, &donor); self->exploits++) {
        assert_true(takes[trial] && gives[donor] && !self->members[trial].runs);
        takes[trial] = false;
        self->members[trial].score = self->members[donor].score;
        self->members[trial].is_clone = true;
    }
    for (int i = 0; i < self->all.count; i++) {
        const member *one = &self->members[i];
        assert_false(takes[i]);
        assert_true(self->all.left[i] ||
                    turn(&self->all, i) == (one->waits ? INFINITY : (double)one->saved_at));
    }
}

static void model_step(model *self, int trial) {
    const lope_scheduler_config *config = &self->all.config;
    member *one = &self->members[trial];
    if (below(self->all.left[trial] ? 4 : 30) == 0) { // it fails or finishes, or is taken up again
        set_live(&self->all, trial, self->all.left[trial]);
        one->runs = false;
        one->time = one->saved_at;
        model_event(self, -1);
    }
    if (self->all.left[trial] || one->waits)
        return;
    one->runs = true;
    one->time += below(12) ? 1 : 8;
    double score = some_score();
    bool is_due = config->synch ? one->time >= self->round_end
                                : one->time >= config->burn_in_period &&
                                      one->time - one->saved_at >= config->perturbation_interval;
    assert_int_equal(report(&self->all, trial, one->time, score),
                     is_due ? LOPE_SAVE : LOPE_CONTINUE);
    if (below(10) == 0) { // it is killed before it can save
        one->time = one->saved_at;
    } else if (is_due) {
        *one = (member){one->time, one->time, score, .has_score = true, .waits = config->synch};
        model_event(self, trial);
    }
}

static void pbt_matches_a_model(void **state) {
    (void)state;
    for (int round = 0; round < 16; round++) {
        lope_scheduler_config config = pbt(round % 2, 1 + round % 3, round % 8 < 4 ? 0.25 : 0.5);
        config.burn_in_period = round % 5;
        model self = {.round_end = (int)fmax(config.perturbation_interval, config.burn_in_period)};
        begin(&self.all, config, 3 + round / 2);
        for (int step = 0; step < 400; step++)
            model_step(&self, below(self.all.count));
        assert_true(self.exploits > 3);
        end(&self.all);
    }
}

static void an_exploit_lapses_if_its_donor_leaves(void **state) {
    (void)state;
    rig all;
    begin(&all, pbt(false, 1, 0.5), 2);
    for (int trial = 0; trial < 2; trial++) {
        report(&all, trial, 1, -trial);
        saved(&all, trial, false);
    }
    assert_true(isinf(turn(&all, 1)));
    set_live(&all, 0, false);
    assert_true(isfinite(turn(&all, 1)));
    int trial = 0, donor = 0;
    assert_false(next_exploit(&all, &trial, &donor));
    end(&all);
}

static void damaged_notes_are_refused(void **state) {
    (void)state;
    const struct {
        lope_scheduler_config config;
        const char *notes;
    } cases[] = {
        {asha(1, 2, 8), "{\"scores\": [1]}"},     {asha(1, 2, 8), "{\"scores\": [2, 0, 1, 0]}"},
        {asha(1, 2, 8), "{\"donor\": 1}"},        {median(1, 1), "{\"means\": [null, 1]}"},
        {median(1, 1), "{\"count\": -1}"},        {pbt(true, 1, 0.5), "{\"donor\": 0}"},
        {pbt(true, 1, 0.5), "{\"waits\": true}"}, {pbt(true, 1, 0.5), "[]"},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        lope_scheduler *scheduler = NULL;
        SUCCEEDS(lope_scheduler_create(&cases[i].config, 0, &scheduler, &error));
        json_t *notes = json_loads(cases[i].notes, 0, NULL);
        lope_error error;
        assert_int_equal(lope_scheduler_add(scheduler, notes, &error), LOPE_INVALID);
        assert_non_null(strstr(error.message, "trial 0"));
        json_decref(notes);
        lope_scheduler_destroy(scheduler);
    }
}

int main(void) {
    mutations = json_pack("{s{s[ii]}}", "x", "uniform", 0, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fifo_runs_trials_in_order_to_their_end),
        cmocka_unit_test(asha_follows_worked_cases),
        cmocka_unit_test(asha_keeps_the_rung_at_max_t_for_a_larger_budget),
        cmocka_unit_test(asha_matches_a_model),
        cmocka_unit_test(asha_weighs_brackets_by_their_rungs),
        cmocka_unit_test(median_matches_a_model),
        cmocka_unit_test(median_compares_long_trials_that_report_at_other_times),
        cmocka_unit_test(pbt_replaces_a_quantile_by_tunes_count),
        cmocka_unit_test(pbt_draws_donors_evenly_and_afresh),
        cmocka_unit_test(pbt_matches_a_model),
        cmocka_unit_test(an_exploit_lapses_if_its_donor_leaves),
        cmocka_unit_test(damaged_notes_are_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    json_decref(mutations);
    return failures;
}
