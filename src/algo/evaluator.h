// Playing episodes on environments of its own, so that training's are not disturbed.
#ifndef LOPE_ALGO_EVALUATOR_H
#define LOPE_ALGO_EVALUATOR_H

#include "algo/evaluation.h"
#include "algo/sampler.h"

// Starts as {0}.
typedef struct lope_evaluator {
    lope_envs *envs;
    lope_sampler *samplers[2]; // without and with exploration, each made when first needed
} lope_evaluator;

// The copies to play `episodes` episodes on.
word lope_evaluation_copies(const lope_training *training, int episodes);

// An evaluation of no episodes so far.
void lope_evaluation_begin(lope_evaluation *evaluation, const lope_agent *agent);

// `envs` is attached to the agent's device, and is borrowed. Each copy plays one episode a round,
// so that short episodes are no likelier to be counted than long ones.
lope_status lope_evaluator_play(lope_evaluator *evaluator, const lope_agent *agent,
                                const lope_evaluation_request *request,
                                const lope_listener *listener, lope_evaluation *evaluation,
                                lope_error *error);
void lope_evaluator_release(lope_evaluator *evaluator);

#endif
