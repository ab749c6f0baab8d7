// What a PBT clone takes from its donor, and how much of the donor's function another shape keeps.
// With an argument, it prints the table of errors in docs/schedulers.md instead.
#include "../assertions.h"
#include "algo/learner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDEST = 128,
    POINTS = 200
};

typedef struct recipe {
    const char *env, *hiddens, *activation;
    bool shared;
    int seed;
    const char *config; // more of it, as JSON
    const char *run;    // NULL: PPO
} recipe;

static void count_warning(void *context, lope_level level, const char *text) {
    (void)text;
    *(int *)context += level == LOPE_WARNING;
}

static int warnings;

static lope_learner *create(recipe plan) {
    json_t *config = json_pack("{ss si si si si s{so ss}}", "device", "cpu", "threads", 1,
                               "num_envs_per_env_runner", 2, "train_batch_size", 128,
                               "min_sample_timesteps_per_iteration", 128, "model", "fcnet_hiddens",
                               json_loads(plan.hiddens, 0, NULL), "fcnet_activation",
                               plan.activation ? plan.activation : "tanh");
    if (!plan.run)
        assert_int_equal(
            json_object_update_new(config,
                                   json_pack("{si si sb sb}", "minibatch_size", 32, "num_epochs", 2,
                                             "use_kl_loss", true, "vf_share_layers", plan.shared)),
            0);
    json_t *more = json_loads(plan.config ? plan.config : "{}", 0, NULL);
    assert_int_equal(json_object_update_recursive(config, more), 0);
    json_t *document =
        json_pack("{ss ss si so}", "run", plan.run ? plan.run : "PPO", "env",
                  plan.env ? plan.env : "CartPole-v1", "seed", plan.seed, "config", config);
    lope_training training;
    lope_learner *learner = NULL;
    lope_listener listener = {.say = count_warning, .context = &warnings};
    SUCCEEDS(lope_training_from_json(document, "the test", &training, &error));
    SUCCEEDS(lope_learner_create(&training, &listener, &learner, &error));
    lope_training_release(&training);
    json_decref(document);
    json_decref(more);
    return learner;
}

// Destroys the learner.
static lope_snapshot finish(lope_learner *learner, int iterations) {
    for (int i = 0; i < iterations; i++) {
        json_t *result = NULL;
        SUCCEEDS(lope_learner_iterate(learner, &result, &error));
        json_decref(result);
    }
    lope_snapshot snapshot = {0};
    SUCCEEDS(lope_learner_capture(learner, &snapshot, &error));
    lope_learner_destroy(learner);
    return snapshot;
}

static lope_snapshot clone_of(recipe plan, const lope_snapshot *donor, const lope_snapshot *own,
                              int iterations) {
    lope_learner *learner = create(plan);
    SUCCEEDS(lope_learner_inherit(learner, donor, own, &error));
    return finish(learner, iterations);
}

static const lope_tensor *tensor_of(const lope_snapshot *snapshot, const char *name) {
    const lope_tensor *tensor = lope_snapshot_find(snapshot, name);
    if (!tensor) {
        fail_msg("there is no %s", name);
        abort();
    }
    return tensor;
}

static size_t bytes_of(const lope_tensor *tensor) {
    return lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
}

// Of the tensors whose names start so. There must be some.
static bool are_same(const lope_snapshot *first, const lope_snapshot *second, const char *prefix) {
    int found = 0, same = 0;
    for (const lope_tensor *one = first->tensors; one < first->tensors + first->count; one++) {
        if (!lope_starts_with(one->name, prefix))
            continue;
        const lope_tensor *other = tensor_of(second, one->name);
        found++;
        same += bytes_of(one) == bytes_of(other) && !memcmp(one->data, other->data, bytes_of(one));
    }
    assert_true(found > 0);
    return same == found;
}

// Gives the number of outputs, or 0 if there is no such layer.
static size_t apply(const lope_snapshot *snapshot, const char *layer, const double *x, double *y) {
    char name[96];
    lope_format(name, sizeof name, "default_policy/%s.weight", layer);
    const lope_tensor *weight = lope_snapshot_find(snapshot, name);
    if (!weight)
        return 0;
    lope_format(name, sizeof name, "default_policy/%s.bias", layer);
    const float *weights = weight->data, *biases = tensor_of(snapshot, name)->data;
    size_t outputs = weight->shape.sizes[0], inputs = weight->shape.sizes[1];
    for (size_t i = 0; i < outputs; i++) {
        y[i] = biases[i];
        for (size_t j = 0; j < inputs; j++)
            y[i] += weights[i * inputs + j] * x[j];
    }
    return outputs;
}

// The first output of a head, such as "model/value", after hidden layers such as "model/shared".
static double forward(const lope_snapshot *snapshot, recipe plan, const char *hidden,
                      const char *head, const double observation[4]) {
    double x[WIDEST] = {0}, y[WIDEST] = {0};
    memcpy(x, observation, 4 * sizeof *x);
    char layer[32];
    for (int depth = 0;; depth++) {
        lope_format(layer, sizeof layer, "%s.%d", hidden, depth);
        size_t width = apply(snapshot, layer, x, y);
        if (width == 0)
            break;
        for (size_t i = 0; i < width; i++)
            x[i] = plan.activation[0] == 't'   ? tanh(y[i])
                   : plan.activation[0] == 'r' ? (y[i] + fabs(y[i])) / 2
                   : plan.activation[0] == 'g' ? y[i] * (1 + erf(y[i] / sqrt(2))) / 2
                                               : y[i];
    }
    lope_format(layer, sizeof layer, "%s_head", head);
    assert_true(apply(snapshot, layer, x, y) > 0);
    return y[0];
}

// The worse of the actor's and the critic's RMS error over the deviation of the donor's output, on
// observations spread evenly over [-2, 2].
static double error_between(const lope_snapshot *donor, const lope_snapshot *clone, recipe plan) {
    static const double primes[4] = {2, 3, 5, 7};
    double worst = 0;
    for (int role = 0; role < 2; role++) {
        const char *head = role ? "model/value" : "model/policy";
        const char *hidden = plan.shared ? "model/shared" : head;
        double sum = 0, squares = 0, errors = 0;
        for (int point = 1; point <= POINTS; point++) {
            double observation[4];
            for (int i = 0; i < 4; i++)
                observation[i] = 4 * fmod(point * sqrt(primes[i]), 1) - 2;
            double wanted = forward(donor, plan, hidden, head, observation);
            errors += pow(forward(clone, plan, hidden, head, observation) - wanted, 2);
            sum += wanted;
            squares += wanted * wanted;
        }
        double error = sqrt(errors / (squares - sum * sum / POINTS));
        worst = error <= worst ? worst : error;
    }
    return worst;
}

static double error_of_reshaping(const lope_snapshot *donor, recipe plan, const char *hiddens) {
    plan.hiddens = hiddens;
    lope_snapshot clone = clone_of(plan, donor, donor, 0);
    double error = error_between(donor, &clone, plan);
    lope_snapshot_release(&clone);
    return error;
}

static const char *const activations[] = {"linear", "relu", "gelu", "tanh"};

static void reshaping_keeps_the_function(void **state) {
    (void)state;
    const double rounding = 2e-5;
    const struct {
        const char *from, *to;
        double most[4]; // by activation
    } cases[] = {
        {"[8, 6]", "[17, 7]", {0, 0, 0, 0}},
        {"[8, 6]", "[8, 6, 12]", {0, 0, 0, 0.02}},
        {"[8, 6]", "[8, 6, 6]", {0, 0, 0.05, 0.02}},
        {"[12, 3]", "[12, 24, 3]", {0, 0, 0, 0.02}},  // it fits only in the middle
        {"[12, 12]", "[8, 12, 12]", {0, 0, 0, 0.02}}, // and here only at the start
        {"[6]", "[7, 12, 13, 20]", {0, 0, 0, 0.05}},
        {"[]", "[8]", {0, 0, 0, 0.01}},
        {"[]", "[9, 8, 10]", {0, 0, 0, 0.02}},
        {"[]", "[4]", {0, 0, 0, 0.01}},
        {"[16, 16]", "[14, 14]", {1e-3, 0.25, 0.1, 0.05}},
        {"[16, 16]", "[16]", {0, 0.8, 0.8, 0.4}},
        {"[16]", "[]", {0, 1, 1, 0.4}},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases) * 8; i++) {
        size_t index = i / 8, activation = i % 4;
        recipe plan = {.env = i % 3 ? "CartPole-v1" : "Pendulum-v1",
                       .hiddens = cases[index].from,
                       .activation = activations[activation],
                       .shared = i / 4 % 2,
                       .config = "{\"lr\": 0.003}"};
        lope_snapshot donor = finish(create(plan), 2);
        double error = error_of_reshaping(&donor, plan, cases[index].to);
        if (!(error <= cases[index].most[activation] + rounding))
            fail_msg("%s to %s with %s: %g", plan.hiddens, cases[index].to, plan.activation, error);
        lope_snapshot_release(&donor);
    }
}

static void shrinking_drops_the_units_that_do_nothing(void **state) {
    (void)state;
    recipe plan = {.hiddens = "[6]", .activation = "tanh", .shared = true};
    lope_snapshot donor = finish(create(plan), 2);
    // Nothing reads unit 0, and unit 3 is a constant with large weights after it.
    float *incoming = tensor_of(&donor, "default_policy/model/shared.0.weight")->data;
    float *policy = tensor_of(&donor, "default_policy/model/policy_head.weight")->data;
    float *value = tensor_of(&donor, "default_policy/model/value_head.weight")->data;
    policy[0] = policy[6] = value[0] = 0;
    memset(incoming + 3 * 4, 0, 4 * sizeof *incoming);
    ((float *)tensor_of(&donor, "default_policy/model/shared.0.bias")->data)[3] = 0.5f;
    policy[3] = 0.1f;
    value[3] = 5;
    assert_near(error_of_reshaping(&donor, plan, "[4]"), 0, 1e-5);
    assert_true(error_of_reshaping(&donor, plan, "[3]") > 1e-2);
    lope_snapshot_release(&donor);
}

static void shrinking_undoes_growing(void **state) {
    (void)state;
    recipe small = {.hiddens = "[8, 6]", .activation = "relu"}, large = small;
    large.hiddens = "[12, 10, 10]";
    lope_snapshot donor = finish(create(small), 2), grown = clone_of(large, &donor, &donor, 0);
    assert_near(error_of_reshaping(&grown, large, small.hiddens), 0, 1e-5);
    lope_snapshot_release(&donor);
    lope_snapshot_release(&grown);
}

static void new_units_learn_and_the_optimiser_restarts(void **state) {
    (void)state;
    recipe plan = {.env = "Pendulum-v1", .hiddens = "[4]"};
    lope_snapshot donor = finish(create(plan), 2);
    plan.hiddens = "[6, 7]";
    lope_snapshot before = clone_of(plan, &donor, &donor, 0);
    lope_snapshot after = clone_of(plan, &donor, &donor, 1);
    assert_true(are_same(&donor, &before, "default_policy/model/log_std"));
    assert_true(are_same(&donor, &before, "default_policy/kl_coeff"));
    for (size_t i = 0; i < before.count; i++) {
        const lope_tensor *tensor = &before.tensors[i];
        const float *was = tensor->data, *is = tensor_of(&after, tensor->name)->data;
        if (lope_starts_with(tensor->name, "default_policy/optimizer/"))
            for (size_t byte = 0; byte < bytes_of(tensor); byte++)
                assert_int_equal(((const char *)tensor->data)[byte], 0);
        if (lope_starts_with(tensor->name, "default_policy/model/"))
            for (size_t j = 0; j < lope_shape_elements(tensor->shape); j++)
                if (was[j] == is[j])
                    fail_msg("element %zu of %s did not move", j, tensor->name);
    }
    const float *rows = tensor_of(&before, "default_policy/model/policy.0.weight")->data;
    assert_true(rows[4 * 3] != rows[5 * 3]);
    lope_snapshot_release(&donor);
    lope_snapshot_release(&before);
    lope_snapshot_release(&after);
}

static void assert_targets_and_optimisers_are_new(const lope_snapshot *clone, int least_targets) {
    static const char *const pairs[][2] = {{"/target/", "/model/"},
                                           {"/critic_target/", "/critic/"}};
    int targets = 0;
    for (const lope_tensor *one = clone->tensors; one < clone->tensors + clone->count; one++) {
        if (strstr(one->name, "/optimizer/") || strstr(one->name, "/critic_optimizer/"))
            for (size_t byte = 0; byte < bytes_of(one); byte++)
                assert_int_equal(((const char *)one->data)[byte], 0);
        for (size_t i = 0; i < LOPE_COUNT(pairs); i++) {
            const char *at = strstr(one->name, pairs[i][0]);
            if (!at)
                continue;
            char name[128];
            lope_format(name, sizeof name, "default_policy%s%s", pairs[i][1],
                        at + strlen(pairs[i][0]));
            assert_memory_equal(one->data, tensor_of(clone, name)->data, bytes_of(one));
            targets++;
        }
    }
    assert_true(targets >= least_targets);
}

static void every_algorithms_networks_are_reshaped(void **state) {
    (void)state;
#define REPLAY "{\"learning_starts\": 0, \"buffer_size\": 512, \"training_intensity\": 8"
    const struct {
        const char *run, *env, *config;
        const char *networks[3][2]; // hidden layers and head
    } cases[] = {
        {"APPO",
         "Pendulum-v1",
         "{}",
         {{"model/policy", "model/policy"}, {"model/value", "model/value"}}},
        {"DQN",
         NULL,
         REPLAY "}",
         {{"model/shared", "model/policy"}, {"model/shared", "model/value"}}},
        {"DQN", NULL, REPLAY ", \"dueling\": false}", {{"model/shared", "model/policy"}}},
        {"SAC",
         NULL,
         REPLAY "}",
         {{"model/policy", "model/policy"},
          {"critic/q1", "critic/q1"},
          {"critic/q2", "critic/q2"}}},
        {"TD3",
         "Pendulum-v1",
         REPLAY "}",
         {{"model/policy", "model/policy"},
          {"critic/q1", "critic/q1"},
          {"critic/q2", "critic/q2"}}},
        {"DDPG", "Pendulum-v1", REPLAY "}", {{"critic/q1", "critic/q1"}}},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        recipe plan = {cases[i].env, "[6]", "relu", .config = cases[i].config, .run = cases[i].run};
        lope_snapshot donor = finish(create(plan), 1);
        plan.hiddens = "[9, 10]";
        lope_snapshot grown = clone_of(plan, &donor, &donor, 0);
        lope_snapshot trained = clone_of(plan, &donor, &donor, 1);
        for (int j = 0; j < 3 && cases[i].networks[j][0]; j++) {
            const char *const *names = cases[i].networks[j];
            const double input[4] = {0.3, -0.7, 1.1, 0.5};
            double before = forward(&donor, plan, names[0], names[1], input);
            assert_near(forward(&grown, plan, names[0], names[1], input), before, 1e-6);
            assert_true(forward(&trained, plan, names[0], names[1], input) != before);
        }
        assert_targets_and_optimisers_are_new(&grown, 6);
        if (strcmp(plan.run, "SAC") == 0)
            assert_true(are_same(&donor, &grown, "default_policy/alpha"));
        plan.hiddens = "[5]";
        lope_snapshot shrunk = clone_of(plan, &trained, &trained, 0);
        assert_targets_and_optimisers_are_new(&shrunk, 4);
        lope_snapshot *all[] = {&donor, &grown, &trained, &shrunk};
        for (size_t j = 0; j < LOPE_COUNT(all); j++)
            lope_snapshot_release(all[j]);
    }
}

static void a_clone_has_the_donors_state_and_its_own_progress(void **state) {
    (void)state;
    recipe plan = {.hiddens = "[8]", .config = "{\"observation_filter\": \"MeanStdFilter\"}"};
    lope_snapshot donor = finish(create(plan), 5);
    plan.seed = 1;
    lope_snapshot own = finish(create(plan), 2), clone = clone_of(plan, &donor, &own, 0);
    const char *const taken[] = {"default_policy/", "episodes/", "envs/"};
    for (size_t i = 0; i < LOPE_COUNT(taken); i++)
        assert_true(are_same(&clone, &donor, taken[i]) && !are_same(&clone, &own, taken[i]));
    assert_true(are_same(&clone, &own, "progress/") && !are_same(&clone, &donor, "progress/"));
    const char *const kept[] = {"progress", "training"};
    for (size_t i = 0; i < LOPE_COUNT(kept); i++)
        assert_true(json_equal(json_object_get(clone.metadata, kept[i]),
                               json_object_get(own.metadata, kept[i])));
    lope_snapshot_release(&donor);
    lope_snapshot_release(&own);
    lope_snapshot_release(&clone);
}

static void mutations_take_effect(void **state) {
    (void)state;
    recipe plan = {.hiddens = "[8]"};
    lope_snapshot donor = finish(create(plan), 3), moving = clone_of(plan, &donor, &donor, 2);
    assert_false(are_same(&moving, &donor, "default_policy/model/"));
    plan.config = "{\"lr\": 0, \"kl_coeff\": 0.75, \"num_envs_per_env_runner\": 4}";
    warnings = 0;
    lope_snapshot start = clone_of(plan, &donor, &donor, 0);
    lope_snapshot frozen = clone_of(plan, &donor, &donor, 2);
    assert_true(are_same(&frozen, &donor, "default_policy/model/"));
    assert_near(*(float *)tensor_of(&start, "default_policy/kl_coeff/value")->data, 0.75, 0);
    assert_int_equal(warnings, 0);

    lope_learner *resumed = create(plan); // which does warn that the episodes start again
    SUCCEEDS(lope_learner_restore(resumed, &donor, &error));
    assert_int_equal(warnings, 1);
    lope_learner_destroy(resumed);
    lope_snapshot_release(&donor);
    lope_snapshot_release(&moving);
    lope_snapshot_release(&start);
    lope_snapshot_release(&frozen);
}

static void another_layout_is_refused(void **state) {
    (void)state;
    lope_snapshot donor = finish(create((recipe){.hiddens = "[8]"}), 1);
    const struct {
        recipe plan;
        const char *named;
    } cases[] = {
        {{.hiddens = "[9]", .shared = true}, "only model.fcnet_hiddens may differ"},
        {{.hiddens = "[9]", .env = "Pendulum-v1"}, "observation space"},
        {{.hiddens = "[9]", .config = "{\"observation_filter\": \"NoFilter\"}"}, "filter"},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        lope_learner *learner = create(cases[i].plan);
        lope_error error;
        assert_int_equal(lope_learner_inherit(learner, &donor, &donor, &error), LOPE_INVALID);
        assert_non_null(strstr(error.message, cases[i].named));
        lope_learner_destroy(learner);
    }
    lope_snapshot_release(&donor);
}

static void print_errors(void) {
    const char *const shapes[] = {"[96, 128]", "[64, 64, 128]", "[64, 64, 64]", "[51, 51]", "[64]"};
    for (size_t i = 0; i < LOPE_COUNT(activations); i++) {
        recipe plan = {.hiddens = "[64, 64]",
                       .activation = activations[i],
                       .config = "{\"observation_filter\": \"MeanStdFilter\"}"};
        lope_snapshot donor = finish(create(plan), 200);
        printf("%-7s", activations[i]);
        for (size_t j = 0; j < LOPE_COUNT(shapes); j++)
            printf("  %s: %.1e", shapes[j], error_of_reshaping(&donor, plan, shapes[j]));
        printf("\n");
        lope_snapshot_release(&donor);
    }
}

int main(int count, char **arguments) {
    (void)arguments;
    if (count > 1) {
        print_errors();
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reshaping_keeps_the_function),
        cmocka_unit_test(shrinking_drops_the_units_that_do_nothing),
        cmocka_unit_test(shrinking_undoes_growing),
        cmocka_unit_test(new_units_learn_and_the_optimiser_restarts),
        cmocka_unit_test(every_algorithms_networks_are_reshaped),
        cmocka_unit_test(a_clone_has_the_donors_state_and_its_own_progress),
        cmocka_unit_test(mutations_take_effect),
        cmocka_unit_test(another_layout_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
