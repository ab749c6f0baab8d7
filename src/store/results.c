#include "store/results.h"

#include "config/json.h"
#include "store/buffer.h"

#include <string.h>

enum {
    BLOCK = 16384
};

int64_t lope_row_iteration(const json_t *row) {
    const json_t *iteration = json_object_get(row, "training_iteration");
    return json_is_integer(iteration) && json_integer_value(iteration) >= 0
               ? json_integer_value(iteration)
               : -1;
}

// No proper beginning of a JSON object is itself JSON, so a torn line never parses.
static lope_status parse_row(const char *line, size_t size, json_t **row, lope_error *error) {
    lope_error reason;
    if (lope_json_parse(line, size, JSON_ALLOW_NUL, row, &reason) == LOPE_MEMORY)
        return lope_out_of_memory(error);
    if (lope_row_iteration(*row) < 0) {
        json_decref(*row);
        *row = NULL;
    }
    return LOPE_OK;
}

// Leaves `*file` NULL if there is none.
static lope_status open_results(const char *folder, lope_file **file, lope_error *error) {
    lope_path path;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_join(&path, folder, LOPE_RESULT_FILE, error));
    LOPE_TRY(lope_path_kind_of(path.text, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        return LOPE_OK;
    return lope_file_open(path.text, LOPE_FILE_READ, file, error);
}

// Adds up to `size` bytes of the file to the buffer.
static lope_status read_more(lope_file *file, uint64_t offset, size_t size, lope_buffer *buffer,
                             size_t *got, lope_error *error) {
    char *room = lope_buffer_grow(buffer, size);
    if (!room)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_file_read(file, offset, room, size, got, error));
    buffer->size -= size - *got;
    return LOPE_OK;
}

// Works back from the end a line at a time. The window widens only for a line that outgrows it.
static lope_status find_last(lope_file *file, lope_buffer *window, json_t **row,
                             lope_error *error) {
    size_t width = BLOCK;
    for (uint64_t end = lope_file_size(file); end > 0 && !*row;) {
        uint64_t offset = end > width ? end - width : 0;
        size_t got = 0;
        window->size = 0;
        LOPE_TRY(read_more(file, offset, (size_t)(end - offset), window, &got, error));
        size_t start = got;
        while (start > 0 && window->data[start - 1] != '\n')
            start--;
        if (start == 0 && offset > 0) {
            width *= 2;
            continue;
        }
        LOPE_TRY(parse_row(window->data + start, got - start, row, error));
        end = start > 0 ? offset + start - 1 : 0;
    }
    return LOPE_OK;
}

lope_status lope_results_last(const char *folder, json_t **row, lope_error *error) {
    lope_file *file = NULL;
    lope_buffer window = {0};
    *row = NULL;
    LOPE_TRY(open_results(folder, &file, error));
    lope_status status = file ? find_last(file, &window, row, error) : LOPE_OK;
    lope_buffer_release(&window);
    lope_file_close(file);
    return status;
}

static lope_status walk(lope_file *file, lope_buffer *held, lope_line_visitor *visit, void *context,
                        lope_error *error) {
    uint64_t offset = 0; // of the first byte held, which starts a line
    for (;;) {
        size_t got = 0, start = 0, searched = held->size;
        LOPE_TRY(read_more(file, offset + held->size, BLOCK, held, &got, error));
        if (got == 0)
            return visit(context, held->data, held->size, offset + held->size, error);
        const char *line_break = NULL;
        while ((line_break = memchr(held->data + searched, '\n', held->size - searched))) {
            size_t end = (size_t)(line_break - held->data);
            LOPE_TRY(visit(context, held->data + start, end - start, offset + end, error));
            start = searched = end + 1;
        }
        held->size -= start;
        memmove(held->data, held->data + start, held->size);
        offset += start;
    }
}

lope_status lope_results_each_line(const char *folder, lope_line_visitor *visit, void *context,
                                   lope_error *error) {
    lope_file *file = NULL;
    lope_buffer held = {0};
    LOPE_TRY(open_results(folder, &file, error));
    lope_status status = file ? walk(file, &held, visit, context, error) : LOPE_OK;
    lope_buffer_release(&held);
    lope_file_close(file);
    return status;
}

typedef struct row_walk {
    lope_row_visitor *visit;
    void *context;
} row_walk;

static lope_status visit_row(void *context, const char *line, size_t size, uint64_t end,
                             lope_error *error) {
    const row_walk *rows = context;
    json_t *row = NULL;
    LOPE_TRY(parse_row(line, size, &row, error));
    lope_status status = row ? rows->visit(rows->context, row, end, error) : LOPE_OK;
    json_decref(row);
    return status;
}

lope_status lope_results_each(const char *folder, lope_row_visitor *visit, void *context,
                              lope_error *error) {
    return lope_results_each_line(folder, visit_row, &(row_walk){visit, context}, error);
}
