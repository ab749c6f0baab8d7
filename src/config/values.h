// Checking and describing the value of one option.
#ifndef LOPE_CONFIG_VALUES_H
#define LOPE_CONFIG_VALUES_H

#include "config/document.h"
#include "config/experiment.h"
#include "config/options.h"

typedef struct lope_phrase {
    char text[256];
} lope_phrase;

const char *lope_option_type_name(const lope_option *option);

// What may be given, such as "a number from 0 to 1".
lope_phrase lope_option_allowed(const lope_option *option);

// Fills the option's field in `experiment`, unless that is NULL, and gives a new reference to the
// value in its usual spelling, from which the field may borrow. LOPE_INVALID if it is not allowed;
// sets no message.
lope_status lope_option_read(const lope_option *option, lope_node node, lope_experiment *experiment,
                             json_t **value);

// A new reference to the default, as it is written in the table.
lope_status lope_option_default(const lope_option *option, json_t **value, lope_error *error);

// Fills the kind and the selector. False if `text` names no device.
bool lope_parse_device(const char *text, lope_hardware *hardware);

#endif
