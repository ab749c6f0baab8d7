// The tables of a tuned experiment: ledger.h, and the two readers in database.h.
#include "tune/ledger.h"

#include "base/memory.h"
#include "config/json.h"
#include "config/show.h"
#include "tune/sql.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// With a write-ahead log, a commit survives a kill without waiting for the disk.
lope_status lope_ledger_open(lope_database *database, lope_error *error) {
    database->writes_ahead = true;
    return lope_sql_execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL",
                            error);
}

lope_status lope_ledger_commit(lope_database *database, lope_durability durability,
                               lope_error *error) {
    if (sqlite3_get_autocommit(database->handle))
        return LOPE_OK;
    LOPE_TRY(lope_sql_execute(database, "COMMIT", error));
    sqlite3_file *log = NULL; // the level of `synchronous` cannot change within a transaction
    if (durability == LOPE_SURVIVES_POWER_CUT)
        sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        return lope_fail_on_path(error, "write", database->path.text);
    return LOPE_OK;
}

static lope_status put(lope_database *database, const char *sql, json_t *values,
                       lope_error *error) {
    if (sqlite3_get_autocommit(database->handle) &&
        lope_sql_execute(database, "BEGIN IMMEDIATE", error) != LOPE_OK) {
        json_decref(values);
        return error->status;
    }
    return lope_sql_query(database, sql, values, NULL, error);
}

static json_t *text_or_null(const char *text) {
    return text ? json_string_nocheck(text) : json_null();
}

lope_status lope_ledger_put_record(lope_database *database, int trial,
                                   const lope_trial_record *record, lope_error *error) {
    LOPE_TRY(put(database, "REPLACE INTO trials VALUES (?, ?, ?)",
                 json_pack("[i s o]", trial, lope_trial_state_name(record->state),
                           text_or_null(record->error)),
                 error));
    json_t *values =
        json_pack("[i o I I f o i I I I]", trial, text_or_null(record->parameters),
                  (json_int_t)record->iterations, (json_int_t)record->steps, record->seconds,
                  lope_json_number(record->score), record->failures, (json_int_t)record->stops_at,
                  (json_int_t)record->inherits_at, (json_int_t)record->donates_at);
    return put(database,
               "REPLACE INTO tuning VALUES (?1, ?2, (SELECT point FROM tuning WHERE trial = ?1), "
               "(SELECT notes FROM tuning WHERE trial = ?1), ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
               values, error);
}

static lope_status put_json(lope_database *database, const char *sql, int trial, json_t *value,
                            lope_error *error) {
    char *text = value ? lope_json_text(value, JSON_COMPACT) : NULL;
    lope_status status = text ? put(database, sql, json_pack("[s i]", text, trial), error)
                              : lope_out_of_memory(error);
    free(text);
    json_decref(value);
    return status;
}

lope_status lope_ledger_put_point(lope_database *database, int trial, json_t *point,
                                  lope_error *error) {
    return put_json(database, "UPDATE tuning SET point = ? WHERE trial = ?", trial, point, error);
}

lope_status lope_ledger_put_notes(lope_database *database, int trial, json_t *notes,
                                  lope_error *error) {
    return put_json(database, "UPDATE tuning SET notes = ? WHERE trial = ?", trial, notes, error);
}

static const char *text_in(const json_t *row, const char *column) {
    return json_string_value(json_object_get(row, column));
}

static json_int_t integer_in(const json_t *row, const char *column) {
    return json_integer_value(json_object_get(row, column));
}

// Leaves `*value` NULL if the column is.
static lope_status parse_column(const lope_database *database, const json_t *row,
                                const char *column, json_t **value, lope_error *error) {
    const char *text = text_in(row, column);
    LOPE_TRY(lope_json_try(text, JSON_DECODE_ANY, value, error));
    return text && !*value ? lope_sql_damaged(database, "a value is not JSON", error) : LOPE_OK;
}

lope_status lope_ledger_history(lope_database *database, int trial, json_t **point, json_t **notes,
                                lope_error *error) {
    json_t *rows = NULL;
    *point = *notes = NULL;
    LOPE_TRY(lope_sql_query(database, "SELECT point, notes FROM tuning WHERE trial = ?",
                            json_pack("[i]", trial), &rows, error));
    lope_status status = parse_column(database, json_array_get(rows, 0), "point", point, error);
    if (status == LOPE_OK)
        status = parse_column(database, json_array_get(rows, 0), "notes", notes, error);
    json_decref(rows);
    return status;
}

lope_status lope_ledger_put_exploit(lope_database *database, int trial,
                                    const lope_trial_record *record, int donor,
                                    int64_t donor_iteration, const char *parameters,
                                    lope_error *error) {
    return put(database, "INSERT INTO lineage VALUES (?, ?, ?, ?, ?, ?)",
               json_pack("[i I i I s s]", trial, (json_int_t)record->iterations, donor,
                         (json_int_t)donor_iteration, record->parameters, parameters),
               error);
}

lope_status lope_ledger_seconds(lope_database *database, double *seconds, lope_error *error) {
    json_t *rows = NULL;
    LOPE_TRY(lope_sql_query(database, "SELECT seconds FROM clock", json_array(), &rows, error));
    *seconds = json_number_value(json_object_get(json_array_get(rows, 0), "seconds"));
    json_decref(rows);
    return LOPE_OK;
}

lope_status lope_ledger_put_seconds(lope_database *database, double seconds, lope_error *error) {
    return put(database, "UPDATE clock SET seconds = ?", json_pack("[f]", seconds), error);
}

void lope_trial_list_release(lope_trial_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->records[i].error);
        free(list->records[i].parameters);
    }
    free(list->records);
    *list = (lope_trial_list){0};
}

typedef struct reader {
    const lope_database *database;
    lope_trial_list *trials;
} reader;

static lope_status read_record(void *context, json_t *row, lope_error *error) {
    const reader *self = context;
    lope_trial_list *trials = self->trials;
    const char *status = text_in(row, "status"), *message = text_in(row, "error");
    const char *parameters = text_in(row, "parameters");
    int state = 0;
    while (status && state < LOPE_TRIAL_STATES && strcmp(status, lope_trial_state_name(state)) != 0)
        state++;
    if (!status || state == LOPE_TRIAL_STATES ||
        integer_in(row, "number") != (json_int_t)trials->count)
        return lope_sql_damaged(self->database, "a trial is missing or has no known status", error);
    if (!lope_make_room(&trials->records, &trials->capacity, trials->count + 1,
                        sizeof(lope_trial_record)))
        return lope_out_of_memory(error);
    const json_t *score = json_object_get(row, "score");
    lope_trial_record *record = &trials->records[trials->count++];
    *record = (lope_trial_record){.state = state,
                                  .error = message ? lope_copy_text(message) : NULL,
                                  .parameters = parameters ? lope_copy_text(parameters) : NULL,
                                  .iterations = integer_in(row, "iterations"),
                                  .steps = integer_in(row, "steps"),
                                  .seconds = json_number_value(json_object_get(row, "seconds")),
                                  .score = json_is_number(score) ? json_number_value(score) : NAN,
                                  .failures = (int)integer_in(row, "failures"),
                                  .stops_at = integer_in(row, "stops_at"),
                                  .inherits_at = integer_in(row, "inherits_at"),
                                  .donates_at = integer_in(row, "donates_at")};
    bool whole = !message == !record->error && !parameters == !record->parameters;
    return whole ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_database_trials(lope_database *database, lope_trial_list *trials,
                                 lope_error *error) {
    return lope_sql_each(
        database,
        "SELECT number, status, error, parameters, iterations, steps, seconds, score, "
        "failures, stops_at, inherits_at, donates_at "
        "FROM trials LEFT JOIN tuning ON trial = number ORDER BY number",
        json_array(), read_record, &(reader){database, trials}, error);
}

lope_status lope_database_lineage(lope_database *database, json_t **lineage, lope_error *error) {
    static const char *const sides[] = {"before", "after"};
    json_t *rows = NULL;
    LOPE_TRY(lope_sql_query(database,
                            "SELECT trial, after_iteration, donor, donor_iteration, "
                            "old AS \"before\", new AS \"after\" FROM lineage ORDER BY rowid",
                            json_array(), &rows, error));
    lope_status status = LOPE_OK;
    for (size_t i = 0; status == LOPE_OK && i < 2 * json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i / 2), *parameters = NULL;
        status = parse_column(database, row, sides[i % 2], &parameters, error);
        if (status == LOPE_OK && json_object_set_new(row, sides[i % 2], parameters) != 0)
            status = lope_out_of_memory(error);
    }
    if (status == LOPE_OK)
        *lineage = rows;
    else
        json_decref(rows);
    return status;
}
