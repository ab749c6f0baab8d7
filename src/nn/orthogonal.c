#include "nn/orthogonal.h"

#include "formula/random.h"

#include <stdlib.h>

enum {
    GROUP = 256,
    PARTS = 8 // separate sums, which a compiler can keep in a vector
};

static float dot(const float *first, const float *second, size_t length) {
    float parts[PARTS] = {0}, sum = 0;
    size_t i = 0;
    for (; i + PARTS <= length; i += PARTS)
        for (size_t part = 0; part < PARTS; part++)
            parts[part] += first[i + part] * second[i + part];
    for (; i < length; i++)
        sum += first[i] * second[i];
    for (size_t part = 0; part < PARTS; part++)
        sum += parts[part];
    return sum;
}

static void draw_vector(float *vector, size_t length, lope_key key, word number) {
    for (size_t i = 0; i < length; i += 2) {
        lope_key bits = random_key(key, number, (word)i);
        vector[i] = uniform_from_bits(bits.low) - 0.5f;
        if (i + 1 < length)
            vector[i + 1] = uniform_from_bits(bits.high) - 0.5f;
    }
}

// Modified Gram-Schmidt.
static void draw_orthonormal(float *vectors, size_t count, size_t length, lope_key key) {
    for (size_t number = 0; number < count; number++) {
        float *vector = vectors + number * length;
        draw_vector(vector, length, key, (word)number);
        for (size_t earlier = number - number % GROUP; earlier < number; earlier++) {
            const float *other = vectors + earlier * length;
            float overlap = dot(vector, other, length);
            for (size_t i = 0; i < length; i++)
                vector[i] -= overlap * other[i];
        }
        float scale = 1 / sqrtf(dot(vector, vector, length) + 1e-30f);
        for (size_t i = 0; i < length; i++)
            vector[i] *= scale;
    }
}

float *lope_orthogonal_matrix(size_t rows, size_t columns, float gain, lope_key key) {
    float *vectors = calloc(rows * columns, sizeof(float));
    float *matrix = vectors ? malloc(rows * columns * sizeof(float)) : NULL;
    if (matrix) {
        bool by_rows = rows <= columns;
        draw_orthonormal(vectors, by_rows ? rows : columns, by_rows ? columns : rows, key);
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                matrix[row * columns + column] =
                    gain * vectors[by_rows ? row * columns + column : column * rows + row];
    }
    free(vectors);
    return matrix;
}
