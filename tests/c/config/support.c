#include "support.h"

#include "config/draft.h"

static lope_experiment loaded[256];
static size_t loaded_count;
static char heard[2048], noted[2048];

static void hear(void *context, lope_level level, const char *message) {
    (void)context;
    char *kept = level == LOPE_WARNING ? heard : noted;
    size_t used = strlen(kept);
    lope_format(kept + used, sizeof heard - used, "%s\n", message);
}

static lope_status attempt(lope_sources sources, lope_experiment *experiment, lope_error *error) {
    if (sources.text && !sources.size)
        sources.size = strlen(sources.text);
    if (!sources.file)
        sources.file = "a.yaml";
    // An exact copy with no terminator, so that a sanitizer sees any read beyond it.
    char *text = sources.text ? malloc(sources.size + !sources.size) : NULL;
    if (text)
        sources.text = memcpy(text, sources.text, sources.size);
    heard[0] = noted[0] = '\0';
    lope_status status =
        lope_experiment_load(&sources, &(lope_listener){.say = hear}, experiment, error);
    free(text);
    return status;
}

const lope_experiment *load(lope_sources sources) {
    assert_true(loaded_count < LOPE_COUNT(loaded));
    lope_error error;
    if (attempt(sources, &loaded[loaded_count], &error) != LOPE_OK)
        fail_msg("%s", error.message);
    return &loaded[loaded_count++];
}

const lope_experiment *resume(const lope_experiment *stored, lope_sources sources) {
    char *text = lope_json_text(stored->document, JSON_INDENT(2));
    sources.file = "experiment.json";
    sources.text = text;
    sources.stored = true;
    const lope_experiment *experiment = load(sources);
    free(text);
    return experiment;
}

const lope_experiment *trial_of(const lope_experiment *experiment, int number,
                                const char *parameters, const char *device, int threads) {
    assert_true(loaded_count < LOPE_COUNT(loaded));
    json_t *values = json_loads(parameters, 0, NULL);
    assert_non_null(values);
    lope_error error;
    lope_status status = lope_experiment_of_trial(experiment, number, values, device, threads,
                                                  &loaded[loaded_count], &error);
    json_decref(values);
    if (status != LOPE_OK)
        fail_msg("%s", error.message);
    return &loaded[loaded_count++];
}

int release_loaded(void **state) {
    (void)state;
    while (loaded_count > 0)
        lope_experiment_release(&loaded[--loaded_count]);
    return 0;
}

const char *notes(void) {
    return noted;
}

const char *warnings(void) {
    return heard;
}

const char *refusal(lope_sources sources) {
    static lope_error error;
    lope_experiment experiment;
    assert_int_equal(attempt(sources, &experiment, &error), LOPE_INVALID);
    assert_int_equal(error.status, LOPE_INVALID);
    assert_null(experiment.document);
    assert_string_equal(heard, "");
    assert_null(strpbrk(error.message, "\n\r\033"));
    return error.message;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in \"%s\"", part, text);
}

void assert_json(const json_t *found, const char *expected) {
    json_t *wanted = json_loads(expected, JSON_DECODE_ANY, NULL);
    if (!json_equal(found, wanted))
        fail_msg("found %s, not %s", found ? lope_json_text(found, 0) : "nothing", expected);
    json_decref(wanted);
}

void assert_setting(const lope_experiment *experiment, const char *path, const char *expected) {
    assert_json(lope_tree_get(experiment->document, path), expected);
}
