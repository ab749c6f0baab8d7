// The critics of SAC and TD3: one network or twins that value actions, their target networks, and
// the two ways in which they meet the actor.
#ifndef LOPE_ALGO_CRITICS_H
#define LOPE_ALGO_CRITICS_H

#include "algo/off_policy.h"
#include "nn/target.h"

// Starts as {0}, may be released at any stage, and must not move.
typedef struct lope_critics {
    lope_off_policy *base;
    lope_parameters parameters;
    lope_graph graph;
    lope_target target;
    lope_optimiser optimiser;
    // Of the minibatch. A critic never acts, so each sequence starts its memory from zeros.
    lope_address states_now, states_then;
    lope_program descend;
} lope_critics;

lope_status lope_critics_create(lope_critics *self, lope_off_policy *base, lope_error *error);
void lope_critics_release(lope_critics *self);
lope_status lope_critics_start(lope_critics *self, bool restored, lope_error *error);

// Takes one step towards the targets.
lope_status lope_critics_descend(lope_critics *self, lope_error *error);

// What entropy is worth to the actor, and how much it should have. As in lope_climb_op.
typedef struct lope_entropy_terms {
    lope_address log_temperature;
    float target, share;
} lope_entropy_terms;

// Records the whole program that sets the targets. `actor` is the parameters that choose the next
// action, or NONE for the policy's own. Of `draw`, only the key and the noise are given.
void lope_critics_record_aim(const lope_critics *self, lope_program *program, lope_address actor,
                             lope_squash_op draw, lope_address log_temperature);

// Records the whole program in which the actor takes one step up the first `count` critics.
void lope_critics_record_climb(const lope_critics *self, lope_program *program, int count,
                               lope_squash_op draw, lope_entropy_terms entropy);

// What both algorithms report of their actor and critics, and the algorithm's own values.
lope_status lope_critics_report(const lope_critics *self, const lope_named_value *own, size_t count,
                                json_t **statistics, lope_error *error);

#endif
