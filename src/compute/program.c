#include "compute/backend.h"

#include "base/memory.h"

#include <stdlib.h>

static void forget_plan(lope_program *program) {
    if (program->plan)
        program->device->backend->forget(program);
    program->plan = NULL;
}

static void forget_rest(lope_program *program) {
    if (program->rest)
        lope_program_release(program->rest);
    free(program->rest);
    program->rest = NULL;
}

void lope_program_clear(lope_program *program) {
    forget_plan(program);
    forget_rest(program);
    program->op_count = program->pass_count = 0;
    program->learns = program->out_of_memory = false;
}

void lope_program_release(lope_program *program) {
    forget_plan(program);
    forget_rest(program);
    free(program->ops);
    free(program->passes);
    *program = (lope_program){.device = program->device};
}

void lope_program_copy(lope_program *program, const lope_program *from) {
    program->out_of_memory =
        from->out_of_memory ||
        !lope_make_room(&program->ops, &program->op_capacity, from->op_count, sizeof(lope_op)) ||
        !lope_make_room(&program->passes, &program->pass_capacity, from->pass_count,
                        sizeof(lope_pass));
    for (size_t i = 0; !program->out_of_memory && i < from->op_count; i++)
        program->ops[program->op_count++] = from->ops[i];
    for (size_t i = 0; !program->out_of_memory && i < from->pass_count; i++)
        program->passes[program->pass_count++] = from->passes[i];
    program->learns = from->learns;
    program->adam = from->adam;
}

// The part that is being recorded. A back end sees each part as a program of its own.
static lope_program *last_part(lope_program *program) {
    while (program->rest)
        program = program->rest;
    return program;
}

// NULL once recording has failed.
static lope_pass *open_pass(lope_program *program) {
    program = last_part(program);
    return program->out_of_memory ? NULL : &program->passes[program->pass_count - 1];
}

void lope_program_pass(lope_program *program, word rows) {
    lope_program_pass_from(program, 0, rows);
}

void lope_program_pass_from(lope_program *program, word first_row, word rows) {
    program = last_part(program);
    if (lope_make_room(&program->passes, &program->pass_capacity, program->pass_count + 1,
                       sizeof(lope_pass)))
        program->passes[program->pass_count++] = (lope_pass){
            .first_op = program->op_count, .first_row = first_row, .rows = rows, .group = 1};
    else
        program->out_of_memory = true;
}

void lope_program_group(lope_program *program, word rows) {
    lope_pass *pass = open_pass(program);
    if (pass)
        pass->group = rows;
}

lope_column lope_program_scratch(lope_program *program, word width) {
    lope_pass *pass = open_pass(program);
    if (!pass)
        return 0;
    pass->columns += width;
    return pass->columns - width;
}

void lope_program_add(lope_program *program, lope_op op) {
    program = last_part(program);
    if (!lope_make_room(&program->ops, &program->op_capacity, program->op_count + 1, sizeof op))
        program->out_of_memory = true;
    lope_pass *pass = open_pass(program);
    if (!pass)
        return;
    program->ops[program->op_count++] = op;
    pass->op_count++;
}

void lope_program_interlude(lope_program *program, lope_interlude interlude) {
    program = last_part(program);
    const lope_pass *pass = open_pass(program);
    program->rest = pass ? calloc(1, sizeof *program) : NULL;
    if (!program->rest) {
        program->out_of_memory = true;
        return;
    }
    interlude.first_row = pass->first_row;
    interlude.rows = pass->rows;
    program->interlude = interlude;
    program->rest->device = program->device;
    lope_program_pass_from(program, pass->first_row, pass->rows);
    lope_program_scratch(program, pass->columns);
}

word lope_program_rows_end(lope_program *program) {
    const lope_pass *pass = open_pass(program);
    return pass ? pass->first_row + pass->rows : 0;
}

void lope_program_call_host(lope_program *program, const lope_host_call *call) {
    lope_program_add(program, (lope_op){.kind = LOPE_OP_HOST_CALL});
    lope_pass *pass = open_pass(program);
    if (pass)
        pass->host = *call;
}

void lope_program_differentiates(lope_program *program, lope_address gradient, word size) {
    lope_pass *pass = open_pass(program);
    if (!pass)
        return;
    pass->gradient = gradient;
    pass->gradient_size = size;
}

static lope_status average_gradient(const lope_interlude *interlude, lope_device *device, word step,
                                    lope_error *error) {
    (void)step;
    const word most = LOPE_EXCHANGE_BYTES / sizeof(float);
    float *values = device->peers->data, weight = device->peers->weight;
    for (word at = interlude->words[0], left = interlude->words[1]; left > 0;) {
        word count = left < most ? left : most;
        LOPE_TRY(lope_device_read(device, at, values, count, error));
        for (size_t first = 0; first < count; first += 16) // whole vectors
            for (size_t i = 0; i < 16; i++)
                values[first + i] *= weight;
        LOPE_TRY(lope_peers_sum_floats(device->peers, count, error));
        LOPE_TRY(lope_device_write(device, at, values, count, error));
        at += count;
        left -= count;
    }
    return LOPE_OK;
}

static lope_adam_op *end_in_adam(lope_program *program, const lope_adam_op *adam) {
    program = last_part(program);
    program->learns = true;
    program->adam = *adam;
    return &program->adam;
}

void lope_program_optimise(lope_program *program, const lope_adam_op *adam) {
    if (program->device->peers) {
        end_in_adam(program, adam)->parameters = LOPE_NONE;
        lope_program_interlude(
            program, (lope_interlude){average_gradient, .words = {adam->gradient, adam->size}});
        lope_program_differentiates(program, adam->gradient, adam->size);
    }
    end_in_adam(program, adam);
}

lope_status lope_program_prepare(lope_program *program, lope_error *error) {
    if (program->out_of_memory)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_device_commit(program->device, error));
    lope_status status = program->plan ? LOPE_OK : program->device->backend->plan(program, error);
    if (status != LOPE_OK)
        forget_plan(program);
    return status == LOPE_OK && program->rest ? lope_program_prepare(program->rest, error) : status;
}

lope_status lope_program_run(lope_program *program, word first_step, word steps,
                             lope_error *error) {
    LOPE_TRY(lope_program_prepare(program, error));
    const lope_backend *backend = program->device->backend;
    if (!program->rest)
        return backend->run(program, first_step, steps, error);
    for (word step = first_step; step < first_step + steps; step++) {
        for (lope_program *part = program; part; part = part->rest) {
            LOPE_TRY(backend->run(part, step, 1, error));
            if (part->rest)
                LOPE_TRY(part->interlude.call(&part->interlude, part->device, step, error));
        }
    }
    return LOPE_OK;
}

lope_status lope_program_run_followed(lope_program *program, word steps, lope_program *follower,
                                      lope_error *error) {
    LOPE_TRY(lope_program_prepare(program, error));
    LOPE_TRY(lope_program_prepare(follower, error));
    if (program->device->overlaps && !program->rest && !follower->rest)
        return program->device->backend->run_followed(program, steps, follower, error);
    LOPE_TRY(lope_program_run(program, 0, steps, error));
    return lope_program_run(follower, 0, 1, error);
}
