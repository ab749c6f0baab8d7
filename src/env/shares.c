#include "env/shares.h"

#include <stdlib.h>

static void destroy(lope_envs *outline) {
    for (word i = 0; i < outline->share_count; i++)
        lope_envs_destroy(outline->shares[i]);
    free((void *)outline->shares);
    free(outline);
}

static const lope_envs_kind outline_kind = {.destroy = destroy};

static bool spaces_agree(const lope_spaces *first, const lope_spaces *second) {
    return json_equal(first->observation.space, second->observation.space) &&
           json_equal(first->action.space, second->action.space);
}

static bool shares_agree(const lope_envs *first, const lope_envs *second) {
    if (!first->seats || !second->seats)
        return first->seats == second->seats && spaces_agree(&first->spaces, &second->spaces);
    bool agree = first->seats->per_copy == second->seats->per_copy;
    for (word i = 0; i < first->seats->policy_count; i++)
        agree &=
            spaces_agree(&first->seats->policies[i].spaces, &second->seats->policies[i].spaces);
    return agree;
}

static lope_status make_shares(lope_envs *outline, lope_envs_request request, lope_error *error) {
    word count = (word)lope_runner_count(&request.training->config);
    lope_envs **shares = outline->shares = (lope_envs **)calloc(count, sizeof(lope_envs *));
    if (!shares)
        return lope_out_of_memory(error);
    outline->share_count = count;
    request.copies /= count;
    for (word i = 0; i < count; i++) {
        request.runner = i + 1;
        LOPE_TRY(lope_envs_create(&request, &shares[i], error));
        if (!shares_agree(shares[0], shares[i]))
            return lope_fail(error, LOPE_INVALID,
                             "%s has other spaces or agents in runner %u than in runner 1",
                             shares[0]->name, i + 1);
    }
    return LOPE_OK;
}

lope_envs lope_outline_of(lope_envs **shares, word copies, const lope_envs_kind *kind) {
    const lope_envs *first = shares[0];
    lope_envs outline = {.kind = kind,
                         .spaces = first->spaces,
                         .seats = first->seats,
                         .copies = copies,
                         .time_limit = first->time_limit,
                         .clips_rewards = first->clips_rewards,
                         .reward_threshold = first->reward_threshold,
                         .shares = shares};
    lope_format(outline.name, sizeof outline.name, "%s", first->name);
    return outline;
}

lope_status lope_shared_envs_create(const lope_envs_request *request, lope_envs **outline,
                                    lope_error *error) {
    lope_envs *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    lope_status status = make_shares(made, *request, error);
    if (status != LOPE_OK) {
        destroy(made);
        return status;
    }
    word count = made->share_count;
    *made = lope_outline_of(made->shares, request->copies, &outline_kind);
    made->why_not_restorable = "asynchronous runners do not save theirs";
    made->share_count = count;
    *outline = made;
    return LOPE_OK;
}
