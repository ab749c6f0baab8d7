// Results have a writer of their own: it runs every iteration, and chooses each number's digits.
#include "store/json_text.h"

#include "config/show.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void add_integer(lope_buffer *buffer, json_int_t value) {
    char text[24];
    size_t start = sizeof text;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        text[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0)
        text[--start] = '-';
    lope_buffer_add(buffer, text + start, sizeof text - start);
}

// For a value that is a float32, the shortest decimal that is the same float32; 0.1f gives 0.1.
// Any other value, and one that nine digits show exactly, is returned as it is.
static double drop_float32_noise(double value) {
    float single = (float)value;
    if (single != value)
        return value;
    double scale = pow(10, 8 - floor(log10(fabs(value)))); // puts nine digits before the point
    if (round(value * scale) / scale == value)
        return value;
    for (int divisor = 1000; divisor > 1; divisor /= 10) {
        double shorter = round(value * scale / divisor) * divisor / scale;
        if ((float)shorter == single)
            return shorter;
    }
    return value;
}

static void add_real(lope_buffer *buffer, double value) {
    char text[32];
    if (value != 0 && fabs(value) < 1e8) {
        lope_format(text, sizeof text, "%.9g", drop_float32_noise(value));
    } else { // nine digits would round a count or a time of day
        double read = NAN;
        for (int digits = 15; digits <= 17 && read != value; digits++) {
            lope_format(text, sizeof text, "%.*g", digits, value);
            lope_parse_number(text, &read);
        }
    }
    lope_buffer_add_text(buffer, text);
    if (!strpbrk(text, ".e"))
        lope_buffer_add_text(buffer, ".0");
}

static void add_string(lope_buffer *buffer, const char *text, size_t size) {
    lope_buffer_add_byte(buffer, '"');
    size_t copied = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        char escape[8];
        if (byte < ' ')
            lope_format(escape, sizeof escape, "\\u%04x", byte);
        else
            lope_format(escape, sizeof escape, "\\%c", byte);
        lope_buffer_add(buffer, text + copied, i - copied);
        lope_buffer_add_text(buffer, escape);
        copied = i + 1;
    }
    lope_buffer_add(buffer, text + copied, size - copied);
    lope_buffer_add_byte(buffer, '"');
}

static void add_value(lope_buffer *buffer, const json_t *value);

static void add_object(lope_buffer *buffer, const json_t *object) {
    const char *key = NULL, *separator = "";
    json_t *member = NULL;
    lope_buffer_add_byte(buffer, '{');
    json_object_foreach((json_t *)object, key, member) {
        lope_buffer_add_text(buffer, separator);
        add_string(buffer, key, strlen(key));
        lope_buffer_add_text(buffer, ": ");
        add_value(buffer, member);
        separator = ", ";
    }
    lope_buffer_add_byte(buffer, '}');
}

static void add_value(lope_buffer *buffer, const json_t *value) {
    if (json_is_object(value)) {
        add_object(buffer, value);
    } else if (json_is_array(value)) {
        lope_buffer_add_byte(buffer, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            lope_buffer_add_text(buffer, i > 0 ? ", " : "");
            add_value(buffer, json_array_get(value, i));
        }
        lope_buffer_add_byte(buffer, ']');
    } else if (json_is_string(value)) {
        add_string(buffer, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        add_integer(buffer, json_integer_value(value));
    } else if (json_is_real(value)) {
        add_real(buffer, json_real_value(value));
    } else if (json_is_boolean(value)) {
        lope_buffer_add_text(buffer, json_is_true(value) ? "true" : "false");
    } else {
        lope_buffer_add_text(buffer, "null");
    }
}

void lope_buffer_add_json(lope_buffer *buffer, const json_t *value, lope_json_style style) {
    if (value && style == LOPE_JSON_RESULT) {
        add_value(buffer, value);
        return;
    }
    char *text = lope_json_text(value, style == LOPE_JSON_INDENTED ? JSON_INDENT(2) : 0);
    if (text)
        lope_buffer_add_text(buffer, text);
    else
        buffer->failed = true;
    free(text);
}
