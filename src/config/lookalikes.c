#include "config/lookalikes.h"

#include "base/text.h"

#include <string.h>

typedef enum place {
    ANYWHERE,
    AT_START,
    AS_SIGN, // at the start, or in an exponent
    AFTER_ASCII,
    NOT_BETWEEN_LETTERS
} place;

static const struct {
    const char *characters; // UTF-8
    place place;
    const char *words;
} kinds[] = {
    {"\u00A0\u2007\u202F", NOT_BETWEEN_LETTERS, "a no-break space; type an ordinary one"},
    {"\u2002\u2003\u2009\u200A\u3000", NOT_BETWEEN_LETTERS,
     "a wide or a thin space; type an ordinary one"},
    {"\u00AD\u200B\u200E\u200F\u202A\u202C\u2060\uFEFF", ANYWHERE,
     "an invisible character, such as a zero-width space; type it afresh"},
    {"\u2018\u2019\u201A\u201C\u201D\u201E\u00AB", AT_START, "a curly quote; type a straight one"},
    {"\u2010\u2011\u2013\u2014\u2212", AS_SIGN, "a typographic dash or minus; type a hyphen"},
    {"\uFF0C\uFF1A", AFTER_ASCII, "a full-width comma or colon; type an ordinary one"},
};

static bool is_ascii(char byte) {
    return (unsigned char)byte < 0x80;
}

static bool is_letter(char byte) {
    return !is_ascii(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static bool is_in_place(place where, const char *text, const char *at, const char *after) {
    if (at == text || where == ANYWHERE)
        return true;
    if (where == AS_SIGN)
        return (at[-1] | 0x20) == 'e' && at - 1 > text && strchr("0123456789.", at[-2]);
    if (where == NOT_BETWEEN_LETTERS)
        return !is_letter(at[-1]) || !is_letter(*after);
    return where == AFTER_ASCII && is_ascii(at[-1]);
}

const char *lope_find_lookalike(const char *text) {
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < 0xC0)
            continue;
        char character[4] = {*at};
        size_t length = 1;
        for (; length < sizeof character - 1 && (at[length] & 0xC0) == 0x80; length++)
            character[length] = at[length];
        for (size_t kind = 0; length > 1 && kind < LOPE_COUNT(kinds); kind++)
            if (strstr(kinds[kind].characters, character) &&
                is_in_place(kinds[kind].place, text, at, at + length))
                return kinds[kind].words;
    }
    return NULL;
}
