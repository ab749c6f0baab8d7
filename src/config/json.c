#include "config/json.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST = 2048 // as in Jansson
};

// A function that gives false or NULL has set `problem`, unless memory ran out.
typedef struct parser {
    const char *at, *end;
    size_t flags;
    int depth;
    const char *problem;
} parser;

// A string's bytes: in the text itself, or in `own` if it had escapes.
typedef struct span {
    const char *data;
    size_t size;
    char *own;
} span;

static bool refuse(parser *self, const char *problem) {
    self->problem = problem;
    return false;
}

static char next(const parser *self) {
    return (char)(self->at < self->end ? *self->at : '\0');
}

static bool take(parser *self, char mark) {
    bool is_there = next(self) == mark;
    self->at += is_there;
    return is_there;
}

static void skip_spaces(parser *self) {
    while (take(self, ' ') || take(self, '\n') || take(self, '\t') || take(self, '\r'))
        continue;
}

static bool take_mark(parser *self, char mark) {
    skip_spaces(self);
    return take(self, mark);
}

static bool take_word(parser *self, const char *word) {
    size_t length = strlen(word);
    bool is_there = (size_t)(self->end - self->at) >= length && memcmp(self->at, word, length) == 0;
    self->at += is_there ? length : 0;
    return is_there;
}

static bool is_surrogate(uint32_t code) {
    return code >= 0xD800 && code <= 0xDFFF;
}

static int continuations_for(uint32_t code) {
    return (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

static bool skip_wide_character(parser *self) {
    unsigned char lead = (unsigned char)*self->at++;
    int more = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0), read = 0;
    uint32_t code = lead & (0x7FU >> more);
    for (; read < more && ((unsigned char)next(self) & 0xC0) == 0x80; read++)
        code = code << 6 | ((unsigned char)*self->at++ & 0x3FU);
    return (more > 0 && read == more && continuations_for(code) == more && code <= 0x10FFFF &&
            !is_surrogate(code)) ||
           refuse(self, "the text is not UTF-8");
}

static bool read_hexadecimal(parser *self, uint32_t *code) {
    char digits[5] = "";
    if (self->end - self->at >= 4)
        memcpy(digits, self->at, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return refuse(self, "\\u needs four hexadecimal digits");
    self->at += 4;
    *code = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

// After the backslash.
static bool read_escape(parser *self, uint32_t *code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i]; i++) {
        *code = (unsigned char)meanings[i];
        if (take(self, letters[i]))
            return true;
    }
    if (!take(self, 'u'))
        return refuse(self, "there is no such escape");
    if (!read_hexadecimal(self, code))
        return false;
    if (!is_surrogate(*code))
        return *code != 0 || self->flags & JSON_ALLOW_NUL || refuse(self, "\\u0000 is not allowed");
    uint32_t low = 0;
    if (*code >= 0xDC00 || !take_word(self, "\\u") || !read_hexadecimal(self, &low) ||
        low < 0xDC00 || low > 0xDFFF)
        return refuse(self, "half of a surrogate pair is missing");
    *code = 0x10000 + ((*code & 0x3FF) << 10 | (low & 0x3FF));
    return true;
}

static void add_character(span *text, uint32_t code) {
    int more = continuations_for(code);
    text->own[text->size++] = (char)(more ? 0xFF80U >> more | code >> 6 * more : code);
    while (more-- > 0)
        text->own[text->size++] = (char)(0x80 | (code >> 6 * more & 0x3F));
}

// After the opening quote. The first pass checks, and the second replaces escapes.
static bool read_span(parser *self, span *text) {
    parser again = *self;
    uint32_t code = 0;
    bool has_escapes = false, is_sound = true;
    while (is_sound && !take(self, '"')) {
        unsigned char byte = (unsigned char)next(self);
        if (byte < ' ')
            return refuse(self, self->at < self->end ? "a string holds a control character"
                                                     : "a string is not closed");
        has_escapes |= byte == '\\';
        self->at += byte < 0x80;
        is_sound =
            byte == '\\' ? read_escape(self, &code) : byte < 0x80 || skip_wide_character(self);
    }
    if (!is_sound)
        return false;
    *text = (span){again.at, (size_t)(self->at - again.at) - 1, NULL};
    if (!has_escapes)
        return true;
    text->data = text->own = malloc(text->size);
    for (text->size = 0; text->own && !take(&again, '"');) {
        if (take(&again, '\\') && read_escape(&again, &code))
            add_character(text, code);
        else
            text->own[text->size++] = *again.at++;
    }
    return text->own != NULL;
}

static json_t *read_string(parser *self) {
    span text = {0};
    json_t *value = read_span(self, &text) ? json_stringn_nocheck(text.data, text.size) : NULL;
    free(text.own);
    return value;
}

static bool skip_digits(parser *self) {
    const char *start = self->at;
    while (next(self) >= '0' && next(self) <= '9')
        self->at++;
    return self->at > start;
}

static json_t *convert(parser *self, const char *digits, bool is_whole) {
    double real = 0;
    errno = 0;
    json_int_t whole = is_whole ? strtoll(digits, NULL, 10) : 0;
    if (is_whole ? errno != ERANGE : lope_parse_number(digits, &real) && isfinite(real))
        return is_whole ? json_integer(whole) : json_real(real);
    self->problem = "a number is too large";
    return NULL;
}

static json_t *read_number(parser *self) {
    const char *start = self->at;
    take(self, '-');
    bool is_sound = take(self, '0') || skip_digits(self);
    const char *end_of_whole = self->at;
    if (is_sound && take(self, '.'))
        is_sound = skip_digits(self);
    if (is_sound && (take(self, 'e') || take(self, 'E'))) {
        self->at += next(self) == '+' || next(self) == '-';
        is_sound = skip_digits(self);
    }
    if (!is_sound) {
        self->problem = self->at == start ? "a value is expected" : "a digit is expected";
        return NULL;
    }
    size_t size = (size_t)(self->at - start);
    char small[64], *digits = size < sizeof small ? small : malloc(size + 1);
    if (!digits)
        return NULL;
    memcpy(digits, start, size);
    digits[size] = '\0';
    json_t *value = convert(self, digits, self->at == end_of_whole);
    if (digits != small)
        free(digits);
    return value;
}

static json_t *read_value(parser *self);

static bool read_after_key(parser *self, json_t *object, span key) {
    if (memchr(key.data, '\0', key.size))
        return refuse(self, "a key may not hold \\u0000");
    if (self->flags & JSON_REJECT_DUPLICATES && json_object_getn(object, key.data, key.size))
        return refuse(self, "a key is given twice");
    if (!take_mark(self, ':'))
        return refuse(self, "':' is expected");
    return json_object_setn_new_nocheck(object, key.data, key.size, read_value(self)) == 0;
}

static bool read_item(parser *self, json_t *whole) {
    if (json_is_array(whole))
        return json_array_append_new(whole, read_value(self)) == 0;
    if (!take_mark(self, '"'))
        return refuse(self, "a key in double quotes is expected");
    span key = {0};
    bool is_read = read_span(self, &key) && read_after_key(self, whole, key);
    free(key.own);
    return is_read;
}

// After the opening bracket. Takes over `whole`.
static json_t *read_items(parser *self, json_t *whole, char closing) {
    if (!whole || take_mark(self, closing))
        return whole;
    bool is_sound = true;
    self->depth++;
    do
        is_sound = read_item(self, whole);
    while (is_sound && take_mark(self, ','));
    self->depth--;
    if (is_sound && take(self, closing))
        return whole;
    if (is_sound)
        self->problem = closing == '}' ? "',' or '}' is expected" : "',' or ']' is expected";
    json_decref(whole);
    return NULL;
}

static json_t *read_value(parser *self) {
    if (self->depth >= DEEPEST) {
        self->problem = "it is nested too deeply";
        return NULL;
    }
    if (take_mark(self, '"'))
        return read_string(self);
    if (take(self, '{'))
        return read_items(self, json_object(), '}');
    if (take(self, '['))
        return read_items(self, json_array(), ']');
    if (take_word(self, "true"))
        return json_true();
    if (take_word(self, "false"))
        return json_false();
    return take_word(self, "null") ? json_null() : read_number(self);
}

lope_status lope_json_parse(const char *text, size_t size, size_t flags, json_t **value,
                            lope_error *error) {
    text = size ? text : "";
    parser self = {.at = text, .end = text + size, .flags = flags};
    *value = NULL;
    skip_spaces(&self);
    if (flags & JSON_DECODE_ANY || next(&self) == '{' || next(&self) == '[')
        *value = read_value(&self);
    else
        self.problem = "'{' or '[' is expected";
    if (*value) {
        skip_spaces(&self);
        if (self.at == self.end)
            return LOPE_OK;
        self.problem = "there is more after the end";
        json_decref(*value);
        *value = NULL;
    }
    if (!self.problem)
        return lope_out_of_memory(error);
    return lope_fail(error, LOPE_INVALID, "%s, at byte %zu", self.problem,
                     (size_t)(self.at - text) + 1);
}

lope_status lope_json_try(const char *text, size_t flags, json_t **value, lope_error *error) {
    lope_error reason;
    return lope_json_parse(text, text ? strlen(text) : 0, flags, value, &reason) == LOPE_MEMORY
               ? lope_out_of_memory(error)
               : LOPE_OK;
}

json_t *lope_json_copy(const json_t *value) {
    if (!json_is_object(value) && !json_is_array(value))
        return json_deep_copy(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    if ((json_is_object(value) ? json_object_update : json_array_extend)(copy, (json_t *)value) ==
        0)
        return copy;
    json_decref(copy);
    return NULL;
}

json_t *lope_json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}
