// lope's parser against Jansson's, and under every lack of memory.
#include "config/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char sample[] =
    "{\"a long key, to outgrow a small buffer\": [0, -0, -12, 1.5e-3, 2E+2, true, false, null],\r\n"
    "\t\"\\u00e9\\n\": \"\\\"\\\\\\/\\b\\f\\r\\t \\u20AC \\ud83d\\ude00 \xC3\xA9\xE2\x82\xAC"
    "\xF0\x9F\x98\x80\", \"a\": {}, \"b\": [[], {\"a\": \"\\u0001\"}], \"c\": 9223372036854775807,"
    " \"d\": 0.1000000000000000000000000000000000000000000000000000000000000000000001e307} ";

static bool agrees_with_jansson(const char *text, size_t size, size_t flags) {
    json_t *theirs = json_loadb(text, size, flags, NULL), *ours = NULL;
    char *exact = malloc(size + !size); // so that a sanitizer sees any read past the end
    assert_non_null(exact);
    memcpy(exact, text, size);
    lope_error error;
    lope_status status = lope_json_parse(exact, size, flags, &ours, &error);
    if (status != (theirs ? LOPE_OK : LOPE_INVALID) ||
        (theirs ? !json_equal(ours, theirs) : !!ours))
        fail_msg("they differ on %.*s", (int)size, text);
    free(exact);
    json_decref(ours);
    json_decref(theirs);
    return status == LOPE_OK;
}

static void every_cut_and_every_changed_byte(void **state) {
    (void)state;
    char text[sizeof sample];
    assert_true(agrees_with_jansson(sample, strlen(sample), 0));
    for (size_t at = 0; at < strlen(sample); at++) {
        agrees_with_jansson(sample, at, 0);
        memcpy(text, sample, sizeof sample);
        for (int byte = 1; byte < 256; byte++) { // Jansson skips some NULs
            text[at] = (char)byte;
            agrees_with_jansson(text, strlen(sample), JSON_REJECT_DUPLICATES);
        }
    }
}

static void flags_and_edges(void **state) {
    (void)state;
    static const char *const texts[] = {"1",
                                        "\"\"",
                                        "nul",
                                        "[\"\\u0000\"]",
                                        "{\"\\u0000\": 1}",
                                        "{\"a\": 1, \"a\": 2}",
                                        "[1,]",
                                        "[01]",
                                        "[-9223372036854775808]",
                                        "[-9223372036854775809]",
                                        "[1e309]",
                                        "[1e-400]",
                                        "[\"\\udc00\"]",
                                        "[\"\xED\xA0\x80\"]",
                                        "[\"\xC0\x80\"]",
                                        "[] []"};
    static const size_t flags[] = {0, JSON_DECODE_ANY, JSON_ALLOW_NUL, JSON_REJECT_DUPLICATES};
    for (size_t i = 0; i < LOPE_COUNT(texts) * LOPE_COUNT(flags); i++)
        agrees_with_jansson(texts[i / 4], strlen(texts[i / 4]), flags[i % 4]);
    char nest[2 * 2049];
    memset(nest, '[', 2049);
    memset(nest + 2049, ']', 2049);
    assert_false(agrees_with_jansson(nest, sizeof nest, 0));
    assert_true(agrees_with_jansson(nest + 1, sizeof nest - 2, 0));

    json_t *value = NULL;
    lope_error error;
    assert_int_equal(lope_json_parse("[1\0]", 4, 0, &value, &error), LOPE_INVALID);
    assert_string_equal(error.message, "',' or ']' is expected, at byte 3");
}

static long allocations_left;

static void *allocate(size_t size) {
    return allocations_left-- == 0 ? NULL : malloc(size);
}

static void a_lack_of_memory_is_never_anything_else(void **state) {
    (void)state;
    json_t *wanted = json_loads(sample, 0, NULL);
    json_set_alloc_funcs(allocate, free);
    for (long allowed = 0; allocations_left <= 0; allowed++) {
        json_t *value = NULL;
        lope_error error;
        allocations_left = allowed;
        lope_status status = lope_json_try(sample, 0, &value, &error);
        assert_int_equal(status, allocations_left < 0 ? LOPE_MEMORY : LOPE_OK);
        json_t *copy = lope_json_copy(value);
        assert_true(allocations_left < 0 ? !copy : json_equal(copy, wanted));
        json_decref(value);
        json_decref(copy);
    }
    json_set_alloc_funcs(malloc, free);
    json_decref(wanted);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_cut_and_every_changed_byte),
                                       cmocka_unit_test(flags_and_edges),
                                       cmocka_unit_test(a_lack_of_memory_is_never_anything_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
