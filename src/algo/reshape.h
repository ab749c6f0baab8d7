// Giving a multilayer perceptron other widths and another depth, on the host.
#ifndef LOPE_ALGO_RESHAPE_H
#define LOPE_ALGO_RESHAPE_H

#include "algo/perceptron.h"
#include "formula/random.h"

// Keeps as much of the network's function as it can: docs/schedulers.md says how much. False if
// memory ran out, and the network can then only be released.
bool lope_reshape(lope_perceptron *network, const lope_widths *widths, lope_key key);

#endif
