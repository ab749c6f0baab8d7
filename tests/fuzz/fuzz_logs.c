// A trial's logs, as a report and a resume read them. The input is result.json, and after its first
// NUL, an event file.
#include "fuzz.h"

#include "config/json.h"
#include "export/report.h"
#include "store/events.h"
#include "store/logs.h"
#include "store/results.h"
#include "store/row_numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TRIAL "t0000"

enum {
    RESUMED_AT = 3
};

static void add_crc(char *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= (unsigned char)bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0x82F63B78U;
    }
    crc = (~crc >> 15 | ~crc << 17) + 0xA282EAD8U;
    memcpy(bytes + size, &crc, sizeof crc);
}

// With each record's two checksums repaired.
static void write_events(const char *data, size_t size) {
    lope_buffer file = {0};
    lope_buffer_add(&file, data, size);
    for (uint64_t at = 0, length = 0; size - at >= 12; at += length + 16) {
        memcpy(&length, file.data + at, sizeof length);
        add_crc(file.data + at, sizeof length);
        if (size - at < 16 || length > size - at - 16)
            break;
        add_crc(file.data + at + 12, length);
    }
    fuzz_write(TRIAL "/events.out.tfevents.1700000000.lope", file.data, file.size);
    lope_buffer_release(&file);
}

static bool has_number(const lope_row_numbers *numbers, const char *name, double value) {
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i].value == value &&
            strcmp(numbers->names.data + numbers->items[i].name, name) == 0)
            return true;
    return false;
}

// lope's parser must agree with Jansson, and the report's scanner must find every number.
static lope_status compare_readers(void *context, const char *line, size_t size, uint64_t end,
                                   lope_error *error) {
    (void)end;
    lope_row_numbers *numbers = context;
    lope_flat_row flat = {0};
    MUST(lope_find_row_numbers(numbers, line, size, error));
    json_t *row = NULL;
    // Jansson takes a NUL for the end of its input.
    json_t *expected =
        memchr(line, '\0', size) ? NULL : json_loadb(line, size, JSON_ALLOW_NUL, NULL);
    REQUIRE(lope_json_parse(line, size, JSON_ALLOW_NUL, &row, error) == LOPE_OK
                ? json_equal(row, expected)
                : !expected,
            error->message);
    json_decref(expected);
    if (json_is_object(row))
        MUST(lope_flatten_row(&flat, row, error));
    for (size_t i = 0; i < flat.count; i++) {
        const json_t *value = lope_flat_value(&flat, i);
        const char *name = lope_flat_name(&flat, i);
        REQUIRE(!json_is_number(value) || has_number(numbers, name, json_number_value(value)),
                name);
    }
    lope_flat_row_release(&flat);
    json_decref(row);
    return LOPE_OK;
}

static void write_report(const char *folder) {
    lope_trial_record record = {.state = LOPE_TRIAL_FINISHED, .score = NAN};
    static lope_overview overview;
    if (!overview.experiment.document)
        fuzz_load("{run: PPO, env: CartPole-v1}", &overview.experiment);
    overview.trials = (lope_trial_list){&record, 1, 1};
    MUST(lope_path_set(&overview.folder, folder, &fuzz_error));
    json_t *parameters = json_array(), *flags = NULL;
    MUST(lope_report_write(&overview, parameters, fuzz_path("report.html").text, &flags,
                           &fuzz_error));
    overview.trials = (lope_trial_list){0};
    json_decref(parameters);
    json_decref(flags);
}

static lope_status count_row(void *context, const json_t *row, uint64_t end, lope_error *error) {
    (void)end, (void)error;
    *(size_t *)context += lope_row_iteration(row) <= RESUMED_AT;
    return LOPE_OK;
}

static size_t count_early_rows(const char *trial) {
    size_t rows = 0;
    MUST(lope_results_each(trial, count_row, &rows, &fuzz_error));
    return rows;
}

// Gives its number of lines, which must all be as wide as the first.
static size_t check_csv(void) {
    char *text = NULL;
    size_t size = 0, lines = 0, commas = 0, width = 0;
    bool in_quotes = false;
    MUST(
        lope_read_file(fuzz_path(TRIAL "/progress.csv").text, SIZE_MAX, &text, &size, &fuzz_error));
    for (size_t i = 0; i < size; i++) {
        in_quotes ^= text[i] == '"';
        commas += !in_quotes && text[i] == ',';
        if (in_quotes || text[i] != '\n')
            continue;
        width = lines++ == 0 ? commas : width;
        REQUIRE(commas == width, text);
        commas = 0;
    }
    free(text);
    return lines;
}

// No row up to the checkpoint may be lost, and the next must be read back as the last.
static bool resume(const char *trial) {
    size_t rows = count_early_rows(trial);
    json_t *row = json_pack("{si ss}", "training_iteration", RESUMED_AT + 1, "new", "column");
    json_t *last = NULL;
    lope_logs *logs = NULL;
    MUST(lope_logs_open(trial, row, RESUMED_AT, NULL, &logs, &fuzz_error));
    MUST(lope_logs_append(logs, row, &fuzz_error));
    lope_logs_close(logs);
    MUST(lope_results_last(trial, &last, &fuzz_error));
    REQUIRE(json_equal(last, row), "");
    REQUIRE(count_early_rows(trial) == rows, "");
    REQUIRE(check_csv() == rows + 2, "");
    json_decref(last);
    json_decref(row);
    return rows == RESUMED_AT;
}

bool fuzz_one(const char *data, size_t size) {
    const char *folder = fuzz_fresh_folder(), *end = memchr(data, '\0', size);
    size_t results = end ? (size_t)(end - data) : size;
    lope_path trial = fuzz_path(TRIAL);
    MUST(lope_make_folders(trial.text, LOPE_SURVIVES_KILL, &fuzz_error));
    // A power cut can leave zeros in a file, so every second size keeps the events in it too.
    fuzz_write(TRIAL "/" LOPE_RESULT_FILE, data, size % 2 ? size : results);
    fuzz_write(TRIAL "/progress.csv", data, size);
    if (end)
        write_events(end + 1, size - results - 1);
    lope_row_numbers numbers = {0};
    MUST(lope_results_each_line(trial.text, compare_readers, &numbers, &fuzz_error));
    lope_row_numbers_release(&numbers);
    write_report(folder);
    return resume(trial.text);
}
