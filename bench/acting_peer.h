// ONNX Runtime through its C API. Its wheel has the library but no header. The API is a table of
// functions that only ever grows, so this declares the few that it calls by their places in it.
#ifndef LOPE_BENCH_ACTING_PEER_H
#define LOPE_BENCH_ACTING_PEER_H

#include "base/library.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { // in struct OrtApi
    ORT_GET_ERROR_MESSAGE = 2,
    ORT_CREATE_ENV = 3,
    ORT_CREATE_SESSION = 7,
    ORT_CREATE_SESSION_OPTIONS = 10,
    ORT_DISABLE_CPU_MEM_ARENA = 19,
    ORT_SET_INTRA_OP_NUM_THREADS = 24,
    ORT_CREATE_RUN_OPTIONS = 39,
    ORT_CREATE_TENSOR_WITH_DATA = 49,
    ORT_CREATE_CPU_MEMORY_INFO = 69,
    ORT_RUN_WITH_BINDING = 133,
    ORT_CREATE_IO_BINDING = 134,
    ORT_BIND_INPUT = 136,
    ORT_BIND_OUTPUT = 137
};

enum {
    ORT_API_VERSION = 17,
    ORT_LOG_ERRORS = 3,
    ORT_ARENA = 1,
    ORT_FLOAT = 1,
    ORT_INT64 = 7
};

// The program ends soon after it has finished with them, so nothing here is released.
typedef struct peer {
    const lope_function *table;
    void *session, *memory, *run_options;
} peer;

// Calls a function of the table, which gives NULL or a failure, where there are `self` and `error`.
// NOLINTBEGIN(bugprone-macro-parentheses): both lists come with their own
#define PEER_TRY(place, types, arguments)                                                          \
    LOPE_TRY(peer_check(self, ((void *(*)types)self->table[place])arguments, error))
// NOLINTEND(bugprone-macro-parentheses)

static inline lope_status peer_check(const peer *self, void *failure, lope_error *error) {
    if (!failure)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID, "ONNX Runtime: %s",
                     ((const char *(*)(void *))self->table[ORT_GET_ERROR_MESSAGE])(failure));
}

static inline lope_status peer_load(peer *self, const char *path, lope_error *error) {
    typedef struct base {
        const lope_function *(*table_of)(uint32_t version);
    } base;
    const char *silenced = getenv("ORT_DISABLE_TELEMETRY");
    if (!silenced || strcmp(silenced, "1") != 0)
        return lope_fail(error, LOPE_INVALID, "set ORT_DISABLE_TELEMETRY=1");
    lope_library *library = NULL;
    LOPE_TRY(lope_library_open(path, &library, error));
    lope_function entry = lope_library_function(library, "OrtGetApiBase");
    self->table = entry ? ((const base *(*)(void))entry)()->table_of(ORT_API_VERSION) : NULL;
    return self->table ? LOPE_OK : lope_fail(error, LOPE_INVALID, "%s lacks the C API", path);
}

// On the calling thread alone, with every optimisation. So small a model is faster with no arena.
static inline lope_status peer_open(peer *self, const char *model, lope_error *error) {
    void *env = NULL, *options = NULL;
    PEER_TRY(ORT_CREATE_ENV, (int, const char *, void **), (ORT_LOG_ERRORS, "", &env));
    PEER_TRY(ORT_CREATE_SESSION_OPTIONS, (void **), (&options));
    PEER_TRY(ORT_SET_INTRA_OP_NUM_THREADS, (void *, int), (options, 1));
    PEER_TRY(ORT_DISABLE_CPU_MEM_ARENA, (void *), (options));
    PEER_TRY(ORT_CREATE_SESSION, (void *, const char *, void *, void **),
             (env, model, options, &self->session));
    PEER_TRY(ORT_CREATE_CPU_MEMORY_INFO, (int, int, void **), (ORT_ARENA, 0, &self->memory));
    PEER_TRY(ORT_CREATE_RUN_OPTIONS, (void **), (&self->run_options));
    return LOPE_OK;
}

// Binds the model's input and output to the caller's memory, once: its fastest way to be called.
static inline lope_status peer_bind(const peer *self, float *observation, size_t width,
                                    int64_t *action, void **binding, lope_error *error) {
    const int64_t shape[] = {1, (int64_t)width};
    const struct {
        int place, type;
        const char *name;
        void *data;
        size_t bytes, rank;
    } ports[] = {{ORT_BIND_INPUT, ORT_FLOAT, "observation", observation, width * sizeof(float), 2},
                 {ORT_BIND_OUTPUT, ORT_INT64, "action", action, sizeof *action, 1}};
    PEER_TRY(ORT_CREATE_IO_BINDING, (void *, void **), (self->session, binding));
    for (size_t i = 0; i < LOPE_COUNT(ports); i++) {
        void *tensor = NULL;
        PEER_TRY(ORT_CREATE_TENSOR_WITH_DATA,
                 (void *, void *, size_t, const int64_t *, size_t, int, void **),
                 (self->memory, ports[i].data, ports[i].bytes, shape, ports[i].rank, ports[i].type,
                  &tensor));
        PEER_TRY(ports[i].place, (void *, const char *, void *), (*binding, ports[i].name, tensor));
    }
    return LOPE_OK;
}

static inline lope_status peer_run(const peer *self, void *binding, lope_error *error) {
    PEER_TRY(ORT_RUN_WITH_BINDING, (void *, void *, void *),
             (self->session, self->run_options, binding));
    return LOPE_OK;
}

#endif
