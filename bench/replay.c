// Measures a replay buffer on made-up steps of one copy, and prints JSON.
//   replay STEPS         Pendulum's: the time to add one and draw 100, with and without priorities
//   replay STEPS FOLDER  Atari's, with priorities: the memory when it is full, two saves, a restore
#include "algo/replay.h"
#include "algo/transfer.h"
#include "base/clock.h"
#include "compute/cpu/cpu.h"
#include "formula/random.h"
#include "store/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SIDE = 84,
    FRAMES = 4,
    FRAME_WORDS = SIDE * SIDE / 4,
    EPISODE = 1000,
    TIMED_STEPS = 50000
};

typedef struct rig {
    lope_training training;
    lope_spaces spaces;
    lope_policy policy;
    lope_envs envs;
    lope_batch batch;
    lope_state state;
    lope_context context;
    lope_replay *replay;
    word steps;
    word observation[FRAMES * FRAME_WORDS];
} rig;

static lope_status assemble(rig *self, int capacity, bool is_atari, bool prioritised,
                            lope_error *error) {
    json_t *spaces = lope_flat_spaces_json(3, 0, 1, NULL, NULL);
    if (is_atari)
        json_object_set_new(spaces, "observation",
                            json_pack("{ss s[iii] ss}", "type", "Box", "shape", FRAMES, SIDE, SIDE,
                                      "dtype", "uint8"));
    lope_status status = lope_spaces_parse(spaces, &self->spaces, error);
    json_decref(spaces);
    LOPE_TRY(status);
    lope_device *device = NULL;
    LOPE_TRY(lope_cpu_open(NULL, 1, &device, error));
    lope_config *config = &self->training.config;
    config->gamma = 0.99;
    config->train_batch_size = is_atari ? 32 : 100;
    config->replay = (lope_replay_config){capacity, prioritised, 0.6, 0.4, 1e-6, .n_step = {1, 1}};
    self->policy = (lope_policy){.name = LOPE_POLICY_NAME, .spaces = &self->spaces};
    self->envs = (lope_envs){.copies = 1, .stacked_frames = is_atari ? FRAMES : 0};
    self->batch = (lope_batch){.policy = &self->policy,
                               .device = device,
                               .samples = {LOPE_NONE, 1},
                               .trajectories.count = 1,
                               .cuts = 1};
    LOPE_TRY(lope_batch_reserve(&self->batch, 1, 0, 1, error));
    self->context = (lope_context){.training = &self->training,
                                   .policy = &self->policy,
                                   .batch = &self->batch,
                                   .device = device,
                                   .state = &self->state,
                                   .envs = &self->envs,
                                   .learners = 1};
    LOPE_TRY(lope_replay_create(&self->context, &self->replay, error));
    return lope_replay_start(self->replay, false, error);
}

static void dismantle(rig *self) {
    lope_replay_destroy(self->replay);
    lope_state_release(&self->state);
    lope_spaces_release(&self->spaces);
    lope_device_close(self->batch.device);
    memset(self, 0, sizeof *self);
}

// No two frames are alike.
static void observe(rig *self, bool starts) {
    word words = self->spaces.observation.words,
         frame = self->envs.stacked_frames ? FRAME_WORDS : words;
    word *newest = self->observation + words - frame;
    memmove(self->observation, self->observation + frame, (words - frame) * sizeof(word));
    if (starts)
        memset(self->observation, 0, words * sizeof(word));
    for (word i = 0; i < frame; i++)
        newest[i] = (self->steps + 1) * 2654435761u + i;
}

static lope_status add_step(rig *self, lope_error *error) {
    const lope_batch *batch = &self->batch;
    word words = self->spaces.observation.words;
    word ends = ++self->steps % EPISODE == 0, next = ends ? LOPE_NEXT_NOTHING : LOPE_NEXT_CUT;
    LOPE_TRY(
        lope_device_write(batch->device, batch->observations, self->observation, words, error));
    observe(self, ends);
    LOPE_TRY(
        lope_device_write(batch->device, batch->cut_observations, self->observation, words, error));
    LOPE_TRY(lope_device_write(batch->device, batch->next, &next, 1, error));
    LOPE_TRY(lope_device_write(batch->device, batch->episode_lengths, &ends, 1, error));
    return lope_replay_add(self->replay, error);
}

// With `learns`, each is followed by a draw, whose weights stand in for its errors.
static lope_status take_steps(rig *self, int steps, bool learns, lope_error *error) {
    for (int i = 0; i < steps; i++) {
        bool drawn = false;
        LOPE_TRY(add_step(self, error));
        if (!learns)
            continue;
        LOPE_TRY(lope_replay_draw(self->replay, random_key((lope_key){1, 2}, self->steps, 0),
                                  &drawn, error));
        LOPE_TRY(lope_replay_prioritise(self->replay, lope_replay_minibatch(self->replay)->weights,
                                        1, error));
    }
    return LOPE_OK;
}

static lope_status time_steps(rig *self, int steps, lope_error *error) {
    for (int prioritised = 0; prioritised < 2; prioritised++) {
        LOPE_TRY(assemble(self, 1000000, false, prioritised, error));
        LOPE_TRY(take_steps(self, steps, false, error));
        double start = lope_seconds();
        LOPE_TRY(take_steps(self, TIMED_STEPS, true, error));
        printf(prioritised ? ", \"prioritised_s\": %g}\n" : "{\"uniform_s\": %g",
               (lope_seconds() - start) / TIMED_STEPS);
        dismantle(self);
    }
    return LOPE_OK;
}

// The number after `key` in one of the kernel's files about this process.
static double own_figure(const char *path, const char *key) {
    char line[256];
    double figure = 0;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (lope_starts_with(line, key))
            figure = strtod(line + strlen(key), NULL);
    if (file)
        (void)fclose(file);
    return figure;
}

static lope_status save(rig *self, const char *parent, const char *name, lope_path *folder,
                        lope_error *error) {
    double start = lope_seconds(), written = own_figure("/proc/self/io", "wchar:");
    LOPE_TRY(lope_path_join(folder, parent, name, error));
    lope_snapshot snapshot = {0};
    lope_status status = lope_capture_state(self->batch.device, &self->state, &snapshot, error);
    if (status == LOPE_OK)
        status = lope_checkpoint_save(folder->text, &snapshot, error);
    lope_snapshot_release(&snapshot);
    printf("\"%s\": {\"seconds\": %g, \"bytes\": %.0f}, ", name, lope_seconds() - start,
           own_figure("/proc/self/io", "wchar:") - written);
    return status;
}

static lope_status restore(rig *self, const char *folder, lope_error *error) {
    lope_snapshot snapshot = {0};
    LOPE_TRY(lope_checkpoint_load(folder, &snapshot, error));
    lope_status status =
        lope_restore_state(self->batch.device, &self->state, &snapshot, true, "", error);
    lope_snapshot_release(&snapshot);
    return status == LOPE_OK ? lope_replay_start(self->replay, true, error) : status;
}

static lope_status fill_and_save(rig *self, int steps, const char *parent, lope_error *error) {
    lope_path folder;
    int capacity = steps + 2; // with a slot for the observation that the last step led to
    LOPE_TRY(assemble(self, capacity, true, true, error));
    LOPE_TRY(take_steps(self, steps + steps / 100, false, error));
    printf("{");
    LOPE_TRY(save(self, parent, "first", &folder, error));
    LOPE_TRY(take_steps(self, steps / 100, true, error));
    LOPE_TRY(save(self, parent, "second", &folder, error));
    dismantle(self);
    LOPE_TRY(assemble(self, capacity, true, true, error));
    double start = lope_seconds();
    LOPE_TRY(restore(self, folder.text, error));
    printf("\"restore_s\": %g, \"transitions\": %zu, \"resident_bytes\": %.0f}\n",
           lope_seconds() - start, lope_replay_size(self->replay),
           1024 * own_figure("/proc/self/status", "VmHWM:"));
    dismantle(self);
    return LOPE_OK;
}

int main(int count, char **arguments) {
    static rig self;
    lope_error error = {.message = "usage: replay STEPS [FOLDER]"};
    int steps = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 0;
    if (steps > 0 && (count > 2 ? fill_and_save(&self, steps, arguments[2], &error)
                                : time_steps(&self, steps, &error)) == LOPE_OK)
        return 0;
    (void)fprintf(stderr, "%s\n", error.message);
    return 1;
}
