// libyaml's events into a tree. A function that builds a node leaves it to its caller to release.
#include "config/document.h"
#include "config/experiment.h"
#include "config/lookalikes.h"
#include "config/scalar.h"

#include <string.h>
#include <yaml.h>

enum {
    MOST_TAG_DIRECTIVES = 1000
};

typedef struct reader {
    yaml_parser_t parser;
    yaml_event_t event; // the latest
    const lope_document *document;
    const char *text;
    size_t size;
    json_t *anchors; // {NAME: [VALUE, MARKS, LENGTH once its own aliases are expanded]}
    size_t repeated; // the length of all that aliases stood for
    lope_error *error;
} reader;

static int current_line(const reader *in) {
    return (int)in->event.start_mark.line + 1;
}

#define refuse(in, ...)                                                                            \
    lope_document_fail((in)->document, current_line(in), (in)->error, __VA_ARGS__)

static lope_status explain_encoding(const reader *in) {
    int line = 1;
    for (size_t offset = 0; offset < in->parser.problem_offset && offset < in->size; offset++)
        line += in->text[offset] == '\n';
    return lope_document_fail(in->document, line, in->error,
                              "this is not plain UTF-8 text (%s); save it as UTF-8",
                              in->parser.problem);
}

static const char *foreign_start(const char *start) {
    static const char *const signs[][2] = {
        {"```", "remove this Markdown fence"},
        {"{\\rtf", "this is rich text; save it as plain text"},
        {"<!DOCTYPE", "this is a web page; download the raw file"},
        {"<<<<<<<", "this is a merge conflict; settle it"},
        {"//", "a comment must start with #"},
        {"/*", "a comment must start with #"}};
    for (size_t index = 0; index < LOPE_COUNT(signs); index++)
        if (lope_starts_with(start, signs[index][0]))
            return signs[index][1];
    return strstr(start, " // ") ? foreign_start("//") : NULL;
}

// Fails if this line has something that often makes libyaml stumble, there or further on.
static lope_status refuse_usual_mistake(const reader *in, int line) {
    size_t at = 0;
    for (int left = line; left > 1 && at < in->size; at++)
        left -= in->text[at] == '\n';
    char text[256];
    lope_format(text, sizeof text, "%.*s", (int)(in->size - at), in->text + at);
    text[strcspn(text, "#\r\n")] = '\0';
    const char *start = text + strspn(text, " \t"), *value = start + strcspn(start, ":");
    const char *mistake = foreign_start(start), *lookalike = lope_find_lookalike(start);
    if (!lookalike)
        lookalike = lope_find_lookalike(value + strspn(value, ": "));
    if (!mistake && lookalike)
        return lope_document_fail(in->document, line, in->error, "this line has %s", lookalike);
    if (!mistake && in->parser.flow_level == 0 && text[strspn(text, " ")] == '\t')
        mistake = "YAML is indented with spaces, and this line has a tab";
    return mistake ? lope_document_fail(in->document, line, in->error, "%s", mistake) : LOPE_OK;
}

static lope_status explain_syntax(const reader *in) {
    const yaml_parser_t *parser = &in->parser;
    int line = (int)parser->problem_mark.line + 1, start = (int)parser->context_mark.line + 1;
    const int suspects[] = {1, line - 1, line};
    for (size_t index = 0; index < LOPE_COUNT(suspects); index++)
        LOPE_TRY(refuse_usual_mistake(in, suspects[index]));
    (void)lope_document_fail(in->document, line, in->error, "not valid YAML or JSON: %s",
                             parser->problem);
    if (parser->context && start != line)
        lope_extend_error(in->error, " %s that starts on line %d", parser->context, start);
    if (strstr(parser->problem, "expected ':'"))
        lope_extend_error(in->error, "; a key needs a colon and then a space");
    if (parser->context && strcmp(parser->context, "while parsing a quoted scalar") == 0)
        lope_extend_error(in->error, "; within double quotes, write each \\ as \\\\");
    return LOPE_INVALID;
}

static lope_status advance(reader *in) {
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event))
        return LOPE_OK;
    if (in->parser.error == YAML_MEMORY_ERROR || !in->parser.problem)
        return lope_out_of_memory(in->error);
    return in->parser.error == YAML_READER_ERROR ? explain_encoding(in) : explain_syntax(in);
}

static const char *scalar_text(const reader *in) {
    return (const char *)in->event.data.scalar.value;
}

static bool is_plain(const reader *in) {
    return in->event.type == YAML_SCALAR_EVENT &&
           in->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

static bool is_nothing(const reader *in) {
    return is_plain(in) && in->event.data.scalar.length == 0;
}

static lope_status read_node(reader *in, int depth, lope_node *node);

static lope_status read_scalar(reader *in, lope_node *node) {
    const char *text = scalar_text(in);
    if (strlen(text) != in->event.data.scalar.length)
        return refuse(in, "text may not hold a NUL character");
    const char *lookalike = is_plain(in) ? lope_find_lookalike(text) : NULL;
    if (lookalike)
        return refuse(in, "%s has %s, or keep it by putting the text in straight quotes",
                      lope_show_text(text).text, lookalike);
    node->value = is_plain(in) ? lope_plain_scalar(text) : json_string(text);
    node->marks = is_plain(in) ? json_string(text) : json_null();
    return node->value && node->marks ? LOPE_OK : lope_out_of_memory(in->error);
}

static lope_status read_alias(reader *in, int depth, lope_node *node) {
    const char *name = (const char *)in->event.data.alias.anchor;
    const json_t *anchor = json_object_get(in->anchors, name);
    if (!anchor)
        return refuse(in, "*%s refers to no finished &%s before it", lope_show_text(name).text,
                      lope_show_text(name).text);
    in->repeated += (size_t)json_integer_value(json_array_get(anchor, 2));
    if (in->repeated > LOPE_MAX_FILE_BYTES)
        return refuse(in, "aliases may repeat at most %s of text",
                      lope_format_size(LOPE_MAX_FILE_BYTES).text);
    node->value = json_incref(json_array_get(anchor, 0));
    node->marks = json_incref(json_array_get(anchor, 1));
    return lope_document_check_depth(in->document, current_line(in), node->value, depth, in->error);
}

static lope_status read_sequence(reader *in, int depth, lope_node *node) {
    *node = (lope_node){json_array(), json_array(), node->line};
    if (!node->value || !node->marks)
        return lope_out_of_memory(in->error);
    for (;;) {
        LOPE_TRY(advance(in));
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return LOPE_OK;
        lope_node item = {0};
        lope_status status = read_node(in, depth + 1, &item);
        if (status == LOPE_OK && (json_array_append(node->value, item.value) ||
                                  json_array_append(node->marks, item.marks)))
            status = lope_out_of_memory(in->error);
        lope_node_release(&item);
        LOPE_TRY(status);
    }
}

// Adds what `mapping` lacks. Of several sources, the first wins.
static lope_status merge(reader *in, lope_node mapping, lope_node source) {
    bool is_list = json_is_array(source.value);
    for (size_t index = 0; index < (is_list ? json_array_size(source.value) : 1); index++) {
        json_t *value = is_list ? json_array_get(source.value, index) : source.value;
        json_t *marks = is_list ? json_array_get(source.marks, index) : source.marks;
        if (!json_is_object(value))
            return lope_document_fail(in->document, source.line, in->error,
                                      "<< is %s, but must be a mapping or a list of mappings",
                                      lope_node_show(source).text);
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach(value, key, member) {
            if (!json_object_get(mapping.value, key) &&
                !lope_node_add(mapping, key, lope_node_member((lope_node){value, marks, 0}, key)))
                return lope_out_of_memory(in->error);
        }
    }
    return LOPE_OK;
}

typedef struct pair {
    lope_node key, member;
} pair;

// The merge key's value goes to `merged`, to be applied once the mapping's own keys are known.
static lope_status read_pair(reader *in, int depth, lope_node mapping, lope_node *merged,
                             pair *read) {
    bool is_merge = is_plain(in) && strcmp(scalar_text(in), "<<") == 0;
    LOPE_TRY(read_node(in, depth + 1, &read->key));
    const char *key =
        json_string_value(json_is_string(read->key.marks) ? read->key.marks : read->key.value);
    if (!key)
        return refuse(in, "a key must be a word, not a list or a mapping");
    lope_node earlier = is_merge ? *merged : lope_node_member(mapping, key);
    if (earlier.value)
        return refuse(in, "%s is given twice: here and on line %d", lope_show_text(key).text,
                      earlier.line);
    LOPE_TRY(advance(in));
    if (is_nothing(in) && *key >= '0' && *key <= '9')
        return lope_document_fail(in->document, read->key.line, in->error,
                                  "%s has no key; write numbers with a decimal point and no commas",
                                  lope_show_text(key).text);
    lope_node *member = is_merge ? merged : &read->member;
    LOPE_TRY(read_node(in, depth + 1, member));
    member->line = read->key.line;
    return is_merge || lope_node_add(mapping, key, *member) ? LOPE_OK
                                                            : lope_out_of_memory(in->error);
}

static lope_status read_mapping(reader *in, int depth, lope_node *node) {
    *node = (lope_node){json_object(), json_object(), node->line};
    lope_node merged = {0};
    lope_status status = node->value && node->marks ? advance(in) : lope_out_of_memory(in->error);
    while (status == LOPE_OK && in->event.type != YAML_MAPPING_END_EVENT) {
        pair read = {0};
        status = read_pair(in, depth, *node, &merged, &read);
        lope_node_release(&read.key);
        lope_node_release(&read.member);
        if (status == LOPE_OK)
            status = advance(in);
    }
    if (status == LOPE_OK && merged.value)
        status = merge(in, *node, merged);
    lope_node_release(&merged);
    return status;
}

static lope_status read_content(reader *in, int depth, lope_node *node) {
    if (in->event.type == YAML_SCALAR_EVENT)
        return read_scalar(in, node);
    LOPE_TRY(lope_document_check_depth(in->document, node->line, NULL, depth + 1, in->error));
    return in->event.type == YAML_SEQUENCE_START_EVENT ? read_sequence(in, depth, node)
                                                       : read_mapping(in, depth, node);
}

// Reads the node that starts with the latest event, up to and including its last event.
static lope_status read_node(reader *in, int depth, lope_node *node) {
    const yaml_event_t *event = &in->event;
    node->line = current_line(in);
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(in, depth, node);
    const yaml_char_t *anchor = event->data.scalar.anchor, *tag = event->data.scalar.tag;
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    if (tag)
        return refuse(in, "tags are not supported: remove the tag %s and keep its value",
                      lope_show_text((const char *)tag).text);
    if (!anchor)
        return read_content(in, depth, node);

    json_t *name = json_string((const char *)anchor);
    size_t start = event->start_mark.index + in->repeated;
    lope_status status = name ? read_content(in, depth, node) : lope_out_of_memory(in->error);
    json_int_t length = (json_int_t)(event->end_mark.index + in->repeated - start);
    if (status == LOPE_OK &&
        json_object_set_new(in->anchors, json_string_value(name),
                            json_pack("[OOI]", node->value, node->marks, length)))
        status = lope_out_of_memory(in->error);
    json_decref(name);
    return status;
}

static lope_status read_stream(reader *in, lope_node *root) {
    do {
        LOPE_TRY(advance(in));
        if (in->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        int line = current_line(in);
        LOPE_TRY(advance(in));
        if (is_nothing(in)) // a stray "---"
            continue;
        if (root->value)
            return lope_document_fail(in->document, line, in->error,
                                      "a second document starts here; give one experiment");
        LOPE_TRY(read_node(in, 0, root));
    } while (in->event.type != YAML_STREAM_END_EVENT);
    if (!root->value)
        return lope_document_fail(in->document, 0, in->error, "the %s is empty",
                                  in->document->is_file ? "file" : "value");
    return LOPE_OK;
}

// libyaml compares each of these with all before it, which for a file full of them takes minutes.
static bool has_many_tag_directives(const char *text, size_t size) {
    static const char directive[] = "%TAG";
    size_t count = 0;
    for (size_t at = 0; at + strlen(directive) <= size; at++)
        count += memcmp(text + at, directive, strlen(directive)) == 0;
    return count > MOST_TAG_DIRECTIVES;
}

lope_status lope_document_parse_yaml(lope_document *document, const char *text, size_t size,
                                     lope_error *error) {
    if (has_many_tag_directives(text, size))
        return lope_document_fail(document, 0, error,
                                  "tags are not supported: remove the %%TAG lines");
    reader in = {.document = document, .text = text, .size = size, .error = error};
    if (!yaml_parser_initialize(&in.parser))
        return lope_out_of_memory(error);
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text, size);
    in.anchors = json_object();
    lope_status status = in.anchors ? read_stream(&in, &document->root) : lope_out_of_memory(error);
    json_decref(in.anchors);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    return status;
}
