// For kinds of multi-agent environment: seats made from a description of the agents, and checks of
// what is written to them.
//
// A description is {"agents": [AGENT, ...], "unlisted": SPACES, "max_agents": N, "policies": {NAME:
// SPACES}}, where SPACES is {"observation", "action"} as in env/spaces.h, and an AGENT is SPACES
// with a "name". Only "agents" is needed, and with "unlisted" it may be empty.
// - "unlisted": agents with other names may join too, and usually have these spaces.
// - "max_agents": the most at once. config.max_agents takes precedence. With neither, there is a
//   seat for each listed agent, or LOPE_USUAL_SEATS if that is more and some are unlisted.
// - An AGENT's "policy" is what lope_mapping_function chose for it, and is needed if there is one.
// - "policies": the spaces of any that may play no listed agent. Such a policy otherwise has the
//   spaces of "unlisted", or those that all agents have.
#ifndef LOPE_ENV_ROSTER_H
#define LOPE_ENV_ROSTER_H

#include "config/policies.h"
#include "env/seats.h"

enum {
    LOPE_USUAL_SEATS = 16,
    LOPE_SEAT_NAME_BYTES = 64,
    LOPE_LONGEST_WAIT = 10000 // steps of a copy in which no agent is due
};

// Starts as {0}, and may be released at any stage.
typedef struct lope_roster {
    lope_seats seats; // the kind points its arrays at memory, or calls lope_roster_allocate
    word copies;
    word agent_count;     // listed
    word *agent_policies; // [agent_count]
    bool has_fixed_seats; // listed agent N always takes seat N. Otherwise any free one will do.
    // For messages, where seats are not fixed. The kind may point it at a word a row: the listed
    // agent that holds the seat or last held it, or LOPE_NONE.
    const word *agents;
    const char *names; // or at LOPE_SEAT_NAME_BYTES a row: the name of any such agent
    word *elapsed;     // by copy: the episode's steps so far

    const char *env;
    json_t *description;
    word *waits;   // by copy: steps since an agent was due
    word *sitting; // the occupants before the step
    void *arrays;  // from lope_roster_allocate
} lope_roster;

// Maps the agents to policies, which are in the order of config.policies. `env` names the
// environment in messages, and outlives the roster. It keeps a reference to `description`.
lope_status lope_roster_create(lope_roster *roster, const lope_training *training, const char *env,
                               json_t *description, word copies, lope_error *error);
void lope_roster_release(lope_roster *roster);

// Gives the seats zeroed arrays that the roster owns.
lope_status lope_roster_allocate(lope_roster *roster, lope_error *error);

// NULL unless it is listed.
const char *lope_roster_agent_name(const lope_roster *roster, word agent);

// A new reference, for whoever fills the seats: {"per_copy", "has_fixed_seats",
// "observation_words", "action_words", "agent_policies": [PLACE], "policies": [{"name", "spaces":
// as lope_spaces_json, "layout": as lope_spaces_layout_json}]}.
json_t *lope_roster_json(const lope_roster *roster);

// A kind calls these for each copy that does not rest: after a reset, before a step and after it.
// Messages name the environment, the copy, the step and the agent. Different copies may be checked
// from different threads at once.
lope_status lope_roster_check_start(lope_roster *roster, word copy, lope_error *error);
lope_status lope_roster_check_actions(lope_roster *roster, word copy, lope_error *error);
lope_status lope_roster_check_step(lope_roster *roster, word copy, lope_error *error);

// Starts a kind's own message about the step that a copy is taking in the same way.
lope_status lope_roster_blame_step(const lope_roster *roster, word copy, lope_error *error);

#endif
