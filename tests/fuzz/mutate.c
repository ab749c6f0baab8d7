// Mutations that usually leave YAML, JSON and JSON within a JSON string well formed, which changes
// to single bytes seldom do.
#include "fuzz.h"

#include "base/text.h"

#include <string.h>

static const char *const values[] = {"0",
                                     "1",
                                     "2",
                                     "3",
                                     "7",
                                     "-1",
                                     "0.5",
                                     "-0.0",
                                     "33",
                                     "255",
                                     "1025",
                                     "65536",
                                     "1000000",
                                     "16777217",
                                     "1073741824",
                                     "2147483647",
                                     "2147483648",
                                     "-2147483649",
                                     "4294967295",
                                     "4294967297",
                                     "1e-320",
                                     "1e18",
                                     "1e39",
                                     "1e308",
                                     "-1e308",
                                     "null",
                                     "true",
                                     "false",
                                     "[]",
                                     "{}",
                                     "[[]]",
                                     "[0,0]",
                                     "[1,1,1,1,1]",
                                     ".inf",
                                     "NaN",
                                     "9223372036854775807",
                                     "-9223372036854775808"};

// As integers, floats, and the upper halves of wider ones.
static const uint32_t words[] = {0,          1,          2,          255,        65536,
                                 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x7F800000, 0x7FC00000,
                                 0x7F7FFFFF, 0xBF800000, 0x4F000000, 0x7FF00000, 0x47000000};

typedef struct mutation {
    char *data;
    size_t size, capacity;
    uint64_t state;
} mutation;

typedef struct span {
    size_t start, end;
} span;

// SplitMix64.
static size_t draw(mutation *self, size_t below) {
    uint64_t bits = self->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (bits ^ bits >> 31) % below;
}

static bool is_among(char letter, const char *letters) {
    return letter != '\0' && strchr(letters, letter);
}

#define DIGITS "0123456789"
#define LETTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-"

// The next word from a random place that starts with one of `initials`; empty if there is none.
static span find_word(mutation *self, const char *initials) {
    size_t start = draw(self, self->size);
    while (start < self->size && (!is_among(self->data[start], initials) ||
                                  (start > 0 && is_among(self->data[start - 1], LETTERS))))
        start++;
    size_t end = start;
    while (end < self->size && is_among(self->data[end], LETTERS))
        end++;
    return (span){start, end};
}

// From just after the next of `marks` to the end of that value or member, with all that is in it.
static span find_part(mutation *self, const char *marks) {
    size_t start = draw(self, self->size);
    while (start < self->size && !is_among(self->data[start++], marks))
        continue;
    size_t end = start;
    for (int depth = 0; end < self->size; end++) {
        if (depth == 0 && is_among(self->data[end], ",]}\n"))
            break;
        depth += is_among(self->data[end], "[{") - is_among(self->data[end], "]}");
    }
    return (span){start, end};
}

static void replace(mutation *self, span old, const void *bytes, size_t size) {
    char copy[1024]; // the bytes may be the input's own
    if (size > sizeof copy || self->size - (old.end - old.start) + size > self->capacity)
        return;
    memcpy(copy, bytes, size);
    memmove(self->data + old.start + size, self->data + old.end, self->size - old.end);
    memcpy(self->data + old.start, copy, size);
    self->size = self->size - (old.end - old.start) + size;
}

static void copy_over(mutation *self, span old, span from) {
    replace(self, old, self->data + from.start, from.end - from.start);
}

static span with_its_mark(span part) {
    return (span){part.start - 1, part.end};
}

// One of the first words of the next tensor, if the input is a safetensors file. The small ones,
// which hold counts and indices, would otherwise seldom be hit.
static size_t find_tensor(mutation *self) {
    static const char key[] = "\"data_offsets\":[";
    uint32_t header = 0, offset = 0;
    memcpy(&header, self->data, sizeof header);
    if (header == 0 || header >= self->size)
        return self->size;
    size_t at = draw(self, header);
    const char *found = memmem(self->data + at, header - at, key, strlen(key));
    if (!found)
        return self->size;
    for (found += strlen(key); found < self->data + header && is_among(*found, DIGITS); found++)
        offset = offset * 10 + (uint32_t)(*found - '0');
    return sizeof(uint64_t) + header + offset + sizeof words[0] * draw(self, 1 << draw(self, 8));
}

size_t fuzz_mutate(char *data, size_t size, size_t capacity, uint32_t seed) {
    if (size < sizeof words[0])
        return size;
    mutation self = {data, size, capacity, seed};
    const char *value = values[draw(&self, LOPE_COUNT(values))];
    size_t place = draw(&self, size / sizeof words[0]) * sizeof words[0], tensor = 0;
    span part;
    switch (draw(&self, 12)) {
    case 0:
    case 1:
        replace(&self, find_word(&self, DIGITS "-"), value, strlen(value));
        break;
    case 2:
        replace(&self, find_part(&self, ":[,"), value, strlen(value));
        break;
    case 3:
        part = find_word(&self, LETTERS);
        copy_over(&self, part, find_word(&self, LETTERS));
        break;
    case 4:
        part = find_part(&self, ":");
        copy_over(&self, part, find_part(&self, ":"));
        break;
    case 5:
        replace(&self, with_its_mark(find_part(&self, ",\n")), "", 0);
        break;
    case 6:
        part = with_its_mark(find_part(&self, ",\n"));
        copy_over(&self, (span){part.end, part.end}, part);
        break;
    case 7:
        data[draw(&self, size)] ^= (char)(1 << place / sizeof words[0] % 8);
        break;
    default:
        tensor = draw(&self, 4) ? find_tensor(&self) : size;
        // Otherwise from the end, where tensors are aligned whatever became of their header.
        place = tensor <= size - sizeof words[0] ? tensor : size - sizeof words[0] - place;
        memcpy(data + place, &words[draw(&self, LOPE_COUNT(words))], sizeof words[0]);
    }
    return self.size;
}
