#include "base/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct locale_switch {
    locale_t plain, previous;
} locale_switch;

// Affects only the calling thread, so the host's other threads keep their locale.
static locale_switch enter_c_locale(void) {
    locale_switch change = {newlocale(LC_ALL_MASK, "C", (locale_t)0), (locale_t)0};
    if (change.plain)
        change.previous = uselocale(change.plain);
    return change;
}

static void leave_c_locale(locale_switch change) {
    if (!change.plain)
        return;
    uselocale(change.previous);
    freelocale(change.plain);
}

static void drop_cut_character(char *text, size_t length) {
    size_t start = length;
    while (start > 0 && ((unsigned char)text[start - 1] & 0xC0) == 0x80)
        start--;
    if (start == 0)
        return;
    unsigned char lead = (unsigned char)text[start - 1];
    size_t needed = 1 + (size_t)(lead >= 0xC0) + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    if (length - (start - 1) < needed)
        text[start - 1] = '\0';
}

bool lope_format_list(char *text, size_t size, const char *format, va_list arguments) {
    locale_switch change = enter_c_locale();
    int length = vsnprintf(text, size, format, arguments);
    leave_c_locale(change);
    if (length >= 0 && (size_t)length < size)
        return true;
    if (size > 0)
        drop_cut_character(text, length < 0 ? 0 : size - 1);
    return false;
}

bool lope_format(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool whole = lope_format_list(text, size, format, arguments);
    va_end(arguments);
    return whole;
}

bool lope_parse_number(const char *text, double *value) {
    char *end = NULL;
    locale_switch change = enter_c_locale();
    *value = strtod(text, &end);
    leave_c_locale(change);
    return end != text && *end == '\0';
}

lope_size_text lope_format_size(double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < LOPE_COUNT(units); unit++)
        bytes /= 1024;
    lope_size_text size;
    lope_format(size.text, sizeof size.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return size;
}

bool lope_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

char *lope_copy_text(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static int least(int first, int second) {
    return first < second ? first : second;
}

int lope_edit_distance(const char *first, const char *second) {
    enum {
        LONGEST = 127 // later letters are ignored
    };
    int rows = (int)strnlen(first, LONGEST), columns = (int)strnlen(second, LONGEST);
    int table[3][LONGEST + 1] = {{0}}; // the last three rows
    for (int j = 0; j <= columns; j++)
        table[0][j] = j;
    for (int i = 1; i <= rows; i++) {
        int *row = table[i % 3];
        const int *above = table[(i + 2) % 3], *two_above = table[(i + 1) % 3];
        row[0] = i;
        for (int j = 1; j <= columns; j++) {
            int changed = lower(first[i - 1]) != lower(second[j - 1]);
            row[j] = least(above[j - 1] + changed, least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && lower(first[i - 1]) == lower(second[j - 2]) &&
                lower(first[i - 2]) == lower(second[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return table[rows % 3][columns];
}
