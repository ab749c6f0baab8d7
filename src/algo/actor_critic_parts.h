// What the files of algo/actor_critic.h share.
#ifndef LOPE_ALGO_ACTOR_CRITIC_PARTS_H
#define LOPE_ALGO_ACTOR_CRITIC_PARTS_H

#include "algo/actor_critic.h"

// The block of statistics, as it lies on the device.
typedef struct lope_update_statistics {
    float summaries[LOPE_SUMMARIES][LOPE_MOMENT_ARRAYS];
    float policy[LOPE_MOMENT_ARRAYS][LOPE_PPO_POLICY_STATISTICS];
    float value[LOPE_MOMENT_ARRAYS][LOPE_PPO_VALUE_STATISTICS];
} lope_update_statistics;

#define LOPE_STATISTICS_WORDS (sizeof(lope_update_statistics) / sizeof(word))

// Reserves that block, and has the watchdog watch it. `update` is as in lope_watchdog_create.
void lope_reserve_statistics(lope_actor_critic *self, lope_address update);

static inline bool lope_penalises_kl(const lope_actor_critic *self) {
    return self->objective.is_proximal && self->config->use_kl_loss;
}

// What multiplies the squared error in the value's loss.
static inline double lope_value_loss_share(const lope_actor_critic *self) {
    return self->objective.halves_value_loss ? 0.5 : 1;
}

#endif
