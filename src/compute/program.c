#include "compute/backend.h"

#include "base/memory.h"

#include <stdlib.h>

static void forget_plan(lope_program *program) {
    if (program->plan)
        program->device->backend->forget(program);
    program->plan = NULL;
}

void lope_program_clear(lope_program *program) {
    forget_plan(program);
    program->op_count = program->pass_count = 0;
    program->learns = program->out_of_memory = false;
}

void lope_program_release(lope_program *program) {
    forget_plan(program);
    free(program->ops);
    free(program->passes);
    *program = (lope_program){.device = program->device};
}

// NULL once recording has failed.
static lope_pass *open_pass(lope_program *program) {
    return program->out_of_memory ? NULL : &program->passes[program->pass_count - 1];
}

void lope_program_pass(lope_program *program, word rows) {
    lope_program_pass_from(program, 0, rows);
}

void lope_program_pass_from(lope_program *program, word first_row, word rows) {
    if (lope_make_room(&program->passes, &program->pass_capacity, program->pass_count + 1,
                       sizeof(lope_pass)))
        program->passes[program->pass_count++] =
            (lope_pass){.first_op = program->op_count, .first_row = first_row, .rows = rows};
    else
        program->out_of_memory = true;
}

lope_column lope_program_scratch(lope_program *program, word width) {
    lope_pass *pass = open_pass(program);
    if (!pass)
        return 0;
    pass->columns += width;
    return pass->columns - width;
}

void lope_program_add(lope_program *program, lope_op op) {
    if (!lope_make_room(&program->ops, &program->op_capacity, program->op_count + 1, sizeof op))
        program->out_of_memory = true;
    lope_pass *pass = open_pass(program);
    if (!pass)
        return;
    program->ops[program->op_count++] = op;
    pass->op_count++;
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

void lope_program_optimise(lope_program *program, const lope_adam_op *adam) {
    program->learns = true;
    program->adam = *adam;
}

lope_status lope_program_prepare(lope_program *program, lope_error *error) {
    if (program->out_of_memory)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_device_commit(program->device, error));
    lope_status status = program->plan ? LOPE_OK : program->device->backend->plan(program, error);
    if (status != LOPE_OK)
        forget_plan(program);
    return status;
}

lope_status lope_program_run(lope_program *program, word first_step, word steps,
                             lope_error *error) {
    LOPE_TRY(lope_program_prepare(program, error));
    return program->device->backend->run(program, first_step, steps, error);
}
