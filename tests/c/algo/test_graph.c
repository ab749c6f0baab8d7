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

static void gradients_flow_back_through_time(void **state) {
    (void)state;
    const char *apart = BEGIN
        DENSE("t", "x", 9, "gelu") LAYER("a", "lstm", "'t'", ", 'units': 19")
        LAYER("b", "gru", "'x'", ", 'units': 16")
        DENSE("p", "a", 3, "linear") DENSE("v", "b", 1, "linear")
        END("'p'", "");
    assert_int_equal(check_graph_gradient(NUMBERS, apart), 2);
    const char *stacked = "{'layers': [{'name': 'x', 'type': 'features', 'frames': 3}"
        LAYER("a", "gru", "'x'", ", 'units': 5, 'bias': false")
        LAYER("b", "lstm", "'a'", ", 'units': 3, 'module': 'a', 'suffix': '_l1'")
        LAYER("both", "concat", "'a', 'b'", "") DENSE("v", "both", 1, "linear")
        END("'b'", "");
    assert_int_equal(check_graph_gradient(NUMBERS, stacked), 1);
}

static void layer_norms_pass_gradients_back(void **state) {
    (void)state;
    const char *graph = BEGIN
        LAYER("n", "layer_norm", "'x'", "")
        DENSE("t", "n", 21, "gelu")
        LAYER("bent", "layer_norm", "'t'", ", 'activation': 'gelu', 'bias': false")
        DENSE("u", "bent", 21, "tanh")
        LAYER("bare", "layer_norm", "'u'", ", 'affine': false, 'epsilon': 0.1")
        LAYER("sum", "add", "'bare', 't'", "")
        LAYER("last", "layer_norm", "'sum'", ", 'activation': 'tanh'")
        DENSE("p", "last", 3, "linear") DENSE("v", "bent", 1, "linear")
        END("'p'", "");
    assert_int_equal(check_graph_gradient(MIXED, graph), 1);
}

static void embeddings_sum_the_gradients_of_their_rows(void **state) {
    (void)state;
    const char *graph = BEGIN
        LAYER("e", "embedding", "", ", 'leaf': 1, 'size': 5")
        LAYER("f", "embedding", "", ", 'leaf': 1, 'size': 17, 'rows': 15")
        LAYER("all", "concat", "'x', 'e', 'e'", "")
        DENSE("t", "all", 9, "tanh") DENSE("p", "t", 3, "linear") DENSE("v", "f", 1, "linear")
        END("'p'", "");
    assert_int_equal(check_graph_gradient(MIXED, graph), 2);
}

#define PICTURE "{'type': 'Box', 'shape': [3, 5, 4], 'dtype': 'uint8'}"
#define IMAGE "{'layers': [{'name': 'x', 'type': 'image', 'leaf': 0, 'byte_scale': 0.004}"
#define CONV(name, input, filters, rest) \
    LAYER(name, "conv", "'" input "'", ", 'filters': " #filters ", " rest)

static void convolutions_pass_gradients_back(void **state) {
    (void)state;
    const char *graph = IMAGE
        CONV("a", "x", 3, "'kernel': [3, 2], 'stride': [2, 1], 'padding': 1, 'activation': 'gelu'")
        CONV("b", "a", 3, "'kernel': 2, 'padding': 'same', 'bias': false")
        LAYER("sum", "add", "'a', 'b'", ", 'activation': 'tanh'")
        LAYER("mean", "mean_pool", "'sum'", ", 'kernel': 2, 'stride': [1, 2], 'padding': [0, 1]")
        LAYER("flat", "flatten", "'mean'", "")
        DENSE("p", "flat", 2, "linear") DENSE("v", "flat", 1, "linear")
        END("'p'", "");
    assert_int_equal(check_graph_gradient(PICTURE, graph), 1);
}

static void vectors_pass_gradients_back_through_images(void **state) {
    (void)state;
    const char *graph = BEGIN
        DENSE("t", "x", 12, "tanh")
        LAYER("image", "unflatten", "'t'", ", 'shape': [2, 3, 2]")
        CONV("a", "image", 2, "'kernel': 2, 'activation': 'tanh'")
        LAYER("most", "max_pool", "'a'", ", 'kernel': 1, 'stride': 1")
        LAYER("flat", "flatten", "'most'", ", 'channels': 'last'")
        DENSE("p", "flat", 2, "linear") DENSE("v", "t", 1, "linear")
        END("'p'", "");
    assert_int_equal(check_graph_gradient(NUMBERS, graph), 1);
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_that_share_only_the_observation_are_two_networks),
        cmocka_unit_test(a_trunk_gathers_the_gradients_of_its_branches),
        cmocka_unit_test(slices_sums_and_joins_pass_gradients_back),
        cmocka_unit_test(gradients_flow_back_through_time),
        cmocka_unit_test(layer_norms_pass_gradients_back),
        cmocka_unit_test(embeddings_sum_the_gradients_of_their_rows),
        cmocka_unit_test(convolutions_pass_gradients_back),
        cmocka_unit_test(vectors_pass_gradients_back_through_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
