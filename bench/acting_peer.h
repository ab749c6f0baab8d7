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
    ORT_RUN = 9,
    ORT_CREATE_SESSION_OPTIONS = 10,
    ORT_SET_INTRA_OP_NUM_THREADS = 24,
    ORT_CREATE_TENSOR_WITH_DATA = 49,
    ORT_CREATE_CPU_MEMORY_INFO = 69,
    ORT_OVERRIDE_DIMENSION_BY_NAME = 124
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
    void *session, *memory;
    const char *input, *output, *batch_axis; // the model's names for them
} peer;

// Each function gives NULL, or a failure.
#define ORT(self, place, ...) ((void *(*)(__VA_ARGS__))(self)->table[place])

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

// On the calling thread alone, with every optimisation, and knowing that a batch is one row.
static inline lope_status peer_open(peer *self, const char *model, lope_error *error) {
    void *env = NULL, *options = NULL;
    void *failure = ORT(self, ORT_CREATE_ENV, int, const char *, void **)(ORT_LOG_ERRORS, "", &env);
    if (!failure)
        failure = ORT(self, ORT_CREATE_SESSION_OPTIONS, void **)(&options);
    if (!failure)
        failure = ORT(self, ORT_SET_INTRA_OP_NUM_THREADS, void *, int)(options, 1);
    if (!failure)
        failure = ORT(self, ORT_OVERRIDE_DIMENSION_BY_NAME, void *, const char *,
                      int64_t)(options, self->batch_axis, 1);
    if (!failure)
        failure = ORT(self, ORT_CREATE_SESSION, void *, const char *, void *,
                      void **)(env, model, options, &self->session);
    if (!failure)
        failure =
            ORT(self, ORT_CREATE_CPU_MEMORY_INFO, int, int, void **)(ORT_ARENA, 0, &self->memory);
    return peer_check(self, failure, error);
}

// A tensor over the caller's memory: [1][width], or [1] if `width` is 0.
static inline lope_status peer_wrap(const peer *self, void *data, size_t bytes, int64_t width,
                                    int type, void **tensor, lope_error *error) {
    const int64_t shape[] = {1, width};
    void *failure =
        ORT(self, ORT_CREATE_TENSOR_WITH_DATA, void *, void *, size_t, const int64_t *, size_t, int,
            void **)(self->memory, data, bytes, shape, width ? 2 : 1, type, tensor);
    return peer_check(self, failure, error);
}

static inline lope_status peer_run(const peer *self, void *input, void *output, lope_error *error) {
    void *failure = ORT(self, ORT_RUN, void *, void *, const char *const *, void *const *, size_t,
                        const char *const *, size_t, void **)(self->session, NULL, &self->input,
                                                              &input, 1, &self->output, 1, &output);
    return peer_check(self, failure, error);
}

#endif
