#include "config/scalar.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct numeral {
    bool is_integer;
    json_int_t integer;
    double real;
} numeral;

bool lope_is_one_of(const char *text, const char *words) {
    size_t length = strlen(text);
    while (*words) {
        char word[64];
        size_t span = strcspn(words, " ");
        if (span == length && lope_format(word, sizeof word, "%.*s", (int)span, words) &&
            lope_edit_distance(text, word) == 0)
            return true;
        words += span + (words[span] == ' ');
    }
    return false;
}

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_whole(double number) {
    return number == floor(number) && fabs(number) < 0x1p53; // beyond, digits may have been lost
}

static bool parse_numeral(const char *text, numeral *number) {
    char bare[128] = "";
    size_t length = 0;
    if (text[strspn(text, "0123456789_+-.eE")] != '\0' || strlen(text) >= sizeof bare)
        return false;
    for (const char *at = text; *at; at++) {
        if (*at != '_')
            bare[length++] = *at;
        else if (at == text || !is_digit(at[-1]) || !is_digit(at[1]))
            return false;
    }
    if (!lope_parse_number(bare, &number->real) || !isfinite(number->real))
        return false;
    number->is_integer = !strpbrk(bare, ".eE");
    if (!number->is_integer)
        return true;
    // 010 is eight to some YAML readers and ten to others, and [1,024] is not [1, 24].
    const char *digits = bare + !is_digit(bare[0]);
    if (digits[0] == '0' && digits[1] != '\0')
        return false;
    errno = 0;
    number->integer = strtoll(bare, NULL, 10);
    number->is_integer = errno == 0;
    return true;
}

json_t *lope_plain_scalar(const char *text) {
    numeral number = {0};
    // In lower case, `none` is an ordinary word: some environments have a mode of that name.
    if (!*text || lope_is_one_of(text, "null ~") || strcmp(text, "None") == 0)
        return json_null();
    if (lope_is_one_of(text, "true false"))
        return json_boolean(lope_is_one_of(text, "true"));
    if (!parse_numeral(text, &number))
        return json_string(text);
    return number.is_integer ? json_integer(number.integer) : json_real(number.real);
}

static bool as_numeral(const json_t *value, numeral *number) {
    if (json_is_string(value))
        return parse_numeral(json_string_value(value), number);
    *number =
        (numeral){json_is_integer(value), json_integer_value(value), json_number_value(value)};
    return json_is_number(value);
}

bool lope_as_number(const json_t *value, double *number) {
    numeral read = {0};
    bool valid = as_numeral(value, &read);
    *number = read.real;
    return valid;
}

bool lope_as_integer(const json_t *value, json_int_t *integer) {
    numeral read = {0};
    if (!as_numeral(value, &read) || !(read.is_integer || is_whole(read.real)))
        return false;
    *integer = read.is_integer ? read.integer : (json_int_t)read.real;
    return true;
}

json_t *lope_tidy_number(double number) {
    return is_whole(number) ? json_integer((json_int_t)number) : json_real(number);
}

bool lope_as_boolean(const json_t *value, bool *flag) {
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    *flag = json_is_true(value) || lope_is_one_of(text, "true yes on");
    return *flag || json_is_false(value) || lope_is_one_of(text, "false no off");
}
