#include "compute/gpu/plan.h"

#include "base/memory.h"

#include <stdlib.h>

// Limits that keep the scratch to a few hundred MiB, whatever the batch.
enum {
    MOST_BLOCK_ROWS = 1 << 16,
    MOST_BLOCK_WORDS = 1 << 26,
    MOST_SPLITS = 128,
    MOST_PARTIAL_WORDS = 1 << 23
};

// Fewer host rows than this gain too little from overlap to pay for twice the launches.
enum {
    LEAST_ROWS_TO_OVERLAP = 8
};

typedef struct planner {
    const lope_program *program;
    const lope_gpu *gpu;
    lope_gpu_plan *plan;
    lope_launch block; // what every launch for the block being planned starts from
    size_t scratch_words, pinned_words;
    bool out_of_memory;
} planner;

static word at_most(size_t value, size_t limit) {
    return (word)(value < limit ? value : limit);
}

static void add_launch(planner *self, lope_kernel kernel, word groups, word lines,
                       const lope_launch *arguments) {
    lope_gpu_plan *plan = self->plan;
    if (lope_make_room(&plan->launches, &plan->launch_capacity, plan->launch_count + 1,
                       sizeof *plan->launches))
        plan->launches[plan->launch_count++] =
            (lope_gpu_launch){kernel, {groups, lines}, *arguments};
    else
        self->out_of_memory = true;
}

// `small` names the fp32 kernel. The large tile is used if it fills the card and wastes little.
static void add_product(planner *self, lope_kernel small, word rows, word columns, word splits,
                        const lope_launch *arguments) {
    word tiles = lope_divide_up(rows, SMALL_TILE) * lope_divide_up(columns, SMALL_TILE);
    word large_tiles = lope_divide_up(rows, LARGE_TILE) * lope_divide_up(columns, LARGE_TILE);
    bool large = (size_t)large_tiles * splits * 10 >= (size_t)self->gpu->units * 9 &&
                 (size_t)large_tiles * 16 <= (size_t)tiles * 5;
    int kernel = (int)small + large + LOPE_PRODUCTS * (int)self->gpu->base.precision;
    add_launch(self, (lope_kernel)kernel, large ? large_tiles : tiles, splits, arguments);
}

static void add_linear(planner *self, const lope_op *any) {
    const lope_linear_op *op = &any->as.linear;
    lope_launch arguments = self->block;
    arguments.as.linear = *op;
    word rows = arguments.rows, splits = arguments.partials.splits;
    bool propagates = op->kept != LOPE_NONE && op->inputs > 0;
    bool learns = op->weight_gradient != LOPE_NONE;
    if (any->kind == LOPE_OP_DENSE) {
        add_product(self, LOPE_KERNEL_forward_small_fp32, rows, op->outputs, 1, &arguments);
    } else if (any->kind == LOPE_OP_HEAD) {
        add_launch(self, LOPE_KERNEL_head_forward,
                   lope_divide_up(rows, HEAD_ROWS) * lope_divide_up(op->outputs, HEAD_OUTPUTS), 1,
                   &arguments);
    } else if (any->kind == LOPE_OP_HEAD_BACKWARD) {
        word across = op->inputs ? lope_divide_up(op->inputs, NARROW_COLUMNS) : 1;
        if (learns)
            add_launch(self, LOPE_KERNEL_head_weights,
                       lope_divide_up(op->outputs, NARROW_SIDE) * across, splits, &arguments);
        if (propagates)
            add_launch(self, LOPE_KERNEL_head_propagate,
                       lope_divide_up((size_t)rows * lope_divide_up(op->inputs, 4), GROUP_SIZE), 1,
                       &arguments);
    } else {
        if (learns && op->inputs <= 2 * NARROW_SIDE)
            add_launch(self, LOPE_KERNEL_narrow_weights,
                       lope_divide_up(op->inputs, NARROW_SIDE) *
                           lope_divide_up(op->outputs, NARROW_COLUMNS),
                       splits, &arguments);
        else if (learns)
            add_product(self, LOPE_KERNEL_weights_small_fp32, op->inputs, op->outputs, splits,
                        &arguments);
        if (propagates)
            add_product(self, LOPE_KERNEL_propagate_small_fp32, rows, op->inputs, 1, &arguments);
    }
}

static word small_tiles(size_t rows, size_t columns) {
    return lope_divide_up(rows, SMALL_TILE) * lope_divide_up(columns, SMALL_TILE);
}

// Filters have few tiles and many pixels to sum over, so those are cut into pieces of their own.
static void add_filter_gradient(planner *self, lope_launch arguments, size_t pixels) {
    enum {
        ENOUGH_GROUPS = 512,
        LEAST_PIXELS = 64
    };
    const lope_linear_op *op = &arguments.as.conv.linear;
    word tiles = small_tiles(op->inputs, op->outputs);
    word length = lope_divide_up(pixels, lope_divide_up(ENOUGH_GROUPS, tiles));
    arguments.count = (word)lope_round_up(length, LEAST_PIXELS);
    word pieces = lope_divide_up(pixels, arguments.count);
    add_launch(self, LOPE_KERNEL_conv_weights, tiles, pieces, &arguments);
    size_t words = ((size_t)op->inputs + 1) * LOPE_PADDED(op->outputs);
    arguments.count = pieces;
    add_launch(self, LOPE_KERNEL_sum_conv_pieces, lope_divide_up(words, GROUP_SIZE), 1, &arguments);
    if (self->scratch_words < arguments.spare_at + pieces * words)
        self->scratch_words = arguments.spare_at + pieces * words;
}

static void add_conv(planner *self, const lope_op *any) {
    const lope_conv_op *op = &any->as.conv;
    lope_axis down = op->sweep.down, across = op->sweep.across;
    lope_launch arguments = self->block;
    arguments.as.conv = *op;
    size_t pixels = (size_t)arguments.rows * down.outputs * across.outputs;
    if (any->kind == LOPE_OP_CONV) {
        add_launch(self, LOPE_KERNEL_conv_forward, small_tiles(pixels, op->linear.outputs), 1,
                   &arguments);
        return;
    }
    add_filter_gradient(self, arguments, pixels);
    word phases = at_most(down.stride, down.size) * at_most(across.stride, across.size);
    size_t in_a_phase = (size_t)arguments.rows * lope_divide_up(down.size, down.stride) *
                        lope_divide_up(across.size, across.stride);
    if (op->linear.kept != LOPE_NONE)
        add_launch(self, LOPE_KERNEL_conv_propagate,
                   phases * small_tiles(in_a_phase, op->sweep.channels), 1, &arguments);
}

static void add_recurrence(planner *self, const lope_op *any) {
    lope_launch arguments = self->block;
    const lope_recurrent_op *op = &any->as.recurrent;
    arguments.as.recurrent = *op;
    word bundles = GROUP_SIZE / (word)lope_round_up(op->hidden.inputs, 16);
    arguments.count = bundles ? bundles : 1;
    add_launch(self,
               any->kind == LOPE_OP_RECUR ? LOPE_KERNEL_recur_forward : LOPE_KERNEL_recur_backward,
               lope_divide_up(arguments.rows / op->sequence, (size_t)arguments.count * BUNDLE), 1,
               &arguments);
}

static void add_norm(planner *self, const lope_op *any) {
    lope_launch arguments = self->block;
    const lope_norm_op *op = &any->as.norm;
    arguments.as.norm = *op;
    bool is_forward = any->kind == LOPE_OP_NORM;
    if (!is_forward && op->weight_gradient != LOPE_NONE)
        add_launch(self, LOPE_KERNEL_norm_weights, lope_divide_up(op->width, NORM_WAYS),
                   arguments.partials.splits, &arguments);
    if (is_forward || op->kept != LOPE_NONE)
        add_launch(self, is_forward ? LOPE_KERNEL_norm_forward : LOPE_KERNEL_norm_propagate,
                   lope_divide_up(arguments.rows, NORM_ROWS), 1, &arguments);
}

static void add_embedding(planner *self, const lope_op *any) {
    lope_launch arguments = self->block;
    const lope_embed_op *op = &any->as.embed;
    arguments.as.embed = *op;
    if (any->kind == LOPE_OP_EMBED) {
        add_launch(self, LOPE_KERNEL_embed_forward,
                   lope_divide_up((size_t)arguments.rows * op->span, GROUP_SIZE), 1, &arguments);
        return;
    }
    // Enough buckets that a thread clears few rows of the table.
    for (arguments.count = 16; arguments.count < op->rows / 256;)
        arguments.count *= 2;
    add_launch(self, LOPE_KERNEL_embed_weights,
               lope_divide_up((size_t)arguments.count * op->size, GROUP_SIZE),
               arguments.partials.splits, &arguments);
}

// Fuses the formulas from `op` on into one launch. Returns the first operation after them.
static const lope_op *add_formulas(planner *self, const lope_op *op, const lope_op *end) {
    lope_launch arguments = self->block;
    word kind = op->kind;
    bool independent = kind == LOPE_OP_MEASURE || kind == LOPE_OP_COMBINE; // each has its own table
    for (; op < end && op->kind < LOPE_FIRST_ELEMENT_OP && arguments.count < FUSED_OPS; op++) {
        independent &= op->kind == kind;
        arguments.as.formulas[arguments.count++] = *op;
    }
    add_launch(self, LOPE_KERNEL_run_formulas, lope_divide_up(arguments.rows, GROUP_SIZE),
               independent ? arguments.count : 1, &arguments);
    return op;
}

static void add_elements(planner *self, const lope_op *op) {
    lope_launch arguments = self->block;
    arguments.as.formulas[0] = *op;
    add_launch(self, LOPE_KERNEL_run_elements,
               lope_divide_up((size_t)arguments.rows * op->as.span, GROUP_SIZE), 1, &arguments);
}

// Adds the launches for one block of a pass. Returns where those after its host call begin.
static size_t add_block(planner *self, const lope_pass *pass, word first, word rows, word pitch,
                        size_t scratch_at) {
    lope_partials partials = self->plan->partials;
    if (partials.splits > 0)
        partials.split_rows =
            (word)lope_round_up(lope_divide_up(rows, partials.splits), TILE_DEPTH);
    partials.accumulates = first > 0;
    self->block = (lope_launch){.first = pass->first_row + first,
                                .rows = rows,
                                .pitch = pitch,
                                .scratch_at = (word)scratch_at,
                                .partials = partials};
    size_t end_of_scratch = scratch_at + (size_t)pass->columns * pitch, after_host = 0;
    self->block.spare_at = (word)end_of_scratch;
    self->scratch_words =
        end_of_scratch > self->scratch_words ? end_of_scratch : self->scratch_words;

    const lope_op *op = self->program->ops + pass->first_op, *end = op + pass->op_count;
    while (op < end) {
        if (op->kind < LOPE_FIRST_ELEMENT_OP) {
            op = add_formulas(self, op, end);
        } else if (op->kind < LOPE_OP_DENSE) {
            add_elements(self, op++);
        } else if (op->kind == LOPE_OP_CONV || op->kind == LOPE_OP_CONV_BACKWARD) {
            add_conv(self, op++);
        } else if (op->kind == LOPE_OP_RECUR || op->kind == LOPE_OP_RECUR_BACKWARD) {
            add_recurrence(self, op++);
        } else if (op->kind == LOPE_OP_NORM || op->kind == LOPE_OP_NORM_BACKWARD) {
            add_norm(self, op++);
        } else if (op->kind == LOPE_OP_EMBED || op->kind == LOPE_OP_EMBED_BACKWARD) {
            add_embedding(self, op++);
        } else if (op->kind == LOPE_OP_HOST_CALL) {
            after_host = self->plan->launch_count;
            op++;
        } else {
            add_linear(self, op++);
        }
    }
    return after_host;
}

static word block_rows_of(const lope_pass *pass) {
    word most = at_most(MOST_BLOCK_WORDS / (pass->columns + 1), MOST_BLOCK_ROWS);
    most = most < SMALL_TILE ? SMALL_TILE : most;
    return (word)lope_round_up(lope_divide_up(pass->rows, lope_divide_up(pass->rows, most)),
                               pass->group > 1 ? pass->group : 16);
}

static lope_gpu_stage plan_plain_pass(planner *self, const lope_pass *pass, size_t scratch_at) {
    size_t begin = self->plan->launch_count;
    word rows = block_rows_of(pass), pitch = (word)lope_round_up(rows, 16);
    for (size_t first = 0; first < pass->rows; first += rows)
        add_block(self, pass, (word)first, at_most(pass->rows - first, rows), pitch, scratch_at);
    return (lope_gpu_stage){.parts = {{.before = {begin, self->plan->launch_count}}},
                            .part_count = 1};
}

static lope_gpu_stage plan_host_pass(planner *self, const lope_pass *pass, size_t scratch_at) {
    lope_gpu_stage stage = {.host = &pass->host,
                            .part_count = pass->rows < LEAST_ROWS_TO_OVERLAP ? 1 : LOPE_MARKS};
    size_t pinned = 0;
    for (int i = 0; i < pass->host.array_count; i++) {
        stage.pinned_at[i] = pinned;
        pinned += lope_round_up((size_t)pass->rows * pass->host.arrays[i].width, 16);
    }
    self->pinned_words = pinned > self->pinned_words ? pinned : self->pinned_words;
    self->plan->calls_host = true;

    word rows = lope_divide_up(pass->rows, (size_t)stage.part_count),
         pitch = (word)lope_round_up(rows, 16);
    for (int i = 0; i < stage.part_count; i++) {
        lope_gpu_part *part = &stage.parts[i];
        part->first = (word)i * rows;
        part->rows = at_most(pass->rows - part->first, rows);
        part->before.begin = self->plan->launch_count;
        part->before.end = part->after.begin =
            add_block(self, pass, part->first, part->rows, pitch,
                      scratch_at + (size_t)i * pass->columns * pitch);
        part->after.end = self->plan->launch_count;
    }
    return stage;
}

// The splits follow from the shapes alone, so that every card sums a gradient in the same order.
static lope_partials plan_partials(const lope_program *program) {
    word size = program->adam.size, rows = block_rows_of(&program->passes[0]);
    word splits = at_most(at_most(rows / SMALL_TILE, MOST_SPLITS), MOST_PARTIAL_WORDS / size);
    return (lope_partials){.origin = program->adam.gradient,
                           .size = size,
                           .splits = program->op_count == 0 ? 0
                                     : splits               ? splits
                                                            : 1};
}

static lope_gpu_stage plan_optimiser(planner *self) {
    lope_launch arguments = {.partials = self->plan->partials, .as.adam = self->program->adam};
    arguments.count =
        at_most(lope_divide_up(arguments.partials.size, GROUP_SIZE), MOST_SQUARE_GROUPS);
    size_t begin = self->plan->launch_count;
    add_launch(self, LOPE_KERNEL_sum_partials, arguments.count, 1, &arguments);
    add_launch(self, LOPE_KERNEL_take_adam_step, arguments.count, 1, &arguments);
    return (lope_gpu_stage){.parts = {{.before = {begin, self->plan->launch_count}}},
                            .part_count = 1};
}

lope_status lope_gpu_make_plan(lope_program *program, lope_error *error) {
    lope_gpu *gpu = (lope_gpu *)program->device;
    lope_gpu_plan *plan =
        calloc(1, sizeof *plan + (program->pass_count + 1) * sizeof(lope_gpu_stage));
    program->plan = plan;
    if (!plan)
        return lope_out_of_memory(error);
    planner self = {.program = program, .gpu = gpu, .plan = plan};
    size_t scratch_at = 0;
    if (program->learns) {
        plan->partials = plan_partials(program);
        scratch_at = (size_t)plan->partials.splits * plan->partials.size + MOST_SQUARE_GROUPS;
    }
    for (const lope_pass *pass = program->passes; pass < program->passes + program->pass_count;
         pass++)
        plan->stages[plan->stage_count++] = pass->host.call
                                                ? plan_host_pass(&self, pass, scratch_at)
                                                : plan_plain_pass(&self, pass, scratch_at);
    if (program->learns)
        plan->stages[plan->stage_count++] = plan_optimiser(&self);
    if (self.out_of_memory)
        return lope_out_of_memory(error);
    if (self.scratch_words > UINT32_MAX)
        return lope_fail(error, LOPE_MEMORY,
                         "this run needs %s of working memory on %s, and lope's limit is 16 GiB",
                         lope_format_size(4.0 * (double)self.scratch_words).text, gpu->base.name);
    return lope_gpu_make_room(gpu, self.scratch_words, self.pinned_words, error);
}
