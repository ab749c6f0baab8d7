// A model that the host builds from config.model.custom_model, such as a PyTorch module.
//
// Its input is a row of features: the observation's leaves in depth-first order, each flat, with
// every choice one-hot, bytes as 0 to 255, and numbers after the observation filter. Its outputs
// are the logits of each choice of the action, the means of its numbers, their log standard
// deviations (which it may leave to lope), and last the value, if it has one.
#ifndef LOPE_NN_CUSTOM_H
#define LOPE_NN_CUSTOM_H

#include "base/error.h"
#include "base/tensor.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

// A checkpoint holds it as POLICY/model/NAME.
typedef struct lope_custom_tensor {
    const char *name;
    lope_dtype dtype;
    lope_shape shape;
    void *values;    // row-major, and at first the initial values
    float *gradient; // NULL unless it is learned, as a buffer or a frozen parameter is not
} lope_custom_tensor;

enum {
    LOPE_NEXT_FEATURES = 4 // the bytes of `next`, each as a float: its bits would be a denormal
};

typedef struct lope_custom_model lope_custom_model;

// The host's own type begins with this, and owns all that it points to.
struct lope_custom_model {
    const lope_custom_tensor *tensors;
    size_t tensor_count;
    size_t outputs; // before the value
    bool has_value;
    size_t state_words; // that it remembers from step to step; zeros at an episode's start

    // The same function as a graph (nn/graph.h) whose parameters are exactly the learned tensors.
    // lope then computes it, and uses `values` only to start from. Or NULL, and the host does:
    const json_t *graph;

    // `outputs` is [rows][outputs + has_value]. `values` are up to date, and `changed` says that
    // they may differ from those of the last call. A call that `learns` is followed by `backward`.
    // `seed` is for what the model draws at random, and follows from the run's state.
    //
    // If it has a state, each `sequence` rows are a sequence, as in lope_source. A row of
    // `features` then goes on with the stored state and `next`, and one of `outputs` with the new
    // state. `next` is defined, and the new state is unused, in sequences of more than one row.
    lope_status (*forward)(lope_custom_model *model, const float *features, size_t rows,
                           size_t sequence, bool learns, bool changed, uint64_t seed,
                           float *outputs, lope_error *error);
    // From the gradient by those outputs, but for the state, overwrites every tensor's `gradient`.
    lope_status (*backward)(lope_custom_model *model, const float *output_gradient,
                            lope_error *error);
    void (*destroy)(lope_custom_model *model);

    // May be NULL. One step of `forward` from the present `values`, as the nodes and initializers
    // of a serialised ONNX GraphProto of opset 17, which the caller frees. Every name in it starts
    // with "module/". From "module/input", [rows][features + state_words], it computes
    // "module/output", [rows][outputs + with_value + state_words].
    lope_status (*write_onnx)(lope_custom_model *model, bool with_value, char **bytes, size_t *size,
                              lope_error *error);
};

typedef struct lope_model_request {
    const json_t *options; // the whole config, with model.custom_model and .custom_model_config
    const json_t *spaces;  // as in env/spaces.h
    size_t features;
    size_t outputs; // before the value, with log standard deviations
    size_t numbers; // of the action: so many fewer outputs leave those to lope
    bool needs_value;
    uint64_t seed;      // for the initial values
    const char *device; // "cpu", "cuda:0", ... if the config names one; else NULL
} lope_model_request;

typedef struct lope_model_source {
    // Sets `note` to one line that says where the model runs, and why.
    lope_status (*create)(void *context, const lope_model_request *request,
                          lope_custom_model **model, char note[400], lope_error *error);
} lope_model_source;

#endif
