#include "algo/inheritance.h"

#include "algo/architecture.h"
#include "algo/reshape.h"
#include "algo/streams.h"

#define PROGRESS "progress/"

// The names under which a checkpoint holds one network.
typedef struct network_names {
    const char *policy, *hidden;
    const char *heads[2]; // the parts of its head; the second may be NULL
} network_names;

static bool shares(const lope_player *player) {
    return lope_design_shares(lope_design_of(&player->policy, &player->training.config));
}

static network_names names_of(const lope_player *player, int network) {
    const char *policy = player->policy.name;
    if (shares(player))
        return (network_names){policy, "shared", {"policy_head", "value_head"}};
    return network == 0 ? (network_names){policy, "policy", {"policy_head"}}
                        : (network_names){policy, "value", {"value_head"}};
}

typedef struct layer_names {
    char weight[128], bias[128];
} layer_names;

// `index` is -1 for a part of a head.
static layer_names name_layer(const char *policy, const char *owner, int index) {
    layer_names names;
    char number[16] = "";
    if (index >= 0)
        lope_format(number, sizeof number, ".%d", index);
    lope_format(names.weight, sizeof names.weight, "%s/model/%s%s.weight", policy, owner, number);
    lope_format(names.bias, sizeof names.bias, "%s/model/%s%s.bias", policy, owner, number);
    return names;
}

// The donor's hidden layers. False if it has some that no config could give.
static bool read_widths(const lope_snapshot *donor, network_names names, lope_widths *widths) {
    for (widths->count = 0; widths->count < LOPE_MAX_LAYERS; widths->count++) {
        const lope_tensor *bias =
            lope_snapshot_find(donor, name_layer(names.policy, names.hidden, widths->count).bias);
        if (!bias)
            break;
        size_t width = lope_shape_elements(bias->shape);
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
        *found = (part){name_layer(names.policy, names.hidden, index), index, 0,
                        network->layers[index].units};
        return true;
    }
    if (head > 1 || !names.heads[head])
        return false;
    // A second part is the critic's one output.
    size_t first_units = network->layers[network->depth].units - (names.heads[1] != NULL);
    *found = (part){name_layer(names.policy, names.heads[head], -1), network->depth,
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

// Of the player's own first layer, which the donor's must have too.
static size_t inputs_of(const lope_player *player, network_names names) {
    const lope_parameters *parameters = &player->policy.parameters;
    bool has_hidden = player->training.config.model.fcnet_hiddens.count > 0;
    layer_names first =
        name_layer(names.policy, has_hidden ? names.hidden : names.heads[0], has_hidden ? 0 : -1);
    const char *own = first.weight + strlen(lope_policy_part(&player->policy, "model/").text);
    for (size_t i = 0; i < parameters->count; i++)
        if (strcmp(parameters->tensors[i].view.name, own) == 0)
            return parameters->tensors[i].view.shape.sizes[1];
    return 1;
}

static lope_status add_network(const lope_player *player, int index, const lope_widths *had,
                               const lope_snapshot *donor, lope_key key, lope_snapshot *heir,
                               lope_error *error) {
    const lope_model_config *model = &player->training.config.model;
    network_names names = names_of(player, index);
    size_t outputs = index > 0 ? 1 : player->policy.graph.policy_width + shares(player);
    size_t inputs = inputs_of(player, names);
    lope_perceptron network = {.activation = model->fcnet_activation, .depth = had->count};
    for (int i = 0; i <= had->count; i++) {
        network.layers[i].inputs = i ? network.layers[i - 1].units : inputs;
        network.layers[i].units = i < had->count ? (size_t)had->values[i] : outputs;
    }
    lope_status status = LOPE_OK;
    part piece;
    for (int i = 0; status == LOPE_OK && part_at(&network, names, i, &piece); i++)
        status = read_part(donor, &piece, &network.layers[piece.layer], error);
    if (status == LOPE_OK && !lope_reshape(&network, &model->fcnet_hiddens, key))
        status = lope_out_of_memory(error);
    for (int i = 0; status == LOPE_OK && part_at(&network, names, i, &piece); i++)
        status = write_part(heir, &piece, &network.layers[piece.layer], error);
    lope_perceptron_release(&network);
    return status;
}

// A donor that cannot be read is left as it is, for restoring to refuse.
static bool needs_reshaping(const lope_player *player, const lope_snapshot *donor,
                            lope_widths *had) {
    const lope_model_config *model = &player->training.config.model;
    const lope_widths *wanted = &model->fcnet_hiddens;
    return lope_design_ends_in_fcnet(lope_design_of(&player->policy, &player->training.config)) &&
           read_widths(donor, names_of(player, 0), had) &&
           (had->count != wanted->count ||
            memcmp(had->values, wanted->values, (size_t)had->count * sizeof(int)) != 0);
}

// With an optimiser that starts afresh.
static lope_status add_reshaped(const lope_agent *agent, const lope_player *player,
                                const lope_widths *had, const lope_snapshot *donor, lope_key key,
                                lope_snapshot *heir, lope_error *error) {
    for (int i = 0; i < (shares(player) ? 1 : 2); i++)
        LOPE_TRY(add_network(player, i, had, donor, random_key(key, (word)i, 0), heir, error));
    const lope_state *state = &agent->state;
    lope_state_name optimiser = lope_policy_part(&player->policy, "optimizer/");
    void *zeros = NULL;
    for (const lope_state_entry *entry = state->entries; entry < state->entries + state->count;
         entry++)
        if (lope_starts_with(entry->name, optimiser.text))
            LOPE_TRY(
                lope_snapshot_add(heir, entry->name, entry->dtype, entry->shape, &zeros, error));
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
    for (size_t i = 0; i < agent->state.count; i++)
        if (strcmp(agent->state.entries[i].name, name) == 0)
            return lope_snapshot_find(heir, name) != NULL;
    return strstr(name, "/policy.") || strstr(name, "/value.") || strstr(name, "/shared.");
}

lope_status lope_make_heir(const lope_agent *agent, uint64_t seed, const lope_snapshot *donor,
                           const lope_snapshot *own, lope_snapshot *heir, lope_error *error) {
    bool same_env = false, reshapes = false;
    LOPE_TRY(lope_agent_check_spaces(agent, donor, &same_env, error));
    heir->metadata = json_copy(donor->metadata);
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
    for (const lope_player *player = agent->players; player < agent->players + agent->player_count;
         player++) {
        lope_widths had;
        if (!needs_reshaping(player, donor, &had))
            continue;
        reshapes = true;
        LOPE_TRY(add_reshaped(agent, player, &had, donor, key, heir, error));
    }
    for (size_t i = 0; i < donor->count; i++) {
        const char *name = donor->tensors[i].name;
        if (!lope_starts_with(name, PROGRESS) && !(reshapes && is_replaced(agent, heir, name)))
            LOPE_TRY(add_copy(heir, &donor->tensors[i], error));
    }
    return LOPE_OK;
}
