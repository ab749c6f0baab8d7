// Every function that LOPE_FORMULA_OPERATIONS names.
#ifndef LOPE_FORMULA_FORMULAS_H
#define LOPE_FORMULA_FORMULAS_H

#include "formula/builtin_envs.h"
#include "formula/ppo_loss.h"
#include "formula/statistics.h"
#include "formula/trajectories.h"

#endif
