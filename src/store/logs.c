// Only result.json is ever synced. Opening writes the other logs afresh from it, so nothing that a
// crash did to them matters.
#include "store/logs.h"

#include "config/show.h"
#include "store/csv.h"
#include "store/events.h"
#include "store/json_text.h"
#include "store/results.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CSV_FILE "progress.csv"
#define SPARED_CSV_FILE "progress.old.csv"

struct lope_logs {
    lope_file *results;
    bool unsynced;
    lope_csv csv;
    lope_events events;
    lope_flat_row flat;
    lope_buffer text;
    lope_error failure; // its status is LOPE_OK until there has been one
};

static int64_t step_of(const json_t *row) {
    const json_t *steps = json_object_get(row, "num_env_steps_sampled_lifetime");
    if (json_is_integer(steps))
        return json_integer_value(steps);
    if (json_is_real(steps) && json_real_value(steps) >= 0 && json_real_value(steps) < 0x1p63)
        return (int64_t)json_real_value(steps);
    return lope_row_iteration(row);
}

static lope_status append_to_views(lope_logs *logs, const json_t *row, lope_error *error) {
    LOPE_TRY(lope_flatten_row(&logs->flat, row, error));
    LOPE_TRY(lope_csv_append(&logs->csv, &logs->flat, error));
    return lope_events_append(&logs->events, &logs->flat, step_of(row), error);
}

static lope_status write_params(const char *folder, const json_t *params, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_join(&path, folder, "params.json", error));
    char *text = lope_json_text(params, JSON_INDENT(2));
    if (!text)
        return lope_out_of_memory(error);
    size_t length = strlen(text);
    text[length] = '\n';
    lope_status status = lope_replace_file(path.text, text, length + 1, LOPE_SURVIVES_KILL, error);
    free(text);
    return status;
}

// When result.json has lost its later rows, the CSV file may hold the only copy of them. It is put
// aside, unless that would replace one put aside earlier.
static lope_status spare_csv(const char *folder, const char *csv, int64_t iterations, bool *spared,
                             lope_error *error) {
    json_t *last = NULL;
    LOPE_TRY(lope_results_last(folder, &last, error));
    int64_t reached = last ? lope_row_iteration(last) : 0;
    json_decref(last);
    if (reached >= iterations)
        return LOPE_OK;
    lope_path aside;
    lope_path_kind from = LOPE_PATH_MISSING, to = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_join(&aside, folder, SPARED_CSV_FILE, error));
    LOPE_TRY(lope_path_kind_of(csv, &from, error));
    LOPE_TRY(lope_path_kind_of(aside.text, &to, error));
    *spared = from == LOPE_PATH_FILE && to == LOPE_PATH_MISSING;
    return *spared ? lope_rename(csv, aside.text, error) : LOPE_OK;
}

typedef struct replay {
    lope_logs *logs;
    int64_t iterations;
    int64_t rows; // kept so far
    uint64_t end; // of the last row kept
} replay;

static lope_status replay_row(void *context, const json_t *row, uint64_t end, lope_error *error) {
    replay *kept = context;
    if (lope_row_iteration(row) > kept->iterations)
        return LOPE_OK;
    kept->rows++;
    kept->end = end;
    return append_to_views(kept->logs, row, error);
}

// Leaves the file empty, or ending in the line break of the last row kept.
static lope_status cut_results(lope_file *results, const replay *kept, lope_error *error) {
    uint64_t size = kept->rows > 0 ? kept->end + 1 : 0;
    if (lope_file_size(results) < size)
        return lope_file_append(results, "\n", 1, error);
    return lope_file_size(results) > size ? lope_file_truncate(results, size, error) : LOPE_OK;
}

static lope_status rebuild(lope_logs *logs, const char *folder, int64_t iterations,
                           const lope_listener *listener, lope_error *error) {
    lope_path results, csv;
    bool spared = false;
    replay kept = {.logs = logs, .iterations = iterations};
    LOPE_TRY(lope_path_join(&results, folder, LOPE_RESULT_FILE, error));
    LOPE_TRY(lope_path_join(&csv, folder, CSV_FILE, error));
    LOPE_TRY(lope_file_open(results.text, LOPE_FILE_APPEND, &logs->results, error));
    LOPE_TRY(spare_csv(folder, csv.text, iterations, &spared, error));
    LOPE_TRY(lope_csv_create(&logs->csv, csv.text, error));
    LOPE_TRY(lope_events_create(&logs->events, folder, error));
    LOPE_TRY(lope_results_each(folder, replay_row, &kept, error));
    LOPE_TRY(cut_results(logs->results, &kept, error));
    LOPE_TRY(lope_events_publish(&logs->events, folder, error));
    if (kept.rows < iterations)
        lope_say(listener, LOPE_WARNING,
                 "%s has %" PRId64 " of the %" PRId64 " rows up to the checkpoint; the logs go on "
                 "without the others%s",
                 results.text, kept.rows, iterations,
                 spared ? ", and the old " CSV_FILE " is now " SPARED_CSV_FILE : "");
    return LOPE_OK;
}

lope_status lope_logs_open(const char *folder, const json_t *params, int64_t iterations,
                           const lope_listener *listener, lope_logs **logs, lope_error *error) {
    *logs = calloc(1, sizeof **logs);
    if (!*logs)
        return lope_out_of_memory(error);
    lope_status status = write_params(folder, params, error);
    if (status == LOPE_OK)
        status = rebuild(*logs, folder, iterations, listener, error);
    if (status != LOPE_OK) {
        lope_logs_close(*logs);
        *logs = NULL;
    }
    return status;
}

void lope_logs_close(lope_logs *logs) {
    if (!logs)
        return;
    lope_file_close(logs->results);
    lope_csv_close(&logs->csv);
    lope_events_close(&logs->events);
    lope_flat_row_release(&logs->flat);
    lope_buffer_release(&logs->text);
    free(logs);
}

static lope_status report(const lope_logs *logs, lope_error *error) {
    if (logs->failure.status != LOPE_OK)
        *error = logs->failure;
    return logs->failure.status;
}

lope_status lope_logs_append(lope_logs *logs, const json_t *row, lope_error *error) {
    LOPE_TRY(report(logs, error));
    if (lope_row_iteration(row) < 1)
        return lope_fail(error, LOPE_INVALID, "a result needs a training_iteration of 1 or more");
    logs->unsynced = true;
    lope_buffer_add_json(&logs->text, row, LOPE_JSON_RESULT);
    lope_buffer_add_byte(&logs->text, '\n');
    if (lope_buffer_flush(&logs->text, logs->results, &logs->failure) == LOPE_OK)
        append_to_views(logs, row, &logs->failure);
    return report(logs, error);
}

lope_status lope_logs_sync(lope_logs *logs, lope_error *error) {
    if (logs->failure.status == LOPE_OK && logs->unsynced)
        logs->unsynced = lope_file_sync(logs->results, &logs->failure) != LOPE_OK;
    return report(logs, error);
}
