// The cases of test_operations. A new kind of operation needs one here.
#ifndef LOPE_TESTS_COMPUTE_CASES_H
#define LOPE_TESTS_COMPUTE_CASES_H

#include "recording.h"

#define EACH_CASE(X)                                                                               \
    /* batch_cases.c */                                                                            \
    X(picking)                                                                                     \
    X(observing)                                                                                   \
    X(calling_the_host)                                                                            \
    X(measuring)                                                                                   \
    X(filing_episodes)                                                                             \
    X(watching)                                                                                    \
    /* element_cases.c */                                                                          \
    X(moving)                                                                                      \
    X(encoding)                                                                                    \
    X(blending)                                                                                    \
    /* image_cases.c */                                                                            \
    X(convolving)                                                                                  \
    X(pooling)                                                                                     \
    X(transposing)                                                                                 \
    /* network_cases.c */                                                                          \
    X(going_forward)                                                                               \
    X(going_backward)                                                                              \
    X(going_back_frozen)                                                                           \
    X(normalising)                                                                                 \
    X(embedding)                                                                                   \
    X(optimising)                                                                                  \
    X(meeting_a_nan)                                                                               \
    /* off_policy_cases.c */                                                                       \
    X(exploring)                                                                                   \
    X(valuing_actions)                                                                             \
    X(climbing)                                                                                    \
    /* policy_cases.c */                                                                           \
    X(masking)                                                                                     \
    X(acting)                                                                                      \
    X(weighing_importance)                                                                         \
    X(policy_losses)                                                                               \
    X(value_losses)                                                                                \
    X(adapting_kl)                                                                                 \
    /* recurrent_cases.c */                                                                        \
    X(picking_sequences)                                                                           \
    X(recurring)                                                                                   \
    /* rollout_cases.c */                                                                          \
    X(stepping_environments)                                                                       \
    X(recording_steps)                                                                             \
    X(estimating_advantages)                                                                       \
    X(rolling_out)

#define DECLARE_CASE(name) case_function name;
EACH_CASE(DECLARE_CASE)

// In network_cases.c, for other cases too.
lope_adam_op reserve_adam(rig *self, word size, float learning_rate);
void draw_moments(rig *self, const lope_adam_op *adam);
// Between a matrix and a table with a row for each of the pass's.
void move_table(rig *self, lope_address table, lope_column matrix, word stride, word width,
                bool to_matrix);

// In network_cases.c, and played only at sizes of their own.
case_function wide_layers, many_rows;

#endif
