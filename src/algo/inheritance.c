#include "algo/inheritance.h"

#include "algo/architecture.h"
#include "algo/reshape.h"
#include "algo/streams.h"
#include "config/json.h"

#define PROGRESS "progress/"

// Networks that one optimiser trains, and that one target follows.
typedef struct block {
    const char *name, *optimiser, *target;
} block;

static const block model_block = {"model/", "optimizer/", "target/"};
static const block critic_block = {"critic/", "critic_optimizer/", "critic_target/"};

// The names under which a checkpoint may hold one network.
typedef struct network_names {
    const char *policy, *hidden;
    const char *heads[2]; // the parts of its head; the second may be NULL
    const block *block;
} network_names;

typedef struct layer_names {
    char weight[128], bias[128];
} layer_names;

// `index` is -1 for a part of a head.
static layer_names name_layer(network_names network, const char *owner, int index) {
    layer_names names;
    char number[16] = "";
    if (index >= 0)
        lope_format(number, sizeof number, ".%d", index);
    const char *policy = network.policy, *in = network.block->name;
    lope_format(names.weight, sizeof names.weight, "%s/%s%s%s.weight", policy, in, owner, number);
    lope_format(names.bias, sizeof names.bias, "%s/%s%s%s.bias", policy, in, owner, number);
    return names;
}

// These two give NULL if there is no such tensor.
static const lope_shape *own_shape(const void *state, const char *name) {
    const lope_state *own = state;
    for (size_t i = 0; i < own->count; i++)
        if (strcmp(own->entries[i].name, name) == 0)
            return &own->entries[i].shape;
    return NULL;
}

static const lope_shape *stored_shape(const void *snapshot, const char *name) {
    const lope_tensor *tensor = lope_snapshot_find(snapshot, name);
    return tensor ? &tensor->shape : NULL;
}

// A network's hidden layers. False if it has some that no config could give.
static bool read_widths(const lope_shape *(*shape_of)(const void *, const char *),
                        const void *holder, network_names names, lope_widths *widths) {
    for (widths->count = 0; widths->count < LOPE_MAX_LAYERS; widths->count++) {
        const lope_shape *bias =
            shape_of(holder, name_layer(names, names.hidden, widths->count).bias);
        if (!bias)
            break;
        size_t width = lope_shape_elements(*bias);
        if (width == 0 || width > LOPE_MAX_WIDTH)
            return false;
        widths->values[widths->count] = (int)width;
    }
    return true;
}

// A range of a layer's units, which a checkpoint holds as a weight and a bias.
typedef struct part {
    layer_names names;
    int layer;
    size_t first, units;
} part;

// The hidden layers and then the parts of the head. False once `index` is past them.
static bool part_at(const lope_perceptron *network, network_names names, int index, part *found) {
    int head = index - network->depth;
    if (head < 0) {
        *found =
            (part){name_layer(names, names.hidden, index), index, 0, network->layers[index].units};
        return true;
    }
    if (head > 1 || !names.heads[head])
        return false;
    // A second part is the value, which is one output.
    size_t first_units = network->layers[network->depth].units - (names.heads[1] != NULL);
    *found = (part){name_layer(names, names.heads[head], -1), network->depth,
                    head ? first_units : 0, head ? 1 : first_units};
    return true;
}

static const float *find_floats(const lope_snapshot *snapshot, const char *name, size_t count) {
    const lope_tensor *tensor = lope_snapshot_find(snapshot, name);
    bool fits = tensor && tensor->dtype == LOPE_F32 && lope_shape_elements(tensor->shape) == count;
    return fits ? tensor->data : NULL;
}

static lope_status read_part(const lope_snapshot *donor, const part *piece, lope_dense *layer,
                             lope_error *error) {
    const float *weights = find_floats(donor, piece->names.weight, piece->units * layer->inputs);
    const float *biases = find_floats(donor, piece->names.bias, piece->units);
    if (!weights || !biases)
        return lope_fail(error, LOPE_INVALID,
                         "the donor's %s does not fit this model. Of its layout, only "
                         "model.fcnet_hiddens may differ",
                         weights ? piece->names.bias : piece->names.weight);
    if (!layer->rows)
        *layer = lope_dense_create(layer->units, layer->inputs);
    if (!layer->rows)
        return lope_out_of_memory(error);
    for (size_t unit = 0; unit < piece->units; unit++) {
        double *row = lope_dense_row(layer, piece->first + unit);
        for (size_t input = 0; input < layer->inputs; input++)
            row[input] = weights[unit * layer->inputs + input];
        row[layer->inputs] = biases[unit];
    }
    return LOPE_OK;
}

static lope_status write_part(lope_snapshot *heir, const part *piece, const lope_dense *layer,
                              lope_error *error) {
    void *weights = NULL, *biases = NULL;
    LOPE_TRY(lope_snapshot_add(heir, piece->names.weight, LOPE_F32,
                               (lope_shape){2, {piece->units, layer->inputs}}, &weights, error));
    LOPE_TRY(lope_snapshot_add(heir, piece->names.bias, LOPE_F32, (lope_shape){1, {piece->units}},
                               &biases, error));
    for (size_t unit = 0; unit < piece->units; unit++) {
        const double *row = lope_dense_row(layer, piece->first + unit);
        for (size_t input = 0; input < layer->inputs; input++)
            ((float *)weights)[unit * layer->inputs + input] = (float)row[input];
        ((float *)biases)[unit] = (float)row[layer->inputs];
    }
    return LOPE_OK;
}

// What every step of making an heir works with.
typedef struct bequest {
    const lope_state *state; // the heir's, whose shapes are wanted
    const lope_snapshot *donor;
    lope_snapshot *heir;
    lope_key key;
} bequest;

// The shape of the heir's own weights: {outputs, inputs}. NULL if it has no such layer.
static const lope_shape *weights_of(const bequest *self, network_names names, const char *owner,
                                    int index) {
    return owner ? own_shape(self->state, name_layer(names, owner, index).weight) : NULL;
}

static lope_status add_network(const bequest *self, network_names names, lope_perceptron *network,
                               const lope_widths *had, const lope_widths *wanted, lope_key key,
                               lope_error *error) {
    const lope_shape *head = weights_of(self, names, names.heads[0], -1);
    const lope_shape *first = wanted->count ? weights_of(self, names, names.hidden, 0) : head;
    size_t outputs = head->sizes[0] + (names.heads[1] != NULL);
    network->depth = had->count;
    for (int i = 0; i <= had->count; i++) {
        network->layers[i].inputs = i ? network->layers[i - 1].units : first->sizes[1];
        network->layers[i].units = i < had->count ? (size_t)had->values[i] : outputs;
    }
    part piece;
    for (int i = 0; part_at(network, names, i, &piece); i++)
        LOPE_TRY(read_part(self->donor, &piece, &network->layers[piece.layer], error));
    if (!lope_reshape(network, wanted, key))
        return lope_out_of_memory(error);
    for (int i = 0; part_at(network, names, i, &piece); i++)
        LOPE_TRY(write_part(self->heir, &piece, &network->layers[piece.layer], error));
    return LOPE_OK;
}

// Adds the network if the heir has it, with other widths than the donor. A donor that cannot be
// read is left as it is, for restoring to refuse.
static lope_status reshape(const bequest *self, network_names names, lope_activation activation,
                           word number, lope_error *error) {
    lope_widths had, wanted;
    if (!weights_of(self, names, names.heads[1], -1))
        names.heads[1] = NULL;
    if (!weights_of(self, names, names.heads[0], -1) ||
        !read_widths(stored_shape, self->donor, names, &had) ||
        !read_widths(own_shape, self->state, names, &wanted) ||
        (had.count == wanted.count &&
         memcmp(had.values, wanted.values, (size_t)had.count * sizeof(int)) == 0))
        return LOPE_OK;
    lope_perceptron network = {.activation = activation};
    lope_status status =
        add_network(self, names, &network, &had, &wanted, random_key(self->key, number, 0), error);
    lope_perceptron_release(&network);
    return status;
}

// After reshaping, the optimiser starts afresh. The target becomes a copy, since it is averaged
// unit by unit, and reshaping it apart could keep other units.
static lope_status renew(const bequest *self, const lope_policy *policy, const block *of,
                         lope_error *error) {
    lope_state_name optimiser = lope_policy_part(policy, of->optimiser),
                    target = lope_policy_part(policy, of->target);
    for (size_t i = 0; i < self->state->count; i++) {
        const lope_state_entry *entry = &self->state->entries[i];
        void *data = NULL;
        bool is_target = lope_starts_with(entry->name, target.text);
        if (is_target || lope_starts_with(entry->name, optimiser.text))
            LOPE_TRY(lope_snapshot_add(self->heir, entry->name, entry->dtype, entry->shape, &data,
                                       error));
        if (!is_target)
            continue;
        char name[sizeof entry->name];
        lope_format(name, sizeof name, "%s/%s%s", policy->name, of->name,
                    entry->name + strlen(target.text));
        size_t count = lope_shape_elements(entry->shape);
        const float *followed = find_floats(self->heir, name, count);
        followed = followed ? followed : find_floats(self->donor, name, count);
        if (followed) // or else restoring refuses that tensor
            memcpy(data, followed, count * sizeof *followed);
    }
    return LOPE_OK;
}

static lope_status reshape_player(const bequest *self, const lope_player *player,
                                  lope_error *error) {
    const lope_policy *policy = &player->policy;
    const lope_model_config *model = &player->training.config.model;
    const char *name = policy->name;
    // Only layers that lead straight to the heads can change.
    if (model->layers || model->use_lstm || model->use_gru || model->post_fcnet_hiddens.count)
        return LOPE_OK;
    bool shares = lope_design_shares(lope_design_of(policy, &player->training.config));
    const network_names networks[][2] = {
        {{name,
          shares ? "shared" : "policy",
          {"policy_head", shares ? "value_head" : NULL},
          &model_block},
         {name, "value", {shares ? NULL : "value_head"}, &model_block}},
        {{name, "q1", {"q1_head"}, &critic_block}, {name, "q2", {"q2_head"}, &critic_block}},
    };
    // A custom model is the user's own, but its critics are not.
    for (word kind = model->custom_model != NULL; kind < LOPE_COUNT(networks); kind++) {
        size_t before = self->heir->count;
        for (word i = 0; i < 2; i++)
            LOPE_TRY(
                reshape(self, networks[kind][i], model->fcnet_activation, 2 * kind + i, error));
        if (self->heir->count > before)
            LOPE_TRY(renew(self, policy, networks[kind][0].block, error));
    }
    return LOPE_OK;
}

static lope_status add_copy(lope_snapshot *heir, const lope_tensor *tensor, lope_error *error) {
    void *data = NULL;
    LOPE_TRY(lope_snapshot_add(heir, tensor->name, tensor->dtype, tensor->shape, &data, error));
    memcpy(data, tensor->data, lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype));
    return LOPE_OK;
}

// Whether the heir has it already, or it is of a hidden layer that reshaping has removed.
static bool is_replaced(const lope_agent *agent, const lope_snapshot *heir, const char *name) {
    if (own_shape(&agent->state, name))
        return lope_snapshot_find(heir, name) != NULL;
    static const char *const hidden[] = {"/policy.", "/value.", "/shared.", "/q1.", "/q2."};
    bool is_hidden = false;
    for (size_t i = 0; i < LOPE_COUNT(hidden); i++)
        is_hidden |= strstr(name, hidden[i]) != NULL;
    return is_hidden;
}

lope_status lope_make_heir(const lope_agent *agent, uint64_t seed, const lope_snapshot *donor,
                           const lope_snapshot *own, lope_snapshot *heir, lope_error *error) {
    bool same_env = false;
    LOPE_TRY(lope_agent_check_spaces(agent, donor, &same_env, error));
    heir->metadata = lope_json_copy(donor->metadata);
    json_t *progress = json_object_get(own->metadata, "progress");
    if (!progress)
        return lope_fail(error, LOPE_INVALID, "the trial's own checkpoint records no progress");
    if (json_object_set(heir->metadata, "progress", progress) != 0)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < own->count; i++)
        if (lope_starts_with(own->tensors[i].name, PROGRESS))
            LOPE_TRY(add_copy(heir, &own->tensors[i], error));

    // Each growth in a trial's life draws other weights, so no new unit repeats an earlier one.
    const lope_tensor *updates = lope_snapshot_find(heir, PROGRESS "updates");
    bool is_count = updates && updates->dtype == LOPE_I64 && updates->shape.rank == 0;
    lope_key key =
        lope_stream(seed, LOPE_FOR_NEW_UNITS, is_count ? *(const int64_t *)updates->data : 0);
    bequest parts = {&agent->state, donor, heir, key};
    size_t before = heir->count;
    for (word i = 0; i < agent->player_count; i++)
        LOPE_TRY(reshape_player(&parts, &agent->players[i], error));
    bool reshapes = heir->count > before;
    for (size_t i = 0; i < donor->count; i++) {
        const char *name = donor->tensors[i].name;
        if (!lope_starts_with(name, PROGRESS) && !(reshapes && is_replaced(agent, heir, name)))
            LOPE_TRY(add_copy(heir, &donor->tensors[i], error));
    }
    return LOPE_OK;
}
