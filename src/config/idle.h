// RLlib's settings for machinery that lope does not have. No value of theirs changes the learning.
#ifndef LOPE_CONFIG_IDLE_H
#define LOPE_CONFIG_IDLE_H

#include <stdbool.h>

// `path` is dotted, from the top of the experiment.
bool lope_key_is_idle(const char *path);

#endif
