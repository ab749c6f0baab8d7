#include "store/csv.h"

#include "store/json_text.h"

#include <string.h>

// Spreadsheets run a cell that starts like a formula, some after skipping blanks and quotes. In
// East Asian locales the full-width signs serve too.
static bool looks_like_formula(const char *text) {
    static const char *const signs[] = {"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
    const char *start = text + strspn(text, " \"");
    for (size_t i = 0; i < LOPE_COUNT(signs); i++)
        if (lope_starts_with(start, signs[i]))
            return true;
    return false;
}

// `text` ends in a NUL that `size` does not count.
static void add_text_field(lope_buffer *line, const char *text, size_t size) {
    bool quoted = strcspn(text, "\",;\t\r\n") < size;
    if (quoted)
        lope_buffer_add_byte(line, '"');
    for (size_t i = 0; i < size; i++) {
        // A spreadsheet that splits at semicolons or tabs heeds no quote after a comma, so for it
        // a cell may start within the text.
        bool starts_cell = i == 0 || (text[i - 1] && strchr(";\t\r\n", text[i - 1]));
        if ((starts_cell && looks_like_formula(text + i)) || (i == 0 && strspn(text, "\t\r")))
            lope_buffer_add_byte(line, '\'');
        if (text[i] == '"')
            lope_buffer_add_byte(line, '"');
        if (text[i] != '\0')
            lope_buffer_add_byte(line, text[i]);
        else
            lope_buffer_add_text(line, "\\0"); // many readers reject the byte itself
    }
    if (quoted)
        lope_buffer_add_byte(line, '"');
}

static void add_field(lope_csv *csv, const json_t *value) {
    if (json_is_string(value)) {
        add_text_field(&csv->text, json_string_value(value), json_string_length(value));
    } else if (json_is_array(value)) {
        csv->field.size = 0;
        lope_buffer_add_json(&csv->field, value, LOPE_JSON_RESULT);
        lope_buffer_add_byte(&csv->field, '\0');
        if (csv->field.failed)
            csv->text.failed = true;
        else
            add_text_field(&csv->text, csv->field.data, csv->field.size - 1);
    } else if (value && !json_is_null(value)) {
        lope_buffer_add_json(&csv->text, value, LOPE_JSON_RESULT);
    }
}

// Writes the new header, and then the old rows with `added` empty fields at the end of each.
static lope_status copy_widened(lope_csv *csv, size_t added, lope_file *wider, lope_error *error) {
    const char *name = NULL;
    json_t *index = NULL;
    json_object_foreach(csv->columns, name, index) {
        lope_buffer_add_text(&csv->text, json_integer_value(index) > 0 ? "," : "");
        add_text_field(&csv->text, name, strlen(name));
    }
    lope_buffer_add_byte(&csv->text, '\n');

    char block[16384];
    bool in_header = true, in_quotes = false;
    size_t got = sizeof block;
    for (uint64_t offset = 0; got == sizeof block; offset += got) {
        LOPE_TRY(lope_file_read(csv->file, offset, block, sizeof block, &got, error));
        size_t start = 0; // of what is still to be copied
        for (size_t i = 0; i < got; i++) {
            in_quotes ^= block[i] == '"';
            if (block[i] != '\n' || in_quotes)
                continue;
            if (!in_header) {
                lope_buffer_add(&csv->text, block + start, i - start);
                for (size_t column = 0; column < added; column++)
                    lope_buffer_add_byte(&csv->text, ',');
                lope_buffer_add_byte(&csv->text, '\n');
            }
            in_header = false;
            start = i + 1;
        }
        if (!in_header)
            lope_buffer_add(&csv->text, block + start, got - start);
        LOPE_TRY(lope_buffer_flush(&csv->text, wider, error));
    }
    return LOPE_OK;
}

static lope_status widen(lope_csv *csv, size_t added, lope_error *error) {
    const char *path = lope_file_path(csv->file);
    lope_file *wider = NULL;
    LOPE_TRY(lope_file_open_beside(path, &wider, error));
    lope_status status = copy_widened(csv, added, wider, error);
    if (status == LOPE_OK)
        status = lope_file_publish(wider, path, LOPE_SURVIVES_KILL, error);
    lope_file_close(status == LOPE_OK ? csv->file : wider);
    if (status == LOPE_OK)
        csv->file = wider;
    return status;
}

// Puts each of the row's values in its column's cell, adding columns as needed.
static lope_status place_values(lope_csv *csv, const lope_flat_row *row, lope_error *error) {
    size_t most = json_object_size(csv->columns) + row->count;
    csv->cells.size = 0;
    const json_t **cells = (const json_t **)lope_buffer_grow(&csv->cells, most * sizeof(json_t *));
    if (!cells)
        return lope_out_of_memory(error);
    for (size_t column = 0; column < most; column++)
        cells[column] = NULL;
    for (size_t i = 0; i < row->count; i++) {
        const char *name = lope_flat_name(row, i);
        const json_t *known = json_object_get(csv->columns, name);
        size_t column = known ? (size_t)json_integer_value(known) : json_object_size(csv->columns);
        if (!known && json_object_set_new(csv->columns, name, json_integer((json_int_t)column)))
            return lope_out_of_memory(error);
        cells[column] = lope_flat_value(row, i);
    }
    return LOPE_OK;
}

lope_status lope_csv_create(lope_csv *csv, const char *path, lope_error *error) {
    lope_path leftover; // of a run killed while it added a column
    LOPE_TRY(lope_path_extend(&leftover, path, LOPE_TEMPORARY_SUFFIX, error));
    LOPE_TRY(lope_remove_tree(leftover.text, error));
    csv->columns = json_object();
    if (!csv->columns)
        return lope_out_of_memory(error);
    return lope_file_open(path, LOPE_FILE_CREATE, &csv->file, error);
}

lope_status lope_csv_append(lope_csv *csv, const lope_flat_row *row, lope_error *error) {
    size_t before = json_object_size(csv->columns);
    LOPE_TRY(place_values(csv, row, error));
    size_t columns = json_object_size(csv->columns);
    if (columns > before)
        LOPE_TRY(widen(csv, columns - before, error));
    const json_t *const *cells = (const json_t *const *)csv->cells.data;
    for (size_t column = 0; column < columns; column++) {
        add_field(csv, cells[column]);
        lope_buffer_add_byte(&csv->text, column + 1 < columns ? ',' : '\n');
    }
    return lope_buffer_flush(&csv->text, csv->file, error);
}

void lope_csv_close(lope_csv *csv) {
    lope_file_close(csv->file);
    json_decref(csv->columns);
    lope_buffer_release(&csv->cells);
    lope_buffer_release(&csv->text);
    lope_buffer_release(&csv->field);
    *csv = (lope_csv){0};
}
