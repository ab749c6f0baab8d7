// Running a plan: as a graph once it repeats, and around its host calls otherwise.
#include "compute/gpu/plan.h"

#include <stdlib.h>

// A longer graph would take too long to build, and too much memory.
enum {
    MOST_GRAPH_NODES = 50000
};

static void launch_range(lope_gpu *gpu, lope_gpu_plan *plan, lope_launch_range range, word step) {
    for (size_t i = range.begin; i < range.end; i++) {
        plan->launches[i].arguments.step = step;
        gpu->driver->launch(gpu, &plan->launches[i]);
    }
}

// Queues the copies of a part's rows: of the arrays that the host writes, or of the others.
static void move_rows(lope_gpu *gpu, const lope_gpu_stage *stage, const lope_gpu_part *part,
                      bool written, bool to_host) {
    for (int i = 0; i < stage->host->array_count; i++) {
        const lope_host_array *array = &stage->host->arrays[i];
        size_t offset = (size_t)part->first * array->width,
               words = (size_t)part->rows * array->width;
        float *pinned = gpu->pinned + stage->pinned_at[i] + offset;
        if (array->written == written && to_host)
            gpu->driver->download(gpu, array->address + offset, pinned, words);
        else if (array->written == written)
            gpu->driver->upload(gpu, array->address + offset, pinned, words);
    }
}

typedef struct host_work {
    const lope_host_call *host;
    void *arrays[LOPE_MAX_HOST_ARRAYS];
    const lope_gpu_part *part;
    size_t threads;
} host_work;

static void call_host(void *context, int thread) {
    const host_work *work = context;
    size_t rows = work->part->rows, number = (size_t)thread;
    size_t begin = rows * number / work->threads, end = rows * (number + 1) / work->threads;
    if (end > begin)
        work->host->call(work->host->context, work->arrays, work->part->first + begin, end - begin);
}

static void start_part(lope_gpu *gpu, lope_gpu_plan *plan, const lope_gpu_stage *stage, int index,
                       word step) {
    launch_range(gpu, plan, stage->parts[index].before, step);
    move_rows(gpu, stage, &stage->parts[index], false, true);
    gpu->driver->mark(gpu, index);
}

// While the host has one part, the card finishes the other's step and starts its next. A part's
// mark follows its own uploads, so the host never writes to rows that are still being copied.
static void run_host_stage(lope_gpu *gpu, lope_gpu_plan *plan, const lope_gpu_stage *stage,
                           word first_step, word steps) {
    host_work work = {.host = stage->host, .threads = (size_t)gpu->threads};
    for (int i = 0; i < stage->host->array_count; i++)
        work.arrays[i] = gpu->pinned + stage->pinned_at[i];
    for (int index = 0; index < stage->part_count && steps > 0; index++) {
        move_rows(gpu, stage, &stage->parts[index], true,
                  true); // the host may leave rows as they are
        start_part(gpu, plan, stage, index, first_step);
    }
    for (word done = 0; done < steps; done++) {
        for (int index = 0; index < stage->part_count; index++) {
            gpu->driver->await(gpu, index);
            if (lope_gpu_failed(gpu))
                return;
            work.part = &stage->parts[index];
            gpu->driver->leave(gpu); // a plugin that uses CUDA would replace the thread's context
            lope_team_run(gpu->team, call_host, &work);
            gpu->driver->enter(gpu);
            move_rows(gpu, stage, work.part, true, false);
            launch_range(gpu, plan, work.part->after, first_step + done);
            if (done + 1 < steps)
                start_part(gpu, plan, stage, index, first_step + done + 1);
        }
    }
}

static void launch_steps(lope_gpu *gpu, lope_gpu_plan *plan, word first_step, word steps) {
    if (plan->stage_count == 1 && plan->calls_host) {
        run_host_stage(gpu, plan, plan->stages, first_step, steps);
        return;
    }
    for (word done = 0; done < steps && !lope_gpu_failed(gpu); done++) {
        for (const lope_gpu_stage *stage = plan->stages; stage < plan->stages + plan->stage_count;
             stage++) {
            if (stage->host)
                run_host_stage(gpu, plan, stage, first_step + done, 1);
            else
                launch_range(gpu, plan, stage->parts[0].before, first_step + done);
        }
    }
}

static void drop_graph(lope_gpu *gpu, lope_gpu_plan *plan) {
    if (plan->graph)
        gpu->driver->destroy_graph(gpu, plan->graph);
    plan->graph = NULL;
}

// The second of two equal runs becomes a graph, since a program that is recorded anew for each run
// would spend longer on its graph than the graph saves. Returns false if the run is not one to
// replay.
static bool replay(lope_gpu *gpu, lope_gpu_plan *plan, word first_step, word steps) {
    size_t nodes = plan->launch_count * steps;
    if (!gpu->driver->replay || plan->calls_host || first_step > 0 || nodes == 0 ||
        nodes > MOST_GRAPH_NODES)
        return false;
    bool repeats = steps == plan->steps_seen;
    plan->steps_seen = steps;
    if (!repeats || plan->graph_buffers != gpu->buffers_made)
        drop_graph(gpu, plan);
    if (!repeats)
        return false;
    if (!plan->graph) {
        gpu->driver->begin_graph(gpu);
        launch_steps(gpu, plan, 0, steps);
        plan->graph = gpu->driver->end_graph(gpu);
        plan->graph_buffers = gpu->buffers_made;
    }
    gpu->driver->replay(gpu, plan->graph);
    return true;
}

lope_status lope_gpu_run(lope_program *program, word first_step, word steps, lope_error *error) {
    lope_gpu *gpu = (lope_gpu *)program->device;
    lope_gpu_plan *plan = program->plan;
    gpu->driver->enter(gpu);
    // Other programs have used the scratch, and no kernel writes the partial gradients' padding.
    if (plan->partials.splits > 0)
        gpu->driver->zero(gpu, &gpu->scratch, 0,
                          (size_t)plan->partials.splits * plan->partials.size);
    if (!replay(gpu, plan, first_step, steps))
        launch_steps(gpu, plan, first_step, steps);
    return lope_gpu_leave(gpu, error);
}

void lope_gpu_forget(lope_program *program) {
    lope_gpu *gpu = (lope_gpu *)program->device;
    lope_gpu_plan *plan = program->plan;
    gpu->driver->enter(gpu);
    drop_graph(gpu, plan);
    gpu->driver->leave(gpu);
    free(plan->launches);
    free(plan);
}
