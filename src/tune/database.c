#include "tune/database.h"

#include "base/files.h"

#include <sqlite3.h>
#include <stdlib.h>

enum {
    SCHEMA_VERSION = 1,
    BUSY_MILLISECONDS = 10000
};

// Built in memory and written as one file: SQLite's own commit would wait for the disk three
// times, and could be seen half made.
static const char schema[] =
    "PRAGMA page_size = 1024;"
    "PRAGMA user_version = 1;"
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, status TEXT NOT NULL, error TEXT);"
    "CREATE TABLE changes (trial INTEGER NOT NULL REFERENCES trials,"
    " after_iteration INTEGER NOT NULL, key TEXT NOT NULL, old TEXT NOT NULL, new TEXT NOT NULL);"
    "INSERT INTO trials VALUES (0, 'running', NULL);";

struct lope_database {
    sqlite3 *handle;
    lope_path path;
};

const char *lope_trial_state_name(lope_trial_state state) {
    static const char *const names[] = {"running", "interrupted", "finished", "failed"};
    return names[state];
}

static lope_status damaged(const lope_database *database, const char *reason, lope_error *error) {
    return lope_fail(error, LOPE_INVALID,
                     "%s is damaged (%s); remove it, and lope resume will make it again",
                     database->path.text, reason);
}

// Turns one of SQLite's codes into a status, straight after the call that gave it.
static lope_status check(const lope_database *database, int code, lope_error *error) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return LOPE_OK;
    if (code == SQLITE_NOMEM)
        return lope_out_of_memory(error);
    const char *reason = sqlite3_errmsg(database->handle);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return damaged(database, reason, error);
    return lope_fail(error, LOPE_STORAGE, "cannot use %s: %s", database->path.text, reason);
}

static lope_status execute(lope_database *database, const char *sql, lope_error *error) {
    return check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL), error);
}

static int bind(sqlite3_stmt *statement, int index, const json_t *value) {
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, index, json_integer_value(value));
    return sqlite3_bind_text(statement, index, json_string_value(value), -1, SQLITE_STATIC);
}

static json_t *column_value(sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return json_null();
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    return json_string_nocheck((const char *)sqlite3_column_text(statement, column));
}

static bool add_row(sqlite3_stmt *statement, json_t *rows) {
    json_t *row = json_object();
    if (json_array_append_new(rows, row) != 0)
        return false;
    for (int column = 0; column < sqlite3_column_count(statement); column++)
        if (json_object_set_new(row, sqlite3_column_name(statement, column),
                                column_value(statement, column)) != 0)
            return false;
    return true;
}

// Runs one statement. It takes over `values`, an array with one for each "?", and reports NULL as a
// lack of memory. Unless `rows` is NULL, it gets a new array with an object for each row.
static lope_status query(lope_database *database, const char *sql, json_t *values, json_t **rows,
                         lope_error *error) {
    sqlite3_stmt *statement = NULL;
    json_t *found = json_array();
    int code = values && found ? sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL)
                               : SQLITE_NOMEM;
    for (size_t i = 0; code == SQLITE_OK && i < json_array_size(values); i++)
        code = bind(statement, (int)i + 1, json_array_get(values, i));
    while (code == SQLITE_OK || code == SQLITE_ROW) {
        code = sqlite3_step(statement);
        if (code == SQLITE_ROW && !add_row(statement, found))
            code = SQLITE_NOMEM;
    }
    lope_status status = check(database, code, error);
    sqlite3_finalize(statement);
    json_decref(values);
    if (status == LOPE_OK && rows)
        *rows = found;
    else
        json_decref(found);
    return status;
}

lope_status lope_database_create(const char *folder, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_join(&path, folder, LOPE_DATABASE_FILE "-journal", error));
    LOPE_TRY(lope_remove_tree(path.text, error)); // an older one's would be played into this one
    LOPE_TRY(lope_path_join(&path, folder, LOPE_DATABASE_FILE, error));

    sqlite3 *memory = NULL;
    sqlite3_int64 size = 0;
    unsigned char *image = NULL;
    if (sqlite3_open(":memory:", &memory) == SQLITE_OK &&
        sqlite3_exec(memory, schema, NULL, NULL, NULL) == SQLITE_OK)
        image = sqlite3_serialize(memory, "main", &size, 0);
    sqlite3_close(memory);
    if (!image)
        return lope_out_of_memory(error);
    lope_status status =
        lope_replace_file(path.text, image, (size_t)size, LOPE_SURVIVES_POWER_CUT, error);
    sqlite3_free(image);
    return status;
}

static lope_status connect(lope_database *database, lope_error *error) {
    lope_path absolute; // SQLite would read a name that starts with "file:" as a URI
    LOPE_TRY(lope_path_absolute(&absolute, database->path.text, error));
    // Even a reader may have to roll back what a killed writer left.
    int code = sqlite3_open_v2(absolute.text, &database->handle, SQLITE_OPEN_READWRITE, NULL);
    LOPE_TRY(check(database, code, error));
    sqlite3_busy_timeout(database->handle, BUSY_MILLISECONDS);
    // The file may be someone else's: run none of the code that a schema can hold.
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);

    json_t *rows = NULL;
    LOPE_TRY(query(database, "PRAGMA user_version", json_array(), &rows, error));
    json_int_t version =
        json_integer_value(json_object_get(json_array_get(rows, 0), "user_version"));
    json_decref(rows);
    if (version > SCHEMA_VERSION)
        return lope_fail(error, LOPE_INVALID,
                         "%s is from a newer lope: its format is %lld, and this lope reads up to "
                         "%d; upgrade lope",
                         database->path.text, (long long)version, SCHEMA_VERSION);
    return version < 1 ? damaged(database, "it has no format version", error) : LOPE_OK;
}

lope_status lope_database_open(const char *folder, lope_database **database, lope_error *error) {
    lope_path path;
    lope_path_kind kind = LOPE_PATH_MISSING;
    *database = NULL;
    LOPE_TRY(lope_path_join(&path, folder, LOPE_DATABASE_FILE, error));
    LOPE_TRY(lope_path_kind_of(path.text, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        return LOPE_OK;
    lope_database *opened = calloc(1, sizeof *opened);
    if (!opened)
        return lope_out_of_memory(error);
    opened->path = path;
    lope_status status =
        kind == LOPE_PATH_FILE ? connect(opened, error) : damaged(opened, "not a file", error);
    if (status == LOPE_OK)
        *database = opened;
    else
        lope_database_close(opened);
    return status;
}

void lope_database_close(lope_database *database) {
    if (database)
        sqlite3_close(database->handle);
    free(database);
}

lope_status lope_database_set_state(lope_database *database, int trial, lope_trial_state state,
                                    const char *message, lope_error *error) {
    json_t *text = message ? json_string_nocheck(message) : json_null(); // a path need not be UTF-8
    return query(database, "REPLACE INTO trials VALUES (?, ?, ?)",
                 json_pack("[i, s, o]", trial, lope_trial_state_name(state), text), NULL, error);
}

lope_status lope_database_add_changes(lope_database *database, int trial, int64_t iterations,
                                      const json_t *changes, lope_error *error) {
    lope_status status = execute(database, "BEGIN IMMEDIATE", error);
    for (size_t i = 0; status == LOPE_OK && i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        json_t *values = json_pack("[i, I, O, O, O]", trial, (json_int_t)iterations,
                                   json_object_get(change, "key"), json_object_get(change, "from"),
                                   json_object_get(change, "to"));
        status = query(database, "INSERT INTO changes VALUES (?, ?, ?, ?, ?)", values, NULL, error);
    }
    if (status == LOPE_OK)
        status = execute(database, "COMMIT", error);
    if (status != LOPE_OK)
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

lope_status lope_database_trials(lope_database *database, json_t **trials, lope_error *error) {
    return query(database,
                 "SELECT number, CAST(status AS TEXT) AS status, CAST(error AS TEXT) AS error "
                 "FROM trials WHERE status IS NOT NULL ORDER BY number",
                 json_array(), trials, error);
}

lope_status lope_database_changes(lope_database *database, int trial, json_t **changes,
                                  lope_error *error) {
    return query(database,
                 "SELECT after_iteration, key, old AS \"from\", new AS \"to\" FROM changes "
                 "WHERE trial = ? ORDER BY rowid",
                 json_pack("[i]", trial), changes, error);
}
