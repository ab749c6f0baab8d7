#include "support.h"

#include "store/json_text.h"
#include "store/logs.h"
#include "store/results.h"

#include <float.h>
#include <glob.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static lope_logs *logs;

static lope_status open_at(int64_t iterations) {
    json_t *params = json_pack("{sf}", "lr", 0.0003);
    lope_status status = lope_logs_open(".", params, iterations, &test_listener, &logs, &failure);
    json_decref(params);
    return status;
}

static lope_status append(const char *text) {
    json_t *row = json_loads(text, JSON_ALLOW_NUL, NULL);
    lope_status status = lope_logs_append(logs, row, &failure);
    json_decref(row);
    return status;
}

// A key appears at the third row, and the text has a line break for the CSV file to quote.
static void spell_row(int iteration, char text[256]) {
    snprintf(text, 256,
             "{\"training_iteration\": %d, \"num_env_steps_sampled_lifetime\": %d, "
             "\"note\": \"a\\u000ab\"%s}",
             iteration, 4000 * iteration, iteration % 3 == 0 ? ", \"late\": {\"mean\": 0.5}" : "");
}

static lope_status append_rows(int first, int last) {
    for (int iteration = first; iteration <= last; iteration++) {
        char text[256];
        spell_row(iteration, text);
        LOPE_TRY(append(text));
    }
    return LOPE_OK;
}

// Opens at the row before `first`.
static lope_status run(int first, int last) {
    LOPE_TRY(open_at(first - 1));
    lope_status status = append_rows(first, last);
    if (status == LOPE_OK)
        status = lope_logs_sync(logs, &failure);
    lope_logs_close(logs);
    return status;
}

static const char *events_path(void) {
    static char path[256];
    glob_t found;
    assert_int_equal(glob("*tfevents*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

// Bit by bit, unlike the product's.
static uint32_t masked_crc(const char *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ (unsigned char)data[bit / 8] >> bit % 8) & 1 ? 0x82F63B78 : 0);
    return (~crc >> 15 | ~crc << 17) + 0xA282EAD8;
}

typedef struct event {
    double time;
    int64_t step;
} event;

// Checks the framing, and returns the number of events after the file's version.
static int read_events(event *events, int most) {
    size_t size = 0, at = 0;
    const char *data = get_bytes(events_path(), &size);
    int count = -1;
    for (uint64_t length = 0; at < size; at += 16 + length, count++) {
        uint32_t crc = masked_crc(data + at, 8);
        assert_memory_equal(data + at + 8, &crc, 4);
        memcpy(&length, data + at, 8);
        const char *payload = data + at + 12;
        crc = masked_crc(payload, length);
        assert_memory_equal(payload + length, &crc, 4);
        if (count < 0)
            continue;
        assert_true(count < most);
        memcpy(&events[count].time, payload + 1, 8);
        events[count].step = 0;
        for (int i = 0; i == 0 || payload[9 + i] & 0x80; i++)
            events[count].step |= (int64_t)(payload[10 + i] & 0x7F) << 7 * i;
    }
    assert_int_equal(at, size);
    return count;
}

static void assert_logs_hold(int rows) {
    static char json[1 << 18], csv[1 << 18];
    static event events[2000];
    char *json_end = json, *csv_end = csv, names[512];
    json[0] = csv[0] = '\0';
    if (rows > 0)
        csv_end += sprintf(csv, "training_iteration,num_env_steps_sampled_lifetime,note%s\n",
                           rows >= 3 ? ",late/mean" : "");
    assert_int_equal(read_events(events, LOPE_COUNT(events)), rows);
    for (int i = 1; i <= rows; i++) {
        char text[256];
        spell_row(i, text);
        json_end += sprintf(json_end, "%s\n", text);
        csv_end += sprintf(csv_end, "%d,%d,\"a\nb\"%s%s\n", i, 4000 * i, rows >= 3 ? "," : "",
                           i % 3 == 0 ? "0.5" : "");
        assert_int_equal(events[i - 1].step, 4000 * i);
    }
    assert_string_equal(get_text("result.json"), json);
    assert_string_equal(get_text("progress.csv"), csv);
    assert_string_equal(get_text("params.json"), "{\n  \"lr\": 0.0003\n}\n");
    snprintf(names, sizeof names, "%s params.json progress.csv result.json", events_path());
    assert_string_equal(names_in("."), names);
}

static const char *spell(json_t *value) {
    static char text[64];
    lope_buffer buffer = {0};
    lope_buffer_add_json(&buffer, value, LOPE_JSON_RESULT);
    snprintf(text, sizeof text, "%.*s", (int)buffer.size, buffer.data);
    lope_buffer_release(&buffer);
    json_decref(value);
    return text;
}

static void numbers_are_short_and_counts_exact(void **state) {
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.1F, "0.1"},
        {3e-4F, "0.0003"},
        {-1.1920929e-7F, "-1.1920929e-07"},
        {1.0 / 3, "0.333333333"},
        {0.1 + 0.2, "0.3"},
        {123.015625, "123.015625"},
        {500, "500.0"},
        {16777218, "16777218.0"},
        {123456789012.0, "123456789012.0"},
        {1760000000.25, "1760000000.25"},
        {0, "0.0"},
        {1e-300, "1e-300"},
        {DBL_MAX, "1.7976931348623157e+308"},
    };
    assert_non_null(setlocale(LC_NUMERIC, "de_DE.UTF-8")); // ctest's LOCPATH has it
    for (size_t i = 0; i < LOPE_COUNT(cases); i++)
        assert_string_equal(spell(json_real(cases[i].value)), cases[i].text);
    setlocale(LC_NUMERIC, "C");
    assert_string_equal(spell(json_integer(INT64_MIN)), "-9223372036854775808");
    assert_string_equal(spell(json_integer(9007199254740993)), "9007199254740993");
}

// The second matters because resuming writes the CSV file again from result.json.
static void a_float32_survives_and_spelling_is_stable(void **state) {
    (void)state;
    for (uint32_t bits = 1; bits < 0x7F800000; bits += 42773) {
        float single = 0;
        memcpy(&single, &bits, sizeof single);
        assert_true(strtof(spell(json_real(single)), NULL) == single);
        for (int divisor = 1; divisor <= 3; divisor += 2) {
            char first[64];
            snprintf(first, sizeof first, "%s", spell(json_real((double)single / divisor)));
            assert_string_equal(spell(json_real(strtod(first, NULL))), first);
        }
    }
}

static void text_stays_text_in_the_csv_file(void **state) {
    (void)state;
    const char *row = "{\"training_iteration\": 1, \"=key\": \"=1+1\", \"a,b\": \" @x\", "
                      "\"minus\": -1.5, \"dash\": \"-1\", \"quote\": \"say \\\"é\\\"\\\\\", "
                      "\"semi\": \"x;+1\", \"list\": [1, \"two\"], \"none\": null, \"done\": true, "
                      "\"nul\": \"a\\u0000b\", \"empty\": {}}";
    for (int resumed = 0; resumed < 2; resumed++) {
        assert_ok(open_at(resumed));
        if (!resumed)
            assert_ok(append(row));
        lope_logs_close(logs);
        assert_string_equal(
            get_text("progress.csv"),
            "training_iteration,'=key,\"a,b\",minus,dash,quote,semi,list,none,done,nul\n"
            "1,'=1+1,' @x,-1.5,'-1,\"say \"\"é\"\"\\\",\"x;'+1\",\"[1, \"\"two\"\"]\",,true,"
            "\"a\\0b\"\n");
        assert_memory_equal(get_text("result.json"), row, strlen(row));
    }
    event first = {0};
    assert_int_equal(read_events(&first, 1), 1);
    assert_int_equal(first.step, 1);
}

static void a_late_column_widens_a_long_file(void **state) {
    (void)state;
    static char expected[1 << 17];
    char *end = expected + sprintf(expected, "training_iteration,\"two\nlines\",x,y\n");
    assert_ok(open_at(0));
    for (int i = 1; i <= 3000; i++) {
        char row[128];
        snprintf(row, sizeof row, "{\"training_iteration\": %d, \"two\\nlines\": \"\\\"\\n\"}", i);
        assert_ok(append(row));
        end += sprintf(end, "%d,\"\"\"\n\",,\n", i);
    }
    assert_ok(append("{\"x\": 1, \"y\": 2, \"training_iteration\": 3001}"));
    sprintf(end, "3001,,1,2\n");
    assert_fails(append("{\"x\": 1}"), LOPE_INVALID, "training_iteration");
    lope_logs_close(logs);
    assert_string_equal(get_text("progress.csv"), expected);
}

static void only_new_rows_are_synced(void **state) {
    (void)state;
    assert_ok(open_at(0));
    assert_ok(lope_logs_sync(logs, &failure));
    assert_ok(append_rows(1, 5));
    assert_null(strstr(take_trace(), "sync"));
    assert_ok(lope_logs_sync(logs, &failure));
    assert_ok(lope_logs_sync(logs, &failure));
    assert_string_equal(take_trace(), "sync result.json; ");
    assert_logs_hold(5);
    lope_logs_close(logs);
}

static void resuming_cuts_to_the_checkpoint_and_keeps_the_times(void **state) {
    (void)state;
    static event before[1000], after[1000];
    assert_ok(run(1, 1000));
    read_events(before, 1000);
    const int checkpoints[] = {1000, 700, 2, 0};
    for (size_t i = 0; i < LOPE_COUNT(checkpoints); i++) {
        char old_name[256];
        snprintf(old_name, sizeof old_name, "%s", events_path());
        assert_ok(run(checkpoints[i] + 1, 0));
        assert_logs_hold(checkpoints[i]);
        assert_true(strcmp(events_path(), old_name) > 0);
        read_events(after, 1000);
        assert_memory_equal(after, before, (size_t)checkpoints[i] * sizeof(event));
    }
    assert_string_equal(warnings, "");
}

// What was not synced may be cut anywhere, zeroed or gone.
static void resuming_mends_what_a_power_cut_left(void **state) {
    (void)state;
    size_t synced = 0, size = 0;
    assert_ok(run(1, 4));
    get_bytes("result.json", &synced);
    for (size_t trial = 0; trial < 300; trial++) {
        assert_ok(run(5, 6));
        const char *const paths[] = {"result.json", "progress.csv", "params.json", events_path()};
        for (size_t i = 0; i < LOPE_COUNT(paths); i++) {
            char *data = get_bytes(paths[i], &size);
            size_t safe = i == 0 ? synced - 1 : 0;
            size_t cut = safe + trial * (2 * i + 1) % (size - safe);
            if (trial % 3 == 0 && cut > safe)
                memset(data + cut, 0, (size - cut) / 2);
            put_bytes(paths[i], data, trial % 3 == 0 ? size : cut);
            if (i > 0 && trial % 7 == i)
                remove(paths[i]);
        }
        assert_ok(run(5, 5));
        assert_logs_hold(5);
    }
    assert_string_equal(warnings, "");
}

static int checkpoint;

static lope_status resume(void) {
    return run(checkpoint + 1, 4);
}

static void resuming_survives_any_failure_or_kill(void **state) {
    (void)state;
    for (checkpoint = 0; checkpoint <= 2; checkpoint += 2) {
        for (fault_kind kind = FAULT_ONCE; kind <= FAULT_KILL; kind++) {
            lope_status status = LOPE_OK;
            int call = 0;
            for (assert_ok(run(1, 5)); run_with_fault(kind, call, resume, &status); call++) {
                if (kind != FAULT_KILL) {
                    assert_fails(status, LOPE_STORAGE, "No space left on device");
                    assert_null(strstr(names_in("."), ".tmp"));
                }
                events_path(); // there is always exactly one
                assert_ok(run(checkpoint + 1, checkpoint));
                assert_logs_hold(checkpoint);
                assert_ok(run(checkpoint + 1, 5));
            }
            assert_ok(status);
            assert_logs_hold(4);
            assert_true(call >= 30);
        }
    }
    assert_string_equal(warnings, "");
}

static lope_status append_third(void) {
    return append_rows(3, 3);
}

static void a_lost_row_stops_the_next_checkpoint(void **state) {
    (void)state;
    lope_status status = LOPE_OK;
    assert_ok(run(1, 2));
    assert_ok(open_at(2));
    run_with_fault(FAULT_DISK_FULL, 0, append_third, &status);
    assert_fails(status, LOPE_STORAGE, "cannot write ./result.json: No space");
    assert_fails(append_rows(4, 4), LOPE_STORAGE, "No space");
    assert_fails(lope_logs_sync(logs, &failure), LOPE_STORAGE, "No space");
    lope_logs_close(logs);
    assert_logs_hold(2);
}

static void a_deleted_result_file_is_a_warning(void **state) {
    (void)state;
    assert_ok(run(1, 2));
    remove("result.json");
    put_text("events.out.tfevents.1.another_program", "");
    assert_ok(run(3, 3));
    assert_non_null(strstr(warnings, "result.json has 0 of the 2 rows"));
    assert_non_null(strstr(warnings, "progress.old.csv"));
    assert_ok(run(4, 4));
    assert_non_null(strstr(get_text("progress.old.csv"), "\n2,8000,"));
    assert_string_equal(strchr(get_text("progress.csv"), '\n'),
                        "\n3,12000,\"a\nb\",0.5\n4,16000,\"a\nb\",\n");
    assert_string_equal(get_text("events.out.tfevents.1.another_program"), "");
}

static int64_t last_iteration(void) {
    json_t *row = NULL;
    assert_ok(lope_results_last(".", &row, &failure));
    int64_t iteration = lope_row_iteration(row);
    json_decref(row);
    return iteration;
}

static lope_status note_row(void *context, const json_t *row, uint64_t end, lope_error *error) {
    char *seen = context;
    sprintf(seen + strlen(seen), "%d@%d ", (int)lope_row_iteration(row), (int)end);
    return lope_row_iteration(row) == 9 ? lope_fail(error, LOPE_INTERRUPTED, "enough") : LOPE_OK;
}

static void readers_pass_over_what_is_not_a_row(void **state) {
    (void)state;
    static char long_text[100001];
    char seen[256] = "";
    memset(long_text, 'x', sizeof long_text - 1);
    assert_int_equal(last_iteration(), -1);
    assert_ok(lope_results_each(".", note_row, seen, &failure));
    put_text("result.json",
             "{\"training_iteration\":1}\r\n[]\n\n{\"training_iteration\":2,\"x\":\"");
    assert_int_equal(last_iteration(), 1);
    append_text("result.json", long_text);
    assert_int_equal(last_iteration(), 1);
    append_text("result.json", "\"}");
    assert_int_equal(last_iteration(), 2);
    append_text("result.json", "\n{\"training_iteration\":3");
    assert_int_equal(last_iteration(), 2);
    assert_ok(lope_results_each(".", note_row, seen, &failure));
    assert_string_equal(seen, "1@25 2@100061 ");

    put_text("result.json", "{\"training_iteration\":9}\n{\"training_iteration\":10}\n");
    seen[0] = '\0';
    assert_fails(lope_results_each(".", note_row, seen, &failure), LOPE_INTERRUPTED, "enough");
    assert_string_equal(seen, "9@24 ");
}

static lope_status open_and_close(void) {
    lope_status status = lope_logs_open(".", json_null(), 4, NULL, &logs, &failure);
    lope_logs_close(logs);
    return status;
}

// No key here has 14 or 30 letters: Jansson 2.14 overruns its buffer if it fails to grow it just
// as a string's closing quote arrives.
static void running_out_of_memory_loses_no_row(void **state) {
    (void)state;
    const char *rows = "{\"training_iteration\": 3, \"a\": {\"b\": 0.5}}\n"
                       "{\"training_iteration\": 4, \"c\": [\"d\"]}\n";
    lope_status status = LOPE_OK;
    int call = 0;
    for (put_text("result.json", rows); run_with_fault(FAULT_MEMORY, call, open_and_close, &status);
         call++) {
        assert_string_equal(get_text("result.json"), rows);
        if (status == LOPE_OK)
            assert_string_equal(get_text("progress.csv"),
                                "training_iteration,a/b,c\n3,0.5,\n4,,\"[\"\"d\"\"]\"\n");
        else
            assert_fails(status, LOPE_MEMORY, "out of memory");
    }
    assert_true(call >= 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(numbers_are_short_and_counts_exact),
        SCRATCH_TEST(a_float32_survives_and_spelling_is_stable),
        SCRATCH_TEST(text_stays_text_in_the_csv_file),
        SCRATCH_TEST(a_late_column_widens_a_long_file),
        SCRATCH_TEST(only_new_rows_are_synced),
        SCRATCH_TEST(resuming_cuts_to_the_checkpoint_and_keeps_the_times),
        SCRATCH_TEST(resuming_mends_what_a_power_cut_left),
        SCRATCH_TEST(resuming_survives_any_failure_or_kill),
        SCRATCH_TEST(a_lost_row_stops_the_next_checkpoint),
        SCRATCH_TEST(a_deleted_result_file_is_a_warning),
        SCRATCH_TEST(readers_pass_over_what_is_not_a_row),
        SCRATCH_TEST(running_out_of_memory_loses_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
