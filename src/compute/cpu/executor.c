#include "compute/cpu/executor.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "compute/cpu/plan.h"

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

// With `is_first`, it also makes the thread's copies of the weights, which its later blocks reuse.
static void run_block(const run *work, const lope_pass *pass, const pass_plan *plan,
                      lope_cpu_block *block, bool is_first) {
    const lope_cpu_device *device = work->device;
    const lope_cpu_kernels *kernels = device->kernels;
    float *weights = block->work + plan->work_words;
    const lope_op *op = work->program->ops + pass->first_op;
    for (const lope_op *end = op + pass->op_count; op < end; op++) {
        size_t words = rearranged_words(device, plan, op);
        bool rounds = is_rounded(plan, op);
        if (words > 0 && is_first && rounds)
            device->bf16->pack(device->memory, op, weights);
        else if (words > 0 && is_first)
            kernels->transpose(device->memory, &op->as.linear, weights);
        block->weights = weights;
        weights += words;
        if (op->kind == LOPE_OP_HOST_CALL)
            call_host(work, &pass->host, &block->block);
        else if (rounds)
            (op->kind == LOPE_OP_DENSE ? device->bf16->dense : device->bf16->dense_backward)(block,
                                                                                             op);
        else
            kernels->run[op->kind](block, op);
    }
}

// Takes each block of `rows` through `steps` of one pass.
static void run_rows(const run *work, size_t index, int thread, range rows, range steps) {
    const lope_pass *pass = &work->program->passes[index];
    const pass_plan *plan = plan_of(work, index);
    float *memory = work->device->memory, *scratch = work->device->threads[thread].workspace;
    lope_cpu_block block = {
        .block = {.memory = memory, .scratch = scratch, .pitch = plan->pitch},
        .gradient = memory + pass->gradient,
        .gradient_origin = pass->gradient,
        .work = scratch + (size_t)pass->columns * plan->pitch,
    };
    int rank = rank_in(plan, thread);
    if (rank > 0 && plan->partials)
        block.gradient = plan->partials + (size_t)(rank - 1) * pass->gradient_size;
    for (word first = rows.begin; first < rows.end; first += plan->block_rows) {
        block.block.first = pass->first_row + first;
        block.block.rows =
            rows.end - first < plan->block_rows ? rows.end - first : plan->block_rows;
        block.accumulates = first > rows.begin;
        for (word step = steps.begin; step != steps.end; step++) {
            block.block.step = step;
            run_block(work, pass, plan, &block, !block.accumulates && step == steps.begin);
        }
    }
}

// The thread's own share of the rows.
static void run_pass(const run *work, size_t index, int thread, word first_step, word steps) {
    const pass_plan *plan = plan_of(work, index);
    int rank = rank_in(plan, thread);
    if (rank >= 0)
        run_rows(work, index, thread,
                 share_of(work->program->passes[index].rows, plan->grain, rank, plan->threads),
                 (range){first_step, first_step + steps});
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

static bool uses_team(const lope_program *program) {
    return ((const program_plan *)program->plan)->uses_team;
}

static void wait_for_team(const run *work, int thread) {
    if (uses_team(work->program))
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
}

// No barrier stands between two passes that thread 0 has to itself.
static void run_passes(const run *work, int thread) {
    bool was_shared = false;
    for (word step = 0; step < work->steps; step++) {
        for (size_t index = 0; index < work->program->pass_count; index++) {
            bool is_shared = plan_of(work, index)->threads > 1;
            if (was_shared || (is_shared && (step > 0 || index > 0)))
                wait_for_team(work, thread);
            run_pass(work, index, thread, work->first_step + step, 1);
            was_shared = is_shared;
        }
    }
}

static void run_thread(void *context, int thread) {
    const run *work = context;
    const lope_program *program = work->program;
    if (thread > 0) // the team's own, so it has no mode to go back to
        lope_flush_denormals();
    if (program->learns) {
        for (word step = 0; step < work->steps; step++) {
            if (step > 0)
                wait_for_team(work, thread);
            learn(work, thread, work->first_step + step);
        }
    } else if (program->pass_count == 1) {
        run_pass(work, 0, thread, work->first_step, work->steps);
    } else {
        run_passes(work, thread);
    }
}

lope_status lope_cpu_run(lope_program *program, word first_step, word steps, lope_error *error) {
    (void)error;
    run work = {program, (lope_cpu_device *)program->device, first_step, steps,
                lope_flush_denormals()};
    if (uses_team(program))
        lope_team_run(work.device->team, run_thread, &work);
    else
        run_thread(&work, 0);
    lope_restore_float_mode(work.host_float_mode);
    return LOPE_OK;
}

enum {
    STAGES = 8
};

// Thread 0 takes the steps in stages, while the others follow a stage behind. It joins them for
// the last. `context` is the two runs.
static void lead_or_follow(void *context, int thread) {
    const run *leader = context, *follower = leader + 1;
    const int threads = leader->device->thread_count;
    const word rows_a_step = follower->program->passes->rows / leader->steps;
    if (thread > 0)
        lope_flush_denormals();
    for (int stage = 0; stage < STAGES; stage++) {
        range steps = share_of(leader->steps, 1, stage, STAGES);
        word first = steps.begin * rows_a_step, count = (steps.end - steps.begin) * rows_a_step;
        if (thread == 0)
            run_pass(leader, 0, 0, steps.begin, steps.end - steps.begin);
        lope_team_barrier(leader->device->team, thread);
        int busy = stage < STAGES - 1;
        if (thread < busy)
            continue;
        range rows = share_of(count, 16, thread - busy, threads - busy);
        run_rows(follower, 0, thread, (range){first + rows.begin, first + rows.end}, (range){0, 1});
    }
}

lope_status lope_cpu_run_followed(lope_program *program, word steps, lope_program *follower,
                                  lope_error *error) {
    lope_cpu_device *device = (lope_cpu_device *)program->device;
    run work[2] = {{program, device, 0, steps, 0}, {follower, device, 0, 1, 0}};
    // Only the threads of the follower's plan have room for it.
    if (uses_team(program) || steps < STAGES ||
        plan_of(&work[1], 0)->threads < device->thread_count || follower->passes->group > 1) {
        LOPE_TRY(lope_cpu_run(program, 0, steps, error));
        return lope_cpu_run(follower, 0, 1, error);
    }
    work[0].host_float_mode = work[1].host_float_mode = lope_flush_denormals();
    lope_team_run(device->team, lead_or_follow, work);
    lope_restore_float_mode(work[0].host_float_mode);
    return LOPE_OK;
}
