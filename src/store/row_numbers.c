// A report reads every row of every trial, and Jansson would take most of its time.
#include "store/row_numbers.h"

#include "base/memory.h"
#include "config/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST = 2048,    // as in Jansson
    EXACT_DIGITS = 15, // a double holds so many, and powers of ten up to the next
    EXACT_POWER = 22
};

// Each `read` function moves `at` past what it read, and is false if that is not well formed.
typedef struct scanner {
    lope_row_numbers *numbers;
    char *at;  // in text that ends in a NUL
    int depth; // of objects and lists
    int lists; // those of them that are lists
    bool out_of_memory;
} scanner;

static void skip_spaces(scanner *self) {
    while (*self->at == ' ' || *self->at == '\t' || *self->at == '\r')
        self->at++;
}

static bool read_mark(scanner *self, char mark) {
    skip_spaces(self);
    if (*self->at != mark)
        return false;
    self->at++;
    return true;
}

static bool read_word(scanner *self, const char *word) {
    if (!lope_starts_with(self->at, word))
        return false;
    self->at += strlen(word);
    return true;
}

// After the opening quote.
static bool read_text(scanner *self, bool *has_escapes) {
    for (;; self->at += 2) {
        self->at += strcspn(self->at, "\"\\");
        if (*self->at != '\\' || self->at[1] == '\0')
            return read_mark(self, '"');
        *has_escapes = true;
    }
}

// Adds the key to the path.
static bool read_key(scanner *self) {
    bool has_escapes = false;
    if (!read_mark(self, '"'))
        return false;
    const char *start = self->at;
    if (!read_text(self, &has_escapes))
        return false;
    size_t size = (size_t)(self->at - start) - 1;
    if (!has_escapes) {
        lope_buffer_add(&self->numbers->path, start, size);
        return true;
    }
    json_t *key = NULL;
    self->out_of_memory = lope_json_parse(start - 1, size + 2, JSON_DECODE_ANY, &key,
                                          &(lope_error){0}) == LOPE_MEMORY;
    if (!key)
        return false;
    lope_buffer_add_text(&self->numbers->path, json_string_value(key));
    json_decref(key);
    return true;
}

// Gives their count. `value` wraps round if there are too many.
static size_t read_digits(scanner *self, uint64_t *value) {
    const char *start = self->at;
    for (; *self->at >= '0' && *self->at <= '9'; self->at++)
        *value = *value * 10 + (uint64_t)(*self->at - '0');
    return (size_t)(self->at - start);
}

// One product or quotient of exact doubles is rounded as strtod would round it.
static bool read_number(scanner *self, double *value) {
    static const double tens[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const char *start = self->at;
    uint64_t digits = 0, exponent = 0;
    size_t decimals = 0, exponent_digits = 0;
    bool shrinks = false;
    self->at += *start == '-';
    size_t whole = read_digits(self, &digits);
    if (whole == 0)
        return false;
    if (*self->at == '.') {
        self->at++;
        if ((decimals = read_digits(self, &digits)) == 0)
            return false;
    }
    if (*self->at == 'e' || *self->at == 'E') {
        shrinks = *++self->at == '-';
        self->at += shrinks || *self->at == '+';
        if ((exponent_digits = read_digits(self, &exponent)) == 0)
            return false;
    }
    if (whole + decimals <= EXACT_DIGITS && exponent_digits <= 3) {
        int power = (shrinks ? -(int)exponent : (int)exponent) - (int)decimals;
        if (abs(power) <= EXACT_POWER) {
            *value = power < 0 ? (double)digits / tens[-power] : (double)digits * tens[power];
            *value = *start == '-' ? -*value : *value;
            return true;
        }
    }
    char next = *self->at;
    *self->at = '\0';
    bool is_number = lope_parse_number(start, value) && isfinite(*value);
    *self->at = next;
    return is_number;
}

static bool keep(scanner *self, double value) {
    lope_row_numbers *numbers = self->numbers;
    if (self->lists > 0)
        return true;
    self->out_of_memory = !lope_make_room(&numbers->items, &numbers->capacity, numbers->count + 1,
                                          sizeof *numbers->items);
    if (self->out_of_memory)
        return false;
    numbers->items[numbers->count++] = (lope_row_number){numbers->names.size, value};
    lope_buffer_add(&numbers->names, numbers->path.data, numbers->path.size);
    lope_buffer_add_byte(&numbers->names, '\0');
    return true;
}

static bool read_value(scanner *self);

static bool read_member(scanner *self) {
    lope_buffer *path = &self->numbers->path;
    size_t outer = path->size;
    if (self->depth > 1)
        lope_buffer_add_byte(path, '/');
    bool whole = read_key(self) && read_mark(self, ':') && read_value(self);
    path->size = outer;
    return whole;
}

// After the opening bracket.
static bool read_items(scanner *self, char closing) {
    bool is_list = closing == ']';
    if (read_mark(self, closing))
        return true;
    if (++self->depth > DEEPEST)
        return false;
    self->lists += is_list;
    do {
        if (!(is_list ? read_value(self) : read_member(self)))
            return false;
    } while (read_mark(self, ','));
    self->lists -= is_list;
    self->depth--;
    return read_mark(self, closing);
}

static bool read_value(scanner *self) {
    double value = NAN;
    skip_spaces(self);
    switch (*self->at) {
    case '{':
        self->at++;
        return read_items(self, '}');
    case '[':
        self->at++;
        return read_items(self, ']');
    case '"':
        self->at++;
        return read_text(self, &(bool){false});
    case 't':
        return read_word(self, "true");
    case 'f':
        return read_word(self, "false");
    case 'n':
        return read_word(self, "null") && keep(self, NAN);
    default:
        return read_number(self, &value) && keep(self, value);
    }
}

lope_status lope_find_row_numbers(lope_row_numbers *numbers, const char *line, size_t size,
                                  lope_error *error) {
    numbers->count = numbers->names.size = numbers->path.size = numbers->line.size = 0;
    lope_buffer_add(&numbers->line, line, size);
    lope_buffer_add_byte(&numbers->line, '\0');
    if (numbers->line.failed)
        return lope_out_of_memory(error);
    scanner self = {.numbers = numbers, .at = numbers->line.data};
    bool whole = read_mark(&self, '{') && read_items(&self, '}');
    skip_spaces(&self);
    bool failed = self.out_of_memory || numbers->names.failed || numbers->path.failed;
    if (failed || !whole || self.at != numbers->line.data + size)
        numbers->count = 0;
    return failed ? lope_out_of_memory(error) : LOPE_OK;
}

void lope_row_numbers_release(lope_row_numbers *numbers) {
    free(numbers->items);
    lope_buffer_release(&numbers->names);
    lope_buffer_release(&numbers->path);
    lope_buffer_release(&numbers->line);
    *numbers = (lope_row_numbers){0};
}
