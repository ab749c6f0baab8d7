#include "algo/player.h"

#include "algo/model.h"
#include "config/policies.h"

// The agent's own observation, and then each seat's.
static json_t *joint_space(const lope_spaces *own, const lope_seats *seats) {
    json_t *members = json_pack("[O]", own->observation.space);
    bool whole = true;
    for (word seat = 0; seat < seats->per_copy; seat++) {
        const lope_spaces *spaces = &seats->policies[seats->usual_policies[seat]].spaces;
        whole &= json_array_append(members, spaces->observation.space) == 0;
    }
    json_t *space = whole ? json_pack("{ss sO}", "type", "Tuple", "spaces", members) : NULL;
    json_decref(members);
    return space;
}

static lope_status define_joint(lope_player *player, const lope_player_request *request,
                                lope_error *error) {
    const lope_model_config *model = &player->training.config.model;
    if (!request->seats && !request->joint)
        return lope_fail(error, LOPE_INVALID,
                         "centralized_critic needs a multi-agent environment, and this has one "
                         "agent");
    if (model->vf_share_layers || model->custom_model)
        return lope_fail(error, LOPE_INVALID,
                         "a centralized_critic sees more than the actor, so it cannot go with %s",
                         model->custom_model ? "a custom_model" : "vf_share_layers: true");
    json_t *both = json_pack("{so sO}", "observation",
                             request->joint ? json_deep_copy(request->joint)
                                            : joint_space(request->spaces, request->seats),
                             "action", request->spaces->action.space);
    lope_status status =
        both ? lope_spaces_parse(both, &player->joint, error) : lope_out_of_memory(error);
    json_decref(both);
    LOPE_TRY(status);
    const json_t *members = json_object_get(player->joint.observation.space, "spaces");
    if (!json_equal(json_array_get(members, 0), request->spaces->observation.space))
        return lope_fail(error, LOPE_INVALID,
                         "the critic does not see its own agent's observation");
    return LOPE_OK;
}

lope_status lope_player_create(lope_player *player, const lope_player_request *request,
                               lope_error *error) {
    lope_policy *policy = &player->policy;
    LOPE_TRY(lope_training_of_policy(request->training, request->name, &player->training, error));
    player->is_past = request->past >= 0;
    player->trains = !request->stored && !player->is_past &&
                     lope_policy_is_trained(request->training, request->name);
    if (player->is_past)
        lope_format(policy->name, sizeof policy->name, LOPE_PAST_PREFIX "%s/%d", request->name,
                    request->past);
    else
        lope_format(policy->name, sizeof policy->name, "%s", request->name);
    policy->spaces = policy->own_spaces = request->spaces;
    if (player->training.config.centralized_critic) {
        LOPE_TRY(define_joint(player, request, error));
        policy->spaces = &player->joint;
    }
    json_t *graph = json_object_get(request->graphs, policy->name);
    if (graph)
        return lope_model_rebuild(policy, json_is_null(graph) ? NULL : graph, &player->training,
                                  request->listener, error);
    // What is said of a policy's model is not said again of its past versions.
    lope_listener silent = {.host = lope_host_of(request->listener)};
    return lope_model_create(policy, &player->training, request->stored,
                             player->is_past ? &silent : request->listener, error);
}

lope_status lope_player_mirror(lope_player *player, const lope_player *original,
                               const lope_hardware *hardware, const lope_listener *listener,
                               lope_error *error) {
    player->training = original->training;
    json_incref(player->training.document);
    player->training.config.hardware = *hardware;
    player->trains = original->trains;
    player->is_past = original->is_past;
    return lope_model_mirror(&player->policy, &original->policy, &player->training, listener,
                             error);
}

void lope_player_release(lope_player *player) {
    lope_model_release(&player->policy);
    lope_spaces_release(&player->joint);
    lope_training_release(&player->training);
}

json_t *lope_player_spaces_json(const lope_player *player) {
    json_t *spaces = lope_spaces_json(player->policy.own_spaces);
    json_t *joint = player->joint.observation.space;
    if (joint && json_object_set(spaces, "joint_observation", joint) != 0) {
        json_decref(spaces);
        return NULL;
    }
    return spaces;
}

void lope_place_observation(const lope_row_layout *from, const float *observation,
                            const lope_row_layout *to, size_t first_leaf, float *row) {
    for (size_t i = 0; i < from->leaf_count; i++)
        memcpy(row + to->leaves[first_leaf + i].offset, observation + from->leaves[i].offset,
               lope_leaf_words(&from->leaves[i]) * sizeof(float));
}
