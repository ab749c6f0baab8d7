// The environments of a run whose runners each step a share of their own.
#ifndef LOPE_ENV_SHARES_H
#define LOPE_ENV_SHARES_H

#include "env/envs.h"

// Makes every runner's share, and gives the learner an outline of them all that cannot be stepped.
// It borrows the first share's spaces and seats, and destroys the shares that nobody has taken.
lope_status lope_shared_envs_create(const lope_envs_request *request, lope_envs **outline,
                                    lope_error *error);

// An outline of `copies` copies that are like the first of `shares`.
lope_envs lope_outline_of(lope_envs **shares, word copies, const lope_envs_kind *kind);

#endif
