#include "tune/output.h"

#include <jansson.h>
#include <string.h>

enum {
    TAIL_BYTES = 400,
    TAIL_LINES = 3
};

// NULL if it cannot be opened.
static lope_file *open_in(const char *folder, const char *name, lope_file_mode mode) {
    lope_path path;
    lope_file *file = NULL;
    lope_error unused;
    if (lope_path_join(&path, folder, name, &unused) == LOPE_OK)
        lope_file_open(path.text, mode, &file, &unused);
    return file;
}

static uint64_t size_of(const char *folder, const char *name) {
    lope_file *file = open_in(folder, name, LOPE_FILE_READ);
    uint64_t size = file ? lope_file_size(file) : 0;
    lope_file_close(file);
    return size;
}

lope_output_mark lope_mark_output(const char *folder) {
    return (lope_output_mark){size_of(folder, LOPE_OUTPUT_FILE), size_of(folder, LOPE_STDERR_FILE)};
}

static size_t read_tail(const char *folder, const char *name, uint64_t from, char *tail) {
    lope_file *file = open_in(folder, name, LOPE_FILE_READ);
    size_t got = 0;
    lope_error unused;
    if (file && lope_file_size(file) > from + TAIL_BYTES)
        from = lope_file_size(file) - TAIL_BYTES;
    if (file && lope_file_read(file, from, tail, TAIL_BYTES, &got, &unused) != LOPE_OK)
        got = 0;
    lope_file_close(file);
    return got;
}

static bool is_blank(char letter) {
    return (unsigned char)letter <= ' ' || letter == '\x7f';
}

static size_t start_of_last_lines(const char *tail, size_t size) {
    size_t start = size;
    for (int line = 0; line < TAIL_LINES; line++) {
        while (start > 0 && is_blank(tail[start - 1]))
            start--;
        while (start > 0 && tail[start - 1] != '\n')
            start--;
    }
    while (start < size && (tail[start] & 0xC0) == 0x80) // the rest of a character that was cut
        start++;
    return start;
}

// As one line of UTF-8 with no control characters.
static void flatten(const char *tail, size_t size, char *line) {
    json_t *as_text = json_stringn(tail, size);
    const char *gap = "";
    size_t used = 0;
    for (size_t i = 0; i < size; i++) {
        if (is_blank(tail[i])) {
            gap = tail[i] == '\n' ? " | " : *gap ? gap : " ";
            continue;
        }
        for (; used > 0 && *gap; gap++)
            line[used++] = *gap;
        gap = "";
        line[used++] = as_text || !(tail[i] & 0x80) ? tail[i] : '?';
    }
    line[used] = '\0';
    json_decref(as_text);
}

static bool quote(const char *folder, const char *name, uint64_t from, lope_error *error) {
    char tail[TAIL_BYTES], line[TAIL_BYTES + 2 * TAIL_LINES];
    size_t size = read_tail(folder, name, from, tail), start = start_of_last_lines(tail, size);
    flatten(tail + start, size - start, line);
    if (*line)
        lope_extend_error(error, "; its %s ends: %s", name, line);
    return *line;
}

lope_status lope_quote_output(const char *folder, lope_output_mark mark, lope_error *error) {
    if (!quote(folder, LOPE_STDERR_FILE, mark.errors, error))
        quote(folder, LOPE_OUTPUT_FILE, mark.output, error);
    return error->status;
}

void lope_keep_error(const char *folder, const char *message) {
    lope_error unused;
    char line[sizeof unused.message + 1];
    lope_format(line, sizeof line, "%s\n", message);
    lope_make_folders(folder, LOPE_SURVIVES_KILL, &unused);
    lope_file *file = open_in(folder, LOPE_ERROR_FILE, LOPE_FILE_APPEND);
    if (file)
        lope_file_append(file, line, strlen(line), &unused);
    lope_file_close(file);
}
