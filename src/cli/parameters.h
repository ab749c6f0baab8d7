// The tuned parameters of an experiment: where each lies in a trial's, and a short name for it.
#ifndef LOPE_CLI_PARAMETERS_H
#define LOPE_CLI_PARAMETERS_H

#include "config/space.h"

// A new array of {"keys": ["config", "model", "fcnet_hiddens"], "path": the keys joined by dots,
// "name": the fewest last keys that no other path ends in}. A list is one parameter. NULL if memory
// ran out.
json_t *lope_list_parameters(const lope_space *space);

// The value of one entry of that array in a trial's parameters, or NULL.
const json_t *lope_parameter_value(const json_t *parameter, const json_t *values);

#endif
