// Running statements on experiment.db, with JSON values in and out. Private to the database's
// files.
#ifndef LOPE_TUNE_SQL_H
#define LOPE_TUNE_SQL_H

#include "base/path.h"
#include "tune/database.h"

#include <sqlite3.h>

struct lope_database {
    sqlite3 *handle;
    lope_path path;
    bool writes_ahead; // a tuner has put it in WAL mode
};

lope_status lope_sql_damaged(const lope_database *database, const char *reason, lope_error *error);

// Turns one of SQLite's codes into a status, straight after the call that gave it.
lope_status lope_sql_check(const lope_database *database, int code, lope_error *error);

// For statements with no values and no rows.
lope_status lope_sql_execute(lope_database *database, const char *sql, lope_error *error);

// `row` is an object by column name, and is borrowed.
typedef lope_status lope_sql_visitor(void *context, json_t *row, lope_error *error);

// Both run one statement. They take over `values`, an array with one for each "?", and report NULL
// as a lack of memory. `visit` may be NULL. Unless `rows` is NULL, it gets a new array of every
// row.
lope_status lope_sql_each(lope_database *database, const char *sql, json_t *values,
                          lope_sql_visitor *visit, void *context, lope_error *error);
lope_status lope_sql_query(lope_database *database, const char *sql, json_t *values, json_t **rows,
                           lope_error *error);

#endif
