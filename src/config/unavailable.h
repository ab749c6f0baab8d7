// Keys of features that lope lacks. Null is accepted, and so is a value that asks for nothing.
#ifndef LOPE_CONFIG_UNAVAILABLE_H
#define LOPE_CONFIG_UNAVAILABLE_H

#include <stddef.h>

// Keys that share a reason, and harmless values, have spaces between.
typedef struct lope_unavailable {
    const char *path, *harmless, *reason;
    unsigned of; // the algorithms that lack it, as in declarations.h
} lope_unavailable;

// NULL past the last.
const lope_unavailable *lope_unavailable_at(size_t index);

#endif
