// An environment as a plugin: steer a drifting boat to the buoy in the middle of a round lake.
//
//   cc -O2 -shared -fPIC -I include examples/plugin/boat.c -o boat.so -lm
//   lope train --run PPO --env ./boat.so --set config.env_config.wind=30
//
// Observation  position and velocity, each east then north; the lake's radius is 1
// Action       thrust east and north, each from -1 to 1
// Reward       1 at the buoy and -1 at the shore, both of which end the episode
// env_config   wind: blows east, as a percentage of full thrust, from -50 to 50 (default 0)
#include <lope/env.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

// All that an episode changes, and so all that a checkpoint needs.
typedef struct motion {
    float position[2], velocity[2];
} motion;

// One copy. Copies share nothing that changes, so they need no lock.
typedef struct boat {
    float wind[2];
    motion motion;
} boat;

// The JSON has no spaces, so one option needs no parser. With more, use a JSON library.
static bool read_wind(const char *config, long *wind) {
    static const char start[] = "{\"wind\":";
    if (strncmp(config, start, strlen(start)) != 0)
        return strcmp(config, "{}") == 0;
    char *rest = NULL;
    *wind = strtol(config + strlen(start), &rest, 10);
    return strcmp(rest, "}") == 0 && *wind >= -50 && *wind <= 50;
}

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    long wind = 0;
    if (!read_wind(config, &wind))
        return "env_config may hold only wind, an integer from -50 to 50";
    boat *self = *env = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->wind[0] = (float)wind / 100;

    static const float low[] = {-1, -1}, high[] = {1, 1};
    spec->observation_size = 4;
    spec->continuous_actions = 2;
    spec->action_low = low;
    spec->action_high = high;
    spec->max_episode_steps = 100;
    spec->reward_threshold = 0.98;
    spec->state_size = sizeof(motion);
    return NULL;
}

static void observe(const motion *now, float *observation) {
    memcpy(observation, now->position, sizeof now->position);
    memcpy(observation + 2, now->velocity, sizeof now->velocity);
}

// Each half of the seed serves as one uniform draw. For more, seed a generator and save its state.
static const char *reset(void *env, uint64_t seed, float *observation) {
    boat *self = env;
    float bearing = 6.2831853f * (float)(uint32_t)seed / 0x1p32f;
    float distance = 0.3f + 0.4f * (float)(seed >> 32) / 0x1p32f;
    self->motion = (motion){.position = {distance * cosf(bearing), distance * sinf(bearing)}};
    observe(&self->motion, observation);
    return NULL;
}

static const char *step(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome) {
    const float dt = 0.1f, drag = 1.0f, buoy_radius = 0.05f;
    boat *self = env;
    motion *now = &self->motion;
    for (int axis = 0; axis < 2; axis++) {
        now->velocity[axis] += dt * (action[axis] + self->wind[axis] - drag * now->velocity[axis]);
        now->position[axis] += dt * now->velocity[axis];
    }
    observe(now, observation);

    float distance = hypotf(now->position[0], now->position[1]);
    outcome->terminated = distance < buoy_radius || distance > 1;
    if (outcome->terminated)
        outcome->reward = distance < buoy_radius ? 1 : -1;
    return NULL;
}

static void save(const void *env, void *state) {
    *(motion *)state = ((const boat *)env)->motion;
}

static void load(void *env, const void *state) {
    ((boat *)env)->motion = *(const motion *)state;
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {.abi_version = LOPE_ENV_ABI_VERSION,
                                           .name = "Boat",
                                           .create = create,
                                           .destroy = free,
                                           .reset = reset,
                                           .step = step,
                                           .save = save,
                                           .load = load};
    return &plugin;
}
