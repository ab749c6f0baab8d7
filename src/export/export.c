#include "export/export.h"

#include "algo/agent.h"
#include "algo/model.h"
#include "compute/choice.h"
#include "config/policies.h"
#include "config/scalar.h"
#include "config/show.h"
#include "export/formats.h"
#include "export/lowering.h"

#include <string.h>

// Starts as {0}, but for its request.
typedef struct exporter {
    const lope_export_request *request;
    const char *name;
    json_t *stored;    // the spaces of all policies,
    const json_t *own; // and of this one
    lope_spaces spaces;
    lope_player player;
    lope_device *device;
    lope_state state;
    lope_plan plan;
    lope_buffer contents;
} exporter;

static void release(exporter *self) {
    lope_buffer_release(&self->contents);
    lope_plan_release(&self->plan);
    lope_state_release(&self->state);
    lope_player_release(&self->player);
    lope_device_close(self->device);
    lope_spaces_release(&self->spaces);
    json_decref(self->stored);
}

static lope_status find_policy(exporter *self, json_t **module, lope_error *error) {
    const lope_export_request *request = self->request;
    self->name = request->policy;
    self->stored = lope_snapshot_get(request->snapshot, "spaces");
    LOPE_TRY(lope_find_policy_spaces(self->stored, &self->name, &self->own, error));
    json_t *graphs = lope_snapshot_get(request->snapshot, LOPE_GRAPHS_KEY);
    bool is_converted = json_object_get(graphs, self->name) != NULL;
    json_decref(graphs);
    lope_training training;
    LOPE_TRY(lope_training_of_policy(request->training, self->name, &training, error));
    const char *name = is_converted ? NULL : training.config.model.custom_model;
    lope_status status = LOPE_OK;
    if (name && request->format == LOPE_EXPORT_C)
        status = lope_fail(error, LOPE_INVALID,
                           "the model %s runs in PyTorch, and C source holds only layers that lope "
                           "has: export it with --onnx, or train a model that lope converts",
                           lope_show_text(name).text);
    else if (name && module && !(*module = json_string(name)))
        status = lope_out_of_memory(error);
    lope_training_release(&training);
    return status;
}

lope_status lope_export_module(const lope_export_request *request, json_t **name,
                               lope_error *error) {
    exporter self = {.request = request};
    *name = NULL;
    lope_status status = find_policy(&self, name, error);
    release(&self);
    return status;
}

// As if to act, which checks that the tensors fit and gives a custom model its buffers.
static lope_status load(exporter *self, lope_error *error) {
    const lope_export_request *request = self->request;
    lope_policy *policy = &self->player.policy;
    LOPE_TRY(lope_spaces_parse(self->own, &self->spaces, error));
    lope_player_request wanted = {.training = request->training,
                                  .name = self->name,
                                  .past = -1,
                                  .spaces = &self->spaces,
                                  .joint = json_object_get(self->own, "joint_observation"),
                                  .stored = request->snapshot,
                                  .listener = request->listener};
    LOPE_TRY(lope_player_create(&self->player, &wanted, error));
    LOPE_TRY(lope_device_open(&(lope_hardware){.kind = LOPE_DEVICE_CPU, .threads = 1},
                              (lope_workload){0}, &self->device, error));
    lope_policy_attach(policy, self->device, &self->state);
    return lope_model_load(policy, self->device, &self->state, request->snapshot, error);
}

// No file of a run or a checkpoint has such an extension, so a slip cannot replace one.
static lope_status check_file(const char *file, lope_export_format format, lope_path *name,
                              lope_error *error) {
    bool is_source = format == LOPE_EXPORT_C;
    const char *extension = strrchr(file, '.');
    lope_path_kind kind = LOPE_PATH_MISSING;
    if (!*file)
        return lope_fail(error, LOPE_INVALID, "the name of the file to write is empty");
    LOPE_TRY(lope_path_kind_of(file, &kind, error));
    if (kind == LOPE_PATH_FOLDER || kind == LOPE_PATH_OTHER)
        return lope_fail(error, LOPE_INVALID, "%s is %s: name a file to write", file,
                         kind == LOPE_PATH_FOLDER ? "a folder" : "not a regular file");
    if (!extension || !lope_is_one_of(extension, is_source ? ".c .h .cc .cpp .hpp .inc" : ".onnx"))
        return lope_fail(error, LOPE_INVALID, "the name of %s must end in %s: %s",
                         is_source ? "a C file" : "an ONNX model",
                         is_source ? ".c, .h, .cc, .cpp, .hpp or .inc" : ".onnx", file);
    return lope_path_last_part(name, file, error);
}

static json_t *describe_ports(const lope_ports *ports, lope_export_format format) {
    json_t *list = json_array();
    bool whole = list != NULL;
    for (const lope_port *port = ports->items; whole && port < ports->items + ports->count;
         port++) {
        json_t *shape = json_array();
        for (int axis = 0; axis < port->shape.rank; axis++)
            whole &=
                !json_array_append_new(shape, json_integer((json_int_t)port->shape.sizes[axis]));
        const char *in_c = port->role == LOPE_PORT_STATE ? "state" : port->identifier;
        whole &= !json_array_append_new(list, json_pack("{ss ss so}", "name",
                                                        format == LOPE_EXPORT_C ? in_c : port->name,
                                                        "dtype", port->type->name, "shape", shape));
    }
    if (whole)
        return list;
    json_decref(list);
    return NULL;
}

static lope_status write_file(exporter *self, json_t **summary, lope_error *error) {
    const lope_export_request *request = self->request;
    lope_path name;
    LOPE_TRY(check_file(request->file, request->format, &name, error));
    LOPE_TRY(find_policy(self, NULL, error));
    LOPE_TRY(load(self, error));
    LOPE_TRY(lope_lower(&self->player, request->snapshot, &self->plan, error));
    LOPE_TRY(request->format == LOPE_EXPORT_C
                 ? lope_write_source(&self->plan, name.text, &self->contents, error)
                 : lope_write_onnx(&self->plan, &self->contents, error));
    LOPE_TRY(lope_replace_file(request->file, self->contents.data, self->contents.size,
                               LOPE_SURVIVES_POWER_CUT, error));
    *summary =
        json_pack("{ss sI so so}", "policy", self->name, "bytes", (json_int_t)self->contents.size,
                  "inputs", describe_ports(&self->plan.inputs, request->format), "outputs",
                  describe_ports(&self->plan.outputs, request->format));
    return *summary ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_export(const lope_export_request *request, json_t **summary, lope_error *error) {
    exporter self = {.request = request};
    *summary = NULL;
    lope_status status = write_file(&self, summary, error);
    release(&self);
    return status;
}
