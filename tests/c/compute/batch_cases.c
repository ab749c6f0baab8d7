// Moving samples about, and summarising them.
#include "cases.h"

void picking(rig *self) {
    bool listed = option(self, "listed", 2);
    word order = option(self, "order", 3); // as given; shuffled; shuffled after 2^32 samples
    word rows = self->rows, count = order == 0 ? rows : rows + draw_below(self, 3 * rows);
    lope_program_pass(&self->program, rows);
    lope_column samples = record_pick(self, random_selection(self, count, listed), rows, order > 0);
    lope_address to = exact_array(self, "samples", rows);
    LOPE_ADD_OP(&self->program, LOPE_OP_KEEP, keep, {samples, LOPE_NONE, to});
    if (order == 0) // a shuffle may give two rows one sample, where an epoch ends
        LOPE_ADD_OP(&self->program, LOPE_OP_KEEP, keep,
                    {samples, samples, exact_array(self, "taken", 2 * count)});
    run_steps(self, order == 2 ? UINT32_MAX - 9 : draw_below(self, 5), 1);
}

void observing(rig *self) {
    bool listed = option(self, "listed", 2), filters = option(self, "filter", 2);
    bool archives = option(self, "archive", 2);
    word rows = self->rows, size = draw_width(self, "size", 257), steps = 3;
    network projection = {.widths = {size, 3}};
    draw_network(self, &projection, exact_array(self, "weights", network_size(&projection)),
                 LOPE_NONE);

    lope_program_pass(&self->program, rows);
    lope_column samples =
        listed ? record_pick(self, random_selection(self, rows, true), 0, false) : LOPE_NONE;
    word copies = listed ? 2 * rows : rows;
    lope_address table = random_floats(self, "observations", copies * size, -3, 3);
    lope_observe_op op = observation_of(self, table, size, samples);
    if (filters) { // with scales that take some past the limit
        op.moments = exact_array(self, "moments", LOPE_MOMENT_ARRAYS * size);
        fill_floats(self, op.moments + LOPE_MOMENT_MEAN * size, size, -1, 1);
        fill_floats(self, op.moments + LOPE_MOMENT_SCALE * size, size, 0.1, 6);
    }
    op.copies = copies;
    if (archives)
        op.archive = exact_array(self, "archive", (steps + 1) * copies * size);
    record_forward(self, &projection, op, false);
    record_output(self, "projections", projection.outputs, 3, filters ? 4 * SUMMING : SUMMING);
    run_steps(self, 1, steps);
}

enum {
    PUSHES,
    POSITIONS,
    VISITS
};

// Leaves some of its own array alone in each call.
static void move_rows(void *context, void *const *arrays, size_t first, size_t rows) {
    size_t width = *(const word *)context;
    const float *pushes = arrays[PUSHES];
    float *positions = arrays[POSITIONS];
    word *visits = arrays[VISITS];
    for (size_t row = first; row < first + rows; row++)
        positions[row * width + visits[row]++ % width] += 0.25f * pushes[row];
}

// The host sees what the operations before it wrote, and those after it see what it wrote.
void calling_the_host(rig *self) {
    bool two_passes = option(self, "two passes", 2);
    word rows = self->rows, width = draw_width(self, "width", 17);
    lope_address pushes = float_array(self, "pushes", rows, SUMMING);
    lope_address positions = float_array(self, "positions", rows * width, SUMMING);
    fill_floats(self, positions, rows * width, -1, 1);
    network net = {.widths = {width, 1}};
    draw_network(self, &net, exact_array(self, "weights", network_size(&net)), LOPE_NONE);

    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    record_forward(self, &net, observation_of(self, positions, width, LOPE_NONE), false);
    LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {net.outputs, LOPE_NONE, pushes});
    lope_host_call call = {.call = move_rows,
                           .context = &width,
                           .arrays = {[PUSHES] = {pushes, 1, false},
                                      [POSITIONS] = {positions, width, true},
                                      [VISITS] = {random_words(self, "visits", rows, 9), 1, true}},
                           .array_count = 3};
    lope_program_call_host(program, &call);
    lope_column samples = LOPE_NONE;
    if (two_passes) { // in which rows see what others did
        lope_program_pass(program, rows);
        samples = record_pick(self, (lope_selection){LOPE_NONE, rows}, rows, true);
    }
    record_output(self, "seen", record_columns(self, positions, width, samples), width, SUMMING);
    run_steps(self, 0, 4);
}

void measuring(rig *self) {
    bool listed = option(self, "listed", 2);
    word history = option(self, "history", 3); // ignored; none yet; some
    word columns = draw_width(self, "columns", 257), count = self->rows;
    lope_moments_op op = {.table =
                              random_floats(self, "table", 2 * count * (columns + listed), 1, 4),
                          .columns = columns,
                          .stride = columns + listed,
                          .over = random_selection(self, count, listed),
                          .chunks = 1 + draw_below(self, count < 48 ? count : 48),
                          .running = history > 0};
    op.partials = float_array(self, "partials", 3 * op.chunks * columns, SUMMING);
    // The scale magnifies the rounding of a small variance.
    op.moments = float_array(self, "moments", LOPE_MOMENT_ARRAYS * columns, 5 * SUMMING);
    if (history > 0) {
        fill_floats(self, op.moments, LOPE_MOMENT_ARRAYS * columns, 0.5, 2);
        fill_floats(self, op.moments + LOPE_MOMENT_COUNT * columns, columns, 0,
                    history == 2 ? 500 : 0);
    }
    lope_program_pass(&self->program, op.chunks * columns);
    LOPE_ADD_OP(&self->program, LOPE_OP_MEASURE, moments, op);
    lope_program_pass(&self->program, columns);
    LOPE_ADD_OP(&self->program, LOPE_OP_COMBINE, moments, op);
    run_steps(self, 0, history == 2 ? 3 : 1);
}

void filing_episodes(rig *self) {
    static const word capacities[] = {1, 7, 1000};
    bool listed = option(self, "listed", 2);
    word capacity = capacities[option(self, "capacity", LOPE_COUNT(capacities))];
    word chunks = self->rows, count = chunks + draw_below(self, 8 * chunks);
    lope_episodes_op op = {.episode_returns = random_floats(self, "returns", 2 * count, -9, 9),
                           .episode_lengths = random_words(self, "lengths", 2 * count, 500),
                           .over = random_selection(self, count, listed),
                           .chunks = chunks,
                           .counts = exact_array(self, "counts", 1 + chunks),
                           .capacity = capacity,
                           .filed = random_words(self, "filed", 1, 20),
                           .ring_returns = exact_array(self, "ring's returns", capacity),
                           .ring_lengths = exact_array(self, "ring's lengths", capacity)};
    for (word sample = 0; sample < 2 * count; sample++)
        if (draw_below(self, 4) > 0)
            self->image[op.episode_lengths + sample].bits = 0;
    lope_program_pass(&self->program, chunks);
    LOPE_ADD_OP(&self->program, LOPE_OP_COUNT_EPISODES, episodes, op);
    lope_program_pass(&self->program, chunks);
    LOPE_ADD_OP(&self->program, LOPE_OP_FILE_EPISODES, episodes, op);
    run_steps(self, 0, 3);
}

void watching(rig *self) {
    static const float oddities[] = {3e38f, NAN, INFINITY, -INFINITY};
    float oddity = oddities[option(self, "oddity", LOPE_COUNT(oddities))];
    lope_watch_op op = {.count = 1 + draw_below(self, LOPE_MAX_WATCHED),
                        .update = random_words(self, "update", 1, 1000),
                        .fault = random_words(self, "fault", 2, 1)};
    self->image[op.fault].bits = option(self, "noted already", 2);
    lope_address values = random_floats(self, "values", LOPE_MAX_WATCHED, -9, 9);
    for (word i = 0; i < LOPE_MAX_WATCHED; i++)
        op.watched[i] = values + LOPE_MAX_WATCHED - 1 - i;
    for (int i = 0; i < 2; i++)
        self->image[values + draw_below(self, LOPE_MAX_WATCHED)].real = oddity;
    lope_program_pass(&self->program, 1);
    LOPE_ADD_OP(&self->program, LOPE_OP_WATCH, watch, op);
    run_steps(self, 0, 1);
}
