// RLlib's and Tune's keys that lope accepts and reports, because they can have no effect here.
#ifndef LOPE_CONFIG_IDLE_H
#define LOPE_CONFIG_IDLE_H

#include <jansson.h>

#define LOPE_NO_MACHINERY "lope has no such machinery."
#define LOPE_ALREADY_SO "lope behaves that way already."

// Why this value of the key at a dotted path has no effect, as a sentence. NULL if it is not idle.
const char *lope_idle_reason(int algorithm, const char *path, const json_t *value);

#endif
