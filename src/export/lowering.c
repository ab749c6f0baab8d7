#include "export/lowering_parts.h"

#include "config/show.h"

#include <stdlib.h>

lope_value lope_lower_recall(lope_lowering *self, word width) {
    self->plan->state_words += width;
    return lope_plan_slice(self->plan, self->state, self->plan->state_words - width, width);
}

const float *lope_lower_tensor(lope_lowering *self, const char *folder, const char *name,
                               const char *ending, size_t elements) {
    char path[sizeof((lope_state_entry){0}.name)];
    lope_format(path, sizeof path, "%s/%s/%s%s", self->policy->name, folder, name, ending);
    const lope_tensor *tensor = lope_snapshot_find(self->snapshot, path);
    if (tensor && tensor->dtype == LOPE_F32 && lope_shape_elements(tensor->shape) == elements &&
        lope_all_finite(tensor->data, elements))
        return tensor->data;
    if (self->error->status == LOPE_OK)
        lope_set_error(self->error, LOPE_INVALID, "the checkpoint's %s is not %zu finite floats",
                       lope_show_text(path).text, elements);
    return NULL;
}

// Gives it the learned tensors. Its buffers came when the policy was loaded.
static lope_status write_module(lope_lowering *self, bool with_value) {
    lope_custom_model *model = self->policy->custom;
    if (!model->write_onnx)
        return lope_fail(self->error, LOPE_INVALID, "this host cannot export a custom model");
    for (size_t i = 0; i < model->tensor_count; i++) {
        const lope_custom_tensor *tensor = &model->tensors[i];
        size_t elements = lope_shape_elements(tensor->shape);
        if (!tensor->gradient)
            continue;
        const float *values = lope_lower_tensor(self, "model", tensor->name, "", elements);
        if (!values)
            return LOPE_INVALID;
        memcpy(tensor->values, values, elements * sizeof *values);
    }
    return model->write_onnx(model, with_value, &self->plan->module, &self->plan->module_size,
                             self->error);
}

// For a model that the host computes, whose graph makes only its features.
static lope_status lower_module(lope_lowering *self, bool with_value) {
    lope_plan *plan = self->plan;
    const lope_policy *policy = self->policy;
    word given = (word)policy->custom->outputs, words = policy->state_words;
    word log_stds = lope_output_width(policy->spaces, policy->form) - given;
    LOPE_TRY(write_module(self, with_value));
    lope_lower_layers(self, LOPE_ACTOR);
    lope_values parts = {0};
    lope_plan_gather(plan, &parts, lope_lower_outputs(self, LOPE_ACTOR));
    if (words)
        lope_plan_gather(plan, &parts, lope_lower_recall(self, words));
    lope_value input = lope_plan_join(plan, &parts);
    lope_value all = lope_plan_add(
        plan, (lope_step){.kind = LOPE_STEP_MODULE, .width = given + with_value + words}, &input,
        1);
    if (words)
        lope_plan_gather(plan, &self->new_state,
                         lope_plan_slice(plan, all, given + with_value, words));
    lope_plan_gather(plan, &parts, lope_plan_slice(plan, all, 0, given));
    const float *own = log_stds ? lope_lower_tensor(self, "model", "log_std", "", log_stds) : NULL;
    if (own) {
        lope_value constant = lope_plan_constant(plan, own, log_stds);
        lope_plan_gather(plan, &parts,
                         lope_plan_add(plan,
                                       (lope_step){.kind = LOPE_STEP_REPEAT, .width = log_stds},
                                       &constant, 1));
    }
    lope_value outputs = lope_plan_join(plan, &parts);
    return lope_lower_actions(self, outputs,
                              with_value ? lope_plan_slice(plan, all, given, 1) : LOPE_NO_VALUE);
}

static lope_status lower_graph(lope_lowering *self, bool with_value) {
    lope_lower_layers(self, LOPE_ACTOR | (with_value ? LOPE_CRITIC : 0));
    lope_value outputs = lope_lower_outputs(self, LOPE_ACTOR);
    return lope_lower_actions(self, outputs,
                              with_value ? lope_lower_outputs(self, LOPE_CRITIC) : LOPE_NO_VALUE);
}

static lope_value add_input(lope_plan *plan, size_t port, word width) {
    return lope_plan_add(
        plan, (lope_step){.kind = LOPE_STEP_INPUT, .width = width, .first = (word)port}, NULL, 0);
}

static lope_status lower(lope_lowering *self, const lope_config *config) {
    lope_plan *plan = self->plan;
    const lope_policy *policy = self->policy;
    lope_error *error = self->error;
    LOPE_TRY(
        lope_ports_add_leaves(&plan->inputs, &plan->spaces->observation, "observation", error));
    LOPE_TRY(lope_ports_add_leaves(&plan->outputs, &plan->spaces->action, "action", error));
    plan->origin = "the observation";
    for (size_t i = 0; i < plan->inputs.count; i++)
        self->leaves[i] = (lope_lowered_leaf){add_input(plan, i, plan->inputs.items[i].elements),
                                              LOPE_NO_VALUE, LOPE_NO_VALUE, LOPE_NO_VALUE};
    self->state = add_input(plan, plan->inputs.count, LOPE_NONE); // its width is known at the end

    bool has_value = policy->foreign ? policy->custom->has_value : policy->graph.value_width > 0;
    bool duels = policy->form == LOPE_GREEDY && config->dueling && has_value;
    LOPE_TRY(policy->foreign ? lower_module(self, duels) : lower_graph(self, duels));
    LOPE_TRY(error->status);
    plan->origin = "the state";
    lope_value new_state = plan->state_words ? lope_plan_join(plan, &self->new_state) : 0;
    if (plan->out_of_memory)
        return lope_out_of_memory(error);
    word words = plan->steps[self->state].width = plan->state_words;
    if (words == 0)
        return LOPE_OK;
    LOPE_TRY(lope_ports_add_floats(&plan->inputs, LOPE_PORT_STATE, "state_in", words, 0, error));
    return lope_ports_add_floats(&plan->outputs, LOPE_PORT_STATE, "state_out", words, new_state,
                                 error);
}

lope_status lope_lower(const lope_player *player, const lope_snapshot *snapshot, lope_plan *plan,
                       lope_error *error) {
    const lope_policy *policy = &player->policy;
    *plan = (lope_plan){.allowed = LOPE_NO_VALUE,
                        .policy = policy->name,
                        .algorithm = player->training.run,
                        .env = player->training.env,
                        .spaces = policy->own_spaces};
    lope_lowering self = {.plan = plan,
                          .policy = policy,
                          .graph = policy->foreign ? lope_foreign_features(policy->foreign)
                                                   : &policy->graph,
                          .snapshot = snapshot,
                          .error = error};
    self.leaves = calloc(plan->spaces->observation.leaf_count, sizeof *self.leaves);
    self.layers = calloc(self.graph->node_count, sizeof *self.layers);
    error->status = LOPE_OK;
    lope_status status = self.leaves && self.layers ? lower(&self, &player->training.config)
                                                    : lope_out_of_memory(error);
    free(self.leaves);
    free(self.layers);
    free(self.new_state.items);
    return status;
}
