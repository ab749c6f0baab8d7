#include "compute/cpu/executor.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "compute/cpu/conv_room.h"
#include "compute/cpu/cpu.h"

#include <stdlib.h>

// Whole tiles and whole vectors, and few enough that a block's activations stay in cache.
enum {
    BLOCK_ROWS = 96,
    BLOCK_WORDS = 1 << 22, // rows of images make smaller blocks
    LEAST_GROUPS = 6
};

// How one pass is shared out. Its threads each take a run of rows, in blocks.
typedef struct pass_plan {
    int first_thread, threads;
    word grain; // a thread's rows start at a multiple of this
    word block_rows, pitch;
    size_t work_words; // for its convolutions
    float *partials; // [threads - 1][gradient_size]; the first thread sums into the gradient itself
    size_t partial_words;
} pass_plan;

typedef struct program_plan {
    bool uses_team;
    pass_plan passes[];
} program_plan;

typedef struct run {
    const lope_program *program;
    lope_cpu_device *device;
    word first_step, steps;
    uint64_t host_float_mode;
} run;

typedef struct range {
    word begin, end;
} range;

// Part `part` of `parts` nearly equal parts of [0, count), cut at multiples of `grain`.
static range share_of(word count, word grain, int part, int parts) {
    if (parts == 1) // the divisions cost as much as a small layer does for one row
        return (range){0, count};
    long_word grains = lope_divide_up(count, grain);
    word end = (word)(grains * (word)(part + 1) / (word)parts) * grain;
    return (range){(word)(grains * (word)part / (word)parts) * grain, end < count ? end : count};
}

static size_t transposed_words(const lope_cpu_device *device, const lope_op *op) {
    const lope_linear_op *linear = &op->as.linear; // or the start of a lope_recurrent_op
    bool propagates = op->kind == LOPE_OP_RECUR_BACKWARD ||
                      (op->kind == LOPE_OP_DENSE_BACKWARD && linear->kept != LOPE_NONE);
    if (!propagates || !device->kernels->transpose)
        return 0;
    return (size_t)linear->x_stride * linear->y_stride;
}

static size_t work_words(const lope_program *program, const lope_pass *pass) {
    size_t most = 0;
    for (size_t i = 0; i < pass->op_count; i++) {
        const lope_op *op = &program->ops[pass->first_op + i];
        bool convolves = op->kind == LOPE_OP_CONV || op->kind == LOPE_OP_CONV_BACKWARD;
        size_t words = convolves ? conv_room_of(op).words : 0;
        most = words > most ? words : most;
    }
    return most;
}

// A step of a recurrence has a row for each group, so they should fill a tile, unless images fill
// the cache first.
static word groups_in_block(const pass_plan *plan, size_t groups, word group) {
    size_t most = plan->block_rows / group, least = plan->work_words ? 1 : LEAST_GROUPS;
    return (word)lope_divide_up(groups, lope_divide_up(groups, most < least ? least : most));
}

static pass_plan plan_pass(const lope_program *program, size_t index, int threads) {
    const lope_pass *pass = &program->passes[index];
    pass_plan plan = {.threads = threads, .grain = 16, .work_words = work_words(program, pass)};
    if (program->learns) {
        // Each network has its own threads, so less of the gradient crosses between cores.
        int passes = (int)program->pass_count, number = (int)index;
        plan.first_thread = number * threads / passes;
        plan.threads = (number + 1) * threads / passes - plan.first_thread;
    } else if (pass->host.call && pass->rows < 16u * (word)threads) {
        plan.grain = 1; // the user's environment may be slow enough to repay sharing cache lines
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
            words += transposed_words(device, &program->ops[pass->first_op + i]);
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

static const pass_plan *plan_of(const run *work, size_t index) {
    return &((const program_plan *)work->program->plan)->passes[index];
}

// The thread's place among those of a pass, or -1.
static int rank_in(const pass_plan *plan, int thread) {
    int rank = thread - plan->first_thread;
    return rank >= 0 && rank < plan->threads ? rank : -1;
}

static void call_host(const run *work, const lope_host_call *host, const lope_block *block) {
    void *arrays[LOPE_MAX_HOST_ARRAYS];
    for (int i = 0; i < host->array_count; i++)
        arrays[i] = block->memory + host->arrays[i].address;
    lope_restore_float_mode(work->host_float_mode);
    host->call(host->context, arrays, block->first, block->rows);
    lope_flush_denormals();
}

static void run_block(const run *work, const lope_pass *pass, lope_cpu_block *block,
                      float *transposed) {
    const lope_cpu_kernels *kernels = work->device->kernels;
    const lope_op *op = work->program->ops + pass->first_op;
    for (const lope_op *end = op + pass->op_count; op < end; op++) {
        size_t words = transposed_words(work->device, op);
        if (words > 0) {
            if (!block->accumulates)
                kernels->transpose(block->block.memory, &op->as.linear, transposed);
            block->transposed = transposed;
            transposed += words;
        }
        if (op->kind == LOPE_OP_HOST_CALL)
            call_host(work, &pass->host, &block->block);
        else
            kernels->run[op->kind](block, op);
    }
}

// Takes each of the thread's blocks through `steps` steps of one pass.
static void run_pass(const run *work, size_t index, int thread, word first_step, word steps) {
    const lope_pass *pass = &work->program->passes[index];
    const pass_plan *plan = plan_of(work, index);
    int rank = rank_in(plan, thread);
    if (rank < 0)
        return;
    float *memory = work->device->memory, *scratch = work->device->threads[thread].workspace;
    lope_cpu_block block = {
        .block = {.memory = memory, .scratch = scratch, .pitch = plan->pitch},
        .gradient = memory + pass->gradient,
        .gradient_origin = pass->gradient,
        .work = scratch + (size_t)pass->columns * plan->pitch,
    };
    if (rank > 0 && plan->partials)
        block.gradient = plan->partials + (size_t)(rank - 1) * pass->gradient_size;
    range rows = share_of(pass->rows, plan->grain, rank, plan->threads);
    for (word first = rows.begin; first < rows.end; first += plan->block_rows) {
        block.block.first = pass->first_row + first;
        block.block.rows =
            rows.end - first < plan->block_rows ? rows.end - first : plan->block_rows;
        block.accumulates = first > rows.begin;
        for (word step = 0; step < steps; step++) {
            block.block.step = first_step + step;
            run_block(work, pass, &block, block.work + plan->work_words);
        }
    }
}

// The words of a pass's gradient that this thread finishes and applies.
static range gradient_share(const run *work, size_t index, int thread) {
    const pass_plan *plan = plan_of(work, index);
    int rank = rank_in(plan, thread);
    if (rank < 0)
        return (range){0, 0};
    return share_of(work->program->passes[index].gradient_size, 16, rank, plan->threads);
}

// Sums the threads' gradients in a fixed order. Returns the sum of squares of this thread's share.
static float finish_gradient(const run *work, int thread) {
    const lope_cpu_kernels *kernels = work->device->kernels;
    float squares = 0;
    for (size_t index = 0; index < work->program->pass_count; index++) {
        const lope_pass *pass = &work->program->passes[index];
        const pass_plan *plan = plan_of(work, index);
        range share = gradient_share(work, index, thread);
        float *sums = work->device->memory + pass->gradient + share.begin;
        for (size_t at = 0; at < plan->partial_words; at += pass->gradient_size)
            kernels->add(sums, plan->partials + at + share.begin, share.end - share.begin);
        squares += kernels->sum_of_squares(sums, share.end - share.begin);
    }
    return squares;
}

static void wait_for_team(const run *work, int thread) {
    if (((const program_plan *)work->program->plan)->uses_team)
        lope_team_barrier(work->device->team, thread);
}

static void learn(const run *work, int thread, word step) {
    const lope_program *program = work->program;
    lope_cpu_device *device = work->device;
    bool shares_gradients = false;
    int threads = 0; // that take part
    for (size_t index = 0; index < program->pass_count; index++) {
        const pass_plan *plan = plan_of(work, index);
        run_pass(work, index, thread, step, 1);
        shares_gradients |= plan->threads > 1;
        threads = plan->first_thread + plan->threads;
    }
    if (shares_gradients)
        wait_for_team(work, thread);
    float *norm = device->memory + program->adam.norm, squares = finish_gradient(work, thread);
    device->threads[thread].squares = thread == 0 && !isfinite(*norm) ? *norm : squares;
    wait_for_team(work, thread);

    squares = 0;
    for (int other = 0; other < threads; other++)
        squares += device->threads[other].squares;
    if (thread == 0)
        *norm = sqrtf(squares);
    bool steps = isfinite(squares) && program->adam.parameters != LOPE_NONE;
    for (size_t index = 0; index < program->pass_count && steps; index++) {
        range share = gradient_share(work, index, thread);
        word origin = program->passes[index].gradient - program->adam.gradient;
        device->kernels->adam(device->memory, &program->adam, step, sqrtf(squares),
                              origin + share.begin, origin + share.end);
    }
    wait_for_team(work, thread);
}

static void run_thread(void *context, int thread) {
    const run *work = context;
    const lope_program *program = work->program;
    if (thread > 0) // the team's own, so it has no mode to go back to
        lope_flush_denormals();
    if (program->learns) {
        for (word step = 0; step < work->steps; step++)
            learn(work, thread, work->first_step + step);
    } else if (program->pass_count == 1) {
        run_pass(work, 0, thread, work->first_step, work->steps);
    } else {
        for (word step = 0; step < work->steps; step++) {
            for (size_t index = 0; index < program->pass_count; index++) {
                run_pass(work, index, thread, work->first_step + step, 1);
                wait_for_team(work, thread);
            }
        }
    }
}

lope_status lope_cpu_run(lope_program *program, word first_step, word steps, lope_error *error) {
    (void)error;
    run work = {program, (lope_cpu_device *)program->device, first_step, steps,
                lope_flush_denormals()};
    if (((const program_plan *)program->plan)->uses_team)
        lope_team_run(work.device->team, run_thread, &work);
    else
        run_thread(&work, 0);
    lope_restore_float_mode(work.host_float_mode);
    return LOPE_OK;
}
