// Saving and restoring a learner.
#include "algo/learner_parts.h"

#include "algo/cohort.h"
#include "algo/inheritance.h"
#include "algo/model.h"
#include "algo/transfer.h"
#include "config/policies.h"

#include <stdlib.h>

// Of the models that were converted, by policy.
static lope_status put_graphs(const lope_agent *agent, lope_snapshot *snapshot, lope_error *error) {
    json_t *graphs = json_object();
    bool whole = graphs != NULL;
    for (word i = 0; i < agent->policy_count; i++) {
        const lope_policy *policy = &agent->players[i].policy;
        if (policy->custom && !policy->foreign)
            whole &= json_object_set(graphs, policy->name, policy->graph.description) == 0;
    }
    if (whole && json_object_size(graphs) > 0)
        return lope_snapshot_put(snapshot, LOPE_GRAPHS_KEY, graphs, error);
    json_decref(graphs);
    return whole ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_learner_capture(lope_learner *learner, lope_snapshot *snapshot,
                                 lope_error *error) {
    const lope_counters *counters = &learner->counters;
    lope_envs *envs = learner->agent.envs;
    if (envs->kind->save)
        envs->kind->save(envs);
    LOPE_TRY(lope_capture_state(learner->agent.device, &learner->agent.state, snapshot, error));
    if (learner->cohort)
        LOPE_TRY(lope_cohort_capture(learner, snapshot, error));
    LOPE_TRY(lope_snapshot_put(snapshot, "training",
                               lope_training_portable_json(&learner->training), error));
    LOPE_TRY(lope_snapshot_put(snapshot, "spaces", lope_agent_spaces_json(&learner->agent), error));
    LOPE_TRY(put_graphs(&learner->agent, snapshot, error));
    json_t *progress = json_pack(
        "{sI sI sI sf sf}", "training_iteration", (json_int_t)counters->iterations,
        "pending_updates", (json_int_t)counters->pending_updates, "num_env_steps_sampled_lifetime",
        (json_int_t)counters->steps, "time_total_s", learner->seconds + learner->pending_seconds,
        "time_this_iter_s", learner->pending_seconds);
    return lope_snapshot_put(snapshot, "progress", progress, error);
}

// How the parts that the policies play differ from those in a snapshot.
typedef struct recasting {
    const lope_agent *agent;
    bool switches[LOPE_MAX_POLICIES]; // starts training, or stops
    bool differs;                     // one does, or self-play starts or stops
} recasting;

static recasting recasting_of(const lope_agent *agent, const lope_snapshot *snapshot,
                              const json_t *training) {
    lope_training stored = {.options = json_object_get(training, "config")};
    bool had_pool = lope_snapshot_find(snapshot, LOPE_POOL_ADDITIONS) != NULL;
    recasting found = {agent, .differs = had_pool != (agent->pool_size > 0)};
    for (word i = 0; i < agent->policy_count; i++) {
        const lope_player *player = &agent->players[i];
        found.switches[i] = player->trains != lope_policy_is_trained(&stored, player->policy.name);
        found.differs |= found.switches[i];
    }
    return found;
}

// False for the pool, and for what a policy that switches has only while it trains.
static bool carries_over(const recasting *change, const char *name) {
    for (word i = 0; i < change->agent->policy_count; i++) {
        const lope_policy *policy = &change->agent->players[i].policy;
        if (change->switches[i] && lope_starts_with(name, lope_policy_part(policy, "").text))
            return lope_starts_with(name, lope_policy_part(policy, "model/").text) ||
                   lope_starts_with(name, lope_policy_part(policy, "observation_filter/").text);
    }
    return !lope_starts_with(name, LOPE_PAST_PREFIX);
}

// Gives a policy's target network the tensors of `weights` that differ from those in `before`,
// which may be empty. It would otherwise pull the new weights back towards the old.
static lope_status renew_target(const lope_agent *agent, const lope_policy *policy,
                                const lope_snapshot *weights, const lope_snapshot *before,
                                lope_error *error) {
    lope_state_name target = lope_policy_part(policy, "target/");
    for (size_t i = 0; i < agent->state.count; i++) {
        const lope_state_entry *entry = &agent->state.entries[i];
        if (!lope_starts_with(entry->name, target.text))
            continue;
        char name[sizeof entry->name];
        lope_format(name, sizeof name, "%s/model/%s", policy->name,
                    entry->name + strlen(target.text));
        const lope_tensor *now = lope_snapshot_find(weights, name),
                          *old = lope_snapshot_find(before, name);
        if (!old ||
            memcmp(old->data, now->data, lope_shape_elements(entry->shape) * sizeof(float)) != 0)
            LOPE_TRY(lope_state_write(agent->device, entry, now->data, error));
    }
    return LOPE_OK;
}

// What does not carry over stays as the learner has it.
static lope_status restore_recast(const recasting *change, const lope_snapshot *snapshot,
                                  lope_error *error) {
    const lope_state *whole = &change->agent->state;
    lope_state state = {.entries = calloc(whole->count, sizeof *state.entries),
                        .bulks = whole->bulks,
                        .bulk_count = whole->bulk_count};
    lope_snapshot part = {.tensors = calloc(snapshot->count + 1, sizeof *part.tensors),
                          .metadata = snapshot->metadata,
                          .origin = snapshot->origin};
    for (size_t i = 0; state.entries && i < whole->count; i++)
        if (carries_over(change, whole->entries[i].name))
            state.entries[state.count++] = whole->entries[i];
    for (size_t i = 0; part.tensors && i < snapshot->count; i++)
        if (carries_over(change, snapshot->tensors[i].name))
            part.tensors[part.count++] = snapshot->tensors[i];
    lope_status status =
        state.entries && part.tensors
            ? lope_restore_state(change->agent->device, &state, &part, false, "", error)
            : lope_out_of_memory(error);
    free(state.entries);
    free(part.tensors);
    for (word i = 0; status == LOPE_OK && i < change->agent->policy_count; i++)
        if (change->switches[i])
            status = renew_target(change->agent, &change->agent->players[i].policy, snapshot,
                                  &(lope_snapshot){0}, error);
    return status;
}

// Why the episodes in the snapshot cannot go on, or NULL if they can.
static const char *reason_to_restart(const lope_learner *learner, const lope_snapshot *snapshot,
                                     const json_t *training, bool same_env) {
    bool same_config =
        json_equal(json_object_get(json_object_get(training, "config"), "env_config"),
                   learner->training.env_config);
    bool same_policies =
        lope_policies_agree(json_object_get(training, "config"), learner->training.options);
    if (!same_env || !same_config)
        return "the environment or its env_config has changed";
    if (learner->agent.envs->seats && !same_policies)
        return "policies or policy_mapping_fn has changed";
    if (learner->agent.envs->why_not_restorable)
        return learner->agent.envs->why_not_restorable;
    if (!lope_copies_fit(&learner->agent.state, snapshot))
        return "the number of copies or the size of their state has changed";
    return NULL;
}

// `listener`, which may be NULL, is warned if the episodes start again.
static lope_status restore(lope_learner *learner, const lope_snapshot *snapshot,
                           const lope_listener *listener, lope_error *error) {
    lope_agent *agent = &learner->agent;
    bool same_env = false;
    LOPE_TRY(lope_agent_check_spaces(agent, snapshot, &same_env, error));
    json_t *training = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, "training", &training, error));
    recasting change = recasting_of(agent, snapshot, training);
    const char *reason =
        !change.differs ? reason_to_restart(learner, snapshot, training, same_env)
        : agent->pool_size
            ? "policies_to_train or self_play has changed; so does the pool of past versions"
            : "policies_to_train or self_play has changed";
    json_decref(training);
    LOPE_TRY(change.differs
                 ? restore_recast(&change, snapshot, error)
                 : lope_restore_state(agent->device, &agent->state, snapshot, !reason, "", error));
    if (reason) {
        LOPE_TRY(lope_learner_restart_envs(learner, error));
        if (learner->counters.updates > 0)
            lope_say(listener, LOPE_WARNING, "unfinished episodes start again, because %s", reason);
    } else if (agent->envs->kind->load) {
        agent->envs->kind->load(agent->envs);
    }

    json_t *progress = NULL;
    LOPE_TRY(lope_snapshot_read(snapshot, "progress", &progress, error));
    learner->pending_seconds = json_number_value(json_object_get(progress, "time_this_iter_s"));
    learner->seconds =
        json_number_value(json_object_get(progress, "time_total_s")) - learner->pending_seconds;
    learner->timers = (lope_timers){0};
    json_decref(progress);
    LOPE_TRY(lope_cohort_restored(learner, snapshot, listener, error));
    LOPE_TRY(lope_learner_start(learner, true, error));
    return lope_learner_tell_host(learner, LOPE_LEARNER_RESTORED, NULL, error);
}

lope_status lope_learner_restore(lope_learner *learner, const lope_snapshot *snapshot,
                                 lope_error *error) {
    return restore(learner, snapshot, &learner->listener, error);
}

// The caller releases `chosen` whatever the status.
static lope_status choose_weights(const lope_agent *agent, lope_state *chosen, lope_error *error) {
    for (word i = 0; i < agent->policy_count; i++) {
        const lope_policy *policy = &agent->players[i].policy;
        const lope_state_entry *entry = agent->state.entries + policy->first_entry;
        for (const lope_state_entry *end = entry + policy->entry_count; entry < end; entry++)
            lope_state_add(chosen, *entry, "%s", entry->name);
    }
    return chosen->out_of_memory ? lope_out_of_memory(error) : LOPE_OK;
}

lope_status lope_learner_get_weights(lope_learner *learner, lope_snapshot *weights,
                                     lope_error *error) {
    const lope_agent *agent = &learner->agent;
    lope_state chosen = {0};
    lope_status status = choose_weights(agent, &chosen, error);
    if (status == LOPE_OK)
        status = lope_capture_state(agent->device, &chosen, weights, error);
    lope_state_release(&chosen);
    return status;
}

lope_status lope_learner_set_weights(lope_learner *learner, const lope_snapshot *weights,
                                     lope_error *error) {
    const lope_agent *agent = &learner->agent;
    lope_state chosen = {0};
    lope_status status = choose_weights(agent, &chosen, error);
    lope_snapshot before = {0};
    if (status == LOPE_OK)
        status = lope_capture_state(agent->device, &chosen, &before, error);
    if (status == LOPE_DIVERGED) { // new weights may be the remedy
        lope_snapshot_release(&before);
        status = LOPE_OK;
    }
    if (status == LOPE_OK)
        status = lope_restore_state(agent->device, &chosen, weights, false, "", error);
    for (word i = 0; status == LOPE_OK && i < agent->policy_count; i++)
        status = renew_target(agent, &agent->players[i].policy, weights, &before, error);
    lope_snapshot_release(&before);
    lope_state_release(&chosen);
    if (status == LOPE_OK && lope_learner_leads(learner))
        status = lope_cohort_send(learner, LOPE_ORDER_SET_WEIGHTS, weights, error);
    return status == LOPE_OK ? lope_learner_start(learner, true, error) : status;
}

lope_status lope_learner_inherit(lope_learner *learner, const lope_snapshot *donor,
                                 const lope_snapshot *own, lope_error *error) {
    lope_snapshot heir = {0};
    lope_status status =
        lope_make_heir(&learner->agent, learner->training.seed, donor, own, &heir, error);
    heir.origin = donor->origin; // borrowed, for its replay buffers
    if (status == LOPE_OK)
        status = restore(learner, &heir, NULL, error);
    heir.origin = NULL;
    lope_snapshot_release(&heir);
    return status;
}
