#include "export/ports.h"

#include "base/memory.h"
#include "config/show.h"

#include <string.h>

static const lope_element_type types[] = {{"float32", "float", 1, 0, 0},
                                          {"float16", "float", 10, 0, 0},
                                          {"float64", "double", 11, 0, 0},
                                          {"bool", "uint8_t", 9, 0, 1},
                                          {"uint8", "uint8_t", 2, 0, UINT8_MAX},
                                          {"int8", "int8_t", 3, INT8_MIN, INT8_MAX},
                                          {"uint16", "uint16_t", 4, 0, UINT16_MAX},
                                          {"int16", "int16_t", 5, INT16_MIN, INT16_MAX},
                                          {"uint32", "uint32_t", 12, 0, 0x1.fffffep31f},
                                          {"int32", "int32_t", 6, -0x1p31f, 0x1.fffffep30f},
                                          {"uint64", "uint64_t", 13, 0, 0x1.fffffep63f},
                                          {"int64", "int64_t", 7, -0x1p63f, 0x1.fffffep62f}};

// Where the package puts a mask that comes in the info (lope/_envs/masks.py).
static const char lifted_mask[] = "action_mask.from_info";

void lope_make_identifier(char *identifier, size_t size, const char *text) {
    size_t length = 0;
    for (bool has_gap = false; *text && length + 2 < size; text++) {
        char lower = (char)(*text | ('a' - 'A'));
        bool is_kept = (lower >= 'a' && lower <= 'z') || (*text >= '0' && *text <= '9');
        if (is_kept && has_gap && length > 0)
            identifier[length++] = '_';
        if (is_kept)
            identifier[length++] = *text;
        has_gap = !is_kept;
    }
    identifier[length] = '\0';
}

// `member` is the offset of a port's name or identifier, and `text` has as much room.
static void make_unique(const lope_ports *ports, size_t member, char *text) {
    size_t length = strlen(text);
    for (size_t i = 0, copy = 2; i < ports->count;) {
        if (strcmp((const char *)&ports->items[i++] + member, text) != 0)
            continue;
        lope_format(text + length, sizeof ports->items->name - length, "_%zu", copy++);
        i = 0;
    }
}

static lope_status add(lope_ports *ports, lope_port port, lope_error *error) {
    lope_make_identifier(port.identifier, sizeof port.identifier, port.name);
    make_unique(ports, offsetof(lope_port, name), port.name);
    make_unique(ports, offsetof(lope_port, identifier), port.identifier);
    if (!lope_make_room(&ports->items, &ports->capacity, ports->count + 1, sizeof port))
        return lope_out_of_memory(error);
    ports->items[ports->count++] = port;
    return LOPE_OK;
}

static const char *text_at(const json_t *space, const char *key) {
    const char *text = json_string_value(json_object_get(space, key));
    return text ? text : "";
}

static const char *type_name(const json_t *space, const lope_leaf *leaf) {
    if (leaf->kind == LOPE_CHOICES)
        return strcmp(text_at(space, "type"), "MultiBinary") == 0 ? "int8" : "int64";
    return *text_at(space, "dtype") ? text_at(space, "dtype") : "float32";
}

// True if the environment's own observation lies under a key that only makes room for such a mask.
static bool is_wrapped(const lope_row_layout *layout) {
    const json_t *members = json_object_get(layout->space, "spaces");
    const char *key = json_string_value(json_array_get(json_array_get(members, 0), 0));
    return json_array_size(members) == 2 && key && strcmp(key, "observation") == 0 &&
           strcmp(layout->leaves[layout->leaf_count - 1].path, lifted_mask) == 0;
}

static lope_status add_leaf(lope_ports *ports, const lope_row_layout *layout, const char *root,
                            const json_t *space, lope_error *error) {
    const lope_leaf *leaf = &layout->leaves[ports->count];
    lope_port port = {.shape = leaf->shape, .elements = leaf->elements};
    if (leaf->kind == LOPE_CHOICES) {
        port.options = lope_leaf_options(layout, leaf);
        port.start = json_object_get(space, "start");
    }
    if (strcmp(root, "observation") == 0 && strcmp(leaf->path, lifted_mask) == 0)
        lope_format(port.name, sizeof port.name, "action_mask");
    else if (strcmp(root, "observation") == 0 && is_wrapped(layout))
        lope_format(port.name, sizeof port.name, "%s", leaf->path);
    else
        lope_format(port.name, sizeof port.name, "%s%s%s", root, *leaf->path ? "." : "",
                    leaf->path);
    for (size_t i = 0; i < LOPE_COUNT(types); i++)
        port.type = strcmp(types[i].name, type_name(space, leaf)) == 0 ? &types[i] : port.type;
    if (!port.type)
        return lope_fail(error, LOPE_INVALID, "%s has the dtype %s, which cannot be exported",
                         lope_show_text(port.name).text,
                         lope_show_text(type_name(space, leaf)).text);
    return add(ports, port, error);
}

static lope_status add_space(lope_ports *ports, const lope_row_layout *layout, const char *root,
                             const json_t *space, lope_error *error) {
    const json_t *members = json_object_get(space, "spaces");
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        LOPE_TRY(add_space(ports, layout, root,
                           json_is_array(member) ? json_array_get(member, 1) : member, error));
    }
    return members ? LOPE_OK : add_leaf(ports, layout, root, space, error);
}

lope_status lope_ports_add_leaves(lope_ports *ports, const lope_row_layout *layout,
                                  const char *root, lope_error *error) {
    return add_space(ports, layout, root, layout->space, error);
}

lope_status lope_ports_add_floats(lope_ports *ports, lope_port_role role, const char *name,
                                  word width, size_t value, lope_error *error) {
    lope_port port = {
        .role = role, .type = types, .shape = {1, {width}}, .elements = width, .value = value};
    lope_format(port.name, sizeof port.name, "%s", name);
    return add(ports, port, error);
}

int64_t lope_port_start(const lope_port *port, size_t element) {
    return json_integer_value(json_is_array(port->start) ? json_array_get(port->start, element)
                                                         : port->start);
}

lope_shape_text lope_port_shape(const lope_port *port) {
    lope_shape_text shape = {""};
    for (int axis = 0; axis < port->shape.rank; axis++) {
        size_t used = strlen(shape.text);
        lope_format(shape.text + used, sizeof shape.text - used, "%s%zu", axis ? ", " : "",
                    port->shape.sizes[axis]);
    }
    return shape;
}
