#include "tune/sql.h"

#include "config/json.h"

#include <errno.h>
#include <string.h>

lope_status lope_sql_damaged(const lope_database *database, const char *reason, lope_error *error) {
    return lope_fail(error, LOPE_INVALID,
                     "%s is damaged (%s); remove it, and lope resume will make it again",
                     database->path.text, reason);
}

lope_status lope_sql_check(const lope_database *database, int code, lope_error *error) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return LOPE_OK;
    if (code == SQLITE_NOMEM)
        return lope_out_of_memory(error);
    // SQLite keeps no errno for a commit that fails.
    bool is_disks = errno == ENOSPC || errno == EDQUOT || errno == EIO;
    int cause = is_disks ? errno : sqlite3_system_errno(database->handle);
    const char *reason = sqlite3_errmsg(database->handle);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
        code == SQLITE_TOOBIG)
        return lope_sql_damaged(database, reason, error);
    // SQLite tries again to open a file just for reading, which hides why it could not write.
    if (code == SQLITE_CANTOPEN || code == SQLITE_READONLY)
        reason = "it or its journal cannot be opened for writing; check the disk's free space and "
                 "the folder's permissions";
    else if (code == SQLITE_IOERR && cause != 0 && cause != ENOENT)
        reason = strerror(cause);
    return lope_fail(error, LOPE_STORAGE, "cannot use %s: %s", database->path.text, reason);
}

lope_status lope_sql_execute(lope_database *database, const char *sql, lope_error *error) {
    return lope_sql_check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL), error);
}

static int bind(sqlite3_stmt *statement, int index, const json_t *value) {
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, index, json_integer_value(value));
    if (json_is_real(value))
        return sqlite3_bind_double(statement, index, json_real_value(value));
    return sqlite3_bind_text(statement, index, json_string_value(value), -1, SQLITE_STATIC);
}

static json_t *column_value(sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return json_null();
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT) {
        double number = sqlite3_column_double(statement, column);
        return lope_json_number(number);
    }
    return json_string_nocheck((const char *)sqlite3_column_text(statement, column));
}

static lope_status visit_row(sqlite3_stmt *statement, lope_sql_visitor *visit, void *context,
                             lope_error *error) {
    json_t *row = json_object();
    bool whole = row != NULL;
    for (int column = 0; whole && column < sqlite3_column_count(statement); column++)
        whole = json_object_set_new(row, sqlite3_column_name(statement, column),
                                    column_value(statement, column)) == 0;
    lope_status status = whole ? visit(context, row, error) : lope_out_of_memory(error);
    json_decref(row);
    return status;
}

lope_status lope_sql_each(lope_database *database, const char *sql, json_t *values,
                          lope_sql_visitor *visit, void *context, lope_error *error) {
    sqlite3_stmt *statement = NULL;
    int code =
        values ? sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL) : SQLITE_NOMEM;
    for (size_t i = 0; code == SQLITE_OK && i < json_array_size(values); i++)
        code = bind(statement, (int)i + 1, json_array_get(values, i));
    lope_status status = LOPE_OK;
    while (status == LOPE_OK && (code == SQLITE_OK || code == SQLITE_ROW)) {
        code = sqlite3_step(statement);
        if (code == SQLITE_ROW && visit)
            status = visit_row(statement, visit, context, error);
    }
    if (status == LOPE_OK)
        status = lope_sql_check(database, code, error);
    sqlite3_finalize(statement);
    json_decref(values);
    return status;
}

static lope_status append_row(void *rows, json_t *row, lope_error *error) {
    return json_array_append(rows, row) == 0 ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_sql_query(lope_database *database, const char *sql, json_t *values, json_t **rows,
                           lope_error *error) {
    if (!rows)
        return lope_sql_each(database, sql, values, NULL, NULL, error);
    json_t *found = json_array();
    lope_status status = lope_sql_each(database, sql, values, append_row, found, error);
    if (status == LOPE_OK && !found)
        status = lope_out_of_memory(error);
    if (status == LOPE_OK)
        *rows = found;
    else
        json_decref(found);
    return status;
}
