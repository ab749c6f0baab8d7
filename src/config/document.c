#include "config/document.h"

#include "config/experiment.h"
#include "config/json.h"

#include <stdlib.h>
#include <string.h>

lope_node lope_node_member(lope_node mapping, const char *key) {
    const json_t *mark = json_object_get(mapping.marks, key);
    return (lope_node){json_object_get(mapping.value, key), json_array_get(mark, 1),
                       (int)json_integer_value(json_array_get(mark, 0))};
}

const char *lope_node_item_text(lope_node list, size_t index) {
    const json_t *value = json_array_get(list.value, index);
    return json_string_value(json_is_string(value) ? value : json_array_get(list.marks, index));
}

bool lope_node_add(lope_node mapping, const char *key, lope_node member) {
    json_t *mark = json_pack("[iO?]", member.line, member.marks);
    return json_object_set_new(mapping.marks, key, mark) == 0 &&
           json_object_set(mapping.value, key, member.value) == 0;
}

lope_shown lope_node_show(lope_node node) {
    const char *written = json_string_value(node.marks);
    if (!written)
        return lope_show_value(node.value);
    return lope_show_text(*written ? written : "empty");
}

void lope_node_release(lope_node *node) {
    json_decref(node->value);
    json_decref(node->marks);
    *node = (lope_node){0};
}

lope_place lope_document_place(const lope_document *document, int line) {
    lope_place place;
    if (document->is_file && line > 0)
        lope_format(place.text, sizeof place.text, "%s:%d", document->name, line);
    else
        lope_format(place.text, sizeof place.text, "%s", document->name);
    return place;
}

static bool is_too_deep(const json_t *value, int depth) {
    if (depth + (json_is_object(value) || json_is_array(value)) > LOPE_MAX_NESTING)
        return true;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        if (is_too_deep(member, depth + 1))
            return true;
    }
    for (size_t index = 0; index < json_array_size(value); index++)
        if (is_too_deep(json_array_get(value, index), depth + 1))
            return true;
    return false;
}

lope_status lope_document_check_depth(const lope_document *document, int line, const json_t *value,
                                      int depth, lope_error *error) {
    if (!is_too_deep(value, depth))
        return LOPE_OK;
    return lope_document_fail(document, line, error,
                              "lists and mappings may be nested at most %d deep", LOPE_MAX_NESTING);
}

// A position in text that is known to be valid JSON.
typedef struct cursor {
    const char *at, *end;
    int line;
} cursor;

// Outside strings, a colon follows each key and nothing else.
static int line_of_next_key(cursor *text) {
    int line = text->line;
    for (bool quoted = false; text->at < text->end && (quoted || *text->at != ':'); text->at++) {
        if (*text->at == '\\') {
            text->at++;
        } else if (*text->at == '"') {
            quoted = !quoted;
            line = text->line;
        } else if (*text->at == '\n') {
            text->line++;
        }
    }
    text->at += text->at < text->end;
    return line;
}

// Jansson keeps keys in the order of the text, so one pass over both pairs them up.
static json_t *mark_json(json_t *value, cursor *text) {
    for (size_t index = 0; index < json_array_size(value); index++) {
        json_t *unused = mark_json(json_array_get(value, index), text);
        if (!unused)
            return NULL;
        json_decref(unused);
    }
    if (!json_is_object(value))
        return json_null();
    json_t *marks = json_object(), *member = NULL;
    const char *key = NULL;
    json_object_foreach(value, key, member) {
        int line = line_of_next_key(text);
        if (json_object_set_new(marks, key, json_pack("[io]", line, mark_json(member, text)))) {
            json_decref(marks);
            return NULL;
        }
    }
    return marks;
}

static lope_status parse_utf8(lope_document *document, const char *text, size_t size,
                              lope_error *error) {
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
        size -= 3;
    }
    // libyaml refuses some valid JSON: surrogate pairs, and tabs around the outer braces.
    json_t *value = NULL;
    if (lope_json_parse(text, size, JSON_REJECT_DUPLICATES, &value, error) == LOPE_MEMORY)
        return LOPE_MEMORY;
    if (!value)
        return lope_document_parse_yaml(document, text, size, error);
    document->root = (lope_node){value, NULL, 1};
    LOPE_TRY(lope_document_check_depth(document, 0, value, 0, error));
    document->root.marks = mark_json(value, &(cursor){text, text + size, 1});
    return document->root.marks ? LOPE_OK : lope_out_of_memory(error);
}

static uint32_t unit_at(const unsigned char *utf16, size_t at) {
    size_t high = utf16[0] == 0xFF; // by the byte-order mark
    return (uint32_t)utf16[at + high] << 8 | utf16[at + 1 - high];
}

// Gives the size of the UTF-8, which is at most 3 / 2 of `size`. Half of a pair or of a unit
// becomes bytes that are no UTF-8 either.
static size_t from_utf16(const unsigned char *utf16, size_t size, unsigned char *utf8) {
    size_t used = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
        uint32_t code = unit_at(utf16, at);
        if (code >> 10 == 0x36 && at + 3 < size && unit_at(utf16, at + 2) >> 10 == 0x37) {
            at += 2;
            code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(utf16, at) & 0x3FF));
        }
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        utf8[used++] = (unsigned char)(more ? 0xFF80U >> more | code >> 6 * more : code);
        while (more-- > 0)
            utf8[used++] = (unsigned char)(0x80 | (code >> 6 * more & 0x3F));
    }
    if (size % 2)
        utf8[used++] = 0xFF;
    return used;
}

lope_status lope_document_parse(lope_document *document, const char *text, size_t size,
                                lope_error *error) {
    if (size > LOPE_MAX_FILE_BYTES)
        return lope_document_fail(document, 0, error, "an experiment may be at most %s long",
                                  lope_format_size(LOPE_MAX_FILE_BYTES).text);
    if (size < 2 || (memcmp(text, "\xFF\xFE", 2) != 0 && memcmp(text, "\xFE\xFF", 2) != 0))
        return parse_utf8(document, text, size, error);
    char *utf8 = calloc(size, 2);
    if (!utf8)
        return lope_out_of_memory(error);
    size = from_utf16((const unsigned char *)text, size, (unsigned char *)utf8);
    lope_status status = parse_utf8(document, utf8, size, error);
    free(utf8);
    return status;
}

lope_status lope_document_nest(lope_document *document, const char *path, lope_error *error) {
    for (size_t end = strlen(path);; end--) {
        size_t start = end;
        while (start > 0 && path[start - 1] != '.')
            start--;
        char key[256];
        if (start == end || !lope_format(key, sizeof key, "%.*s", (int)(end - start), path + start))
            return lope_document_fail(document, 0, error,
                                      "each part of the path must have from 1 to %d bytes",
                                      (int)sizeof key - 1);
        lope_node outer = {json_object(), json_object(), 0};
        bool added = lope_node_add(outer, key, document->root);
        lope_node_release(&document->root);
        document->root = outer;
        if (!added)
            return lope_out_of_memory(error);
        LOPE_TRY(lope_document_check_depth(document, 0, outer.value, 0, error));
        if (start == 0)
            return LOPE_OK;
        end = start;
    }
}
