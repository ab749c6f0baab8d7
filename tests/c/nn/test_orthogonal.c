#include "support.h"

#include "nn/orthogonal.h"

static const lope_key key = {1, 2};

// The rows, or the columns if there are fewer of them.
static void assert_orthogonal(size_t rows, size_t columns, float gain) {
    float *matrix = lope_orthogonal_matrix(rows, columns, gain, key);
    assert_non_null(matrix);
    bool by_rows = rows <= columns;
    size_t count = by_rows ? rows : columns, length = by_rows ? columns : rows;
    size_t across = by_rows ? columns : 1, along = by_rows ? 1 : columns;
    for (size_t first = 0; first < count; first++) {
        for (size_t second = first - first % 256; second <= first; second++) {
            double product = 0;
            for (size_t i = 0; i < length; i++)
                product += (double)matrix[first * across + i * along] *
                           matrix[second * across + i * along];
            // The last vectors of a square matrix are small differences of large ones.
            assert_near(product / (gain * gain), first == second,
                        first == second || length >= 2 * count ? 1e-6 : 1e-3);
        }
    }
    free(matrix);
}

static void the_shorter_side_is_orthogonal_with_the_gain_as_its_length(void **state) {
    (void)state;
    static const size_t shapes[][2] = {{1, 1},     {1, 64},    {64, 1},   {2, 2},
                                       {2, 64},    {64, 4},    {7, 17},   {64, 64},
                                       {100, 101}, {256, 256}, {300, 600}};
    for (size_t i = 0; i < LOPE_COUNT(shapes); i++)
        assert_orthogonal(shapes[i][0], shapes[i][1], i % 2 ? 0.01f : 1.41421356f);
}

static void the_key_alone_decides_the_matrix(void **state) {
    (void)state;
    float *first = lope_orthogonal_matrix(5, 9, 1, key);
    float *again = lope_orthogonal_matrix(5, 9, 1, key);
    float *other = lope_orthogonal_matrix(5, 9, 1, (lope_key){1, 3});
    for (int i = 0; i < 5 * 9; i++)
        assert_true(first[i] == again[i] && first[i] != other[i]);
    free(first);
    free(again);
    free(other);
}

// An identity matrix is orthogonal too. In a random one, no element has a sign or size of its own.
static void no_element_is_special(void **state) {
    (void)state;
    enum {
        SIDE = 6,
        DRAWS = 2000
    };
    double means[SIDE * SIDE] = {0}, squares[SIDE * SIDE] = {0};
    for (word draw = 0; draw < DRAWS; draw++) {
        float *matrix = lope_orthogonal_matrix(SIDE, SIDE, 1, (lope_key){draw, 0});
        for (int i = 0; i < SIDE * SIDE; i++) {
            means[i] += matrix[i] / DRAWS;
            squares[i] += matrix[i] * matrix[i] / DRAWS;
        }
        free(matrix);
    }
    for (int i = 0; i < SIDE * SIDE; i++) {
        assert_near(means[i], 0, 0.045); // five standard errors
        assert_near(squares[i], 1.0 / SIDE, 0.022);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shorter_side_is_orthogonal_with_the_gain_as_its_length),
        cmocka_unit_test(the_key_alone_decides_the_matrix),
        cmocka_unit_test(no_element_is_special),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
