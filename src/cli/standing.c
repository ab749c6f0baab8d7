#include "cli/standing.h"

#include "base/terminal.h"
#include "cli/console.h"
#include "cli/parameters.h"
#include "cli/table.h"
#include "config/show.h"
#include "tune/folder.h"
#include "tune/plugins.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_ERRORS = 10,
    MOST_UNDRAWN = 1000 // listed in JSON; a time budget may leave a million
};

const char *lope_trust_flag(const lope_experiment *experiment) {
    bool runs_code =
        experiment->tuning.user_code || lope_require_trust(experiment, NULL, &(lope_sources){0},
                                                           false, &(lope_error){0}) != LOPE_OK;
    return runs_code ? " --trust" : "";
}

static lope_remedy python_call(const char *function, const char *path, const char *rest) {
    json_t *text = json_string(path);
    char *quoted = text ? lope_json_text(text, JSON_ENCODE_ANY) : NULL;
    lope_remedy remedy;
    lope_format(remedy.text, sizeof remedy.text, "%s(%s%s", function, quoted ? quoted : "PATH",
                rest);
    free(quoted);
    json_decref(text);
    return remedy;
}

static lope_remedy command_line(const char *command, const char *path,
                                const lope_experiment *experiment) {
    lope_remedy remedy;
    lope_format(remedy.text, sizeof remedy.text, "lope %s %s%s", command,
                lope_quote_path(path).text, lope_trust_flag(experiment));
    return remedy;
}

lope_remedy lope_resume_remedy(const lope_experiment *experiment, const char *folder,
                               bool in_script) {
    return in_script ? python_call("tune.Tuner.restore", folder, ", trainable).fit()")
                     : command_line("resume", folder, experiment);
}

lope_remedy lope_evaluate_remedy(const lope_experiment *experiment, const char *checkpoint,
                                 bool in_script) {
    return in_script ? python_call("lope.Policy.load", checkpoint, ")")
                     : command_line("evaluate", checkpoint, experiment);
}

static void print_failures(FILE *stream, const lope_trial_list *trials) {
    int count = 0;
    for (size_t i = 0; i < trials->count; i++) {
        const lope_trial_record *record = &trials->records[i];
        if (record->state == LOPE_TRIAL_FAILED && count++ < MOST_ERRORS)
            lope_print(stream, "%s failed: %s", lope_name_trial((int)i).text,
                       record->error ? record->error : "-");
    }
    if (count > MOST_ERRORS)
        lope_print(stream, "%s more failed; lope status --json has every error",
                   lope_show_count(count - MOST_ERRORS).text);
}

static lope_status print_values(FILE *stream, const json_t *parameters, const json_t *values,
                                lope_error *error) {
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        const json_t *value = lope_parameter_value(parameter, values);
        char *text = lope_json_text(value ? value : json_null(), JSON_ENCODE_ANY);
        if (!text)
            return lope_out_of_memory(error);
        lope_print(stream, "  %-12s%s: %s", i == 0 ? "tuned" : "",
                   json_string_value(json_object_get(parameter, "path")), text);
        free(text);
    }
    return LOPE_OK;
}

static void print_paths(FILE *stream, const lope_experiment *experiment, const json_t *trial,
                        bool in_script) {
    const char *checkpoint = json_string_value(json_object_get(trial, "best_checkpoint"));
    lope_print(stream, "  config      %s/params.json",
               json_string_value(json_object_get(trial, "dir")));
    if (checkpoint)
        lope_print(stream, "  checkpoint  %s", checkpoint);
    if (checkpoint && !experiment->tuning.user_code)
        lope_print(stream, "  evaluate    %s",
                   lope_evaluate_remedy(experiment, checkpoint, in_script).text);
}

static lope_status print_best(FILE *stream, lope_overview *overview, const json_t *parameters,
                              bool in_script, lope_error *error) {
    const lope_experiment *experiment = &overview->experiment;
    const lope_trial_record *best =
        overview->best < 0 ? NULL : &overview->trials.records[overview->best];
    if (best && best->state == LOPE_TRIAL_FAILED) {
        lope_print(stream, "There is no best trial: every one has failed.");
        return LOPE_OK;
    }
    if (!experiment->metric)
        return LOPE_OK;
    if (!best || isnan(best->score)) {
        lope_print(stream, "There is no best trial: none has a value of %s.", experiment->metric);
        return LOPE_OK;
    }
    json_t *trial = NULL;
    LOPE_TRY(lope_overview_trial(overview, overview->best, &trial, error));
    lope_print(stream, "Best trial: %s, with %s %s after %s", lope_name_trial(overview->best).text,
               experiment->metric, lope_show_metric(best->score).text,
               lope_show_plural((double)best->iterations, "iteration").text);
    lope_status status =
        print_values(stream, parameters, json_object_get(trial, "parameters"), error);
    if (status == LOPE_OK)
        print_paths(stream, experiment, trial, in_script);
    json_decref(trial);
    return status;
}

lope_status lope_print_standing(FILE *stream, lope_overview *overview, int width, int height,
                                bool in_script, lope_error *error) {
    json_t *parameters = lope_list_parameters(&overview->experiment.tuning.space);
    lope_table table = {
        &overview->experiment, &overview->trials, parameters, width, height, false, "\n"};
    lope_buffer text = {0};
    lope_table_draw(&table, &text);
    lope_status status = parameters && !text.failed ? LOPE_OK : lope_out_of_memory(error);
    if (status == LOPE_OK) {
        if (text.size > 0)
            fprintf(stream, "\n%.*s\n", (int)text.size, text.data);
        print_failures(stream, &overview->trials);
        status = print_best(stream, overview, parameters, in_script, error);
    }
    lope_buffer_release(&text);
    json_decref(parameters);
    return status;
}

// Prints `before`, then the value, which it takes over. NULL is a lack of memory.
static lope_status print_part(const char *before, json_t *value, int depth, lope_error *error) {
    lope_status status = lope_print_json_part(before, value, depth, error);
    json_decref(value);
    return status;
}

static json_t *text_or_null(const char *text) {
    return text ? json_string_nocheck(text) : json_null();
}

static json_t *describe_counts(const lope_overview *overview) {
    int64_t counts[LOPE_TRIAL_STATES];
    lope_count_trials(&overview->experiment, &overview->trials, counts);
    json_t *described = json_object();
    for (int state = 0; state < LOPE_TRIAL_STATES; state++)
        if (json_object_set_new(described, lope_trial_state_name((lope_trial_state)state),
                                json_integer(counts[state])) != 0) {
            json_decref(described);
            return NULL;
        }
    return described;
}

int lope_listed_trials(const lope_overview *overview) {
    double drawn = (double)overview->trials.count;
    return (int)fmax(drawn,
                     fmin((double)overview->experiment.tuning.trial_count, drawn + MOST_UNDRAWN));
}

lope_status lope_summarise_standing(lope_overview *overview, json_t **summary, lope_error *error) {
    const lope_experiment *experiment = &overview->experiment;
    const json_t *lineage = NULL;
    lope_trial_id best = lope_name_trial(overview->best);
    LOPE_TRY(lope_overview_lineage(overview, &lineage, error));
    *summary = json_pack("{so so so ss so so sO*}", "run", text_or_null(experiment->training.run),
                         "env", text_or_null(experiment->training.env), "metric",
                         text_or_null(experiment->metric), "mode",
                         experiment->mode == LOPE_MINIMIZE ? "min" : "max", "best",
                         text_or_null(overview->best < 0 ? NULL : best.text), "counts",
                         describe_counts(overview), "lineage", lineage);
    return *summary ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status print_trials(lope_overview *overview, lope_error *error) {
    for (int number = 0; number < lope_listed_trials(overview); number++) {
        json_t *trial = NULL;
        LOPE_TRY(lope_overview_trial(overview, number, &trial, error));
        LOPE_TRY(print_part(number > 0 ? ",\n    " : "\n    ", trial, 2, error));
    }
    return LOPE_OK;
}

static lope_status print_summary(lope_overview *overview, lope_error *error) {
    json_t *summary = NULL;
    lope_status status = lope_summarise_standing(overview, &summary, error);
    for (void *at = json_object_iter(summary); at && status == LOPE_OK;
         at = json_object_iter_next(summary, at)) {
        char before[32];
        lope_format(before, sizeof before, ",\n  \"%s\": ", json_object_iter_key(at));
        status = lope_print_json_part(before, json_object_iter_value(at), 1, error);
    }
    json_decref(summary);
    return status;
}

static lope_status print_members(lope_overview *overview, lope_error *error) {
    LOPE_TRY(print_summary(overview, error));
    fputs(",\n  \"trials\": [", stdout);
    lope_status status = print_trials(overview, error);
    fputs("\n  ]", stdout);
    return status;
}

lope_status lope_print_standing_json(lope_overview *overview, const char *failure,
                                     lope_error *error) {
    LOPE_TRY(print_part("{\n  \"dir\": ", json_string_nocheck(overview->folder.text), 1, error));
    lope_status status = print_members(overview, error);
    if (status != LOPE_OK || failure)
        print_part(",\n  \"error\": ", json_string_nocheck(failure ? failure : error->message), 1,
                   &(lope_error){0});
    puts("\n}");
    return status;
}
