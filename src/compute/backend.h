// What a back end supplies. Its own device type begins with a lope_device.
#ifndef LOPE_COMPUTE_BACKEND_H
#define LOPE_COMPUTE_BACKEND_H

#include "compute/program.h"

typedef struct lope_backend {
    void (*close)(lope_device *device);
    // Enlarges the memory from `device->words`, keeping its contents and zeroing the rest.
    lope_status (*grow)(lope_device *device, size_t words, lope_error *error);
    lope_status (*write)(lope_device *device, lope_address to, const void *from, size_t words,
                         lope_error *error);
    lope_status (*read)(lope_device *device, lope_address from, void *to, size_t words,
                        lope_error *error);
    // Sets `program->plan`, which `forget` releases even if this fails.
    lope_status (*plan)(lope_program *program, lope_error *error);
    void (*forget)(lope_program *program);
    lope_status (*run)(lope_program *program, word first_step, word steps, lope_error *error);
    // As lope_program_run_followed, for prepared programs with no interlude. Needs `overlaps`.
    lope_status (*run_followed)(lope_program *program, word steps, lope_program *follower,
                                lope_error *error);
} lope_backend;

struct lope_device {
    const lope_backend *backend;
    char name[32];
    char description[640];
    lope_precision precision;
    bool has_doubles, overlaps;
    lope_peers *peers; // borrowed, or NULL
    size_t words;      // obtained
    size_t reserved;   // promised
    size_t largest;    // single reservation
};

#endif
