#include "algo/model.h"
#include "base/signals.h"
#include "cli/amounts.h"
#include "cli/command.h"
#include "cli/handover.h"
#include "cli/untrained.h"
#include "config/listing.h"
#include "config/options.h"
#include "config/scalar.h"
#include "export/film.h"
#include "tune/stored.h"

#include <string.h>

enum {
    DEFAULT_EPISODES = 100,
    MOST_EPISODES = 100000000
};

static lope_status read_request(const lope_arguments *arguments, lope_evaluation_request *request,
                                lope_error *error) {
    int64_t episodes = DEFAULT_EPISODES, seed = 0;
    LOPE_TRY(
        lope_arguments_integer(arguments, LOPE_FLAG_EPISODES, 1, MOST_EPISODES, &episodes, error));
    LOPE_TRY(lope_arguments_integer(arguments, LOPE_FLAG_SEED, 0, INT64_MAX, &seed, error));
    *request = (lope_evaluation_request){(int)episodes, (uint64_t)seed,
                                         arguments->values[LOPE_FLAG_EXPLORE] != NULL};
    return LOPE_OK;
}

static void report_idle_settings(const lope_experiment *experiment, const lope_listener *listener) {
    static const char flag[] = "--set ";
    int algorithm = 0;
    lope_algorithm_find(experiment->training.run, &algorithm, &(lope_error){0});
    const char *key = NULL;
    json_t *origin = NULL;
    json_object_foreach(experiment->origins, key, origin) {
        lope_option option;
        bool matters =
            lope_is_one_of(key, "env config.env_config config.horizon "
                                "config.policy_mapping_fn config.max_agents") ||
            (lope_option_find(algorithm, key, &option) >= 0 && lope_option_is_hardware(&option));
        if (!matters && strncmp(json_string_value(origin), flag, strlen(flag)) == 0)
            lope_say(listener, LOPE_WARNING,
                     "%s has no effect. lope evaluate follows --episodes, --seed and --explore.",
                     json_string_value(origin));
    }
}

// Settings that do not load are left for lope_stored_experiment to report.
static lope_status hand_over(const lope_snapshot *snapshot, lope_sources sources,
                             lope_console *console, lope_error *error) {
    json_t *training = lope_snapshot_get(snapshot, "training");
    sources.file = "the checkpoint";
    sources.json = training;
    sources.stored = true;
    lope_experiment experiment;
    lope_status status = LOPE_OK;
    if (lope_experiment_load(&sources, NULL, &experiment, error) == LOPE_OK) {
        status = lope_hand_over_if_needed(&experiment, NULL, console, error);
        lope_experiment_release(&experiment);
    }
    json_decref(training);
    return status;
}

static bool is_all_converted(const lope_snapshot *snapshot) {
    json_t *graphs = lope_snapshot_get(snapshot, LOPE_GRAPHS_KEY),
           *spaces = lope_snapshot_get(snapshot, "spaces");
    size_t policies = json_object_size(json_object_get(spaces, "policies"));
    bool is_all = json_object_size(graphs) == (policies ? policies : 1);
    json_decref(graphs);
    json_decref(spaces);
    return is_all;
}

static void describe_film(const lope_film *film, lope_console *console) {
    char cut[64] = "";
    if (film->end == LOPE_FILM_TOO_LONG)
        lope_format(cut, sizeof cut, "; a film ends after %d s", LOPE_FILM_SECONDS);
    if (film->end == LOPE_FILM_TOO_LARGE)
        lope_format(cut, sizeof cut, "; a film ends before %d MiB", LOPE_FILM_MEBIBYTES);
    lope_console_tell(console, "wrote %s: %s %s in %s, %dx%d, %s%s", film->path,
                      *cut ? "an episode's first" : "an episode of",
                      lope_show_plural(film->steps, "step").text,
                      lope_show_duration(film->seconds).text, film->width, film->height,
                      lope_format_size((double)film->bytes).text, cut);
}

// The film comes first, so that what is wrong with it shows at once.
static lope_status film_and_score(const char *path, const lope_training *training,
                                  const lope_snapshot *snapshot,
                                  const lope_evaluation_request *request,
                                  const lope_listener *listener, lope_film *film,
                                  lope_evaluation *evaluation, lope_error *error) {
    if (path) {
        LOPE_TRY(lope_film_open(film, path, error));
        LOPE_TRY(lope_film_shoot(film, training, snapshot, request, listener, error));
    }
    LOPE_TRY(lope_evaluate_snapshot(training, snapshot, request, listener, evaluation, error));
    return path ? lope_film_publish(film, error) : LOPE_OK;
}

static lope_status play(const lope_arguments *arguments, lope_console *console,
                        lope_snapshot *snapshot, lope_evaluation *evaluation, lope_error *error) {
    lope_listener listener = lope_console_listener(console);
    lope_evaluation_request request;
    lope_path file;
    LOPE_TRY(read_request(arguments, &request, error));
    LOPE_TRY(lope_stored_load(arguments->operands[0], &listener, snapshot, &file, error));

    lope_sources amendments = lope_arguments_sources(arguments);
    // Nothing here reports the callbacks' metrics, and a converted model needs no module.
    amendments.config = is_all_converted(snapshot)
                            ? "{callbacks: null, model: {custom_model: converted}}"
                            : "{callbacks: null}";
    amendments.seed = NULL; // it seeds the episodes
    LOPE_TRY(hand_over(snapshot, amendments, console, error));
    lope_experiment experiment;
    LOPE_TRY(lope_stored_experiment(snapshot, file.text, &amendments,
                                    arguments->values[LOPE_FLAG_TRUST] != NULL, &listener,
                                    &experiment, error));
    report_idle_settings(&experiment, &listener);
    lope_warn_if_untrained(snapshot, file.text, &listener);
    lope_catch_stop_signals();
    lope_film film = {0};
    lope_status status = film_and_score(arguments->values[LOPE_FLAG_RENDER], &experiment.training,
                                        snapshot, &request, &listener, &film, evaluation, error);
    if (status == LOPE_OK)
        lope_console_tell(console, "%s on %s, from %s", experiment.training.run,
                          experiment.training.env, file.text);
    if (status == LOPE_OK && film.path)
        describe_film(&film, console);
    lope_film_release(&film);
    lope_experiment_release(&experiment);
    return status;
}

static int evaluate(const lope_arguments *arguments, lope_console *console) {
    lope_snapshot snapshot = {0};
    lope_evaluation result;
    lope_error error;
    console->holding = true;
    lope_status status = play(arguments, console, &snapshot, &result, &error);
    lope_snapshot_release(&snapshot);
    if (status != LOPE_OK)
        return lope_report_error(console, &error);
    lope_console_stop_holding(console);
    if (!console->json) {
        lope_print(stdout, "mean return %s over %s, on %s",
                   lope_show_score(result.return_mean).text,
                   lope_show_plural(result.episodes, "episode").text, result.device);
        if (result.episodes > 1)
            lope_print(stdout, "  95%% confidence interval of the mean: %s to %s",
                       lope_show_score(result.return_low).text,
                       lope_show_score(result.return_high).text);
        lope_print(stdout, "  deviation %s, lowest %s, highest %s, mean length %s",
                   lope_show_score(result.return_std).text, lope_show_score(result.return_min).text,
                   lope_show_score(result.return_max).text,
                   lope_show_score(result.length_mean).text);
        for (int i = 0; result.policy_count > 1 && i < result.policy_count; i++)
            lope_print(stdout, "  policy %s: mean return %s", result.policies[i].name,
                       lope_show_score(result.policies[i].return_mean).text);
    }
    return lope_report_output(console, lope_evaluation_json(&result));
}

const lope_command lope_evaluate_command = {
    {"evaluate", "PATH", 1, 1,
     LOPE_TAKES(ENV) | LOPE_TAKES(SET) | LOPE_TAKES(EPISODES) | LOPE_TAKES(SEED) |
         LOPE_TAKES(EXPLORE) | LOPE_TAKES(RENDER) | LOPE_TAKES(THREADS) | LOPE_TAKES(DEVICE) |
         LOPE_TAKES(TRUST)},
    "play episodes with a trained policy",
    "Plays whole episodes with the policy in a checkpoint, whichever device trained it. PATH is a "
    "checkpoint's folder or file, a trial's folder (its latest checkpoint) or an experiment's "
    "(the best trial's best). --render also writes a GIF of one episode, in real time.",
    "lope evaluate results --episodes 1000",
    evaluate};
