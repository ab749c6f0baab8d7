// Three agents that join, wait, act, are rewarded, leave and return at random. It refuses an action
// that is masked, out of bounds or not asked for. $CROWD_LOG gets a line of JSON for each reset and
// step, and $PLUGIN_FAULT names a fault, which strikes copy 1 in the second step of an episode.
#include <lope/env.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    AGENTS = 3,
    BEE = 1,
    COW = 2,
    FEATURES = 3,
    MOVES = 4, // of ant and bee, whose mask follows their features
    STEP_LIMIT = 12
};

typedef struct scene {
    uint64_t random;
    int steps, asked[AGENTS];
} scene;

typedef struct crowd {
    int copy;
    scene now;
    FILE *log;
} crowd;

static bool has(const char *fault) {
    const char *chosen = getenv("PLUGIN_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    (void)config;
    static int copies;
    static lope_env_agent agents[AGENTS] = {
        {.name = "ant"},
        {.name = "bee"},
        {"cow", "{\"type\": \"Box\", \"shape\": [3]}",
         "{\"type\": \"Tuple\", \"spaces\": [{\"type\": \"Discrete\", \"n\": 2},"
         "{\"type\": \"Box\", \"shape\": [1], \"low\": [5], \"high\": [6]}]}"}};
    agents[BEE].name = has("twins") ? "ant" : has("no name") ? NULL : "bee";
    agents[BEE].action_space = has("not JSON") ? "{" : has("Text") ? "{\"type\": \"Text\"}" : NULL;
    spec->agents = agents;
    spec->agent_count = has("no agents") ? 0 : AGENTS;
    spec->observation_space = "{\"type\": \"Dict\", \"spaces\": ["
                              "[\"x\", {\"type\": \"Box\", \"shape\": [3]}],"
                              "[\"action_mask\", {\"type\": \"Box\", \"shape\": [4]}]]}";
    spec->discrete_actions = MOVES;
    spec->max_episode_steps = has("nobody acts") ? 0 : STEP_LIMIT;
    spec->state_size = sizeof(scene);
    crowd *self = *env = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->copy = copies++;
    const char *path = getenv("CROWD_LOG");
    self->log = path ? fopen(path, "a") : NULL;
    return NULL;
}

static void destroy(void *env) {
    crowd *self = env;
    if (self->log)
        (void)fclose(self->log);
    free(self);
}

static int draw(crowd *self, int choices) {
    self->now.random = self->now.random * 6364136223846793005u + 1442695040888963407u;
    return (int)((self->now.random >> 33) % (uint64_t)choices);
}

static void observe(crowd *self, int agent, float *observation) {
    for (int i = 0; i < FEATURES; i++)
        observation[i] = (float)(draw(self, 65) - 32) / 16;
    int allowed = 1 + draw(self, (1 << MOVES) - 1);
    for (int move = 0; agent != COW && move < MOVES; move++)
        observation[FEATURES + move] = (float)(allowed >> move & 1);
}

static void write_log(const crowd *self, const char *call, const lope_env_turn *turns,
                      lope_env_outcome episode) {
    if (!self->log)
        return;
    (void)fprintf(self->log, "[%d, \"%s\", %g, %d, %d, [", self->copy, call, episode.reward,
                  episode.terminated, episode.truncated || self->now.steps == STEP_LIMIT);
    for (const lope_env_turn *turn = turns; turn < turns + AGENTS; turn++)
        (void)fprintf(self->log, "%s[%d, %d, %g, %d, %d, [%g, %g, %g]]", turn > turns ? ", " : "",
                      turn->present, turn->acts, turn->outcome.reward, turn->outcome.terminated,
                      turn->outcome.truncated, turn->observation[0], turn->observation[1],
                      turn->observation[2]);
    (void)fputs("]]\n", self->log);
    (void)fflush(self->log);
}

static void move_on(crowd *self, int agent, lope_env_turn *turn) {
    int fate = draw(self, 16);
    if (turn->present) {
        turn->outcome = (lope_env_outcome){(float)(draw(self, 9) - 3) / 4, fate == 0, fate == 1};
        turn->acts = fate >= 9;
    } else {
        turn->present = fate < 4;
        turn->acts = fate >= 12;
    }
    turn->acts &= !has("nobody acts");
    self->now.asked[agent] = turn->acts;
    if (turn->acts || turn->outcome.truncated)
        observe(self, agent, turn->observation);
}

static const char *reset(void *env, uint64_t seed, lope_env_turn *turns) {
    crowd *self = env;
    self->now = (scene){.random = seed};
    for (int agent = 0; agent < AGENTS; agent++)
        move_on(self, agent, &turns[agent]);
    write_log(self, "reset", turns, (lope_env_outcome){0});
    return has("reset") && self->copy == 1 ? "the gate is shut" : NULL;
}

static const char *check_action(const crowd *self, int agent, const lope_env_turn *turn) {
    if (!turn->action != !self->now.asked[agent])
        return "an action is missing, or was not asked for";
    if (!turn->action)
        return NULL;
    if (agent == COW) // the number comes before the choice
        return turn->action[0] >= 5 && turn->action[0] <= 6 && turn->action[1] <= 1
                   ? NULL
                   : "an action is out of bounds";
    return turn->observation[FEATURES + (int)turn->action[0]] != 0 ? NULL : "an action is masked";
}

static void spoil(lope_env_turn *bee, bool was_present) {
    if (has("NaN observation") || has("empty mask")) {
        *bee = (lope_env_turn){.observation = bee->observation, .acts = true};
        memset(bee->observation, 0, (FEATURES + MOVES) * sizeof(float));
        bee->observation[2] = has("NaN observation") ? NAN : 0;
    }
    if ((was_present && has("NaN reward")) || (!was_present && has("absent reward")))
        bee->outcome.reward = NAN;
    if (has("vanishes"))
        *bee = (lope_env_turn){0};
}

static const char *step(void *env, lope_env_turn *turns, lope_env_outcome *episode) {
    crowd *self = env;
    bool had_bee = turns[BEE].present;
    for (int agent = 0; agent < AGENTS; agent++) {
        const char *complaint = check_action(self, agent, &turns[agent]);
        if (complaint)
            return complaint;
        move_on(self, agent, &turns[agent]);
    }
    int fate = has("nobody acts") ? 2 : draw(self, 24);
    *episode = (lope_env_outcome){fate % 5 == 0 ? 0.5f : 0, fate == 0, fate == 1};
    self->now.steps++;
    write_log(self, "step", turns, *episode);
    if (self->copy != 1 || self->now.steps != 2 || !getenv("PLUGIN_FAULT"))
        return NULL;
    *episode = (lope_env_outcome){0};
    spoil(&turns[BEE], had_bee);
    self->now.asked[BEE] = turns[BEE].acts;
    return has("step") ? "the barn is on fire" : NULL;
}

static void save(const void *env, void *state) {
    *(scene *)state = ((const crowd *)env)->now;
}

static void load(void *env, const void *state) {
    ((crowd *)env)->now = *(const scene *)state;
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {.abi_version = LOPE_ENV_ABI_VERSION,
                                           .name = "Crowd",
                                           .create = create,
                                           .destroy = destroy,
                                           .save = save,
                                           .load = load,
                                           .reset_agents = reset,
                                           .step_agents = step};
    return &plugin;
}
