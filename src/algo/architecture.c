// Joins the parts of a network: encoders, the trunk, the branches and the heads.
#include "algo/architecture_parts.h"

#include "config/show.h"

// A small gain starts the actor near uniform.
static const double actor_gain = 0.01, critic_gain = 1;

static bool is_joint(lope_design design) {
    return design.own_spaces != design.spaces;
}

static bool has_image(lope_design design) {
    bool found = false;
    for (size_t i = 0; i < design.spaces->observation.leaf_count; i++)
        found |= lope_leaf_is_image(design.model, &design.spaces->observation.leaves[i]);
    return found;
}

bool lope_design_shares(lope_design design) {
    const lope_model_config *model = design.model;
    if (design.form != LOPE_STOCHASTIC)
        return design.form == LOPE_GREEDY;
    return model->chooses_sharing ? !is_joint(design) && (model->layers || has_image(design))
                                  : model->vf_share_layers;
}

const char *lope_design_warning(lope_design design) {
    if (design.model->conv_filters && !has_image(design))
        return "model.conv_filters has no effect, because the observation has no image: a Box of "
               "rank 2 or 3";
    if (!design.model->layers && design.model->has_own_widths && lope_is_lone_image(design))
        return "model.fcnet_hiddens has no effect, because the observation is one image: "
               "model.post_fcnet_hiddens adds layers after its encoder";
    return NULL;
}

// A leaf's path within its agent's observation.
static const char *key_of(lope_design design, size_t leaf) {
    const char *path = design.spaces->observation.leaves[leaf].path;
    path += is_joint(design) ? strcspn(path, ".") : 0;
    return path + (is_joint(design) && *path == '.');
}

static bool is_under(const char *path, const char *key) {
    return lope_starts_with(path, key) && (!path[strlen(key)] || path[strlen(key)] == '.');
}

// The longest key of `encoders` that a leaf lies under, or NULL. A mask needs a key of its own.
static const char *encoder_key(lope_design design, const json_t *encoders, size_t leaf) {
    const char *key = NULL, *best = NULL;
    json_t *list = NULL;
    json_object_foreach((json_t *)encoders, key, list) {
        if (is_under(key_of(design, leaf), key) && (!best || strlen(key) > strlen(best)))
            best = key;
    }
    bool is_mask = lope_leaf_is_mask(&design.spaces->observation.leaves[leaf]);
    return is_mask && best && !strstr(best, "action_mask") ? NULL : best;
}

// Gives each list of nested `encoders` a dotted key in `flat`.
static void flatten_keys(lope_builder *self, const json_t *encoders, const char *path,
                         json_t *flat) {
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)encoders, key, member) {
        lope_layer_name inner = lope_name_layer("%s%s%s", path, *path ? "." : "", key);
        if (json_is_object(member))
            flatten_keys(self, member, inner.text, flat);
        else if (json_object_get(flat, inner.text))
            lope_builder_refuse(self, "model.layers.encoders has the key %s twice",
                                lope_show_text(inner.text).text);
        else
            lope_builder_check(self, json_object_set(flat, inner.text, member) == 0);
    }
}

static void check_keys(lope_builder *self, const json_t *encoders) {
    const char *key = NULL;
    json_t *list = NULL;
    json_object_foreach((json_t *)encoders, key, list) {
        char known[200] = "";
        bool found = false;
        for (size_t i = 0; i < self->design.spaces->observation.leaf_count; i++) {
            found |= encoder_key(self->design, encoders, i) == key;
            if (i < self->design.own_spaces->observation.leaf_count)
                lope_format(known + strlen(known), sizeof known - strlen(known), "%s%s",
                            i ? ", " : "", lope_show_text(key_of(self->design, i)).text);
        }
        if (!found)
            lope_builder_refuse(self,
                                "model.layers.encoders has the key %s, which takes nothing of the "
                                "observation. %s%s",
                                lope_show_text(key).text,
                                *known ? "That has: " : "That has no keys: use the trunk alone",
                                known);
    }
}

// Unless `encoders` takes it as an input, it would be neither seen nor obeyed.
static void refuse_stray_mask(lope_builder *self) {
    const lope_spaces *own = self->design.own_spaces;
    for (size_t i = 0; own->mask_count == 0 && i < own->observation.leaf_count; i++)
        if (lope_leaf_is_mask(&own->observation.leaves[i]) &&
            !encoder_key(self->design, self->encoders, i))
            lope_builder_refuse(
                self,
                "the observation has %s, but an action_mask is obeyed only as a key "
                "of the outermost Dict or of the info: move it there, or rename it",
                lope_show_text(own->observation.leaves[i].path).text);
}

// One trunk in the making.
typedef struct tower {
    lope_builder *builder;
    const char *owner;
    size_t leaf_count; // that it sees
    json_t *trunk;
    size_t trunk_done; // its first layers, which serve as each agent's encoder
    json_t *groups;    // [[path, layers, leaves], ...]: one for each encoder
} tower;

// Puts a leaf in the group of that path. Takes over `layers`.
static void join_group(tower *self, json_t *groups, const char *path, json_t *layers, size_t leaf) {
    size_t index = 0;
    while (index < json_array_size(groups) &&
           strcmp(json_string_value(json_array_get(json_array_get(groups, index), 0)), path) != 0)
        index++;
    if (index == json_array_size(groups))
        json_array_append_new(groups, json_pack("[sO[]]", path, layers));
    json_decref(layers);
    json_t *leaves = json_array_get(json_array_get(groups, index), 2);
    lope_builder_check(self->builder,
                       json_array_append_new(leaves, json_integer((json_int_t)leaf)) == 0);
}

// Sorts the leaves into groups. Those with no encoder go in `flat`, and
// masks go nowhere unless they are all that there is.
static void group_leaves(tower *self, json_t *flat) {
    lope_design design = self->builder->design;
    const lope_leaf *leaves = design.spaces->observation.leaves;
    bool has_input = false;
    for (size_t i = 0; i < self->leaf_count; i++)
        has_input |= !lope_leaf_is_mask(&leaves[i]);
    for (size_t i = 0; i < self->leaf_count; i++) {
        const char *key = encoder_key(design, self->builder->encoders, i);
        if (!key && has_input && lope_leaf_is_mask(&leaves[i]))
            continue;
        json_t *layers = NULL;
        size_t agent = (size_t)(key_of(design, i) - leaves[i].path);
        size_t length = strlen(leaves[i].path);
        if (key) {
            layers = json_incref(json_object_get(self->builder->encoders, key));
            length = agent + strlen(key);
        } else if (self->trunk_done) {
            layers = json_incref(self->trunk);
            length = is_joint(design) ? strcspn(leaves[i].path, ".") : 0;
        } else {
            layers = design.model->layers ? json_array() : lope_default_encoder(design, &leaves[i]);
        }
        lope_builder_check(self->builder, layers != NULL);
        if (json_array_size(layers) > 0) {
            join_group(self, self->groups,
                       lope_name_layer("%.*s", (int)length, leaves[i].path).text, layers, i);
            continue;
        }
        json_decref(layers);
        lope_builder_check(self->builder,
                           json_array_append_new(flat, json_integer((json_int_t)i)) == 0);
    }
}

static lope_signal add_encoder(tower *self, const json_t *group) {
    const char *path = json_string_value(json_array_get(group, 0)), *dot = *path ? "." : "";
    lope_signal input = {lope_name_layer("observation%s%s", dot, path),
                         .leaves = json_array_get(group, 2)};
    lope_builder_tell(self->builder, "%s", *path ? lope_show_text(path).text : "the observation");
    lope_layer_name owner = lope_name_layer("%s_encoder%s%s", self->owner, dot, path);
    if (self->trunk_done)
        return lope_add_layers(self->builder, self->trunk, 0, self->trunk_done,
                               *path ? owner.text : self->owner, input);
    return lope_add_list(self->builder, json_array_get(group, 1), owner.text, input);
}

// The encoders' outputs in the order of their leaves, and then the other leaves.
static lope_signal add_inputs(tower *self, const json_t *flat) {
    lope_builder *builder = self->builder;
    bool sees_all = self->leaf_count > builder->design.own_spaces->observation.leaf_count;
    lope_signal part = {lope_name_layer(sees_all ? "joint_observation" : "observation"),
                        .leaves = flat};
    lope_signal rest = part, joined = {.name = lope_name_layer("%s/joined", self->owner)};
    size_t encoded = json_array_size(self->groups), count = encoded + (json_array_size(flat) > 0);
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        lope_builder_tell(builder, "%s%s", i ? "; " : "",
                          i < encoded ? ""
                          : i         ? "the rest flat"
                                      : "the observation");
        part = i < encoded ? add_encoder(self, json_array_get(self->groups, i)) : rest;
        if (count == 1)
            break;
        part = lope_as_vector(builder, part);
        joined.channels += part.channels;
        lope_builder_check(builder, json_array_append_new(names, json_string(part.name.text)) == 0);
    }
    if (count > 1) {
        lope_builder_tell(builder, "; joined");
        lope_add_layer_to(builder, joined.name, "concat", NULL, json_pack("{sO}", "inputs", names));
    }
    json_decref(names);
    return count > 1 ? joined : part;
}

// Goes on through the trunk, and takes in the action's numbers as soon as it is done with images
// and with memory.
static lope_signal add_action(tower *self, lope_signal input) {
    lope_builder *builder = self->builder;
    size_t before = lope_layers_before_action(self->trunk);
    input = lope_as_vector(builder, lope_add_layers(builder, self->trunk, self->trunk_done, before,
                                                    self->owner, input));
    self->trunk_done = before;
    word numbers = builder->design.spaces->action.numbers;
    lope_signal joined = {lope_name_layer("%s/action", input.name.text),
                          .channels = input.channels + numbers};
    lope_add_layer_to(builder, lope_name_layer("action"), "action", NULL,
                      json_pack("{si}", "size", (int)numbers));
    lope_add_layer_to(builder, joined.name, "concat", NULL,
                      json_pack("{s[ss]}", "inputs", input.name.text, "action"));
    return joined;
}

// `kept` gains what the result borrows from.
static lope_signal add_trunk(lope_builder *builder, const json_t *network, const char *owner,
                             size_t leaf_count, json_t *kept) {
    const json_t *trunk = json_is_array(network) ? network : json_object_get(network, "trunk");
    tower self = {builder, owner, leaf_count, lope_splice_layers(builder, trunk),
                  .groups = json_array()};
    self.trunk_done = json_object_size(builder->encoders) ? 0 : lope_encoding_layers(self.trunk);
    json_t *flat = json_array();
    group_leaves(&self, flat);
    lope_signal output = {.channels = 1};
    if (builder->status == LOPE_OK) {
        output = add_inputs(&self, flat);
        if (builder->takes_action)
            output = add_action(&self, output);
        output = lope_add_layers(builder, self.trunk, self.trunk_done, json_array_size(self.trunk),
                                 owner, output);
    }
    if (json_array_append_new(kept, json_pack("[ooo]", flat, self.groups, self.trunk)) != 0) {
        lope_builder_check(builder, false);
        output.leaves = NULL;
    }
    return output;
}

// Takes over `fields`.
static void add_head(lope_builder *self, const json_t *network, const char *role, lope_signal trunk,
                     json_t *fields) {
    lope_signal last =
        lope_as_vector(self, lope_add_list(self, json_object_get(network, role),
                                           lope_name_layer("%s_branch", role).text, trunk));
    lope_add_layer_to(self, lope_name_layer("%s_head", role), "dense", &last, fields);
}

bool lope_add_free_log_std(json_t *graph, const lope_model_config *model,
                           const lope_spaces *spaces) {
    json_t *layer = json_pack("{ss ss si sf}", "name", "log_std", "type", "constant", "size",
                              (int)spaces->action.numbers, "initial", model->log_std_init);
    return json_array_append_new(json_object_get(graph, "layers"), layer) == 0 &&
           json_object_set_new(graph, "log_std", json_string("log_std")) == 0;
}

static void add_network(lope_builder *self, const json_t *network, json_t *graph) {
    const lope_model_config *model = self->design.model;
    const lope_spaces *spaces = self->design.spaces;
    bool shares = lope_design_shares(self->design);
    bool has_value = self->design.has_value, is_random = self->design.form != LOPE_DETERMINISTIC;
    int numbers = (int)spaces->action.numbers;
    int log_stds = is_random && !model->free_log_std ? numbers : 0;
    json_t *kept = json_array();
    self->encoders = json_object();
    flatten_keys(self, json_object_get(network, "encoders"), "", self->encoders);
    check_keys(self, self->encoders);
    refuse_stray_mask(self);
    lope_signal trunk = add_trunk(self, network, shares ? "shared" : "policy",
                                  self->design.own_spaces->observation.leaf_count, kept);
    if (self->design.form == LOPE_STOCHASTIC)
        lope_builder_tell(self, shares ? ", shared by the policy and the value"
                                       : ", once for the policy and once for the value");
    add_head(self, network, "policy", trunk,
             json_pack("{si sf sf si}", "units",
                       (int)spaces->action.option_total + numbers + log_stds, "gain", actor_gain,
                       "initial", model->log_std_init, "initial_size", log_stds));
    self->summary = NULL;
    if (is_random && numbers > log_stds)
        lope_builder_check(self, lope_add_free_log_std(graph, model, spaces));
    if (has_value && !shares)
        trunk = add_trunk(self, network, "value", spaces->observation.leaf_count, kept);
    if (has_value)
        add_head(self, network, "value", trunk,
                 json_pack("{si sf}", "units", 1, "gain", critic_gain));
    json_decref(kept);
    json_decref(self->encoders);
}

static bool is_plain(const json_t *layers) {
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const char *type = json_string_value(json_object_get(json_array_get(layers, i), "type"));
        if (!strstr("features dense constant", type))
            return false;
    }
    return true;
}

// Not with "s*", which also leaves out a string that there is no memory for.
static json_t *empty_graph(const char *policy, const char *value) {
    return json_pack(value ? "{s[] s[s] ss}" : "{s[] s[s]}", "layers", "policy", policy, "value",
                     value);
}

lope_status lope_architecture(lope_design design, json_t **graph, lope_summary *summary,
                              lope_error *error) {
    const lope_model_config *model = design.model;
    *summary = (lope_summary){""};
    *graph = empty_graph("policy_head", design.has_value ? "value_head" : NULL);
    json_t *chosen = model->layers ? NULL : lope_default_network(design);
    lope_builder self = {design, json_object_get(*graph, "layers"), summary, .error = error};
    lope_builder_check(&self, *graph && (chosen || model->layers));
    if (self.status == LOPE_OK)
        add_network(&self, chosen ? chosen : model->layers, *graph);
    json_decref(chosen);
    if (self.status != LOPE_OK) {
        json_decref(*graph);
        *graph = NULL;
    } else if (model->layers || is_plain(self.layers)) {
        *summary = (lope_summary){""};
    }
    return self.status;
}

static void add_critics(lope_builder *self, const json_t *network, bool has_twin) {
    const lope_spaces *spaces = self->design.spaces;
    json_t *kept = json_array(), *layers = lope_critic_layers(self, network);
    self->encoders = json_object();
    flatten_keys(self, json_object_get(network, "encoders"), "", self->encoders);
    for (int i = 0; i <= has_twin; i++) {
        const char *owner = i ? "q2" : "q1";
        add_head(self, NULL, owner,
                 add_trunk(self, layers, owner, spaces->observation.leaf_count, kept),
                 json_pack("{si sf}", "units",
                           spaces->action.choices ? (int)spaces->action.option_total : 1, "gain",
                           critic_gain));
    }
    json_decref(layers);
    json_decref(kept);
    json_decref(self->encoders);
}

lope_status lope_critic_architecture(lope_design design, bool has_twin, json_t **graph,
                                     lope_error *error) {
    *graph = empty_graph("q1_head", has_twin ? "q2_head" : NULL);
    json_t *network = design.model->layers ? json_incref((json_t *)design.model->layers)
                                           : lope_default_network(design);
    lope_builder self = {design, json_object_get(*graph, "layers"), .error = error,
                         .takes_action = design.spaces->action.numbers > 0};
    lope_builder_check(&self, *graph && network);
    if (self.status == LOPE_OK)
        add_critics(&self, network, has_twin);
    json_decref(network);
    if (self.status != LOPE_OK) {
        json_decref(*graph);
        *graph = NULL;
    }
    return self.status;
}
