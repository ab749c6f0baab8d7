// Gradients through graphs that branch and join.
#include "gradient_check.h"

#include "../assertions.h"

#define NUMBERS "{'type': 'Box', 'shape': [7]}"
#define MIXED                                                                                      \
    "{'type': 'Tuple', 'spaces': [{'type': 'Box', 'shape': [5], 'dtype': 'uint8'}, "               \
    "{'type': 'MultiDiscrete', 'shape': [2], 'nvec': [3, 14]}, " NUMBERS "]}"
#define BEGIN "{'layers': [{'name': 'x', 'type': 'features', 'byte_scale': 0.004}"
#define LAYER(name, type, inputs, rest)                                                            \
    ", {'name': '" name "', 'type': '" type "', 'inputs': [" inputs "]" rest "}"
#define DENSE(name, input, units, activation)                                                      \
    LAYER(name, "dense", "'" input "'", ", 'units': " #units ", 'activation': '" activation "'")
#define END(policy, rest) "], 'policy': [" policy "], 'value': 'v'" rest "}"

// clang-format off
static void branches_that_share_only_the_observation_are_two_networks(void **state) {
    (void)state;
    const char *graph = BEGIN
        DENSE("a", "x", 20, "tanh") DENSE("b", "x", 9, "gelu")
        DENSE("p", "a", 3, "linear") DENSE("v", "b", 1, "linear")
        LAYER("s", "constant", "", ", 'size': 3")
        END("'p'", ", 'log_std': 's'");
    assert_int_equal(check_graph_gradient(NUMBERS, graph), 2);
    assert_int_equal(check_graph_gradient(MIXED, graph), 2);
}

static void a_trunk_gathers_the_gradients_of_its_branches(void **state) {
    (void)state;
    const char *graph = BEGIN
        DENSE("t", "x", 18, "gelu") DENSE("a", "t", 33, "tanh") DENSE("b", "t", 5, "tanh")
        DENSE("p", "a", 2, "linear") DENSE("q", "a", 3, "linear") DENSE("v", "b", 1, "linear")
        DENSE("r", "t", 2, "tanh")
        END("'p', 'q', 'r'", "");
    assert_int_equal(check_graph_gradient(MIXED, graph), 1);
}

static void slices_sums_and_joins_pass_gradients_back(void **state) {
    (void)state;
    const char *graph = BEGIN
        DENSE("t", "x", 37, "tanh")
        LAYER("low", "slice", "'t'", ", 'first': 0, 'size': 19")
        LAYER("high", "slice", "'t'", ", 'first': 15, 'size': 19")
        LAYER("d", "dense", "'low'", ", 'units': 19, 'bias': false")
        LAYER("k", "constant", "", ", 'size': 19")
        LAYER("sum", "add", "'d', 'high', 'low', 'k', 'd'", ", 'activation': 'gelu'")
        LAYER("bent", "activation", "'sum'", ", 'activation': 'tanh'")
        LAYER("all", "concat", "'bent', 'x', 'sum', 't'", "")
        LAYER("both", "dense", "'all'", ", 'units': 4")
        LAYER("p", "slice", "'both'", ", 'first': 0, 'size': 3")
        LAYER("v", "slice", "'both'", ", 'first': 3, 'size': 1")
        LAYER("q", "dense", "'all'", ", 'units': 2, 'bias': false")
        END("'p', 'q', 'v'", "");
    assert_int_equal(check_graph_gradient(NUMBERS, graph), 1);
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_that_share_only_the_observation_are_two_networks),
        cmocka_unit_test(a_trunk_gathers_the_gradients_of_its_branches),
        cmocka_unit_test(slices_sums_and_joins_pass_gradients_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
