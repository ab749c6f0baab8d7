// The operations that a program is made of, as plain data that any device can read.
#ifndef LOPE_FORMULA_OPERATIONS_H
#define LOPE_FORMULA_OPERATIONS_H

#include "formula/data_ops.h"
#include "formula/layer_ops.h"
#include "formula/learning_ops.h"
#include "formula/off_policy_ops.h"
#include "formula/rollout_ops.h"

// X(KIND, function, member of lope_op, rows a call): the operations that are one formula, which
// every back end compiles. A call takes one row, or LANES of them.
#define LOPE_FORMULA_OPERATIONS(X)                                                                 \
    X(PICK, pick_samples, pick, LANES)                                                             \
    X(OBSERVE, observe, observe, 1)                                                                \
    X(MASK, mask_options, mask, LANES)                                                             \
    X(ACT, act, act, LANES)                                                                        \
    X(RESET_BUILTIN, reset_builtin, builtin, 1)                                                    \
    X(STEP_BUILTIN, step_builtin, builtin, 1)                                                      \
    X(RECORD, record_step, record, 1)                                                              \
    X(KEEP, keep_column, keep, 1)                                                                  \
    X(IMPORTANCE, weigh_importance, importance, LANES)                                             \
    X(ADVANTAGE, estimate_advantages, advantage, 1)                                                \
    X(MEASURE, measure_chunks, moments, LANES)                                                     \
    X(COMBINE, combine_chunks, moments, 1)                                                         \
    X(COUNT_EPISODES, count_episodes, episodes, 1)                                                 \
    X(FILE_EPISODES, file_episodes, episodes, 1)                                                   \
    X(POLICY_LOSS, policy_loss, policy_loss, LANES)                                                \
    X(VALUE_LOSS, value_loss, value_loss, LANES)                                                   \
    X(EXPLORE, explore, explore, LANES)                                                            \
    X(ACTION_TARGET, action_target, action_target, LANES)                                          \
    X(TD_LOSS, td_loss, td_loss, LANES)                                                            \
    X(SQUASH, squash, squash, LANES)                                                               \
    X(POLICY_TARGET, policy_target, policy_target, LANES)                                          \
    X(CLIMB, climb, climb, LANES)                                                                  \
    X(UNSQUASH, unsquash, unsquash, LANES)                                                         \
    X(ADAPT_KL, adapt_kl, adapt_kl, 1)                                                             \
    X(WATCH, watch, watch, 1)

// X(KIND, function, member of lope_op): formulas of which a call takes LANES elements of one row,
// so that a GPU has a thread for each. Their first field is `span`, the elements in a row.
#define LOPE_ELEMENT_OPERATIONS(X)                                                                 \
    X(MOVE, move_elements, move)                                                                   \
    X(TRANSPOSE, transpose_elements, transpose)                                                    \
    X(POOL, pool_elements, pool)                                                                   \
    X(POOL_BACKWARD, unpool_elements, pool)                                                        \
    X(ENCODE, encode_elements, encode)                                                             \
    X(BLEND, blend_elements, blend)                                                                \
    X(CARRY, carry_state, carry)

#define LOPE_NAME_FORMULA(kind, function, member, rows) LOPE_OP_##kind,
#define LOPE_NAME_ELEMENTS(kind, function, member) LOPE_OP_##kind,
// clang-format off
enum {
    LOPE_FORMULA_OPERATIONS(LOPE_NAME_FORMULA)
    LOPE_ELEMENT_OPERATIONS(LOPE_NAME_ELEMENTS)
    // Each back end has its own kernels for these.
    LOPE_OP_DENSE,
    LOPE_OP_HEAD,
    LOPE_OP_DENSE_BACKWARD,
    LOPE_OP_HEAD_BACKWARD,
    LOPE_OP_CONV,
    LOPE_OP_CONV_BACKWARD,
    LOPE_OP_RECUR,
    LOPE_OP_RECUR_BACKWARD,
    LOPE_OP_NORM,
    LOPE_OP_NORM_BACKWARD,
    LOPE_OP_EMBED,
    LOPE_OP_EMBED_BACKWARD,
    LOPE_OP_HOST_CALL, // the pass's lope_host_call
    LOPE_OP_KINDS,
    LOPE_FIRST_ELEMENT_OP = LOPE_OP_MOVE
};
// clang-format on

typedef struct lope_op {
    word kind;
    union {
        word span;
        lope_move_op move;
        lope_encode_op encode;
        lope_linear_op linear;
        lope_conv_op conv;
        lope_pool_op pool;
        lope_transpose_op transpose;
        lope_recurrent_op recurrent;
        lope_norm_op norm;
        lope_embed_op embed;
        lope_pick_op pick;
        lope_observe_op observe;
        lope_mask_op mask;
        lope_act_op act;
        lope_carry_op carry;
        lope_blend_op blend;
        lope_builtin_op builtin;
        lope_record_op record;
        lope_keep_op keep;
        lope_importance_op importance;
        lope_advantage_op advantage;
        lope_moments_op moments;
        lope_episodes_op episodes;
        lope_policy_loss_op policy_loss;
        lope_value_loss_op value_loss;
        lope_explore_op explore;
        lope_action_target_op action_target;
        lope_td_loss_op td_loss;
        lope_squash_op squash;
        lope_policy_target_op policy_target;
        lope_climb_op climb;
        lope_unsquash_op unsquash;
        lope_adapt_kl_op adapt_kl;
        lope_watch_op watch;
    } as;
} lope_op;

#endif
