// The inputs and outputs of an exported policy.
#ifndef LOPE_EXPORT_PORTS_H
#define LOPE_EXPORT_PORTS_H

#include "env/spaces.h"

#include <stdint.h>

typedef struct lope_element_type {
    const char *name; // NumPy's
    const char *in_c;
    int in_onnx;
    float least, most; // the floats that a whole type can hold; both 0 for any other
} lope_element_type;

typedef enum lope_port_role {
    LOPE_PORT_LEAF,
    LOPE_PORT_DISTRIBUTION,
    LOPE_PORT_STATE
} lope_port_role;

typedef struct lope_port {
    lope_port_role role;
    char name[128], identifier[128]; // in ONNX and in C; no two of a list are the same
    const lope_element_type *type;
    lope_shape shape; // of one observation
    word elements;
    const word *options; // of each element, or NULL unless they are choices
    const json_t *start; // see lope_port_start; NULL if all count from 0
    size_t value;        // of an output: the step that gives it, with choices counted from 0
} lope_port;

// Starts as {0}, and its owner frees `items`. The leaves come first, in their space's order.
typedef struct lope_ports {
    lope_port *items;
    size_t count, capacity;
} lope_ports;

// A port for each leaf, named `root`.PATH. They borrow from the layout.
lope_status lope_ports_add_leaves(lope_ports *ports, const lope_row_layout *layout,
                                  const char *root, lope_error *error);

lope_status lope_ports_add_floats(lope_ports *ports, lope_port_role role, const char *name,
                                  word width, size_t value, lope_error *error);

// The value that one of its choices counts from.
int64_t lope_port_start(const lope_port *port, size_t element);

// Such as "84, 84, 4". Empty for a single number.
typedef struct lope_shape_text {
    char text[LOPE_MAX_RANK * 12];
} lope_shape_text;

lope_shape_text lope_port_shape(const lope_port *port);

// Keeps ASCII letters and digits, with one underscore for whatever lies between them.
void lope_make_identifier(char *identifier, size_t size, const char *text);

#endif
