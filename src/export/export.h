// Writing a checkpoint's policy as a file that acts without lope.
#ifndef LOPE_EXPORT_EXPORT_H
#define LOPE_EXPORT_EXPORT_H

#include "base/listener.h"
#include "config/training.h"
#include "store/snapshot.h"

typedef enum lope_export_format {
    LOPE_EXPORT_ONNX,
    LOPE_EXPORT_C
} lope_export_format;

typedef struct lope_export_request {
    const lope_training *training;
    const lope_snapshot *snapshot;
    const char *policy; // NULL if there is no choice
    lope_export_format format;
    const char *file;
    const lope_listener *listener; // its host is needed only for a model that runs there
} lope_export_request;

// Gives a new reference to the name of the custom model that the host would have to make, or NULL
// if there is none. It fails if the format cannot hold such a model. No code of the user's runs.
lope_status lope_export_module(const lope_export_request *request, json_t **name,
                               lope_error *error);

// Replaces the file, or leaves it as it was. Gives a new reference to {"policy", "bytes", "inputs",
// "outputs"}, whose lists hold a {"name", "dtype", "shape"} for each, without the batch's axis.
lope_status lope_export(const lope_export_request *request, json_t **summary, lope_error *error);

#endif
