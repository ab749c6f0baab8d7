#include "store/history.h"

#include "base/memory.h"
#include "store/results.h"
#include "store/row_numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct reader {
    lope_history *history;
    lope_row_numbers row;
    size_t previous; // the series of the last number
} reader;

static lope_status look_up(lope_history *history, const char *name, size_t *place,
                           lope_error *error) {
    const json_t *known = json_object_get(history->places, name);
    *place = known ? (size_t)json_integer_value(known) : history->count;
    if (known)
        return LOPE_OK;
    if (!history->places)
        history->places = json_object();
    if (!lope_make_room(&history->series, &history->capacity, *place + 1, sizeof(lope_series)) ||
        json_object_set_new_nocheck(history->places, name, json_integer((json_int_t)*place)) != 0)
        return lope_out_of_memory(error);
    const char *kept = json_object_iter_key(json_object_iter_at(history->places, name));
    history->series[history->count++] = (lope_series){.name = kept};
    return LOPE_OK;
}

// Rows nearly always have their keys in the same order, which spares a look-up.
static lope_status find_series(reader *self, const char *name, lope_series **series,
                               lope_error *error) {
    lope_history *history = self->history;
    size_t place = history->count > 0 ? history->series[self->previous].next : 0;
    if (history->count == 0 || strcmp(history->series[place].name, name) != 0)
        LOPE_TRY(look_up(history, name, &place, error));
    history->series[self->previous].next = place;
    self->previous = place;
    *series = &history->series[place];
    return LOPE_OK;
}

static int64_t iteration_of(const lope_row_numbers *row) {
    for (size_t i = 0; i < row->count; i++) {
        double value = row->items[i].value;
        if (strcmp(row->names.data + row->items[i].name, "training_iteration") == 0)
            return value >= 0 && value < 0x1p53 && value == floor(value) ? (int64_t)value : -1;
    }
    return -1;
}

static lope_status take_line(void *context, const char *line, size_t size, uint64_t end,
                             lope_error *error) {
    (void)end;
    reader *self = context;
    const lope_row_numbers *row = &self->row;
    LOPE_TRY(lope_find_row_numbers(&self->row, line, size, error));
    int64_t iteration = iteration_of(row);
    if (iteration <= self->history->iterations)
        return LOPE_OK;
    self->history->iterations = iteration;
    for (size_t i = 0; i < row->count; i++) {
        lope_series *series = NULL;
        LOPE_TRY(find_series(self, row->names.data + row->items[i].name, &series, error));
        // A key that holds a slash may spell the same path as a nested one.
        if (isnan(row->items[i].value) ||
            (series->count > 0 && series->readings[series->count - 1].iteration == iteration))
            continue;
        if (!lope_make_room(&series->readings, &series->capacity, series->count + 1,
                            sizeof *series->readings))
            return lope_out_of_memory(error);
        series->readings[series->count++] = (lope_reading){iteration, row->items[i].value};
    }
    return LOPE_OK;
}

lope_status lope_history_read(lope_history *history, const char *folder, lope_error *error) {
    for (size_t i = 0; i < history->count; i++)
        history->series[i].count = 0;
    history->iterations = 0;
    reader self = {.history = history};
    lope_status status = lope_results_each_line(folder, take_line, &self, error);
    lope_row_numbers_release(&self.row);
    return status;
}

const lope_series *lope_history_find(const lope_history *history, const char *name) {
    const json_t *place = json_object_get(history->places, name);
    const lope_series *series = place ? &history->series[json_integer_value(place)] : NULL;
    return series && series->count > 0 ? series : NULL;
}

void lope_history_release(lope_history *history) {
    for (size_t i = 0; i < history->count; i++)
        free(history->series[i].readings);
    free(history->series);
    json_decref(history->places);
    *history = (lope_history){0};
}
