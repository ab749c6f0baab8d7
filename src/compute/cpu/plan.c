#include "compute/cpu/plan.h"

#include "base/memory.h"
#include "compute/cpu/conv_room.h"
#include "compute/cpu/cpu.h"

#include <stdlib.h>

// Whole tiles and whole vectors, and few enough that a block's activations stay in cache.
enum {
    BLOCK_ROWS = 96,
    BLOCK_WORDS = 1 << 22, // rows of images make smaller blocks
    LEAST_GROUPS = 6,
    HEAVY_ROW_PRODUCTS = 1 << 16
};

static size_t conv_words(const lope_program *program, const lope_pass *pass) {
    size_t most = 0;
    for (size_t i = 0; i < pass->op_count; i++) {
        const lope_op *op = &program->ops[pass->first_op + i];
        bool convolves = op->kind == LOPE_OP_CONV || op->kind == LOPE_OP_CONV_BACKWARD;
        size_t words = convolves ? conv_room_of(op).words : 0;
        most = words > most ? words : most;
    }
    return most;
}

// Whether a few rows are work enough for a thread, which then goes through many steps on its own.
static bool is_heavy_rollout(const lope_program *program, const lope_pass *pass) {
    bool steps = false;
    size_t products = 0;
    for (size_t i = 0; i < pass->op_count; i++) {
        const lope_op *op = &program->ops[pass->first_op + i];
        steps |= op->kind == LOPE_OP_STEP_BUILTIN;
        if (op->kind == LOPE_OP_DENSE)
            products += (size_t)op->as.linear.inputs * op->as.linear.outputs;
    }
    return steps && products >= HEAVY_ROW_PRODUCTS;
}

static void plan_rounding(const lope_program *program, const lope_pass *pass, pass_plan *plan) {
    plan->rounds = program->device->precision == LOPE_BF16 && pass->rows >= BF16_LEAST_ROWS;
    for (size_t i = 0; i < pass->op_count; i++) {
        const lope_op *op = &program->ops[pass->first_op + i];
        size_t words = is_rounded(plan, op) ? bf16_work_words(&op->as.linear, plan->pitch) : 0;
        plan->work_words = words > plan->work_words ? words : plan->work_words;
    }
}

// A step of a recurrence has a row for each group, so they should fill a tile, unless images fill
// the cache first.
static word groups_in_block(const pass_plan *plan, size_t groups, word group) {
    size_t most = plan->block_rows / group, least = plan->work_words ? 1 : LEAST_GROUPS;
    return (word)lope_divide_up(groups, lope_divide_up(groups, most < least ? least : most));
}

static pass_plan plan_pass(const lope_program *program, size_t index, int threads) {
    const lope_pass *pass = &program->passes[index];
    pass_plan plan = {.threads = threads, .grain = 16, .work_words = conv_words(program, pass)};
    if (program->learns) {
        // Each network has its own threads, so less of the gradient crosses between cores.
        int passes = (int)program->pass_count, number = (int)index;
        plan.first_thread = number * threads / passes;
        plan.threads = (number + 1) * threads / passes - plan.first_thread;
    } else if (pass->host.call && pass->rows < 16u * (word)threads) {
        plan.grain = 1; // the user's environment may be slow enough to repay sharing cache lines
    } else if (pass->rows < 16u * (word)threads && !program->device->overlaps &&
               is_heavy_rollout(program, pass)) {
        plan.grain = 4; // a small team leaves its other threads to a follower
    } else if (pass->columns == 0) {
        plan.grain = 64; // bookkeeping
    }
    if (plan.work_words > 0)
        plan.grain = 1; // one image is work enough for a thread
    if (pass->group > 1)
        plan.grain = pass->group;
    if (pass->op_count == 0) // a gradient that is in place already has no partial sums
        plan.threads = 1;
    if ((word)plan.threads > pass->rows / plan.grain)
        plan.threads = (int)(pass->rows / plan.grain);
    plan.threads = plan.threads < 1 ? 1 : plan.threads;

    size_t grains = lope_divide_up(pass->rows, plan.grain);
    size_t rows = lope_divide_up(grains, (size_t)plan.threads) * plan.grain; // of one thread
    size_t most = plan.work_words ? lope_round_up(1 + BLOCK_WORDS / pass->columns, 16) : BLOCK_ROWS;
    size_t blocks = 1 + (rows - 1) / (most < BLOCK_ROWS ? most : BLOCK_ROWS);
    plan.block_rows = (word)lope_round_up(lope_divide_up(rows, blocks), 16);
    if (pass->group > 1)
        plan.block_rows = pass->group * groups_in_block(&plan, rows / pass->group, pass->group);
    plan.pitch = (word)lope_round_up(plan.block_rows, 16);
    plan_rounding(program, pass, &plan);
    return plan;
}

static bool widen_workspace(lope_cpu_thread *thread, size_t words) {
    if (words <= thread->workspace_words && thread->workspace)
        return true;
    float *wider = lope_allocate_pages(words * sizeof(float));
    if (!wider)
        return false;
    lope_free_pages(thread->workspace, thread->workspace_words * sizeof(float));
    thread->workspace = wider;
    thread->workspace_words = words;
    return true;
}

lope_status lope_cpu_plan(lope_program *program, lope_error *error) {
    lope_cpu_device *device = (lope_cpu_device *)program->device;
    program_plan *plan = calloc(1, sizeof *plan + program->pass_count * sizeof(pass_plan));
    program->plan = plan;
    if (!plan)
        return lope_out_of_memory(error);
    for (size_t index = 0; index < program->pass_count; index++) {
        const lope_pass *pass = &program->passes[index];
        pass_plan *shared = &plan->passes[index];
        *shared = plan_pass(program, index, device->thread_count);
        plan->uses_team |= shared->first_thread + shared->threads > 1;

        size_t words = (size_t)pass->columns * shared->pitch + shared->work_words;
        for (size_t i = 0; i < pass->op_count; i++)
            words += rearranged_words(device, shared, &program->ops[pass->first_op + i]);
        if (words > INT32_MAX) // kernels find a block's rows with a word
            return lope_fail(error, LOPE_MEMORY,
                             "the model needs %s for each thread, and lope's limit is 8 GiB",
                             lope_format_size(4.0 * (double)words).text);
        for (int i = 0; i < shared->threads; i++)
            if (!widen_workspace(&device->threads[shared->first_thread + i], words))
                return lope_out_of_memory(error);

        shared->partial_words = (size_t)(shared->threads - 1) * pass->gradient_size;
        if (shared->partial_words == 0)
            continue;
        shared->partials = lope_allocate_pages(shared->partial_words * sizeof(float));
        if (!shared->partials)
            return lope_out_of_memory(error);
    }
    return LOPE_OK;
}

void lope_cpu_forget(lope_program *program) {
    program_plan *plan = program->plan;
    for (size_t index = 0; index < program->pass_count; index++)
        lope_free_pages(plan->passes[index].partials,
                        plan->passes[index].partial_words * sizeof(float));
    free(plan);
}

void lope_cpu_take_rows(lope_program *program, word rows) {
    pass_plan *plan = ((program_plan *)program->plan)->passes;
    program->passes->rows = rows;
    plan->pitch = (word)lope_round_up(rows < plan->block_rows ? rows : plan->block_rows, 16);
}
