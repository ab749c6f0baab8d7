// YAML or JSON text as a tree that knows on which line each key was written.
#ifndef LOPE_CONFIG_DOCUMENT_H
#define LOPE_CONFIG_DOCUMENT_H

#include "base/error.h"
#include "config/show.h"

enum {
    LOPE_MAX_NESTING = 32
};

typedef struct lope_node {
    json_t *value;
    // {KEY: [LINE, MARKS]} for a mapping, [MARKS] for a list, an unquoted scalar's text, or
    // nothing.
    json_t *marks;
    int line; // of its key; 0 if unknown
} lope_node;

// Borrows from `mapping`. Its value is NULL if there is no such key.
lope_node lope_node_member(lope_node mapping, const char *key);

// The text of a list's item. An unquoted one, such as 0.10 or null, is as it was written. NULL if
// it is a list or a mapping.
const char *lope_node_item_text(lope_node list, size_t index);

// Adds a member, keeping references of its own. False if memory ran out.
bool lope_node_add(lope_node mapping, const char *key, lope_node member);

// The value as the user wrote it, where that is known.
lope_shown lope_node_show(lope_node node);

void lope_node_release(lope_node *node);

typedef struct lope_document {
    char name[320]; // a file, or a flag such as "--set config.lr=-1"
    bool is_file;   // lines are worth naming
    lope_node root; // owned, whatever the status of a call
} lope_document;

// "FILE:LINE", or the flag.
typedef struct lope_place {
    char text[336];
} lope_place;
lope_place lope_document_place(const lope_document *document, int line);

// LOPE_INVALID, with a message that starts at that place.
#define lope_document_fail(document, line, error, ...)                                             \
    (lope_set_error(error, LOPE_INVALID, __VA_ARGS__),                                             \
     lope_prefix_error(error, "%s: ", lope_document_place(document, line).text), LOPE_INVALID)

// Fills the root of a document that has a name.
lope_status lope_document_parse(lope_document *document, const char *text, size_t size,
                                lope_error *error);

// Moves the root down to a dotted path: 1 under "a.b" becomes {a: {b: 1}}.
lope_status lope_document_nest(lope_document *document, const char *path, lope_error *error);

// Fails if `value`, lying `depth` levels down, reaches below LOPE_MAX_NESTING.
lope_status lope_document_check_depth(const lope_document *document, int line, const json_t *value,
                                      int depth, lope_error *error);

// The YAML half of lope_document_parse.
lope_status lope_document_parse_yaml(lope_document *document, const char *text, size_t size,
                                     lope_error *error);

#endif
