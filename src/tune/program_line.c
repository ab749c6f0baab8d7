// Reading one line that a program has printed for lope.
#include "tune/program.h"

#include "config/json.h"
#include "config/show.h"
#include "store/buffer.h"

#include <string.h>

#define BLANKS " \t\r"

// As Python, JavaScript and printf spell them.
static size_t length_of_non_finite(const char *text) {
    static const char *const words[] = {"NaN", "Infinity", "nan", "inf"};
    size_t sign = *text == '-';
    for (size_t i = 0; i < LOPE_COUNT(words); i++)
        if (lope_starts_with(text + sign, words[i]))
            return sign + strlen(words[i]);
    return 0;
}

static void add_as_strict_json(lope_buffer *strict, const char *text, size_t size) {
    bool in_string = false;
    for (size_t at = 0; at < size;) {
        size_t length = in_string ? 0 : length_of_non_finite(text + at);
        if (length > 0) {
            lope_buffer_add_text(strict, "null");
        } else {
            length = in_string && text[at] == '\\' && at + 1 < size ? 2 : 1;
            in_string ^= text[at] == '"';
            lope_buffer_add(strict, text + at, length);
        }
        at += length;
    }
}

static lope_status refuse(const char *text, const char *reason, lope_error *error) {
    return lope_fail(error, LOPE_INVALID,
                     "the program printed a malformed report, lope: %s (%s); a report is one line, "
                     "such as lope: {\"loss\": 0.31}",
                     lope_show_text(text).text, lope_show_text(reason).text);
}

static lope_status parse_report(const char *text, size_t size, json_t **report, lope_error *error) {
    if (*text != '{')
        return refuse(text, "it is not a JSON object", error);
    lope_buffer strict = {0};
    add_as_strict_json(&strict, text, size);
    lope_status status = strict.failed ? lope_out_of_memory(error) : LOPE_OK;
    if (status == LOPE_OK)
        status = lope_json_parse(strict.data, strict.size, 0, report, error);
    if (status == LOPE_INVALID)
        status = refuse(text, error->message, error);
    lope_buffer_release(&strict);
    return status;
}

static bool is_word(const char *text, size_t size, const char *word) {
    return lope_starts_with(text, word) &&
           strlen(word) + strspn(text + strlen(word), BLANKS) == size;
}

lope_status lope_parse_line(const char *text, size_t size, lope_line_kind *kind, json_t **report,
                            lope_error *error) {
    size_t lead = strspn(text, BLANKS);
    text += lead;
    size -= lead;
    *kind = is_word(text, size, "can_save") ? LOPE_LINE_CAN_SAVE
            : is_word(text, size, "saved")  ? LOPE_LINE_SAVED
                                            : LOPE_LINE_REPORT;
    return *kind == LOPE_LINE_REPORT ? parse_report(text, size, report, error) : LOPE_OK;
}
