#include "env/camera.h"

#include "env/external_parts.h"

#include <stdlib.h>
#include <string.h>

static lope_camera *camera_on(const lope_envs *envs) {
    return (lope_camera *)envs->kind;
}

static lope_status read_ending(const lope_envs *envs, word *ending, lope_error *error) {
    if (!envs->seats)
        return lope_device_read(envs->device, envs->port.endings, ending, 1, error);
    *ending = envs->seats->episode_endings[0];
    return LOPE_OK;
}

// A seat that is given up is cleared, so the shot keeps what its agent saw last.
static void look_at_seats(lope_shot *shot, const lope_seats *seats, bool has_stepped) {
    for (size_t seat = 0; seat < shot->agents; seat++) {
        if (shot->has_ended[seat])
            continue;
        word ending = has_stepped ? seats->endings[seat] : 0;
        const float *rows = ending ? seats->final_observations : seats->observations;
        memcpy(shot->observations + seat * shot->words, rows + seat * shot->words,
               shot->words * sizeof(float));
        shot->has_ended[seat] = ending & LOPE_TERMINATED;
    }
}

static lope_status look(lope_camera *camera, bool has_stepped, lope_error *error) {
    const lope_envs *envs = camera->envs;
    lope_shot *shot = &camera->shot;
    word ending = 0;
    if (has_stepped)
        LOPE_TRY(read_ending(envs, &ending, error));
    shot->is_last = ending & (LOPE_TERMINATED | LOPE_TRUNCATED);
    if (camera->is_external) {
        const lope_external_envs *external = (const lope_external_envs *)envs;
        return external->source->picture(external->context, external->batch.handle, &shot->picture,
                                         &shot->step_seconds, error);
    }
    if (envs->seats) {
        look_at_seats(shot, envs->seats, has_stepped);
        return LOPE_OK;
    }
    shot->has_ended[0] = ending & LOPE_TERMINATED;
    return lope_device_read(envs->device,
                            shot->is_last ? envs->port.final_observations : envs->port.observations,
                            shot->observations, shot->words, error);
}

static lope_status shoot(lope_camera *camera, bool has_stepped, lope_error *error) {
    bool has_enough = false;
    LOPE_TRY(look(camera, has_stepped, error));
    LOPE_TRY(camera->viewer.see(camera->viewer.context, &camera->shot, &has_enough, error));
    camera->is_done = has_enough || camera->shot.is_last;
    return camera->is_done ? lope_fail(error, LOPE_INTERRUPTED, "the film is over") : LOPE_OK;
}

static lope_status reset(lope_envs *envs, lope_key key, lope_error *error) {
    LOPE_TRY(camera_on(envs)->own->reset(envs, key, error));
    return shoot(camera_on(envs), false, error);
}

static lope_status receive(lope_envs *envs, word part, lope_error *error) {
    LOPE_TRY(camera_on(envs)->own->receive(envs, part, error));
    return shoot(camera_on(envs), true, error);
}

static lope_status after_step(const lope_interlude *interlude, lope_device *device, word step,
                              lope_error *error) {
    (void)device;
    (void)step;
    return shoot(interlude->context, true, error);
}

static void record_step(lope_envs *envs, lope_program *program) {
    camera_on(envs)->own->record_step(envs, program);
    lope_program_interlude(program,
                           (lope_interlude){.call = after_step, .context = camera_on(envs)});
}

lope_status lope_camera_mount(lope_camera *camera, lope_envs *envs, bool is_external,
                              lope_viewer viewer, lope_error *error) {
    *camera = (lope_camera){*envs->kind, envs->kind, envs, viewer, .is_external = is_external};
    camera->kind.reset = reset;
    if (camera->kind.record_step)
        camera->kind.record_step = record_step;
    else
        camera->kind.receive = receive;
    envs->kind = &camera->kind;
    if (is_external)
        return LOPE_OK;
    lope_shot *shot = &camera->shot;
    shot->agents = envs->seats ? envs->seats->per_copy : 1;
    shot->words = envs->seats ? envs->seats->observation_words : envs->spaces.observation.words;
    shot->observations = calloc((size_t)shot->agents * shot->words, sizeof *shot->observations);
    shot->has_ended = calloc(shot->agents, sizeof *shot->has_ended);
    return shot->observations && shot->has_ended ? LOPE_OK : lope_out_of_memory(error);
}

void lope_camera_unmount(lope_camera *camera) {
    if (camera->envs)
        camera->envs->kind = camera->own;
    free(camera->shot.observations);
    free(camera->shot.has_ended);
}
