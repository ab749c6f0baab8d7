// What the learners agree on around each update. Within one, their devices average each gradient
// (compute/program.h) and pool all moments (nn/moments.h).
#include "algo/cohort.h"

#include "algo/learner_hook.h"
#include "store/json_text.h"

#include <stdlib.h>

// A learner's report: its steps, then each policy's samples, then each window's new episodes.
static size_t report_width(const lope_learner *learner) {
    return (size_t)1 + learner->agent.policy_count + learner->window_count;
}

static double reported(const lope_learner *learner, int rank, size_t column) {
    return learner->cohort->reports[(size_t)rank * report_width(learner) + column];
}

static double total_of(const lope_learner *learner, size_t column) {
    double total = 0;
    for (int rank = 0; rank < learner->cohort->peers->place.size; rank++)
        total += reported(learner, rank, column);
    return total;
}

lope_status lope_cohort_prepare_updates(lope_learner *learner, lope_error *error) {
    lope_cohort *cohort = learner->cohort;
    cohort->reports =
        calloc((size_t)cohort->peers->place.size * report_width(learner), sizeof(double));
    cohort->episodes = calloc((size_t)2 * learner->windows->op.capacity, sizeof(double));
    cohort->lifetimes = calloc(learner->window_count, sizeof(int64_t));
    return cohort->reports && cohort->episodes && cohort->lifetimes ? LOPE_OK
                                                                    : lope_out_of_memory(error);
}

lope_status lope_cohort_begin_iteration(lope_learner *learner, lope_error *error) {
    for (word i = 0; i < learner->window_count; i++)
        learner->cohort->lifetimes[i] = learner->windows[i].lifetime;
    return lope_learner_leads(learner) ? lope_cohort_order(learner, LOPE_ORDER_ITERATE, error)
                                       : LOPE_OK;
}

static lope_status swap_reports(lope_learner *learner, bool has_batch, lope_error *error) {
    lope_cohort *cohort = learner->cohort;
    lope_sampler *sampler = learner->sampler;
    size_t width = report_width(learner), size = (size_t)cohort->peers->place.size * width;
    LOPE_TRY(sampler->kind->take_episodes(sampler, error));
    memset(cohort->reports, 0, size * sizeof(double));
    double *own = cohort->reports + (size_t)cohort->peers->place.rank * width;
    *own++ = has_batch ? sampler->steps : 0;
    for (word i = 0; i < learner->agent.policy_count; i++)
        *own++ = has_batch && learner->pupils[i].self ? sampler->batches[i].samples.count : 0;
    for (word i = 0; i < learner->window_count; i++)
        *own++ = (double)(learner->windows[i].lifetime - cohort->lifetimes[i]);
    return lope_peers_sum(cohort->peers, cohort->reports, size, error);
}

// Each learner's window ends with its own new episodes. Those of all take their place: the newest
// of each learner in turn, then the second newest, and so on until the window is full.
static lope_status pool_window(lope_learner *learner, word index, lope_error *error) {
    lope_cohort *cohort = learner->cohort;
    lope_place place = cohort->peers->place;
    lope_episode_window *window = &learner->windows[index];
    size_t column = (size_t)1 + learner->agent.policy_count + index;
    size_t capacity = window->op.capacity;
    double total = total_of(learner, column);
    size_t kept = (size_t)fmin(total, (double)capacity), old = capacity - kept;
    size_t own = (size_t)fmin(reported(learner, place.rank, column), (double)capacity);
    double *returns = cohort->episodes, *lengths = returns + kept;
    memset(returns, 0, 2 * kept * sizeof(double));
    for (size_t age = 0, left = kept; left > 0; age++) {
        for (int rank = 0; rank < place.size && left > 0; rank++) {
            if ((double)age >= reported(learner, rank, column))
                continue;
            left--;
            returns[left] = rank == place.rank ? window->returns[capacity - 1 - age] : 0;
            lengths[left] = rank == place.rank ? window->lengths[capacity - 1 - age] : 0;
        }
    }
    LOPE_TRY(lope_peers_sum(cohort->peers, returns, 2 * kept, error));
    memmove(window->returns, window->returns + kept - own, old * sizeof(float));
    memmove(window->lengths, window->lengths + kept - own, old * sizeof(word));
    for (size_t i = 0; i < kept; i++) {
        window->returns[old + i] = (float)returns[i];
        window->lengths[old + i] = (word)lengths[i];
    }
    window->lifetime = cohort->lifetimes[index] += (int64_t)total;
    return LOPE_OK;
}

// A learner that has no sample of this policy cannot record its programs. It adds zeros to the
// others' sums, and is then given what they have learned.
static lope_status teach(lope_learner *learner, word policy, lope_error *error) {
    lope_peers *peers = learner->cohort->peers;
    lope_pupil *pupil = &learner->pupils[policy];
    double total = 0, most = 0, own = reported(learner, peers->place.rank, 1 + policy);
    int present = 0, first = 0;
    for (int rank = peers->place.size; rank-- > 0;) {
        double samples = reported(learner, rank, 1 + policy);
        total += samples;
        most = fmax(most, samples);
        present += samples > 0;
        first = samples > 0 ? rank : first;
    }
    if (present == 0)
        return LOPE_OK;
    pupil->taught_by = first + 1;
    pupil->context.others = (lope_other_batches){(word)most, total / present};
    // Minibatches from a replay buffer are all of one size.
    bool replays = learner->training.config.form != LOPE_STOCHASTIC;
    peers->weight = (float)(replays ? 1.0 / present : own / total);
    if (own > 0)
        LOPE_TRY(lope_learner_teach(learner, policy, error));
    if (present == peers->place.size)
        return LOPE_OK;
    LOPE_TRY(own > 0 ? lope_peers_meet(peers, error) : lope_peers_stand_by(peers, error));
    return lope_cohort_spread(learner, first, pupil->context.policy, own == 0, error);
}

lope_status lope_cohort_update(lope_learner *learner, bool has_batch, int64_t *steps,
                               lope_error *error) {
    LOPE_TRY(swap_reports(learner, has_batch, error));
    *steps = (int64_t)total_of(learner, 0);
    for (word i = 0; i < learner->window_count; i++)
        LOPE_TRY(pool_window(learner, i, error));
    for (word i = 0; i < learner->agent.policy_count; i++) {
        lope_status status = teach(learner, i, error);
        if (status == LOPE_INTERRUPTED) // in a host's model
            return lope_fail(error, LOPE_ENVIRONMENT, "interrupted in the middle of an update");
        LOPE_TRY(status);
    }
    return LOPE_OK;
}

lope_status lope_cohort_agree(lope_learner *learner, bool *wish, lope_error *error) {
    double votes = *wish;
    LOPE_TRY(lope_peers_sum(learner->cohort->peers, &votes, 1, error));
    *wish = votes > 0;
    return LOPE_OK;
}

// Measures that the host keeps become their mean over the learners that have them.
static lope_status pool_measures(lope_peers *peers, double *values, size_t count, bool are_new,
                                 lope_error *error) {
    double *sums = calloc(2 * count, sizeof *sums);
    if (!sums)
        return lope_out_of_memory(error);
    for (size_t i = 0; are_new && i < count; i++) {
        sums[i] = isnan(values[i]) ? 0 : values[i];
        sums[count + i] = !isnan(values[i]);
    }
    lope_status status = lope_peers_sum(peers, sums, 2 * count, error);
    for (size_t i = 0; i < count; i++)
        values[i] = sums[count + i] > 0 ? sums[i] / sums[count + i] : NAN;
    free(sums);
    return status;
}

static lope_status pass_statistics(lope_learner *learner, lope_pupil *pupil, int from,
                                   lope_error *error) {
    lope_peers *peers = learner->cohort->peers;
    lope_buffer text = {0};
    if (peers->place.rank == from) {
        json_t *statistics = NULL;
        LOPE_TRY(learner->algorithm->report(pupil->self, &statistics, error));
        lope_buffer_add_json(&text, statistics, LOPE_JSON_EXACT);
        json_decref(statistics);
    }
    lope_status status = lope_carry_buffer(peers, from, 0, &text, error);
    if (status == LOPE_OK && peers->place.rank == 0) {
        pupil->heard = json_loadb(text.data, text.size, 0, NULL);
        status = pupil->heard ? LOPE_OK : lope_out_of_memory(error);
    }
    lope_buffer_release(&text);
    return status;
}

static lope_status pool_statistics(lope_learner *learner, lope_pupil *pupil, lope_error *error) {
    const lope_state *state = &learner->agent.state;
    lope_state_name prefix = lope_policy_part(pupil->context.policy, "");
    bool has_learned = pupil->learned_in == learner->counters.iterations + 1;
    int from = pupil->taught_by - 1;
    pupil->taught_by = 0;
    json_decref(pupil->heard);
    pupil->heard = NULL;
    for (size_t i = 0; from >= 0 && i < state->count; i++) {
        const lope_state_entry *entry = &state->entries[i];
        if (entry->scope == LOPE_MERGED && entry->dtype == LOPE_F64 &&
            lope_starts_with(entry->name, prefix.text))
            LOPE_TRY(pool_measures(learner->cohort->peers, entry->host,
                                   lope_shape_elements(entry->shape), has_learned, error));
    }
    return from > 0 ? pass_statistics(learner, pupil, from, error) : LOPE_OK;
}

static lope_status pool_logged(lope_peers *peers, const lope_host *host, lope_buffer *logged,
                               lope_error *error) {
    if (peers->place.rank > 0)
        LOPE_TRY(host->learners->take_logged(host->context, logged, error));
    for (int rank = 1; rank < peers->place.size; rank++) {
        LOPE_TRY(lope_carry_buffer(peers, rank, 0, logged, error));
        if (peers->place.rank == 0)
            LOPE_TRY(host->learners->give_logged(host->context, logged, error));
    }
    return LOPE_OK;
}

lope_status lope_cohort_end_iteration(lope_learner *learner, bool is_finished, lope_error *error) {
    lope_peers *peers = learner->cohort->peers;
    for (word i = 0; is_finished && i < learner->agent.policy_count; i++)
        LOPE_TRY(pool_statistics(learner, &learner->pupils[i], error));
    const lope_host *host = lope_host_of(&learner->listener);
    lope_buffer logged = {0};
    lope_status status = is_finished && learner->training.config.callbacks && host->learners
                             ? pool_logged(peers, host, &logged, error)
                             : LOPE_OK;
    lope_buffer_release(&logged);
    return status == LOPE_OK ? lope_peers_meet(peers, error) : status;
}
