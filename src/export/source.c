// A C99 file: its opening comment and its declarations, around the function that acts.
#include "export/source_parts.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ON_STACK = 1024, // floats
    LONGEST_PREFIX = 48
};

void lope_emit(lope_source_writer *self, const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    self->text->failed |= !lope_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *rest = text; *rest;) {
        size_t plain = strcspn(rest, "$@");
        lope_buffer_add(self->text, rest, plain);
        rest += plain;
        if (*rest)
            lope_buffer_add_text(self->text, *rest++ == '$' ? self->prefix : self->capitals);
    }
}

// As a string literal that can stand in a comment: it neither ends one nor holds a trigraph.
static void quote(lope_source_writer *self, const char *text) {
    lope_buffer_add_byte(self->text, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("\"\\*?", *at))
            lope_emit(self, "\\%03o", *at);
        else
            lope_buffer_add_byte(self->text, *at);
    }
    lope_buffer_add_byte(self->text, '"');
}

static void choose_prefix(lope_source_writer *self, const char *file_name) {
    const char *extension = strrchr(file_name, '.');
    char stem[256], own[LONGEST_PREFIX];
    size_t length = extension ? (size_t)(extension - file_name) : strlen(file_name);
    lope_format(stem, sizeof stem, "%.*s", (int)length, file_name);
    lope_make_identifier(own, sizeof own, stem);
    const char *before = !*own ? "policy" : *own <= '9' ? "policy_" : "";
    lope_format(self->prefix, sizeof self->prefix, "%s%s", before, own);
    for (size_t i = 0; self->prefix[i]; i++)
        self->capitals[i] = (char)(self->prefix[i] - (self->prefix[i] >= 'a' ? 'a' - 'A' : 0));
}

static void introduce(lope_source_writer *self, const char *file_name) {
    const lope_plan *plan = self->plan;
    lope_emit(self, "/* The policy ");
    quote(self, plan->policy);
    lope_emit(self, ", which %s trained on ", plan->algorithm);
    quote(self, plan->env);
    lope_emit(self,
              ".\n * Written by lope " LOPE_VERSION_TEXT
              ". It is C99 and C++, needs only libm and allocates nothing.\n"
              " *\n"
              " * Compile this file with your program. Where you call it, it is its own header:\n"
              " *\n"
              " *     #define @_HEADER_ONLY\n"
              " *     #include ");
    quote(self, file_name);
    lope_emit(self, "\n *\n *     $_input input;\n *     $_output output;\n");
    if (plan->state_words)
        lope_emit(self, " *     static float state[@_STATE_SIZE];\n");
    if (!self->uses_stack)
        lope_emit(self, " *     static float workspace[@_WORKSPACE_SIZE];\n");
    lope_emit(self,
              " *     ... put the raw observation into input ...\n"
              " *     if ($_act(&input, %s, &output, %s) == @_OK)\n"
              " *         ... take the likeliest action from output ...\n"
              " *\n",
              plan->state_words ? "state" : "NULL", self->uses_stack ? "NULL" : "workspace");
    if (plan->state_words)
        lope_emit(self, " * Each agent has a state. Zero it when an episode starts; each call "
                        "updates it.\n");
    if (self->uses_stack)
        lope_emit(self, " * A call keeps %zu floats on the stack.\n", self->floats);
    else
        lope_emit(self, " * Each thread needs a workspace. What it holds between calls does not "
                        "matter.\n");
    lope_emit(self, " * Any number of threads may call at once. A call that fails changes neither "
                    "the\n * state nor the output.\n */\n");
}

static void describe_member(lope_source_writer *self, const lope_port *port) {
    if (port->role == LOPE_PORT_DISTRIBUTION) {
        lope_emit(self, "%s", self->plan->distribution);
        return;
    }
    quote(self, port->name);
    if (port->shape.rank > 1)
        lope_emit(self, ", of shape [%s], row-major", lope_port_shape(port).text);
    if (port->options && port->elements == 1)
        lope_emit(self, ", one of %u values from %lld", *port->options,
                  (long long)lope_port_start(port, 0));
}

static void declare_struct(lope_source_writer *self, const char *name, const lope_ports *ports) {
    lope_emit(self, "typedef struct $_%s {\n", name);
    for (const lope_port *port = ports->items; port < ports->items + ports->count; port++) {
        if (port->role == LOPE_PORT_STATE)
            continue;
        lope_emit(self, "    %s %s", port->type->in_c, port->identifier);
        if (port->shape.rank > 0)
            lope_emit(self, "[%u]", port->elements);
        lope_emit(self, "; /* ");
        describe_member(self, port);
        lope_emit(self, " */\n");
    }
    lope_emit(self, "} $_%s;\n\n", name);
}

static void declare(lope_source_writer *self) {
    lope_emit(self,
              "#ifndef @_DECLARED\n#define @_DECLARED\n\n"
              "#include <stddef.h>\n#include <stdint.h>\n\n"
              "/* In floats. Where one is 0, that argument may be NULL. */\n"
              "#define @_STATE_SIZE %u\n#define @_WORKSPACE_SIZE %zu\n\n"
              "enum {\n"
              "    @_OK,\n"
              "    @_BAD_OBSERVATION, /* a number is not finite, or a choice is out of range */\n"
              "    @_EMPTY_MASK, /* the action mask allows no option of some choice */\n"
              "    @_NOT_FINITE, /* the model gave a NaN or an infinity */\n"
              "    @_MISSING_ARGUMENT /* a pointer that it needs is NULL */\n"
              "};\n\n",
              self->plan->state_words, self->uses_stack ? 0 : self->floats);
    declare_struct(self, "input", &self->plan->inputs);
    declare_struct(self, "output", &self->plan->outputs);
    lope_emit(self,
              "#ifdef __cplusplus\nextern \"C\"\n#endif\n" LOPE_SOURCE_SIGNATURE ";\n\n#endif\n\n");
}

lope_status lope_write_source(const lope_plan *plan, const char *file_name, lope_buffer *text,
                              lope_error *error) {
    lope_source_writer self = {.plan = plan,
                               .text = text,
                               .last_uses = lope_plan_last_uses(plan, plan->allowed),
                               .offsets = calloc(plan->count, sizeof(size_t))};
    bool is_placed = self.last_uses && self.offsets && lope_source_place(&self);
    if (is_placed) {
        self.uses_stack = self.floats <= MOST_ON_STACK;
        choose_prefix(&self, file_name);
        introduce(&self, file_name);
        declare(&self);
        lope_emit(&self, "#if !defined(@_HEADER_ONLY) && !defined(@_DEFINED)\n"
                         "#define @_DEFINED\n\n#include <math.h>\n\n");
        lope_source_define(&self);
        lope_emit(&self, "\n#endif\n");
    }
    free(self.last_uses);
    free(self.offsets);
    return is_placed && !text->failed ? LOPE_OK : lope_out_of_memory(error);
}
