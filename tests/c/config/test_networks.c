// model.layers and the settings around it, as they are loaded.
#include "support.h"

#include "base/text.h"

#define MODEL CONFIG "  model:\n"
#define LAYERS MODEL "    layers:\n" // ends with line 5

static void a_mistake_is_named_with_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {LAYERS "    - dense: 8\n    - dense: 0\n",
         "a.yaml:7: config.model.layers[1].dense is 0, but must be an integer from 1 to 65536"},
        {LAYERS "    - dense: 8\n    - dens: 8\n",
         "a.yaml:7: config.model.layers[1].dens is 8, but that is no layer"},
        {LAYERS "    - {dens: 8, activation: relu}\n", "layers[0].dens is 8, but that is no layer"},
        {LAYERS "      trunk:\n      - conv: 8\n        kernal: 3\n",
         "a.yaml:8: config.model.layers.trunk[0].kernal is 3, but conv has no such setting"},
        {LAYERS "    - {dense: 8, activation: swish}\n", "must be tanh, relu, gelu or linear"},
        {LAYERS "    - {dense: 8, lstm: 8}\n", "dense and lstm are two layers"},
        {LAYERS "      trunk: [16]\n      value:\n      - residual:\n        - conv: 4\n",
         "a.yaml:9: config.model.layers.value[0].residual[0].conv is 4, but it needs an image"},
        {LAYERS "    - relu\n    - embedding: 4\n", "a.yaml:7: config.model.layers[1].embedding"},
        {LAYERS "      trunk: []\n      head: [4]\n", "a.yaml:7: config.model.layers.head"},
        {LAYERS "      encoders: [4]\n", "must be a mapping from keys of the observation"},
        {LAYERS "      encoders: {a.b: 4}\n", "encoders.a.b is 4, but must be a list of layers"},
        {LAYERS "    - dense: {choice: [8, -1]}\n", "layers[0].dense can be -1, but must be"},
        {LAYERS "    - dense: {uniform: [8, 16]}\n", "layers[0].dense can be 8.5"},
        {LAYERS "    - dense: {choice: [8, 9]}\n    - gru: 1.5\n", "a.yaml:7: "},
        {LAYERS "    - 8\n    use_lstm: true\n", "a.yaml:7: config.model.use_lstm is true, but"},
        {MODEL "    use_lstm: true\n    use_gru: true\n", "cannot go with config.model.use_lstm"},
        {MODEL "    conv_filters: [[16, 4]]\n", "a list of [filters, kernel, stride]"},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++)
        assert_contains(REFUSAL(.text = cases[i][0]), cases[i][1]);
}

static void a_flag_changes_one_part(void **state) {
    (void)state;
    assert_setting(LOAD(.text = LAYERS "      {trunk: [8], value: [4]}\n",
                        SETTINGS("config.model.layers.trunk=[{gru: 2}]",
                                 "config.model.layers.encoders.a.b=[3]")),
                   "config.model.layers.trunk", "[{\"gru\": 2}]");
    assert_setting(LOAD(.text = LAYERS "      {trunk: [8], value: [4]}\n",
                        SETTINGS("config.model.layers.trunk=[2]")),
                   "config.model.layers", "{\"trunk\": [2], \"value\": [4]}");
}

static void search_spaces_lie_anywhere_inside(void **state) {
    (void)state;
    const lope_experiment *tuned =
        LOAD(.text =
                 LAYERS "      trunk:\n"
                        "      - {dense: {randint: [4, 9]}, activation: {choice: [relu, gelu]}}\n"
                        "      - layer_norm: {grid_search: [true, false]}\n"
                        "      - repeat: {count: {choice: [0, 2]}, of: {residual: [8, 8]}}\n"
                        "      value: [4]\n");
    assert_int_equal(tuned->tuning.space.count, 4);
    assert_setting(
        trial_of(tuned, 0, "{\"config\": {\"model\": {\"layers\": {\"trunk\": [5]}}}}", NULL, 0),
        "config.model.layers", "{\"trunk\": [5], \"value\": [4]}");
}

static void stored_weights_hold_the_network_as_it_is(void **state) {
    (void)state;
    const lope_experiment *first = LOAD(.text = LAYERS "    - 8\n");
    lope_error error;
    assert_int_equal(
        lope_experiment_fit_weights(LOAD(.text = LAYERS "    - 9\n"), first->document, &error),
        LOPE_INVALID);
    assert_contains(error.message, "config.model.layers: cannot change from [8] to [9]");
}

static void pbt_reshapes_only_layers_that_lead_to_the_heads(void **state) {
    (void)state;
#define MUTATING(key) "scheduler: {type: pbt, hyperparam_mutations: {model: {" key ": [[4], [8]]}}}"
    LOAD(.text = MODEL "    use_lstm: false\n" MUTATING("fcnet_hiddens"));
    assert_contains(REFUSAL(.text = MODEL "    use_lstm: true\n" MUTATING("fcnet_hiddens")),
                    "PBT cannot change config.model.fcnet_hiddens");
    assert_contains(REFUSAL(.text = HEAD MUTATING("post_fcnet_hiddens")), "PBT cannot change");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_mistake_is_named_with_its_line),
        TEST(a_flag_changes_one_part),
        TEST(search_spaces_lie_anywhere_inside),
        TEST(stored_weights_hold_the_network_as_it_is),
        TEST(pbt_reshapes_only_layers_that_lead_to_the_heads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
