#include "config/show.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

// The fewest significant digits, from `digits` up, with which every real reads back the same.
static int digits_needed(const json_t *value, int digits) {
    if (json_is_real(value)) {
        for (; digits < 17; digits++) {
            char text[40];
            double read = 0;
            lope_format(text, sizeof text, "%.*g", digits, json_real_value(value));
            if (lope_parse_number(text, &read) && read == json_real_value(value))
                break;
        }
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, key, member) {
        digits = digits_needed(member, digits);
    }
    for (size_t index = 0; index < json_array_size(value); index++)
        digits = digits_needed(json_array_get(value, index), digits);
    return digits;
}

// Not json_dumps, whose result belongs to whatever allocator the host gave Jansson.
static char *dump(const json_t *value, size_t flags) {
    size_t size = json_dumpb(value, NULL, 0, flags);
    char *text = size ? calloc(size + 1, 1) : NULL;
    if (text && json_dumpb(value, text, size, flags) != size) {
        free(text);
        return NULL;
    }
    return text;
}

char *lope_json_text(const json_t *value, size_t flags) {
    // A number that survives 15 digits can still be changed by 16, so that count is checked again.
    int digits = digits_needed(value, digits_needed(value, 15));
    return dump(value, flags | JSON_ENCODE_ANY | (size_t)JSON_REAL_PRECISION(digits));
}

lope_shown lope_show_text(const char *text) {
    lope_shown shown;
    static const char ellipsis[] = "...";
    if (!lope_format(shown.text, sizeof shown.text - strlen(ellipsis), "%s", text))
        memcpy(shown.text + strlen(shown.text), ellipsis, sizeof ellipsis);
    for (unsigned char *byte = (unsigned char *)shown.text; *byte; byte++) {
        if (byte[0] == 0xC2 && byte[1] >= 0x80 && byte[1] <= 0xA0) // C1 controls, no-break space
            byte[0] = byte[1] = '?';
        else if (*byte < ' ' || *byte == 0x7F)
            *byte = '?';
    }
    return shown;
}

lope_shown lope_show_value(const json_t *value) {
    char *text = lope_json_text(value, 0);
    lope_shown shown = lope_show_text(text ? text : "...");
    free(text);
    return shown;
}
