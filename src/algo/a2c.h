// A2C's objective, which is A3C's too.
#ifndef LOPE_ALGO_A2C_H
#define LOPE_ALGO_A2C_H

#include "algo/actor_critic.h"

// As a lope_algorithm's `create`. It makes a lope_actor_critic that does `part` of each update.
lope_status lope_a2c_create(const lope_context *context, lope_update_part part, void **created,
                            lope_error *error);

#endif
