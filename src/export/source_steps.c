// The C function that acts: where each step's floats lie, and the statements that compute them.
#include "export/source_parts.h"

#include <stdlib.h>
#include <string.h>

typedef struct words {
    char text[192];
} words;

static bool is_state(const lope_plan *plan, const lope_step *step) {
    return step->kind == LOPE_STEP_INPUT && step->first == plan->spaces->observation.leaf_count;
}

static bool is_computed(const lope_source_writer *self, lope_value value) {
    const lope_step *step = &self->plan->steps[value];
    return self->last_uses[value] && !is_state(self->plan, step) &&
           step->kind != LOPE_STEP_CONSTANT && step->kind != LOPE_STEP_REPEAT &&
           step->kind != LOPE_STEP_SLICE;
}

// Each takes the first gap that it fits, among those that are still needed.
bool lope_source_place(lope_source_writer *self) {
    const lope_plan *plan = self->plan;
    lope_value *live = calloc(plan->count, sizeof *live); // in the order of their places
    if (!live)
        return false;
    for (size_t value = 0, count = 0; value < plan->count; value++) {
        if (!is_computed(self, value))
            continue;
        size_t kept = 0, before = 0, offset = 0, width = plan->steps[value].width;
        for (size_t i = 0; i < count; i++)
            if (self->last_uses[live[i]] >= value)
                live[kept++] = live[i];
        for (; before < kept && offset + width > self->offsets[live[before]]; before++)
            offset = self->offsets[live[before]] + plan->steps[live[before]].width;
        memmove(live + before + 1, live + before, (kept - before) * sizeof *live);
        live[before] = value;
        count = kept + 1;
        self->offsets[value] = offset;
        self->floats = offset + width > self->floats ? offset + width : self->floats;
    }
    free(live);
    return true;
}

// The array that holds a value, and where in it that starts.
static words array_of(const lope_source_writer *self, lope_value value, size_t *offset) {
    const lope_step *steps = self->plan->steps;
    for (*offset = 0; steps[value].kind == LOPE_STEP_SLICE || steps[value].kind == LOPE_STEP_REPEAT;
         value = steps[value].inputs[0])
        *offset += steps[value].first;
    *offset += self->offsets[value];
    words array = {"work"};
    if (steps[value].kind == LOPE_STEP_CONSTANT)
        lope_format(array.text, sizeof array.text, "$_constant_%zu", value);
    return is_state(self->plan, &steps[value]) ? (words){"state"} : array;
}

static words pointer_to(const lope_source_writer *self, lope_value value) {
    size_t offset = 0;
    words array = array_of(self, value, &offset), pointer;
    lope_format(pointer.text, sizeof pointer.text, "%s + %zu", array.text, offset);
    return offset ? pointer : array;
}

// A value of width 1 has the same element everywhere.
static words element_of(const lope_source_writer *self, lope_value value, const char *index) {
    size_t offset = 0;
    words array = array_of(self, value, &offset), element;
    if (self->plan->steps[value].width == 1)
        lope_format(element.text, sizeof element.text, "%s[%zu]", array.text, offset);
    else if (offset)
        lope_format(element.text, sizeof element.text, "%s[%zu + %s]", array.text, offset, index);
    else
        lope_format(element.text, sizeof element.text, "%s[%s]", array.text, index);
    return element;
}

static words member_of(const char *owner, const lope_port *port) {
    words member;
    lope_format(member.text, sizeof member.text, "%s->%s%s", owner, port->identifier,
                port->shape.rank > 0 ? "[i]" : "");
    return member;
}

// Leaves the loop's body to be written.
static void for_each(lope_source_writer *self, word count) {
    lope_emit(self, "    for (long i = 0; i < %u; i++)\n        ", count);
}

// Nine digits tell every float from its neighbours, and C++ before 2017 has no hexadecimal ones.
static void write_constant(lope_source_writer *self, lope_value value) {
    const lope_step *step = &self->plan->steps[value];
    lope_emit(self, "static const float $_constant_%zu[%u] = {", value, step->width);
    for (word i = 0; i < step->width; i++) {
        float number = step->values[i];
        lope_buffer_add_text(self->text, step->width == 1 ? "" : i % 5 ? " " : "\n    ");
        if (isinf(number))
            lope_emit(self, "%sINFINITY", number < 0 ? "-" : "");
        else
            lope_emit(self, "%.8ef", number);
        lope_buffer_add_text(self->text, i + 1 < step->width ? "," : "};\n");
    }
}

// The `options` or else the starts of a port, as $_`name`_`number`.
static void write_table(lope_source_writer *self, const char *name, size_t number,
                        const lope_port *port, const word *options) {
    lope_emit(self, "static const %s $_%s_%zu[%u] = {", options ? "uint32_t" : "int64_t", name,
              number, port->elements);
    for (word i = 0; i < port->elements; i++) {
        long long entry = options ? options[i] : lope_port_start(port, i);
        lope_emit(self, "%s", i == 0 ? "" : i % 10 ? ", " : ",\n    ");
        if (entry == INT64_MIN)
            lope_emit(self, "INT64_MIN");
        else
            lope_emit(self, "%lld", entry);
    }
    lope_emit(self, "};\n");
}

static void write_tables(lope_source_writer *self) {
    const lope_plan *plan = self->plan;
    for (size_t i = 0; i < plan->inputs.count; i++) {
        const lope_port *port = &plan->inputs.items[i];
        if (port->options)
            write_table(self, "options", i, port, port->options);
        if (port->start)
            write_table(self, "input_start", i, port, NULL);
    }
    for (size_t i = 0; i < plan->outputs.count; i++)
        if (plan->outputs.items[i].start)
            write_table(self, "output_start", i, &plan->outputs.items[i], NULL);
    for (size_t i = 0; i < plan->count; i++)
        if (self->last_uses[i] && plan->steps[i].kind == LOPE_STEP_CONSTANT)
            write_constant(self, i);
}

// With choices counted from 0, in unsigned arithmetic that cannot overflow.
static words observed(const lope_source_writer *self, size_t number) {
    const lope_port *port = &self->plan->inputs.items[number];
    words member = member_of("input", port), counted;
    lope_format(counted.text, sizeof counted.text,
                "((uint64_t)%s - (uint64_t)$_input_start_%zu[i])", member.text, number);
    return port->start ? counted : member;
}

static void check_inputs(lope_source_writer *self) {
    const lope_plan *plan = self->plan;
    lope_emit(self, "    if (!input || !output%s%s)\n        return @_MISSING_ARGUMENT;\n",
              plan->state_words ? " || !state" : "", self->uses_stack ? "" : " || !work");
    for (size_t i = 0; i < plan->spaces->observation.leaf_count; i++) {
        const lope_port *port = &plan->inputs.items[i];
        if (plan->spaces->observation.leaves[i].kind == LOPE_BYTES)
            continue;
        for_each(self, port->elements);
        if (port->options)
            lope_emit(self, "if ((uint64_t)%s >= $_options_%zu[i])", observed(self, i).text, i);
        else
            lope_emit(self, "if (!isfinite(%s))", observed(self, i).text);
        lope_emit(self, "\n            return @_BAD_OBSERVATION;\n");
    }
}

// A, B and C stand for the inputs.
static const char *const formulas[LOPE_STEP_KINDS] = {[LOPE_STEP_ADD] = "A + B",
                                                      [LOPE_STEP_SUBTRACT] = "A - B",
                                                      [LOPE_STEP_MULTIPLY] = "A * B",
                                                      [LOPE_STEP_DIVIDE] = "A / B",
                                                      [LOPE_STEP_AT_LEAST] = "A < B ? B : A",
                                                      [LOPE_STEP_AT_MOST] = "A > B ? B : A",
                                                      [LOPE_STEP_EXCEEDS] = "A > B ? 1.0f : 0.0f",
                                                      [LOPE_STEP_SELECT] = "A != 0.0f ? B : C",
                                                      [LOPE_STEP_TANH] = "tanhf(A)",
                                                      [LOPE_STEP_SIGMOID] =
                                                          "0.5f * tanhf(0.5f * A) + 0.5f",
                                                      [LOPE_STEP_RELU] = "A < 0.0f ? 0.0f : A",
                                                      [LOPE_STEP_ERF] = "erff(A)",
                                                      [LOPE_STEP_ROOT] = "sqrtf(A)",
                                                      [LOPE_STEP_ROUND] = "rintf(A)"};

// Element i of a step's output.
static void write_element(lope_source_writer *self, const lope_step *step) {
    lope_value input = step->inputs[0];
    word groups = step->groups ? step->groups : 1, size = step->width / groups;
    char index[64];
    if (step->kind == LOPE_STEP_INPUT) {
        lope_emit(self, "(float)%s", observed(self, step->first).text);
    } else if (step->kind == LOPE_STEP_TRANSPOSE) {
        lope_format(index, sizeof index, "i %% %u * %u + i / %u", groups, size, groups);
        lope_emit(self, "%s", element_of(self, input, index).text);
    } else if (step->kind == LOPE_STEP_SUM || step->kind == LOPE_STEP_BEST) {
        size = self->plan->steps[input].width / groups;
        lope_emit(self, "$_%s(%s + i * %u, %u)", step->kind == LOPE_STEP_SUM ? "sum" : "best",
                  pointer_to(self, input).text, size, size);
    } else if (step->kind == LOPE_STEP_ONE_HOT || step->kind == LOPE_STEP_LOOK_UP) {
        lope_format(index, sizeof index, "i / %u", size);
        words choice = element_of(self, input, index);
        if (step->kind == LOPE_STEP_ONE_HOT)
            lope_emit(self, "%s == (float)(i %% %u) ? 1.0f : 0.0f", choice.text, size);
        else
            lope_emit(self, "%s[(long)%s * %u + i %% %u]", pointer_to(self, step->inputs[1]).text,
                      choice.text, size, size);
    }
    for (const char *at = formulas[step->kind]; at && *at; at++) {
        if (*at >= 'A' && *at <= 'C')
            lope_emit(self, "%s", element_of(self, step->inputs[*at - 'A'], "i").text);
        else
            lope_buffer_add_byte(self->text, *at);
    }
}

// Up to the arguments that give sizes.
static void begin_call(lope_source_writer *self, const char *helper, lope_value value) {
    const lope_step *step = &self->plan->steps[value];
    lope_emit(self, "$_%s(%s, ", helper, pointer_to(self, value).text);
    for (size_t i = 0; i < step->input_count; i++)
        lope_emit(self, "%s, ", pointer_to(self, step->inputs[i]).text);
    if (step->input_count == 2)
        lope_emit(self, "NULL, "); // no bias
}

static void write_sweep(lope_source_writer *self, lope_value value) {
    const lope_step *step = &self->plan->steps[value];
    const lope_axis axes[] = {step->sweep.down, step->sweep.across};
    bool pools = step->kind != LOPE_STEP_CONV;
    lope_emit(self, "    {\n        static const $_axis axes[2] = {");
    for (size_t i = 0; i < 2; i++)
        lope_emit(self, "{%u, %u, %u, %u, %u}%s", axes[i].size, axes[i].taps, axes[i].stride,
                  axes[i].before, axes[i].outputs, i ? "};\n        " : ", ");
    begin_call(self, pools ? "pool" : "conv", value);
    lope_emit(self, "%u, %u, axes);\n    }\n",
              pools ? step->kind == LOPE_STEP_MEAN_POOL : step->sweep.channels,
              step->width / (axes[0].outputs * axes[1].outputs));
}

static void write_step(lope_source_writer *self, lope_value value) {
    const lope_step *steps = self->plan->steps, *step = &steps[value];
    if (step->kind == LOPE_STEP_JOIN) {
        for (size_t i = 0, offset = self->offsets[value]; i < step->input_count;
             offset += steps[step->inputs[i++]].width) {
            for_each(self, steps[step->inputs[i]].width);
            lope_emit(self, "work[%zu + i] = %s;\n", offset,
                      element_of(self, step->inputs[i], "i").text);
        }
    } else if (step->kind == LOPE_STEP_DENSE) {
        lope_emit(self, "    ");
        begin_call(self, "dense", value);
        lope_emit(self, "%u, %u);\n", steps[step->inputs[0]].width, step->width);
    } else if (step->sweep.channels) {
        write_sweep(self, value);
    } else {
        for_each(self, step->width);
        lope_emit(self, "%s = ", element_of(self, value, "i").text);
        write_element(self, step);
        lope_emit(self, ";\n");
    }
}

static void require(lope_source_writer *self, lope_value value, const char *test,
                    const char *failure) {
    for_each(self, self->plan->steps[value].width);
    lope_emit(self, "if (!%s(%s))\n            return @_%s;\n", test,
              element_of(self, value, "i").text, failure);
}

// The state goes last, since what the others are copied from may lie in it.
static void give_outputs(lope_source_writer *self) {
    const lope_plan *plan = self->plan;
    lope_emit(self, "\n    /* checks, and then the results */\n");
    if (plan->allowed != LOPE_NO_VALUE)
        require(self, plan->allowed, "(long)", "EMPTY_MASK");
    require(self, plan->outputs.items[plan->spaces->action.leaf_count].value, "isfinite",
            "NOT_FINITE");
    for (size_t i = 0; i < plan->outputs.count; i++) {
        const lope_port *port = &plan->outputs.items[i];
        for_each(self, port->elements);
        lope_emit(self, "%s = (%s)%s",
                  port->role == LOPE_PORT_STATE ? "state[i]" : member_of("output", port).text,
                  port->type->in_c, element_of(self, port->value, "i").text);
        if (port->start)
            lope_emit(self, " + $_output_start_%zu[i]", i);
        lope_emit(self, ";\n");
    }
}

void lope_source_define(lope_source_writer *self) {
    const lope_plan *plan = self->plan;
    write_tables(self);
    lope_emit(self, "\n");
    lope_source_helpers(self);
    lope_emit(self, LOPE_SOURCE_SIGNATURE " {\n");
    if (self->uses_stack)
        lope_emit(self, "    float work[%zu];\n    (void)workspace;\n", self->floats);
    else
        lope_emit(self, "    float *const work = workspace;\n");
    if (plan->state_words == 0)
        lope_emit(self, "    (void)state;\n");
    check_inputs(self);
    const char *origin = NULL;
    for (size_t i = 0; i < plan->count; i++) {
        if (self->last_uses[i] && plan->steps[i].origin != origin)
            lope_emit(self, "\n    /* %s */\n", origin = plan->steps[i].origin);
        if (is_computed(self, i))
            write_step(self, i);
    }
    give_outputs(self);
    lope_emit(self, "    return @_OK;\n}\n");
}
