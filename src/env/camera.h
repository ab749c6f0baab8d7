// Watching one episode of an environment, step by step, while a sampler plays it.
#ifndef LOPE_ENV_CAMERA_H
#define LOPE_ENV_CAMERA_H

#include "env/envs.h"
#include "env/shot.h"

// Starts as {0}, and must not move.
typedef struct lope_camera {
    lope_envs_kind kind; // first: while it is mounted, the environments' `kind` points here
    const lope_envs_kind *own;
    lope_envs *envs;
    lope_viewer viewer;
    lope_shot shot;
    bool is_external;
    bool is_done; // it has ended the sampler's work, with LOPE_INTERRUPTED
} lope_camera;

// `envs` has one copy, is attached, and has no sampler yet. If it is external, its batch came from
// the source's `open_filmed`. Unmount it whatever the status, after the sampler is destroyed.
lope_status lope_camera_mount(lope_camera *camera, lope_envs *envs, bool is_external,
                              lope_viewer viewer, lope_error *error);
void lope_camera_unmount(lope_camera *camera);

#endif
