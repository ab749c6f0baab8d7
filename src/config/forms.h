// The ways in which a search space is written.
#ifndef LOPE_CONFIG_FORMS_H
#define LOPE_CONFIG_FORMS_H

#include "config/space.h"

typedef struct lope_form {
    const char *keyword;
    lope_dimension_kind kind;
    bool has_step;       // as the third of its numbers
    bool is_repeat;      // it has no dimension of its own
    bool is_computed;    // nor has this, which a host's function replaces in each trial
    bool is_reserved;    // whatever follows it; the other words are data unless a list follows
    const char *refusal; // for a form of Tune's that lope lacks
} lope_form;

// NULL if `node` is no space.
const lope_form *lope_form_of(const json_t *node);

// True if a mapping could become a space by losing members, as {choice: [1], seed: 2} could.
bool lope_resembles_space(const json_t *mapping);

#endif
