// Every function that LOPE_FORMULA_OPERATIONS and LOPE_ELEMENT_OPERATIONS name.
#ifndef LOPE_FORMULA_FORMULAS_H
#define LOPE_FORMULA_FORMULAS_H

#include "formula/elements.h"
#include "formula/exploration.h"
#include "formula/images.h"
#include "formula/ppo_loss.h"
#include "formula/statistics.h"
#include "formula/trajectories.h"

#if defined(LOPE_HAS_DOUBLES)
#include "formula/builtin_envs.h"
#else // the host runs them
#define reset_builtin(block, op, row)
#define step_builtin(block, op, row)
#endif

#endif
