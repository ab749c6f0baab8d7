// Loading experiments with search spaces, tuner settings and commands.
#include "support.h"

#include "config/draft.h"

#include <math.h>

#define PBT "scheduler:\n  type: pbt\n"
#define MUTATIONS HEAD PBT "  hyperparam_mutations:\n" // ends with line 5
#define COMMAND "command: [python3, train.py]\n"

static const lope_experiment *load_twice(const char *text) {
    const lope_experiment *first = LOAD(.text = text), *again = RESUME(first, 0);
    assert_true(json_equal(first->document, again->document));
    assert_true(json_equal(first->tuning.space.tree, again->tuning.space.tree));
    assert_true(json_equal(first->training.document, again->training.document));
    const json_t *mutations = first->tuning.scheduler.mutations;
    assert_true(!mutations || json_equal(mutations, again->tuning.scheduler.mutations));
    return first;
}

static void assert_refusals(const char *const (*cases)[3], size_t count) {
    for (size_t index = 0; index < count; index++) {
        const char *message = REFUSAL(.text = cases[index][0]);
        assert_contains(message, cases[index][1]);
        assert_contains(message, cases[index][2]);
    }
}

static void a_single_run_is_not_tuned(void **state) {
    (void)state;
    const lope_tuning *tuning = &LOAD(.text = HEAD)->tuning;
    assert_true(!tuning->is_tuned && tuning->trial_count == 1 && tuning->space.count == 0);
    static const char *const settings[] = {"num_samples=2",
                                           "search=tpe",
                                           "scheduler=median",
                                           "max_concurrent_trials=1",
                                           "max_failures=1",
                                           "report_timeout_s=9",
                                           "resources_per_trial.cpu=1",
                                           "resources_per_trial.gpu=0",
                                           "seed={choice: [1]}"};
    for (size_t index = 0; index < LOPE_COUNT(settings); index++)
        assert_true(LOAD(.text = HEAD, SETTINGS(settings[index]))->tuning.is_tuned);
}

static void spaces_stay_in_place(void **state) {
    (void)state;
    const lope_experiment *experiment = load_twice(
        "run: PPO\nenv: {grid_search: [a, b]}\nseed: {randint: [0, 9]}\nnum_samples: 4\nconfig:\n"
        "  num_sgd_iter: {grid_search: [1, 2, 3]}\n  lr: [[0, {loguniform: [1e-4, 1e-2]}], [9, "
        "0]]\n"
        "  env_config: {fixed: 1, deep: {x: {uniform: [0, 1]}}}\n"
        "  model: {fcnet_hiddens: {repeat: {count: {randint: [1, 3]}, of: {quniform: [16, 64, "
        "16]}}}}");
    const lope_tuning *tuning = &experiment->tuning;
    assert_true(tuning->is_tuned && tuning->trial_count == 24 && tuning->space.count == 8);
    assert_setting(experiment, "config.num_epochs", "{\"grid_search\": [1, 2, 3]}");
    assert_json(lope_tree_get(tuning->space.tree, "config.env_config"),
                "{\"deep\": {\"x\": {\"uniform\": [0, 1]}}}");
    assert_false(lope_holds_space(experiment->training.document));
    assert_true(experiment->training.config.lr.count == 2 && experiment->training.env);
}

static void a_later_source_replaces_a_space_whole(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text =
                 CONFIG "  lr: {uniform: [2, 1]}\n  gamma: 0.5\n  model: {free_log_std: false}\n"
                        "  env_config: {a: {uniform: [0, 1]}, b: {choice: [1]}, c: {d: 1}}",
             .config =
                 "{env_config: {a: {choice: [5]}, b: {k: 1}, c: {randint: [0, 2]}}, lr: 0.25}",
             SETTINGS("config.gamma={uniform: [0.5, 1]}", "config.model={choice: [{}]}"));
    assert_json(experiment->tuning.space.tree,
                "{\"config\": {\"gamma\": {\"uniform\": [0.5, 1]}, \"model\": {\"choice\": [{}]},"
                "\"env_config\": {\"a\": {\"choice\": [5]}, \"c\": {\"randint\": [0, 2]}}}}");
    assert_setting(experiment, "config.env_config.b", "{\"k\": 1}");
    assert_contains(REFUSAL(.text = CONFIG "  model: {choice: [{}]}",
                            SETTINGS("config.model.free_log_std=true")),
                    "config.model is a search space as a whole");
}

static void a_bad_space_is_blamed_where_it_was_written(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {CONFIG "  lr: {loguniform: [0, 1]}", "a.yaml:4: config.lr is {\"loguniform\": [0, 1]}",
         "above 0"},
        {CONFIG "  lambda_: {uniform: [0.5, 1.5]}", "a.yaml:4: config.lambda_ is",
         "can give 1.5, but must be a number from 0 to 1"},
        {CONFIG "  num_epochs: {uniform: [1, 9]}", "can give 1.5", "tune integers with randint"},
        {CONFIG "  num_epochs: {quniform: [1, 9, 0.5]}", "can give 1.5", "a whole step"},
        {CONFIG "  num_epochs: {randint: [0, 9]}", "can give 0", "an integer from 1"},
        {CONFIG "  batch_mode: {choice: [truncate_episodes, whole]}", "can give \"whole\"",
         "complete_episodes"},
        {CONFIG "  gamma: {choice: [0.5, {choice: [0.9, {uniform: [0, 2]}]}]}", "can give 2",
         "0 to 1"},
        {CONFIG "  model:\n    fcnet_hiddens: [8, {randint: [0, 9]}]",
         "a.yaml:5: ", "can give [8, 0]"},
        {CONFIG "  model: {fcnet_hiddens: {repeat: {count: {randint: [1, 300]}, of: 8}}}",
         "a.yaml:4: ", "up to 256"},
        {CONFIG "  model: {fcnet_hiddens: {repeat: {count: 2, of: 0}}}",
         "a.yaml:4: ", "can give [0, 0]"},
        {CONFIG "  model:\n    choice:\n    - {}\n    - {fcnet_hidden: [1]}",
         "a.yaml:7: ", "nearest known one is config.model.fcnet_hiddens"},
        {CONFIG "  model: {choice: [{log_std_init: 99}]}", "config.model.log_std_init is 99",
         "-20 to 20"},
        {CONFIG "  model: {uniform: [0, 1]}", "config.model is", "a mapping"},
        {CONFIG "  env_config:\n    a: 1\n    b: {c: {randint: [2, 1]}}",
         "a.yaml:6: config.env_config.b.c is", "reversed"},
        {CONFIG "  env_config: {choice: [{}, 3]}", "can give 3", "a mapping"},
        {CONFIG "  lr: {uniform: 0.1}", "a.yaml:4: config.lr is", "a search space is one of"},
        {CONFIG "  lr: {log_uniform: [1, 2]}", "a.yaml:4: config.lr is",
         "{loguniform: [low, high]}"},
        {CONFIG "  lr: {eval: 'open(1)'}", "a.yaml:4: config.lr is", "never runs a value as code"},
        {CONFIG "  threads: {choice: [1, 2]}", "a.yaml:4: config.threads holds",
         "none about hardware"},
        {HEAD "config: {grid_search: [{}]}", "a.yaml:3: config holds", "options under config"},
        {HEAD "num_samples: {choice: [1]}", "a.yaml:3: num_samples holds", "give one value"},
        {HEAD "stop: {loss: {uniform: [0, 1]}}", "a.yaml:3: stop.loss holds", "give one value"},
        {"env: e\nrun: {grid_search: [PPO]}", "a.yaml:2: run holds", "give one value"},
        {CONFIG "  gamma: {grid_search: [0, 1]}\nnum_samples: 500001",
         "a.yaml:5: num_samples is 500001", "makes 1000002 trials"},
        {CONFIG "  train_batch_size: {choice: [32, 64]}\n  minibatch_size: 128",
         "a.yaml:5: config.minibatch_size is 128", "none can run"},
    };
    assert_refusals(cases, LOPE_COUNT(cases));
    assert_contains(REFUSAL(.text = CONFIG "  env_config: {a: {uniform: [1, 0]}}",
                            SETTINGS("config.env_config.b=1")),
                    "a.yaml:4: config.env_config.a is");
}

static void settings_reach_their_fields(void **state) {
    (void)state;
    const lope_tuning *tuning =
        &load_twice(
             HEAD "search: {type: tpe, n_startup_trials: 2, n_ei_candidates: "
                  "3}\nmax_concurrent_trials: 4\n"
                  "max_failures: 5\nreport_timeout_s: 6\nresources_per_trial: {cpu: 7, gpu: 0.5}\n"
                  "scheduler: {type: asha, time_attr: t, grace_period: 8, max_t: 90, "
                  "reduction_factor: 2.5, brackets: 2}")
             ->tuning;
    assert_true(tuning->search.kind == LOPE_SEARCH_TPE && tuning->search.n_startup_trials == 2);
    assert_true(tuning->search.n_ei_candidates == 3 && tuning->max_concurrent_trials == 4);
    assert_true(tuning->max_failures == 5 && tuning->report_timeout_s == 6);
    assert_true(tuning->cpu == 7 && tuning->gpu == 0.5);
    const lope_scheduler_config *s = &tuning->scheduler;
    assert_true(s->kind == LOPE_SCHEDULER_ASHA && s->grace_period == 8 && s->max_t == 90);
    assert_true(s->reduction_factor == 2.5 && s->brackets == 2 && !strcmp(s->time_attr, "t"));

    s = &load_twice(MUTATIONS
                    "    lr: [0]\n  perturbation_interval: 2\n  burn_in_period: 3\n  synch: yes\n"
                    "  quantile_fraction: 0.5\n  resample_probability: 1\n  perturbation_factors: "
                    "[2, 0.25]")
             ->tuning.scheduler;
    assert_true(s->kind == LOPE_SCHEDULER_PBT && s->perturbation_interval == 2 &&
                s->burn_in_period == 3);
    assert_true(s->synch && s->quantile_fraction == 0.5 && s->resample_probability == 1);
    assert_true(s->perturbation_factors[0] == 2 && s->perturbation_factors[1] == 0.25);
}

static void each_scheduler_has_its_defaults(void **state) {
    (void)state;
    const lope_experiment *asha = load_twice(HEAD "scheduler: ASHA\nsearch: tpe");
    assert_setting(
        asha, "scheduler",
        "{\"type\": \"asha\", \"time_attr\": \"training_iteration\", \"grace_period\": 1,"
        "\"max_t\": 100, \"reduction_factor\": 4, \"brackets\": 1}");
    assert_setting(asha, "search",
                   "{\"type\": \"tpe\", \"n_startup_trials\": 10, \"n_ei_candidates\": 24}");
    assert_true(isinf(asha->tuning.report_timeout_s) && asha->tuning.max_concurrent_trials == 0);
    const lope_scheduler_config *median = &load_twice(HEAD "scheduler: median")->tuning.scheduler;
    assert_true(median->grace_period == 4 && median->min_samples_required == 3);
    assert_setting(RESUME(asha, SETTINGS("scheduler=fifo")), "scheduler",
                   "{\"type\": \"fifo\", \"time_attr\": \"training_iteration\"}");
}

static void resources_follow_the_config(void **state) {
    (void)state;
    static const struct {
        const char *config;
        double cpu, gpu;
    } cases[] = {{"{}", 1, 0},
                 {"{threads: 3, device: opencl}", 3, 1},
                 {"{num_gpus: 0.25}", 1, 0.25},
                 {"{num_gpus: 1, num_gpus_per_learner: 0.5}", 1, 0.5},
                 {"{num_gpus: 0.25, device: 'cuda:1'}", 1, 0.25},
                 {"{num_gpus: 0.25, device: cpu}", 1, 0}};
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        const lope_experiment *first =
            LOAD(.text = HEAD "num_samples: 2", .config = cases[index].config);
        const lope_tuning *again = &RESUME(first, 0)->tuning;
        assert_true(first->tuning.cpu == cases[index].cpu && first->tuning.gpu == cases[index].gpu);
        assert_true(again->cpu == cases[index].cpu && again->gpu == cases[index].gpu);
        assert_true(RESUME(first, .device = "cpu")->tuning.gpu == 0);
    }
}

static void bad_settings_are_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {HEAD "executor: slurm", "a.yaml:3: executor is slurm", "local or ray"},
        {HEAD "num_samples: -1", "a.yaml:3: ", "from 1 to 1000000"},
        {HEAD "scheduler: hyperband", "a.yaml:3: scheduler is hyperband",
         "fifo, asha, median or pbt"},
        {HEAD PBT "  grace_period: 2", "a.yaml:5: scheduler.grace_period",
         "of asha and median, but scheduler.type is pbt"},
        {HEAD "search: {n_startup_trials: 2}", "of tpe", "search.type is random"},
        {HEAD "scheduler: {type: asha, grace_period: 200}", "grace_period is 200",
         "max_t, which is 100"},
        {HEAD "scheduler: {type: asha, max_t: 0.5}", "max_t is 0.5", "grace_period, which is 1"},
        {HEAD "scheduler: {type: asha, reduction_factor: 1}", "reduction_factor is 1", "above 1"},
        {HEAD "scheduler: {type: asha, num_samples: 2}", "scheduler.num_samples",
         "belongs at the top"},
        {HEAD "resources_per_trial: {cpu: 0}", "resources_per_trial.cpu is 0", "above 0"},
        {HEAD PBT "  perturbation_factors: [2]", "a.yaml:5: ", "two numbers above 0"},
        {HEAD PBT, "a.yaml:4: ", "nothing to mutate"},
        {CONFIG "  model: {fcnet_activation: {choice: [relu]}}\n" PBT,
         "a.yaml:6: ", "nothing to mutate"},
        {MUTATIONS "    lr: [0]\nsearch: tpe", "a.yaml:7: search is tpe", "random with PBT"},
        {"run: PPO\nenv: {choice: [a]}\n" PBT, "a.yaml:2: env is", "one environment"},
        {MUTATIONS "    lr: [0]\n    gamma: [0.9, 2]",
         "a.yaml:7: scheduler.hyperparam_mutations.gamma", "can give 2"},
        {MUTATIONS "    lr: {uniform: [1, 0]}", "a.yaml:6: scheduler.hyperparam_mutations.lr",
         "reversed"},
        {MUTATIONS "    lr: 0.1", "a.yaml:6: ", "a list of values or a search space"},
        {MUTATIONS "    config: {lr: [1]}", "a.yaml:6: ", "one level too deep"},
        {MUTATIONS "    lr: []", "a.yaml:6: ", "one value or more"},
        {MUTATIONS "    gama: [1]", "a.yaml:6: ", "nearest known one is config.gamma"},
        {MUTATIONS "    model: {fcnet_activation: [relu]}",
         "a.yaml:6: ", "cannot change config.model.fcnet_activation"},
        {MUTATIONS "    threads: [1]", "a.yaml:6: ", "cannot change config.threads"},
        {MUTATIONS "    env_config: {a: {b: [1]}}\nconfig: {env_config: {a: 1}}",
         "env_config.a mutates keys", "has 1 there"},
        {COMMAND "run: PPO", "a.yaml:2: run is PPO", "takes the place of run and env"},
        {"command: python3 train.py", "a.yaml:1: command is", "a list of strings"},
        {"command: []", "a.yaml:1: command is", "a list of strings"},
        {"command: [a, {choice: [b]}]", "a.yaml:1: command holds", "give one value"},
        {COMMAND "num_samples: 2", "metric is missing", "choosing the best trial"},
        {COMMAND "scheduler: asha", "metric is missing", "the scheduler"},
        {COMMAND "search: tpe", "metric is missing", "TPE"},
        {COMMAND "config:\n  a: 1\n  b: [{uniform: [1]}]", "a.yaml:4: config.b[0] is",
         "two numbers"},
    };
    assert_refusals(cases, LOPE_COUNT(cases));
    assert_contains(REFUSAL(.text = COMMAND, .threads = "2"), "--threads: this is for lope's own");
}

static void mutations_are_part_of_the_space(void **state) {
    (void)state;
    const lope_experiment *experiment = load_twice(
        MUTATIONS "    lr: {uniform: [0, 1]}\n    gamma: [0.5, 0.75]\n    num_sgd_iter: "
                  "{grid_search: [1, 2]}\n"
                  "    lambda: null\n    model: {fcnet_hiddens: [[8], [8, 8]]}\n    env_config: "
                  "{a: [1], b: [2]}\n"
                  "config: {gamma: 0.25, num_epochs: {randint: [3, 9]}, env_config: {a: 0, c: 0}}");
    assert_json(experiment->tuning.scheduler.mutations,
                "{\"config\": {\"lr\": {\"uniform\": [0, 1]}, \"gamma\": {\"choice\": [0.5, 0.75]},"
                "\"num_epochs\": {\"choice\": [1, 2]}, \"model\": {\"fcnet_hiddens\": {\"choice\": "
                "[[8], [8, 8]]}},"
                "\"env_config\": {\"a\": {\"choice\": [1]}, \"b\": {\"choice\": [2]}}}}");
    assert_json(experiment->tuning.space.tree,
                "{\"config\": {\"lr\": {\"uniform\": [0, 1]}, \"gamma\": {\"choice\": [0.25]},"
                "\"num_epochs\": {\"randint\": [3, 9]}, \"model\": {\"fcnet_hiddens\": "
                "{\"choice\": [[8], [8, 8]]}},"
                "\"env_config\": {\"a\": {\"choice\": [0]}, \"b\": {\"choice\": [2]}}}}");
    assert_setting(experiment, "config.gamma", "0.25");
    assert_true(experiment->tuning.scheduler.perturbation_interval == 4);
}

static void without_mutations_pbt_mutates_what_it_may(void **state) {
    (void)state;
    const lope_experiment *experiment = load_twice(
        CONFIG "  lr: {grid_search: [0, 1]}\n  observation_filter: {choice: [NoFilter]}\n"
               "  env_config: {a: {uniform: [0, 1]}, b: 1}\nseed: {choice: [1]}\n" PBT);
    assert_json(experiment->tuning.scheduler.mutations,
                "{\"config\": {\"lr\": {\"choice\": [0, 1]}, \"env_config\": {\"a\": {\"uniform\": "
                "[0, 1]}}}}");
    assert_json(load_twice(COMMAND "metric: m\nconfig: {a: {choice: [1]}, b: 2}\n" PBT)
                    ->tuning.scheduler.mutations,
                "{\"config\": {\"a\": {\"choice\": [1]}}}");
}

static void a_command_has_a_config_of_its_own(void **state) {
    (void)state;
    const lope_experiment *experiment =
        load_twice("sweep:\n  command: [./fit, --rate, 0.10, '', $(ls)]\n  config: {env: 1, gamma: "
                   "7, a.b: [x]}");
    assert_json(experiment->tuning.command, "[\"./fit\", \"--rate\", \"0.10\", \"\", \"$(ls)\"]");
    assert_json(experiment->training.options, "{\"env\": 1, \"gamma\": 7, \"a.b\": [\"x\"]}");
    assert_true(experiment->tuning.is_tuned && !experiment->metric && experiment->stop_count == 0);
    assert_true(!experiment->training.run && !experiment->training.env &&
                experiment->tuning.cpu == 1);
    assert_json(load_twice(COMMAND "metric: m\n" PBT "  hyperparam_mutations: {a.b: {c: [1]}}")
                    ->training.options,
                "{\"a.b\": {\"c\": 1}}");
}

static void maximising_a_loss_draws_a_warning(void **state) {
    (void)state;
    const lope_experiment *unsure = LOAD(.text = COMMAND "metric: valid/mean_loss");
    assert_contains(warnings(), "a.yaml:2: the metric valid/mean_loss is being maximised");
    RESUME(unsure, 0);
    assert_string_equal(warnings(), "");
    LOAD(.text = COMMAND "metric: loss\nmode: max");
    assert_string_equal(warnings(), "");
    LOAD(.text = COMMAND "metric: glossiness");
    assert_string_equal(warnings(), "");
}

static void a_population_of_one_draws_a_warning(void **state) {
    (void)state;
    LOAD(.text = MUTATIONS "    lr: [0, 1]");
    assert_contains(warnings(), "a.yaml:4: scheduler.type has no effect. PBT needs two trials");
}

static void changes_treat_a_space_as_one_value(void **state) {
    (void)state;
    const lope_experiment *single = LOAD(.text = CONFIG "  gamma: 0.5");
    const lope_experiment *tuned =
        RESUME(single, SETTINGS("num_samples=3", "config.gamma={choice: [0]}"));
    json_t *changes = lope_experiment_changes(single, tuned);
    assert_json(
        changes,
        "[{\"key\": \"config.gamma\", \"from\": \"0.5\", \"to\": \"{\\\"choice\\\": [0]}\"},"
        "{\"key\": \"num_samples\", \"from\": \"1\", \"to\": \"3\"}]");
    json_decref(changes);
    changes = lope_experiment_changes(
        tuned, RESUME(tuned, SETTINGS("config.gamma={uniform: [0, 1]}", "scheduler=asha")));
    assert_json(changes, "[{\"key\": \"scheduler.type\", \"from\": \"fifo\", \"to\": \"asha\"},"
                         "{\"key\": \"config.gamma\", \"from\": \"{\\\"choice\\\": [0]}\", \"to\": "
                         "\"{\\\"uniform\\\": [0, 1]}\"}]");
    json_decref(changes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_single_run_is_not_tuned),
        TEST(spaces_stay_in_place),
        TEST(a_later_source_replaces_a_space_whole),
        TEST(a_bad_space_is_blamed_where_it_was_written),
        TEST(settings_reach_their_fields),
        TEST(each_scheduler_has_its_defaults),
        TEST(resources_follow_the_config),
        TEST(bad_settings_are_refused),
        TEST(mutations_are_part_of_the_space),
        TEST(without_mutations_pbt_mutates_what_it_may),
        TEST(a_command_has_a_config_of_its_own),
        TEST(maximising_a_loss_draws_a_warning),
        TEST(a_population_of_one_draws_a_warning),
        TEST(changes_treat_a_space_as_one_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
