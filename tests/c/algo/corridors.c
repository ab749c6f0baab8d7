#include "corridors.h"

#include "env/external.h"

#include <stdlib.h>
#include <time.h>

enum {
    MOST_COPIES = 4,
    SIZE = 3,
    EPISODE_STEPS = 5
};

typedef struct walkers {
    corridor *own;
    word number, copies;
    word arrays[LOPE_BATCH_ARRAYS][MOST_COPIES * SIZE];
    word time[MOST_COPIES], episodes[MOST_COPIES];
} walkers;

void pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

static lope_status accept_name(void *context, const char *env, lope_error *error) {
    (void)context, (void)env, (void)error;
    return LOPE_OK;
}

static lope_status claim_none(void *context, const lope_training *training, bool *claimed,
                              lope_error *error) {
    (void)context, (void)training, (void)error;
    *claimed = false;
    return LOPE_OK;
}

static lope_status open_batch(void *context, const lope_envs_request *request,
                              lope_env_batch *batch, lope_error *error) {
    corridors *world = context;
    walkers *self = batch->handle = calloc(1, sizeof *self);
    lope_spaces spaces = {0};
    LOPE_TRY(self ? lope_spaces_make_flat(SIZE, 2, 2, NULL, NULL, &spaces, error)
                  : lope_out_of_memory(error));
    self->own = &world->all[world->opened];
    self->number = (word)world->opened++;
    self->copies = request->copies;
    for (int i = 0; i < LOPE_BATCH_ARRAYS; i++)
        batch->arrays[i] = self->arrays[i];
    batch->description = json_pack("{so s[i] sb}", "spaces", lope_spaces_json(&spaces), "parts", 0,
                                   "idles", world->idles);
    lope_spaces_release(&spaces);
    return LOPE_OK;
}

static void show(walkers *self, int array, word copy, int steps) {
    const float observation[SIZE] = {(float)self->number, (float)copy, (float)steps};
    memcpy(self->arrays[array] + (size_t)copy * SIZE, observation, sizeof observation);
}

// Copies are out of step with each other.
static lope_status reset(void *context, void *handle, word seed, lope_error *error) {
    (void)context, (void)seed, (void)error;
    walkers *self = handle;
    self->own->resets++;
    for (word copy = 0; copy < self->copies; copy++) {
        self->time[copy] = copy;
        show(self, LOPE_PORT_OBSERVATIONS, copy, 0);
    }
    return LOPE_OK;
}

static lope_status send(void *context, void *handle, word part, lope_error *error) {
    (void)context, (void)handle, (void)part, (void)error;
    return LOPE_OK;
}

static word advance(walkers *self, word copy, bool idles) {
    word time = ++self->time[copy];
    if (time >= (word)EPISODE_STEPS + idles)
        self->time[copy] = 0;
    if (time == EPISODE_STEPS)
        return self->episodes[copy]++ % 2 ? LOPE_TRUNCATED : LOPE_TERMINATED;
    return time > EPISODE_STEPS ? LOPE_TERMINATED | LOPE_ABANDONED : 0;
}

static lope_status receive(void *context, void *handle, word part, lope_error *error) {
    (void)part;
    walkers *self = handle;
    corridor *own = self->own;
    int step = own->steps + 1;
    own->is_blocked = own->blocks_at == step;
    AWAIT(own->blocks_at != step || own->is_dismissed);
    if (own->is_dismissed || own->fails_at == step)
        return lope_fail(error, LOPE_ENVIRONMENT, "corridor %u caved in", self->number);
    for (word copy = 0; copy < self->copies; copy++) {
        self->arrays[LOPE_PORT_ENDINGS][copy] = advance(self, copy, ((corridors *)context)->idles);
        memcpy(&self->arrays[LOPE_PORT_REWARDS][copy], &(float){1}, sizeof(float));
        show(self, LOPE_PORT_OBSERVATIONS, copy, step);
        show(self, LOPE_PORT_FINAL_OBSERVATIONS, copy, -step);
    }
    own->steps++;
    return LOPE_OK;
}

static lope_status settle(void *context, void *handle, lope_error *error) {
    return send(context, handle, 0, error);
}

static void dismiss(void *context, void *handle) {
    (void)context;
    ((walkers *)handle)->own->is_dismissed = true;
}

static void close_batch(void *context, void *handle) {
    ((corridors *)context)->closed++;
    free(handle);
}

static bool is_interrupted(void *context) {
    return ((corridors *)context)->interrupts;
}

lope_listener corridors_listener(corridors *world) {
    static const lope_env_source source = {.claims = claim_none,
                                           .check = accept_name,
                                           .open = open_batch,
                                           .reset = reset,
                                           .send = send,
                                           .receive = receive,
                                           .settle = settle,
                                           .dismiss = dismiss,
                                           .close = close_batch};
    world->host = (lope_host){.context = world, .envs = &source};
    return (lope_listener){world, NULL, is_interrupted, &world->host};
}
