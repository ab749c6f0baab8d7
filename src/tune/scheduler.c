#include "tune/scheduler_rule.h"

#include "base/memory.h"
#include "formula/random.h"

#include <errno.h>
#include <stdlib.h>

enum {
    END = -1,      // of the stack of changed trials
    UNCHANGED = -2 // the link of a trial that is not on it
};

// Scores are held to this, so that JSON can store them and their differences are finite.
static const double largest_score = 1e300;

static const lope_scheduler_rule fifo = {.shared_size = 1, .trial_size = 1};

lope_status lope_scheduler_create(const lope_scheduler_config *config, uint64_t seed,
                                  lope_scheduler **created, lope_error *error) {
    static const lope_scheduler_rule *const rules[] = {[LOPE_SCHEDULER_FIFO] = &fifo,
                                                       [LOPE_SCHEDULER_ASHA] = &lope_asha,
                                                       [LOPE_SCHEDULER_MEDIAN] = &lope_median,
                                                       [LOPE_SCHEDULER_PBT] = &lope_pbt};
    const lope_scheduler_rule *rule = rules[config->kind];
    lope_scheduler *scheduler = malloc(sizeof *scheduler);
    void *shared = calloc(1, rule->shared_size);
    if (!scheduler || !shared) {
        free(scheduler);
        free(shared);
        return lope_out_of_memory(error);
    }
    *scheduler = (lope_scheduler){
        .config = config, .rule = rule, .seed = seed, .shared = shared, .last_changed = END};
    *created = scheduler;
    return LOPE_OK;
}

void lope_scheduler_destroy(lope_scheduler *scheduler) {
    if (!scheduler)
        return;
    if (scheduler->rule->release)
        scheduler->rule->release(scheduler);
    free(scheduler->shared);
    free(scheduler->trials);
    free(scheduler->links);
    free(scheduler);
}

lope_status lope_scheduler_add(lope_scheduler *scheduler, const json_t *notes, lope_error *error) {
    const lope_scheduler_rule *rule = scheduler->rule;
    size_t needed = (size_t)scheduler->count + 1;
    if (!lope_make_room(&scheduler->trials, &scheduler->capacity, needed, rule->trial_size) ||
        !lope_make_room(&scheduler->links, &scheduler->link_capacity, needed, sizeof(int)))
        return lope_out_of_memory(error);
    int trial = scheduler->count++;
    memset((char *)scheduler->trials + (size_t)trial * rule->trial_size, 0, rule->trial_size);
    scheduler->links[trial] = UNCHANGED;
    errno = 0; // json_unpack has no other way to tell a lack of memory from a misfit
    lope_status status = rule->add ? rule->add(scheduler, trial, (json_t *)notes) : LOPE_OK;
    if (status == LOPE_INVALID && errno != ENOMEM)
        return lope_fail(error, LOPE_INVALID,
                         "the scheduler's notes on trial %d are damaged, or another scheduler's",
                         trial);
    return status == LOPE_OK ? LOPE_OK : lope_out_of_memory(error);
}

json_t *lope_scheduler_notes(const lope_scheduler *scheduler, int trial) {
    return scheduler->rule->notes ? scheduler->rule->notes(scheduler, trial) : json_object();
}

void lope_scheduler_mark_changed(lope_scheduler *scheduler, int trial) {
    if (scheduler->links[trial] != UNCHANGED)
        return;
    scheduler->links[trial] = scheduler->last_changed;
    scheduler->last_changed = trial;
}

bool lope_scheduler_next_changed(lope_scheduler *scheduler, int *trial) {
    if (scheduler->last_changed == END)
        return false;
    *trial = scheduler->last_changed;
    scheduler->last_changed = scheduler->links[*trial];
    scheduler->links[*trial] = UNCHANGED;
    return true;
}

void lope_scheduler_set_live(lope_scheduler *scheduler, int trial, bool live) {
    if (scheduler->rule->set_live)
        scheduler->rule->set_live(scheduler, trial, live);
}

lope_status lope_scheduler_report(lope_scheduler *scheduler, int trial, double time, double score,
                                  lope_verdict *verdict, lope_error *error) {
    *verdict = LOPE_CONTINUE;
    if (!scheduler->rule->report || !isfinite(time))
        return LOPE_OK;
    if (fabs(score) > largest_score)
        score = copysign(largest_score, score);
    if (!scheduler->rule->report(scheduler, trial, time, score, verdict))
        return lope_out_of_memory(error);
    return LOPE_OK;
}

lope_verdict lope_scheduler_saved(lope_scheduler *scheduler, int trial, bool others_wait) {
    const lope_scheduler_rule *rule = scheduler->rule;
    return rule->saved ? rule->saved(scheduler, trial, others_wait) : LOPE_CONTINUE;
}

bool lope_scheduler_next_exploit(lope_scheduler *scheduler, int *trial, int *donor) {
    return scheduler->rule->next_exploit && scheduler->rule->next_exploit(scheduler, trial, donor);
}

json_t *lope_scheduler_explore(const lope_scheduler *scheduler, int trial,
                               const json_t *parameters) {
    const lope_scheduler_rule *rule = scheduler->rule;
    return rule->explore ? rule->explore(scheduler, trial, parameters) : json_deep_copy(parameters);
}

double lope_scheduler_turn(const lope_scheduler *scheduler, int trial) {
    return scheduler->rule->turn ? scheduler->rule->turn(scheduler, trial) : trial;
}

lope_draws lope_scheduler_draws(const lope_scheduler *scheduler, lope_occasion occasion, int trial,
                                int count) {
    const word apart = 0x5C4ED01Eu; // from the streams of searchers and learners with this seed
    lope_key key = {(word)scheduler->seed, (word)(scheduler->seed >> 32)};
    key = random_key(random_key(key, occasion, apart), (word)trial, (word)count);
    return (lope_draws){{key.low, key.high}, 0};
}

double lope_draw(lope_draws *draws) {
    lope_key bits = random_key(load_key(draws->key), draws->count++, 0);
    return ldexp((double)((uint64_t)bits.high << 21 | bits.low >> 11), -53);
}

json_t *lope_note_of(double value) {
    return isnan(value) ? json_null() : json_real(value);
}

double lope_noted_number(const json_t *note) {
    return json_is_number(note) ? json_number_value(note) : NAN;
}

bool lope_history_append(lope_history *history, double time, double value) {
    if (!lope_make_room(&history->points, &history->capacity, history->count + 1,
                        sizeof *history->points))
        return false;
    history->points[history->count++] = (struct lope_moment){time, value};
    return true;
}

json_t *lope_history_note(const lope_history *history) {
    json_t *note = json_array();
    for (size_t i = 0; i < history->count; i++) {
        if (json_array_append_new(note, json_real(history->points[i].time)) != 0 ||
            json_array_append_new(note, lope_note_of(history->points[i].value)) != 0) {
            json_decref(note);
            return NULL;
        }
    }
    return note;
}

lope_status lope_history_replay(const json_t *note, lope_scheduler *scheduler, int trial,
                                bool (*enter)(lope_scheduler *, int, double time, double value)) {
    if (note && (!json_is_array(note) || json_array_size(note) % 2 != 0))
        return LOPE_INVALID;
    double before = -INFINITY;
    for (size_t i = 0; i < json_array_size(note); i += 2) {
        double time = lope_noted_number(json_array_get(note, i));
        if (!(time > before))
            return LOPE_INVALID;
        if (!enter(scheduler, trial, time, lope_noted_number(json_array_get(note, i + 1))))
            return LOPE_MEMORY;
        before = time;
    }
    return LOPE_OK;
}
