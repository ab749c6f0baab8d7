#include "tune/database.h"

#include "base/files.h"
#include "tune/sql.h"

#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 1,
    BUSY_MILLISECONDS = 10000,
    MOST_ROW_BYTES = 64 << 20
};

// Built in memory and written as one file: SQLite's own commit would wait for the disk three
// times, and could be seen half made.
static const char schema[] =
    "PRAGMA page_size = 1024;"
    "PRAGMA user_version = 1;"
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, status TEXT NOT NULL, error TEXT);"
    "CREATE TABLE changes (trial INTEGER NOT NULL REFERENCES trials,"
    " after_iteration INTEGER NOT NULL, key TEXT NOT NULL, old TEXT NOT NULL, new TEXT NOT NULL);"
    "CREATE TABLE tuning (trial INTEGER PRIMARY KEY REFERENCES trials, parameters TEXT, point TEXT,"
    " notes TEXT, iterations INTEGER, steps INTEGER, seconds REAL, score REAL, failures INTEGER,"
    " stops_at INTEGER, inherits_at INTEGER, donates_at INTEGER);"
    "CREATE TABLE lineage (trial INTEGER NOT NULL REFERENCES trials, after_iteration INTEGER NOT "
    "NULL,"
    " donor INTEGER NOT NULL REFERENCES trials, donor_iteration INTEGER NOT NULL,"
    " old TEXT NOT NULL, new TEXT NOT NULL);"
    "CREATE TABLE clock (seconds REAL NOT NULL);"
    "INSERT INTO clock VALUES (0);";

static const char single_trial[] = "INSERT INTO trials VALUES (0, 'running', NULL)";

const char *lope_trial_state_name(lope_trial_state state) {
    static const char *const names[] = {"pending",  "running", "paused", "interrupted",
                                        "finished", "stopped", "failed"};
    return names[state];
}

lope_status lope_database_create(const char *folder, bool is_tuned, lope_error *error) {
    // An older database's journal would be played into this one.
    static const char *const journals[] = {LOPE_DATABASE_FILE "-journal",
                                           LOPE_DATABASE_FILE "-wal"};
    lope_path path;
    for (size_t i = 0; i < LOPE_COUNT(journals); i++) {
        LOPE_TRY(lope_path_join(&path, folder, journals[i], error));
        LOPE_TRY(lope_remove_tree(path.text, error));
    }
    LOPE_TRY(lope_path_join(&path, folder, LOPE_DATABASE_FILE, error));

    sqlite3 *memory = NULL;
    sqlite3_int64 size = 0;
    unsigned char *image = NULL;
    if (sqlite3_open(":memory:", &memory) == SQLITE_OK &&
        sqlite3_exec(memory, schema, NULL, NULL, NULL) == SQLITE_OK &&
        (is_tuned || sqlite3_exec(memory, single_trial, NULL, NULL, NULL) == SQLITE_OK))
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
    const sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    size_t longest = files ? (size_t)files->mxPathname - strlen("-journal") : SIZE_MAX;
    if (strlen(absolute.text) > longest)
        return lope_fail(
            error, LOPE_INVALID,
            "the full path of " LOPE_DATABASE_FILE
            " would have %zu bytes, and SQLite allows %zu; use a folder with a shorter path",
            strlen(absolute.text), longest);
    // Even a reader may have to roll back what a killed writer left.
    int code = sqlite3_open_v2(absolute.text, &database->handle, SQLITE_OPEN_READWRITE, NULL);
    LOPE_TRY(lope_sql_check(database, code, error));
    sqlite3_busy_timeout(database->handle, BUSY_MILLISECONDS);
    // The file may be someone else's: run as little as can be of the code that a schema holds.
    // Generated columns and checks cannot be turned off, so what they make is limited.
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_drop_modules(database->handle, NULL);
    sqlite3_limit(database->handle, SQLITE_LIMIT_LENGTH, MOST_ROW_BYTES);

    json_t *rows = NULL;
    LOPE_TRY(lope_sql_query(database, "PRAGMA user_version", json_array(), &rows, error));
    json_int_t version =
        json_integer_value(json_object_get(json_array_get(rows, 0), "user_version"));
    json_decref(rows);
    if (version > SCHEMA_VERSION)
        return lope_fail(error, LOPE_INVALID,
                         "%s is from a newer lope: its format is %lld, and this lope reads up to "
                         "%d; upgrade lope",
                         database->path.text, (long long)version, SCHEMA_VERSION);
    return version < 1 ? lope_sql_damaged(database, "it has no format version", error) : LOPE_OK;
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
    lope_status status = kind == LOPE_PATH_FILE ? connect(opened, error)
                                                : lope_sql_damaged(opened, "not a file", error);
    if (status == LOPE_OK)
        *database = opened;
    else
        lope_database_close(opened);
    return status;
}

void lope_database_close(lope_database *database) {
    if (!database)
        return;
    if (database->writes_ahead) { // leave one whole file, unless a reader has it open just now
        sqlite3_busy_timeout(database->handle, 100);
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
        sqlite3_exec(database->handle, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
    }
    sqlite3_close(database->handle);
    free(database);
}

lope_status lope_database_set_state(lope_database *database, int trial, lope_trial_state state,
                                    const char *message, lope_error *error) {
    json_t *text = message ? json_string_nocheck(message) : json_null(); // a path need not be UTF-8
    return lope_sql_query(database, "REPLACE INTO trials VALUES (?, ?, ?)",
                          json_pack("[i, s, o]", trial, lope_trial_state_name(state), text), NULL,
                          error);
}

lope_status lope_database_add_changes(lope_database *database, int trial, int64_t iterations,
                                      const json_t *changes, lope_error *error) {
    lope_status status = lope_sql_execute(database, "BEGIN IMMEDIATE", error);
    for (size_t i = 0; status == LOPE_OK && i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        json_t *values = json_pack("[i, I, O, O, O]", trial, (json_int_t)iterations,
                                   json_object_get(change, "key"), json_object_get(change, "from"),
                                   json_object_get(change, "to"));
        status = lope_sql_query(database, "INSERT INTO changes VALUES (?, ?, ?, ?, ?)", values,
                                NULL, error);
    }
    if (status == LOPE_OK)
        status = lope_sql_execute(database, "COMMIT", error);
    if (status != LOPE_OK)
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

lope_status lope_database_changes(lope_database *database, int trial, json_t **changes,
                                  lope_error *error) {
    return lope_sql_query(
        database,
        "SELECT after_iteration, key, old AS \"from\", new AS \"to\" FROM changes "
        "WHERE trial = ? ORDER BY rowid",
        json_pack("[i]", trial), changes, error);
}
