// The many ways of writing one experiment, and text that is no experiment.
#include "support.h"

#include "config/show.h"

#include <locale.h>

#define OWN CONFIG "  env_config:\n    "

static const char plain[] = CONFIG "  lr: 0.0001\n  use_kl_loss: true\n  grad_clip: null\n"
                                   "  train_batch_size: 1000000\n"
                                   "  model:\n    fcnet_hiddens: [32, 16]\n";

static void assert_is_plain(const lope_experiment *experiment) {
    const lope_config *config = &experiment->training.config;
    assert_true(config->lr.count == 1 && config->lr.values[0] == 0.0001);
    assert_int_equal(config->train_batch_size, 1000000);
    assert_true(json_equal(experiment->document, LOAD(.text = plain)->document));
}

static void spellings_agree(void **state) {
    (void)state;
    static const char *const texts[] = {
        CONFIG "  lr: 1e-4\n  use_kl_loss: True\n  grad_clip: None\n  train_batch_size: 1e6\n"
               "  model: {fcnet_hiddens: [32, 16,],}\n",
        CONFIG "  lr: .0001\n  use_kl_loss: yes\n  grad_clip:\n  train_batch_size: 1_000_000\n"
               "  model:\n    fcnet_hiddens:\n    - 32.0\n    - +16\n",
        CONFIG "  lr: '1E-4'\n  use_kl_loss: \"true\"\n  grad_clip: .inf\n"
               "  train_batch_size: \"1000000\"\n  model: {fcnet_hiddens: ['32', \"16\"]}\n",
        "\xEF\xBB\xBF---\r\nrun: ppo # comment\r\nenv:\r\n  CartPole-v1\r\nconfig:\r\n"
        "  lr: 1.e-4\r\n  use_kl_loss: TRUE\r\n  grad_clip: ~\r\n  train_batch_size: 1.0e+6\r\n"
        "  model.fcnet_hiddens: [\r\n    32,\r\n    16,\r\n  ]\r\n---\r\n",
        "\xEF\xBB\xBF\t{\n\t\"run\":\"PPO\",\n\t\"env\"\n:\"CartPole\\u002dv1\",\n\t\"config\":{\n"
        "\t\t\"lr\":1e-4,\"use_kl_loss\":true,\"grad_clip\":null,\"train_batch_size\":1e6,\n"
        "\t\t\"model\":{\"fcnet_hiddens\":[32,16]}\n\t}\n}\n\t\n",
        ("{'run': 'PPO', 'env': 'CartPole-v1', 'config': {'lr': 0.0001, 'use_kl_loss': True,\n"
         "\t'grad_clip': None, 'train_batch_size': 1000000, 'model': {'fcnet_hiddens': [32, "
         "16]}}}"),
    };
    for (size_t index = 0; index < LOPE_COUNT(texts); index++)
        assert_is_plain(LOAD(.text = texts[index]));
}

static void utf16_is_read_in_both_byte_orders(void **state) {
    (void)state;
    for (size_t low = 0; low < 2; low++) {
        char wide[2 * sizeof plain] = {0};
        wide[low] = '\xFF';
        wide[1 - low] = '\xFE';
        for (size_t index = 0; plain[index]; index++)
            wide[2 + 2 * index + low] = plain[index];
        assert_is_plain(LOAD(.text = wide, .size = sizeof wide));
    }
}

// With tabs around it and a pair of surrogates, which only the JSON reader takes.
static void utf16_keeps_every_character(void **state) {
    (void)state;
    static const uint16_t text[] =
        u"\uFEFF\t{\"command\": [\"a\"], \"config\": {\"a\": \"é結\U0001F600\\ud83d\\ude00\"}}";
    size_t size = sizeof text - sizeof *text;
    assert_setting(LOAD(.text = (const char *)text, .size = size), "config.a",
                   "\"é結\U0001F600\U0001F600\"");
    assert_contains(REFUSAL(.text = (const char *)text, .size = size + 1), "save it as UTF-8");
    static const uint16_t half[] = {0xFEFF, 'a', ':', '\n', 0xD83D};
    assert_contains(REFUSAL(.text = (const char *)half, .size = sizeof half), "a.yaml:2: this is");
}

static void prose_and_quoted_text_keep_their_typography(void **state) {
    (void)state;
    assert_setting(LOAD(.text = OWN "a: [it\u2019s, 1\u20132, a\u00A0b, 你好\uFF0C世界, "
                                    "'\u201C1\u00A0\u200B'] # \u201Cwhy\u201D\n"),
                   "config.env_config.a",
                   "[\"it\u2019s\", \"1\u20132\", \"a\u00A0b\", \"你好\uFF0C世界\", "
                   "\"\u201C1\u00A0\u200B\"]");
}

// ctest points LOCPATH at the locale that the build generates.
static void a_decimal_comma_locale_changes_nothing(void **state) {
    (void)state;
    assert_non_null(setlocale(LC_ALL, "de_DE.UTF-8"));
    assert_string_equal(localeconv()->decimal_point, ",");
    const lope_experiment *experiment = LOAD(.text = plain);
    assert_is_plain(experiment);
    assert_is_plain(RESUME(experiment, .config = "{\"lr\": 0.0001}"));
    assert_contains(REFUSAL(.text = HEAD, .config = "{\"gamma\": 1.1}"), "is 1.1, but");
    assert_string_equal(LOAD(.text = CONFIG "  num_gpus: 0.5")->training.config.hardware.asked_by,
                        "num_gpus: 0.5");
    assert_non_null(setlocale(LC_ALL, "C"));
}

static void free_values_keep_their_types(void **state) {
    (void)state;
    assert_setting(LOAD(.text = CONFIG "  env_config: {a: 1_0, b: '10', c: no, d: none, e: None, "
                                       "f: 1e3, g: 007, h: 1.2.3, 4: [é], i: _1, j: 1e999}"),
                   "config.env_config",
                   "{\"a\": 10, \"b\": \"10\", \"c\": \"no\", \"d\": \"none\", \"e\": null, "
                   "\"f\": 1000.0, \"g\": \"007\", \"h\": \"1.2.3\", \"4\": [\"é\"], "
                   "\"i\": \"_1\", \"j\": \"1e999\"}");
    assert_setting(LOAD(.text = HEAD, .config = "{\"env_config\": {\"a\": \"\\ud83d\\ude00\"}}"),
                   "config.env_config.a", "\"\xF0\x9F\x98\x80\"");
}

static void anchors_and_merge_keys(void **state) {
    (void)state;
    const char *text = CONFIG "  env_config:\n"
                              "    a: &a {gamma: 0.5, lambda: 0.25}\n"
                              "    b: &b {gamma: 0.75, num_epochs: &n 3}\n"
                              "    c: *a\n"
                              "  lambda: 0.125\n"
                              "  <<: [*a, *b]\n"
                              "  evaluation_duration: *n\n";
    const lope_experiment *experiment = LOAD(.text = text, SETTINGS("config.env_config.a.gamma=1"));
    const lope_config *config = &experiment->training.config;
    assert_true(config->gamma == 0.5 && config->lambda == 0.125);
    assert_true(config->num_epochs == 3 && config->evaluation_duration == 3);
    assert_setting(experiment, "config.env_config.a.gamma", "1");
    assert_setting(experiment, "config.env_config.c.gamma", "0.5");
    assert_contains(REFUSAL(.text = CONFIG "  env_config: &a\n    gamma: 2\n  <<: *a\n"),
                    "a.yaml:5: config.gamma is 2");
}

static void json_keys_know_their_lines(void **state) {
    (void)state;
    const char *text = "{\"run\": \"PPO\", \"env\": \"a:\\\"b\\\\\",\n"
                       " \"config\": {\"env_config\": {\"x\": [{\"y\": 1},\n"
                       "   {\"z:\": [[{\"w\": \":\"}]]}]},\n"
                       "  \"gamma\"\n"
                       "  : 1.5}}";
    assert_string_equal(REFUSAL(.file = "a.json", .text = text),
                        "a.json:4: config.gamma is 1.5, but must be a number from 0 to 1");
}

static void broken_text_is_explained(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "a.yaml: the file is empty"},
        {"# nothing\n---\n", "a.yaml: the file is empty"},
        {"\n- run\n", "a.yaml:2: the experiment is [\"run\"], but must be a mapping"},
        {HEAD "run: PPO\n", "a.yaml:3: run is given twice: here and on line 1"},
        {"{\"seed\": 1,\n\"seed\": 2}", "a.yaml:2: seed is given twice: here and on line 1"},
        {HEAD "---\n" HEAD, "a.yaml:3: a second document starts here"},
        {CONFIG "  lr: !!float 1e-4\n", "a.yaml:4: tags are not supported"},
        {HEAD "config: !python/object {}\n", "a.yaml:3: tags are not supported"},
        {HEAD "stop: !set []\n", "a.yaml:3: tags are not supported"},
        {HEAD "seed: *s\n", "a.yaml:3: *s refers to no finished &s"},
        {HEAD "config: &c {env_config: *c}\n", "a.yaml:3: *c refers to no finished &c"},
        {CONFIG "  <<: 3\n", "a.yaml:4: << is 3, but must be a mapping"},
        {HEAD "[a]: 1\n", "a.yaml:3: a key must be a word"},
        {HEAD "name: \"a\\0b\"\n", "a.yaml:3: text may not hold a NUL"},
        {HEAD "# caf\xE9 noir\n", "a.yaml:3: this is not plain UTF-8 text"},
        {CONFIG "\tlr: 1\n", "a.yaml:4: YAML is indented with spaces"},
        {"```yaml\n" HEAD "```\n", "a.yaml:1: remove this Markdown fence"},
        {"run:\xC2\xA0PPO\nenv: x\n", "a.yaml:1: run:??PPO env has a no-break space"},
        {HEAD "\u00A0\nseed: 1\n", "a.yaml:3: this line has a no-break space"},
        {CONFIG "\xC2\xA0\xC2\xA0lr: 1\n", "a.yaml:4: ????lr has a no-break space"},
        {OWN "a: 1\u00A0# why\n", "a.yaml:5: 1??# why has a no-break space"},
        {OWN "a:\n    \u00A0\u00A0b: 1\n", "a.yaml:6: ????b has a no-break space"},
        {OWN "a: 10\u202F000\n", "has a no-break space"},
        {OWN "a:\n    \u3000b: 1\n", "has a wide or a thin space"},
        {OWN "a: \u201Chuman\u201D\n", "a.yaml:5: \u201Chuman\u201D has a curly quote"},
        {OWN "a: \u2018b: c\u2019\n", "has a curly quote"},
        {"{\n\u201Crun\u201D: \"PPO\"}", "a.yaml:2: \u201Crun\u201D has a curly quote"},
        {OWN "a: \u22121.5\n", "a.yaml:5: \u22121.5 has a typographic dash or minus"},
        {OWN "a: 1e\u20134\n", "has a typographic dash or minus"},
        {OWN "a: [64\uFF0C64]\n", "has a full-width comma or colon"},
        {OWN "size\u200B: 1\n", "has an invisible character"},
        {"{\"run\": \"PPO\", \"env\u200B\": \"e\"}", "has an invisible character"},
        {HEAD "\uFEFFseed: 1\n", "a.yaml:3: this line has an invisible character"},
        {"{\\rtf1\\ansi\n{\\fonttbl}\nrun: PPO\\\n}", "a.yaml:1: this is rich text"},
        {"<!DOCTYPE html>\n<a style=\"b: c: d\">\n", "a.yaml:1: this is a web page"},
        {HEAD "<<<<<<< HEAD\nseed: 1\n", "a.yaml:3: this is a merge conflict"},
        {HEAD "seed:1\nname: a\n", "line 3; a key needs a colon and then a space"},
        {HEAD "restore: \"C:\\Users\"\n", "within double quotes, write each \\ as \\\\"},
        {"{\n// why\n\"run\": \"PPO\"}", "a.yaml:2: a comment must start with #"},
        {"// why\n{\n\"run\": \"PPO\"}", "a.yaml:1: a comment must start with #"},
        {"# a // b\nrun: a: b", "a.yaml:2: not valid YAML or JSON"},
        {HEAD "stop: {a: 1\nseed: 2\n", "flow mapping that starts on line 3"},
        {HEAD "stop: {timesteps_total: 500,000}", "a.yaml:3: 000 has no key; write numbers"},
        {HEAD "config: {gamma: 0,9}", "a.yaml:3: 9 has no key; write numbers"},
        {CONFIG "  gamma: 0,9\n", "is 0,9, but must be a number from 0 to 1; write numbers like"},
        {CONFIG "  model: {fcnet_hiddens: [1,024]}\n", "no commas, spaces or leading zeros"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_contains(REFUSAL(.text = cases[index][0]), cases[index][1]);
}

// A JSON or YAML experiment whose deepest list is `depth` levels down.
static const char *nested(bool is_json, int depth) {
    static char text[16384];
    lope_format(text, sizeof text, "%s",
                is_json ? "{\"run\": \"PPO\", \"env\": \"e\", \"config\": {\"env_config\": {\"a\": "
                        : "{run: PPO, env: e, config: {env_config: {a: ");
    char *end = text + strlen(text);
    size_t lists = (size_t)depth - 3;
    memset(end, '[', lists);
    memset(end + lists, ']', lists);
    memcpy(end + 2 * lists, "}}}", sizeof "}}}");
    return text;
}

static void nesting_is_limited(void **state) {
    (void)state;
    for (int is_json = 0; is_json < 2; is_json++) {
        RESUME(LOAD(.text = nested(is_json, 32)), 0);
        assert_contains(REFUSAL(.text = nested(is_json, 33)), "nested at most 32 deep");
        assert_contains(REFUSAL(.text = nested(is_json, 5000)), "nested at most 32 deep");
    }
    assert_contains(REFUSAL(.text = "a: &a [[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]\n"
                                    "b: [[[[[[[[[[[[[[[[*a]]]]]]]]]]]]]]]]\n"),
                    "a.yaml:2: lists and mappings may be nested at most 32 deep");
}

static void size_is_limited(void **state) {
    (void)state;
    static char text[LOPE_MAX_FILE_BYTES + 1];
    memset(text, '\n', sizeof text);
    memcpy(text, HEAD, sizeof HEAD - 1);
    LOAD(.text = text, .size = sizeof text - 1);
    assert_string_equal(REFUSAL(.text = text, .size = sizeof text),
                        "a.yaml: an experiment may be at most 1.0 MiB long");

    lope_format(text, sizeof text, CONFIG "  env_config:\n    k0: &k0 [x, x, x, x]\n");
    for (int level = 1; level < 20; level++) {
        size_t used = strlen(text);
        lope_format(text + used, 128, "    k%d: &k%d [*k%d, *k%d, *k%d, *k%d]\n", level, level,
                    level - 1, level - 1, level - 1, level - 1);
        if (level == 7) // within the limit on aliases, but too long once written out
            assert_contains(REFUSAL(.text = text), "as indented JSON, but may take at most 1.0");
    }
    assert_contains(REFUSAL(.text = text), "aliases may repeat at most 1.0 MiB of text");
}

static void every_cut_of_a_file_loads_or_is_refused(void **state) {
    (void)state;
    static const char *const texts[] = {plain,
                                        "{\"run\": \"PPO\", \"env\": \"\\\"\", \"stop\": {}}"};
    for (size_t index = 0; index < LOPE_COUNT(texts); index++) {
        for (size_t size = 0; size < strlen(texts[index]); size++) {
            lope_experiment experiment;
            lope_error error;
            lope_sources sources = {.file = "cut", .text = texts[index], .size = size};
            if (lope_experiment_load(&sources, NULL, &experiment, &error) != LOPE_OK)
                assert_true(error.status == LOPE_INVALID && strncmp(error.message, "cut:", 4) == 0);
            lope_experiment_release(&experiment);
        }
    }
}

static void json_text_is_short_and_exact(void **state) {
    (void)state;
    json_t *value = json_pack("[f{sf}]", 0.99, "a", 1e-5);
    assert_string_equal(lope_show_value(value).text, "[0.99, {\"a\": 1e-5}]");
    json_array_append_new(value, json_real(0.1 + 0.2));
    char *text = lope_json_text(value, 0);
    json_t *again = json_loads(text, 0, NULL);
    assert_true(json_equal(value, again));
    free(text);
    json_decref(value);
    json_decref(again);
}

static void shown_text_is_one_short_line(void **state) {
    (void)state;
    assert_string_equal(lope_show_text("a\033[2J\né\xC2\x9B").text, "a?[2J?é??");
    char accents[401] = "x";
    for (size_t at = 1; at < 399; at += 2)
        lope_format(accents + at, 3, "é");
    lope_shown shown = lope_show_text(accents);
    assert_string_equal(shown.text + strlen(shown.text) - strlen("é..."), "é...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(spellings_agree),
        TEST(utf16_is_read_in_both_byte_orders),
        TEST(utf16_keeps_every_character),
        TEST(prose_and_quoted_text_keep_their_typography),
        TEST(a_decimal_comma_locale_changes_nothing),
        TEST(free_values_keep_their_types),
        TEST(anchors_and_merge_keys),
        TEST(json_keys_know_their_lines),
        TEST(broken_text_is_explained),
        TEST(nesting_is_limited),
        TEST(size_is_limited),
        TEST(every_cut_of_a_file_loads_or_is_refused),
        TEST(json_text_is_short_and_exact),
        TEST(shown_text_is_one_short_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
