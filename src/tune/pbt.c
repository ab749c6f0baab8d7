// Population-based training (Jaderberg et al., 2017). A trial that is due saves its state, and only
// then does its score count, so a kill in between loses nothing: the trial is still due.
#include "base/memory.h"
#include "tune/explore.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct pbt_trial {
    double due_time, due_score; // of the report that it is saving; the time is NAN if none
    double time, score;         // when it last saved
    bool has_score;
    bool has_state;   // what it last saved is what earned its score: it has not been replaced since
    bool waits;       // for the others to reach the end of the round
    double round_end; // the population's, when it last ended a round
    int donor;        // of an exploit that is decided and not yet given out, or -1
    int exploits;
    bool live; // not in its notes
} pbt_trial;

typedef struct population {
    int *ranking; // the live trials that have a score, from the worst
    size_t ranked, capacity;
    int live, waiting;  // trials; those that wait are live
    int first_replaced; // no trial before this has a donor
    double round_end;   // 0 in the first round
} population;

static pbt_trial *trial_at(const lope_scheduler *scheduler, int trial) {
    return (pbt_trial *)scheduler->trials + trial;
}

// A clone ranks just below its donor.
static bool ranks_below(const lope_scheduler *scheduler, int first, int second) {
    const pbt_trial *one = trial_at(scheduler, first), *other = trial_at(scheduler, second);
    double score = fmax(one->score, -INFINITY), other_score = fmax(other->score, -INFINITY);
    if (score != other_score)
        return score < other_score;
    return one->has_state != other->has_state ? other->has_state : first < second;
}

static size_t rank_of(const lope_scheduler *scheduler, int trial) {
    const population *all = scheduler->shared;
    size_t low = 0, high = all->ranked;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranks_below(scheduler, all->ranking[middle], trial))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Puts a trial into the population's counts and ranking (+1), or takes it out (-1) to change it.
static void count_in(lope_scheduler *scheduler, int trial, int sign) {
    population *all = scheduler->shared;
    const pbt_trial *self = trial_at(scheduler, trial);
    if (!self->live)
        return;
    all->live += sign;
    all->waiting += sign * self->waits;
    if (!self->has_score)
        return;
    size_t rank = rank_of(scheduler, trial);
    int *place = &all->ranking[rank];
    if (sign < 0) {
        memmove(place, place + 1, (--all->ranked - rank) * sizeof *place);
    } else {
        memmove(place + 1, place, (all->ranked++ - rank) * sizeof *place);
        *place = trial;
    }
}

static lope_status add(lope_scheduler *scheduler, int trial, json_t *notes) {
    population *all = scheduler->shared;
    pbt_trial *self = trial_at(scheduler, trial);
    if (!lope_make_room(&all->ranking, &all->capacity, (size_t)trial + 1, sizeof(int)))
        return LOPE_MEMORY;
    json_t *due_time = NULL, *due_score = NULL, *score = NULL;
    int has_score = 0, has_state = 0, waits = 0;
    self->donor = -1;
    if (notes &&
        json_unpack(notes, "{s?o s?o s?F s?o s?b s?b s?b s?F s?i s?i !}", "due_time", &due_time,
                    "due_score", &due_score, "time", &self->time, "score", &score, "has_score",
                    &has_score, "has_state", &has_state, "waits", &waits, "round_end",
                    &self->round_end, "donor", &self->donor, "exploits", &self->exploits) != 0)
        return LOPE_INVALID;
    if (self->donor == trial || self->exploits == INT_MAX || (waits && !has_score))
        return LOPE_INVALID;
    self->due_time = lope_noted_number(due_time);
    self->due_score = lope_noted_number(due_score);
    self->score = lope_noted_number(score);
    self->has_score = has_score;
    self->has_state = has_state;
    self->waits = waits && scheduler->config->synch;
    self->live = true;
    all->round_end = fmax(all->round_end, self->round_end);
    count_in(scheduler, trial, +1);
    return LOPE_OK;
}

static json_t *notes(const lope_scheduler *scheduler, int trial) {
    const pbt_trial *self = trial_at(scheduler, trial);
    return json_pack("{so so sf so sb sb sb sf si si}", "due_time", lope_note_of(self->due_time),
                     "due_score", lope_note_of(self->due_score), "time", self->time, "score",
                     lope_note_of(self->score), "has_score", self->has_score, "has_state",
                     self->has_state, "waits", self->waits, "round_end", self->round_end, "donor",
                     self->donor, "exploits", self->exploits);
}

static void set_live(lope_scheduler *scheduler, int trial, bool live) {
    count_in(scheduler, trial, -1);
    trial_at(scheduler, trial)->live = live;
    count_in(scheduler, trial, +1);
}

// How many trials are replaced, and how many give.
static size_t quantile_size(const lope_scheduler *scheduler) {
    size_t ranked = ((const population *)scheduler->shared)->ranked;
    size_t size = (size_t)ceil((double)ranked * scheduler->config->quantile_fraction - 1e-9);
    return size < ranked / 2 ? size : ranked / 2;
}

static bool can_give(const lope_scheduler *scheduler, int trial) {
    const pbt_trial *self = trial_at(scheduler, trial);
    return self->live && self->has_state && !isnan(self->score);
}

// An exploit lapses if either trial leaves before it is given out.
static bool is_to_be_replaced(const lope_scheduler *scheduler, int trial) {
    const pbt_trial *self = trial_at(scheduler, trial);
    return self->live && self->donor >= 0 && self->donor < scheduler->count &&
           can_give(scheduler, self->donor);
}

// Uniformly, from those of the top quantile that can give.
static void choose_donor(lope_scheduler *scheduler, int trial) {
    population *all = scheduler->shared;
    pbt_trial *self = trial_at(scheduler, trial);
    size_t size = quantile_size(scheduler);
    const int *top = all->ranking + all->ranked - size;
    int able = 0;
    for (size_t i = 0; i < size; i++)
        able += can_give(scheduler, top[i]);
    lope_draws draws = lope_scheduler_draws(scheduler, LOPE_FOR_DONOR, trial, self->exploits);
    int passed_over = (int)(lope_draw(&draws) * able);
    self->donor = -1;
    for (size_t i = 0; i < size && self->donor < 0; i++)
        if (can_give(scheduler, top[i]) && passed_over-- == 0)
            self->donor = top[i];
    if (trial < all->first_replaced)
        all->first_replaced = trial;
}

static double round_end(const lope_scheduler *scheduler) {
    const lope_scheduler_config *config = scheduler->config;
    return fmax(((const population *)scheduler->shared)->round_end,
                fmax(config->perturbation_interval, config->burn_in_period));
}

static bool everyone_waits(const population *all) {
    return all->live > 0 && all->waiting == all->live;
}

static void end_round_if_whole(lope_scheduler *scheduler) {
    population *all = scheduler->shared;
    if (!everyone_waits(all))
        return;
    all->round_end = round_end(scheduler) + scheduler->config->perturbation_interval;
    for (size_t rank = 0; rank < all->ranked; rank++)
        all->round_end = fmax(all->round_end, trial_at(scheduler, all->ranking[rank])->time);
    for (size_t rank = 0; rank < quantile_size(scheduler); rank++)
        choose_donor(scheduler, all->ranking[rank]);
    for (int trial = 0; trial < scheduler->count; trial++) {
        pbt_trial *self = trial_at(scheduler, trial);
        if (!self->waits)
            continue;
        self->waits = false;
        self->round_end = all->round_end;
        lope_scheduler_mark_changed(scheduler, trial);
    }
    all->waiting = 0;
}

static bool report(lope_scheduler *scheduler, int trial, double time, double score,
                   lope_verdict *verdict) {
    const lope_scheduler_config *config = scheduler->config;
    pbt_trial *self = trial_at(scheduler, trial);
    end_round_if_whole(scheduler);
    bool is_due = config->synch ? time >= round_end(scheduler) && time > self->time
                                : time >= config->burn_in_period &&
                                      time - self->time >= config->perturbation_interval;
    if (!is_due)
        return true;
    self->due_time = time;
    self->due_score = score;
    lope_scheduler_mark_changed(scheduler, trial);
    *verdict = LOPE_SAVE;
    return true;
}

static lope_verdict saved(lope_scheduler *scheduler, int trial, bool others_wait) {
    pbt_trial *self = trial_at(scheduler, trial);
    bool synch = scheduler->config->synch;
    if (!isnan(self->due_time)) {
        count_in(scheduler, trial, -1);
        self->time = self->due_time;
        self->score = self->due_score;
        self->due_time = self->due_score = NAN;
        self->has_score = self->has_state = true;
        self->waits = synch;
        count_in(scheduler, trial, +1);
        lope_scheduler_mark_changed(scheduler, trial);
        if (!synch && self->live && rank_of(scheduler, trial) < quantile_size(scheduler))
            choose_donor(scheduler, trial);
    }
    end_round_if_whole(scheduler);
    // In a round every trial has the same way to go, so giving up the worker would gain nothing.
    bool yields = synch ? self->waits : others_wait;
    return yields || is_to_be_replaced(scheduler, trial) ? LOPE_PAUSE : LOPE_CONTINUE;
}

static bool next_exploit(lope_scheduler *scheduler, int *trial, int *donor) {
    population *all = scheduler->shared;
    end_round_if_whole(scheduler);
    while (all->first_replaced < scheduler->count) {
        int next = all->first_replaced++;
        pbt_trial *self = trial_at(scheduler, next);
        if (self->donor < 0)
            continue;
        int chosen = is_to_be_replaced(scheduler, next) ? self->donor : -1;
        self->donor = -1;
        lope_scheduler_mark_changed(scheduler, next);
        if (chosen < 0)
            continue;
        count_in(scheduler, next, -1);
        self->score = trial_at(scheduler, chosen)->score;
        self->has_state = false;
        self->exploits++;
        count_in(scheduler, next, +1);
        *trial = next;
        *donor = chosen;
        return true;
    }
    return false;
}

static json_t *explore(const lope_scheduler *scheduler, int trial, const json_t *parameters) {
    int count = trial_at(scheduler, trial)->exploits;
    return lope_explore(scheduler->config, parameters,
                        lope_scheduler_draws(scheduler, LOPE_FOR_MUTATION, trial, count));
}

static double turn(const lope_scheduler *scheduler, int trial) {
    const population *all = scheduler->shared;
    const pbt_trial *self = trial_at(scheduler, trial);
    // If the last one that was awaited has left, the round ends at the next event. The best trial
    // will not be replaced then, so it need not wait for that.
    bool leads = everyone_waits(all) && all->ranking[all->ranked - 1] == trial;
    return (self->waits && !leads) || is_to_be_replaced(scheduler, trial) ? INFINITY : self->time;
}

static void release(lope_scheduler *scheduler) {
    free(((population *)scheduler->shared)->ranking);
}

const lope_scheduler_rule lope_pbt = {.shared_size = sizeof(population),
                                      .trial_size = sizeof(pbt_trial),
                                      .release = release,
                                      .add = add,
                                      .notes = notes,
                                      .set_live = set_live,
                                      .report = report,
                                      .saved = saved,
                                      .next_exploit = next_exploit,
                                      .explore = explore,
                                      .turn = turn};
