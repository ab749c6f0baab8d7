#include "env/roster.h"

#include "config/show.h"

#include <stdlib.h>

static const json_t *agent_at(const lope_roster *roster, word agent) {
    return json_array_get(json_object_get(roster->description, "agents"), agent);
}

const char *lope_roster_agent_name(const lope_roster *roster, word agent) {
    return json_string_value(json_object_get(agent_at(roster, agent), "name"));
}

// The place of a policy among the seats', for an agent that was mapped to it. A failure names both.
static lope_status find_policy(const lope_roster *roster, const char *agent, const char *policy,
                               word *place, lope_error *error) {
    const lope_seats *seats = &roster->seats;
    for (*place = 0; *place < seats->policy_count; ++*place)
        if (strcmp(seats->policies[*place].name, policy) == 0)
            return LOPE_OK;
    lope_set_error(error, LOPE_INVALID,
                   "config.policy_mapping_fn gives the agent %s the policy %s, but there is only",
                   lope_show_text(agent).text, lope_show_text(policy).text);
    for (word i = 0; i < seats->policy_count; i++)
        lope_extend_error(error, "%s %s", i ? "," : "", seats->policies[i].name);
    return LOPE_INVALID;
}

static lope_status name_policies(lope_seats *seats, const lope_training *training,
                                 lope_error *error) {
    json_t *named = json_object_get(training->options, "policies");
    word count = json_object_size(named) > 0 ? (word)json_object_size(named) : 1;
    seats->policies = calloc(count, sizeof *seats->policies);
    if (!seats->policies)
        return lope_out_of_memory(error);
    for (void *at = json_object_iter(named); seats->policy_count < count;
         at = json_object_iter_next(named, at)) {
        lope_seat_policy *policy = &seats->policies[seats->policy_count++];
        lope_format(policy->name, sizeof policy->name, "%s",
                    at ? json_object_iter_key(at) : LOPE_POLICY_NAME);
    }
    return LOPE_OK;
}

static lope_status refuse_other_space(const lope_roster *roster, word agent, const char *role,
                                      const json_t *usual, const json_t *own, lope_error *error) {
    if (json_equal(usual, own))
        return LOPE_OK;
    word place = roster->agent_policies[agent], first = 0;
    while (roster->agent_policies[first] != place)
        first++;
    return lope_fail(error, LOPE_INVALID,
                     "the agents %s and %s share the policy %s, but their %s spaces are %s and %s; "
                     "give each its own with config.policies and config.policy_mapping_fn",
                     lope_show_text(lope_roster_agent_name(roster, first)).text,
                     lope_show_text(lope_roster_agent_name(roster, agent)).text,
                     roster->seats.policies[place].name, role, lope_show_value(usual).text,
                     lope_show_value(own).text);
}

// The first of a policy's agents gives it its spaces.
static lope_status adopt_spaces(lope_roster *roster, word agent, lope_error *error) {
    lope_spaces *usual = &roster->seats.policies[roster->agent_policies[agent]].spaces, own = {0};
    bool is_first = !usual->observation.space;
    lope_status status = lope_spaces_parse(agent_at(roster, agent), is_first ? usual : &own, error);
    if (status != LOPE_OK)
        lope_prefix_error(error,
                          "agent %s: ", lope_show_text(lope_roster_agent_name(roster, agent)).text);
    if (status == LOPE_OK && !is_first)
        status = refuse_other_space(roster, agent, "observation", usual->observation.space,
                                    own.observation.space, error);
    if (status == LOPE_OK && !is_first)
        status = refuse_other_space(roster, agent, "action", usual->action.space, own.action.space,
                                    error);
    lope_spaces_release(&own);
    return status;
}

static lope_status map_agent(lope_roster *roster, const lope_training *training, word agent,
                             json_t *seen, lope_error *error) {
    const char *name = lope_roster_agent_name(roster, agent),
               *policy = json_string_value(json_object_get(agent_at(roster, agent), "policy"));
    if (!name || json_object_get(seen, name))
        return lope_fail(error, LOPE_INVALID, "agent %u of %s has no name of its own", agent,
                         roster->env);
    if (json_object_set_new(seen, name, json_true()) != 0)
        return lope_out_of_memory(error);
    if (!lope_mapping_function(training))
        LOPE_TRY(lope_policy_of_agent(training, name, &policy, error));
    if (!policy)
        return lope_fail(error, LOPE_INVALID,
                         "config.policy_mapping_fn is the function %s, which only lope's Python "
                         "package can call; give a mapping instead: {PATTERN: POLICY}",
                         lope_show_text(lope_mapping_function(training)).text);
    LOPE_TRY(find_policy(roster, name, policy, &roster->agent_policies[agent], error));
    return adopt_spaces(roster, agent, error);
}

static lope_status map_agents(lope_roster *roster, const lope_training *training,
                              lope_error *error) {
    json_t *seen = json_object();
    lope_status status = seen ? LOPE_OK : lope_out_of_memory(error);
    for (word agent = 0; status == LOPE_OK && agent < roster->agent_count; agent++)
        status = map_agent(roster, training, agent, seen, error);
    json_decref(seen);
    return status;
}

// An agent with the spaces that all have, or NULL.
static const json_t *typical_agent(const lope_roster *roster) {
    for (word agent = 1; agent < roster->agent_count; agent++) {
        const lope_spaces *first = &roster->seats.policies[roster->agent_policies[0]].spaces,
                          *own = &roster->seats.policies[roster->agent_policies[agent]].spaces;
        if (!json_equal(first->observation.space, own->observation.space) ||
            !json_equal(first->action.space, own->action.space))
            return NULL;
    }
    return agent_at(roster, 0);
}

// It may still play: an unlisted agent, or one for which a function chooses anew in each episode.
static lope_status equip_spare(lope_roster *roster, const lope_training *training,
                               lope_seat_policy *policy, lope_error *error) {
    const json_t *unlisted = json_object_get(roster->description, "unlisted"),
                 *own = json_object_get(json_object_get(roster->description, "policies"),
                                        policy->name);
    if (!unlisted && !lope_mapping_function(training)) {
        lope_set_error(error, LOPE_INVALID,
                       "the policy %s plays no agent; remove it from config.policies, or give it "
                       "one in config.policy_mapping_fn. The agents of %s are",
                       policy->name, roster->env);
        for (word agent = 0; agent < roster->agent_count; agent++)
            lope_extend_error(error, "%s %s", agent ? "," : "",
                              lope_show_text(lope_roster_agent_name(roster, agent)).text);
        return LOPE_INVALID;
    }
    own = own ? own : unlisted ? unlisted : typical_agent(roster);
    if (!own)
        return lope_fail(error, LOPE_INVALID,
                         "the policy %s played no agent at the start, and the agents' spaces "
                         "differ: give it an observation_space and an action_space",
                         policy->name);
    lope_status status = lope_spaces_parse(own, &policy->spaces, error);
    return status == LOPE_OK ? status : lope_prefix_error(error, "policy %s: ", policy->name);
}

static lope_status count_seats(lope_roster *roster, const lope_training *training,
                               lope_error *error) {
    bool is_open = json_object_get(roster->description, "unlisted") != NULL;
    json_int_t listed = roster->agent_count, seats = training->config.max_agents;
    if (seats == 0)
        seats = json_integer_value(json_object_get(roster->description, "max_agents"));
    if (seats == 0)
        seats = is_open && listed < LOPE_USUAL_SEATS ? LOPE_USUAL_SEATS : listed;
    if (!is_open && seats > listed)
        seats = listed;
    if (seats < 1 || seats > LOPE_MAX_AGENTS)
        return lope_fail(error, LOPE_INVALID, "%s has room for %lld agents. Allowed: 1 to %d",
                         roster->env, (long long)seats, LOPE_MAX_AGENTS);
    if ((size_t)seats * roster->copies > INT32_MAX)
        return lope_fail(error, LOPE_INVALID, "%u copies of %lld agents are too many",
                         roster->copies, (long long)seats);
    roster->seats.per_copy = (word)seats;
    roster->has_fixed_seats = !is_open && seats == listed;
    return LOPE_OK;
}

static word larger(word first, word second) {
    return first > second ? first : second;
}

lope_status lope_roster_create(lope_roster *roster, const lope_training *training, const char *env,
                               json_t *description, word copies, lope_error *error) {
    lope_seats *seats = &roster->seats;
    roster->env = env;
    roster->description = json_incref(description);
    roster->copies = copies;
    roster->agent_count = (word)json_array_size(json_object_get(description, "agents"));
    LOPE_TRY(count_seats(roster, training, error));
    // Seats beyond the listed agents' are usually the first policy's.
    seats->usual_policies = roster->agent_policies =
        calloc(larger(roster->agent_count, seats->per_copy), sizeof(word));
    roster->elapsed = calloc(copies, sizeof(word));
    roster->waits = calloc(copies, sizeof(word));
    roster->sitting = calloc((size_t)copies * seats->per_copy, sizeof(word));
    if (!roster->agent_policies || !roster->elapsed || !roster->waits || !roster->sitting)
        return lope_out_of_memory(error);
    LOPE_TRY(name_policies(seats, training, error));
    LOPE_TRY(map_agents(roster, training, error));
    for (word i = 0; i < seats->policy_count; i++) {
        const lope_spaces *spaces = &seats->policies[i].spaces;
        if (!spaces->observation.space)
            LOPE_TRY(equip_spare(roster, training, &seats->policies[i], error));
        seats->observation_words = larger(seats->observation_words, spaces->observation.words);
        seats->action_words = larger(seats->action_words, spaces->action.words);
    }
    return LOPE_OK;
}

void lope_roster_release(lope_roster *roster) {
    for (word i = 0; i < roster->seats.policy_count; i++)
        lope_spaces_release(&roster->seats.policies[i].spaces);
    json_decref(roster->description);
    void *owned[] = {roster->seats.policies, roster->agent_policies, roster->elapsed,
                     roster->waits,          roster->sitting,        roster->arrays};
    for (size_t i = 0; i < LOPE_COUNT(owned); i++)
        free(owned[i]);
    *roster = (lope_roster){0};
}

static void *take(word **next, size_t words) {
    *next += words;
    return *next - words;
}

lope_status lope_roster_allocate(lope_roster *roster, lope_error *error) {
    lope_seats *seats = &roster->seats;
    size_t copies = roster->copies, rows = copies * seats->per_copy;
    size_t row_words = (size_t)2 * seats->observation_words + seats->action_words + 4;
    word *next = roster->arrays = calloc(rows * row_words + 2 * copies, sizeof(word));
    if (!next)
        return lope_out_of_memory(error);
    seats->observations = take(&next, rows * seats->observation_words);
    seats->final_observations = take(&next, rows * seats->observation_words);
    seats->actions = take(&next, rows * seats->action_words);
    seats->rewards = take(&next, rows);
    seats->endings = take(&next, rows);
    seats->occupants = take(&next, rows);
    seats->due = take(&next, rows);
    seats->resting = take(&next, copies);
    seats->episode_endings = take(&next, copies);
    return LOPE_OK;
}

json_t *lope_roster_json(const lope_roster *roster) {
    const lope_seats *seats = &roster->seats;
    json_t *all =
        json_pack("{si sb si si s[] s[]}", "per_copy", (int)seats->per_copy, "has_fixed_seats",
                  roster->has_fixed_seats, "observation_words", (int)seats->observation_words,
                  "action_words", (int)seats->action_words, "agent_policies", "policies");
    int failed = 0;
    for (word agent = 0; agent < roster->agent_count; agent++)
        failed |= json_array_append_new(json_object_get(all, "agent_policies"),
                                        json_integer(roster->agent_policies[agent]));
    for (word i = 0; i < seats->policy_count; i++) {
        const lope_seat_policy *policy = &seats->policies[i];
        failed |= json_array_append_new(json_object_get(all, "policies"),
                                        json_pack("{ss so so}", "name", policy->name, "spaces",
                                                  lope_spaces_json(&policy->spaces), "layout",
                                                  lope_spaces_layout_json(&policy->spaces)));
    }
    if (!failed)
        return all;
    json_decref(all);
    return NULL;
}
