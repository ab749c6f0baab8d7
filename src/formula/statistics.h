// Summaries of a rollout. Each is a pass over chunks and then a pass that joins them, so that it
// needs no help from the device and sums in one order everywhere.
#ifndef LOPE_FORMULA_STATISTICS_H
#define LOPE_FORMULA_STATISTICS_H

#include "formula/batching.h"

// Chunk c holds items c, c + chunks, ... Sums are taken about its first item, for precision.
FORMULA void measure_chunks(const lope_block *block, const lope_moments_op *op, word row) {
    const GLOBAL float *table = floats_at(block, op->table);
    lane_words rows = lane_rows(block, row), chunk = rows / op->columns;
    lane_words column = rows - chunk * op->columns;
    lanes origin =
        lanes_gather(table, selected_samples(block, op->over, chunk) * op->stride + column);
    lanes count = lanes_of(1.0f), sum = lanes_of(0.0f), squares = lanes_of(0.0f);
    for (word start = op->chunks; start < op->over.count; start += op->chunks) {
        lane_mask present = chunk + start < op->over.count;
        lane_words item = words_select(present, chunk + start, chunk);
        lane_words sample = selected_samples(block, op->over, item);
        lanes deviation = lanes_gather(table, sample * op->stride + column) - origin;
        count += lanes_select(present, lanes_of(1.0f), lanes_of(0.0f));
        sum += deviation;
        squares += deviation * deviation;
    }
    word live = live_lanes(block, row), size = op->chunks * op->columns;
    GLOBAL float *partials = floats_at(block, op->partials + block->first + row);
    lanes shift = sum / count;
    lanes_scatter(partials, 1, count, live);
    lanes_scatter(partials + size, 1, origin + shift, live);
    lanes_scatter(partials + size + size, 1, lanes_at_least(squares - sum * shift, 0.0f), live);
}

FORMULA void combine_chunks(const lope_block *block, const lope_moments_op *op, word row) {
    word column = block->first + row, columns = op->columns, size = op->chunks * columns;
    const GLOBAL float *counts = floats_at(block, op->partials + column);
    const GLOBAL float *means = counts + size, *squares = means + size;
    float count = (float)op->over.count, shift = 0.0f, variance = 0.0f;
    for (word at = 0; at < size; at += columns)
        shift += counts[at] * (means[at] - means[0]);
    float mean = means[0] + shift / count;
    for (word at = 0; at < size; at += columns)
        variance += squares[at] + counts[at] * (means[at] - mean) * (means[at] - mean);
    variance /= count;

    GLOBAL float *mean_at = floats_at(block, op->moments + LOPE_MOMENT_MEAN * columns + column);
    GLOBAL float *variance_at = mean_at + columns, *scale_at = variance_at + columns;
    GLOBAL float *count_at = scale_at + columns;
    if (op->running && *count_at > 0.0f) { // Chan et al., 1979
        float share = count / (count + *count_at), gap = mean - *mean_at;
        mean = *mean_at + share * gap;
        variance = *variance_at + share * (variance - *variance_at + (1.0f - share) * gap * gap);
        count += *count_at;
    }
    *mean_at = mean;
    *variance_at = variance;
    *scale_at = 1.0f / sqrtf(variance + 1e-8f);
    *count_at = count;
}

// Here chunks are consecutive, so that episodes keep their order.
FORMULA word chunk_start(const lope_episodes_op *op, word chunk) {
    return (word)((long_word)op->over.count * chunk / op->chunks);
}

FORMULA void count_episodes(const lope_block *block, const lope_episodes_op *op, word row) {
    word chunk = block->first + row, count = 0, end = chunk_start(op, chunk + 1);
    for (word item = chunk_start(op, chunk); item < end; item++)
        count += words_at(block, op->episode_lengths)[selected_sample(block, op->over, item)] != 0;
    words_at(block, op->counts)[1 + chunk] = count;
    if (chunk == 0)
        *words_at(block, op->counts) = *words_at(block, op->filed);
}

FORMULA void file_episodes(const lope_block *block, const lope_episodes_op *op, word row) {
    const GLOBAL word *counts = words_at(block, op->counts);
    word chunk = block->first + row, number = 0, total = 0;
    if (chunk > 0 && counts[1 + chunk] == 0)
        return;
    for (word i = 0; i <= op->chunks; i++) {
        number += i <= chunk ? counts[i] : 0;
        total += counts[i];
    }
    if (chunk == 0)
        *words_at(block, op->filed) = total;
    word end = chunk_start(op, chunk + 1);
    for (word item = chunk_start(op, chunk); item < end; item++) {
        word sample = selected_sample(block, op->over, item);
        word length = words_at(block, op->episode_lengths)[sample];
        if (length == 0)
            continue;
        if (total - number <= op->capacity) { // or a later episode has its place
            word place = number % op->capacity;
            words_at(block, op->ring_lengths)[place] = length;
            floats_at(block, op->ring_returns)[place] =
                floats_at(block, op->episode_returns)[sample];
        }
        number++;
    }
}

FORMULA void watch(const lope_block *block, const lope_watch_op *op, word row) {
    (void)row;
    GLOBAL word *fault = words_at(block, op->fault);
    for (word i = 0; i < op->count && fault[0] == 0; i++) {
        if (!isfinite(*floats_at(block, op->watched[i]))) {
            fault[0] = 1 + i;
            fault[1] = *words_at(block, op->update);
        }
    }
}

#endif
