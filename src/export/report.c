// Gathers an experiment into the one block of JSON that the page in page/ draws.
#include "export/report.h"

#include "base/clock.h"
#include "config/json.h"
#include "export/report_parts.h"
#include "store/json_text.h"
#include "tune/folder.h"
#include "tune/goal.h"

#include <math.h>
#include <string.h>

#define DATA_MARK "@DATA@"

enum {
    DATA_BYTES = 7000000, // what the curves are thinned to stay within
    TRIAL_WEIGHT = 8,     // a trial's share is by its iterations and this, up to a limit
    HEAVIEST_TRIAL = 2000
};

extern const unsigned char lope_report_page[];

static json_t *text_or_null(const char *text) {
    return text ? json_string_nocheck(text) : json_null();
}

// Adds `before` and then `value`, which it takes over. NULL is a lack of memory.
static void add_part(lope_buffer *data, const char *before, json_t *value) {
    lope_buffer_add_text(data, before);
    lope_buffer_add_json(data, value, LOPE_JSON_RESULT);
    json_decref(value);
}

// Puts a null at a `/` path. False if memory ran out.
static bool put_key(json_t *keys, const char *path) {
    lope_metric part;
    const char *slash = strchr(path, '/');
    if (slash && lope_format(part.path, sizeof part.path, "%.*s", (int)(slash - path), path)) {
        if (!json_object_get(keys, part.path) &&
            json_object_set_new_nocheck(keys, part.path, json_object()) != 0)
            return false;
        if (json_is_object(json_object_get(keys, part.path)))
            return put_key(json_object_get(keys, part.path), slash + 1);
    }
    return json_object_get(keys, path) || json_object_set_new_nocheck(keys, path, json_null()) == 0;
}

// Looks for the experiment's metric among all that have been reported so far.
static lope_status find_score(lope_report *report, lope_error *error) {
    json_t *keys = json_object();
    bool whole = keys != NULL;
    for (size_t i = 0; whole && i < report->history.count; i++)
        whole = put_key(keys, report->history.series[i].name);
    if (whole)
        lope_metric_resolve(keys, report->overview->experiment.metric, &report->score,
                            &(lope_error){0});
    json_decref(keys);
    return whole ? LOPE_OK : lope_out_of_memory(error);
}

static double last_of(const lope_history *history, const char *name) {
    const lope_series *series = lope_history_find(history, name);
    return series ? series->readings[series->count - 1].value : NAN;
}

static double sum_of(const lope_history *history, const char *name) {
    const lope_series *series = lope_history_find(history, name);
    double sum = 0;
    for (size_t i = 0; series && i < series->count; i++)
        sum += series->readings[i].value;
    return sum;
}

// Null for users' own code, whose keys may mean anything.
static json_t *timers_of(const lope_report *report) {
    static const char *const names[][2] = {{"sampling", LOPE_TIMERS "/" LOPE_SAMPLING_TIMER},
                                           {"learning", LOPE_TIMERS "/" LOPE_LEARNING_TIMER},
                                           {"evaluating", LOPE_TIMERS "/" LOPE_EVALUATION_TIMER},
                                           {"saving", LOPE_TIMERS "/" LOPE_CHECKPOINT_TIMER},
                                           {"starting", LOPE_TIMERS "/" LOPE_SETUP_TIMER},
                                           {"iterating", "time_this_iter_s"}};
    if (report->overview->experiment.tuning.user_code)
        return json_null();
    json_t *timers = json_object();
    for (size_t i = 0; i < LOPE_COUNT(names); i++) {
        json_t *sum = lope_json_number(sum_of(&report->history, names[i][1]));
        if (json_object_set_new(timers, names[i][0], sum) != 0) {
            json_decref(timers);
            return NULL;
        }
    }
    return timers;
}

// A tuned trial's score is the one that the tuner ranks it by.
static json_t *describe_trial(const lope_report *report, int number) {
    const lope_overview *overview = report->overview;
    const lope_trial_record *record = &overview->trials.records[number];
    const lope_history *history = &report->history;
    double score =
        overview->experiment.tuning.is_tuned ? record->score : last_of(history, report->score.path);
    json_t *parameters = lope_overview_parameters(overview, (size_t)number);
    return json_pack(
        "{ss ss so si so so sI so so so}", "id", lope_name_trial(number).text, "status",
        lope_trial_state_name(record->state), "error", text_or_null(record->error), "failures",
        record->failures, "parameters", parameters, "score", lope_json_number(score), "iterations",
        (json_int_t)history->iterations, "steps",
        lope_json_number(last_of(history, LOPE_STEPS_METRIC)), "seconds",
        lope_json_number(last_of(history, "time_total_s")), "timers", timers_of(report));
}

static lope_status add_trial(lope_report *report, int number, size_t bytes, lope_error *error) {
    lope_trial_id id = lope_name_trial(number);
    size_t known = report->history.count;
    LOPE_TRY(lope_path_join(&report->folder, report->overview->folder.text, id.text, error));
    LOPE_TRY(lope_history_read(&report->history, report->folder.text, error));
    if (!*report->score.path && report->overview->experiment.metric &&
        report->history.count > known)
        LOPE_TRY(find_score(report, error));
    LOPE_TRY(lope_report_add_flags(report, id.text, error));
    add_part(&report->data, number > 0 ? ",\n[" : "\n[", describe_trial(report, number));
    lope_buffer_add_byte(&report->data, ',');
    lope_report_add_curves(report, bytes);
    lope_buffer_add_byte(&report->data, ']');
    return LOPE_OK;
}

static double weight_of(const lope_trial_record *record) {
    return fmin(fmax((double)record->iterations, 0) + TRIAL_WEIGHT, HEAVIEST_TRIAL);
}

// Each has its share of what those before it have left.
static lope_status add_trials(lope_report *report, lope_error *error) {
    const lope_trial_list *trials = &report->overview->trials;
    double weights = 0;
    for (size_t i = 0; i < trials->count; i++)
        weights += weight_of(&trials->records[i]);
    for (size_t i = 0; i < trials->count; i++) {
        double weight = weight_of(&trials->records[i]);
        double left = fmax(0, DATA_BYTES - (double)report->data.size);
        LOPE_TRY(add_trial(report, (int)i, (size_t)(left * weight / weights), error));
        weights -= weight;
    }
    return LOPE_OK;
}

static json_t *metric_names(const lope_history *history) {
    json_t *names = json_array();
    for (size_t i = 0; i < history->count; i++)
        if (json_array_append_new(names, json_string_nocheck(history->series[i].name)) != 0) {
            json_decref(names);
            return NULL;
        }
    return names;
}

// The page is for passing on, so it has the folder's name and not its path.
static lope_status gather(lope_report *report, const json_t *parameters, lope_error *error) {
    lope_overview *overview = report->overview;
    const lope_experiment *experiment = &overview->experiment;
    lope_buffer *data = &report->data;
    lope_path name;
    const json_t *lineage = NULL;
    json_t *changes = NULL; // the whole experiment's are stored as its first trial's
    LOPE_TRY(lope_path_last_part(&name, overview->folder.text, error));
    LOPE_TRY(lope_overview_lineage(overview, &lineage, error));
    if (overview->database)
        LOPE_TRY(lope_database_changes(overview->database, 0, &changes, error));
    add_part(data, "{\"about\":",
             json_pack("{ss sf so so sI si sO so}", "version", LOPE_VERSION_TEXT, "written",
                       floor(lope_wall_time()), "folder", text_or_null(name.text), "mode",
                       json_string(experiment->mode == LOPE_MINIMIZE ? "min" : "max"), "planned",
                       (json_int_t)experiment->tuning.trial_count, "best", overview->best,
                       "parameters", parameters, "changes", changes ? changes : json_array()));
    add_part(data, ",\n\"experiment\":", json_incref(experiment->document));
    add_part(data, ",\n\"lineage\":", lineage ? json_incref((json_t *)lineage) : json_null());
    lope_buffer_add_text(data, ",\n\"trials\":[");
    LOPE_TRY(add_trials(report, error));
    add_part(data, "],\n\"metrics\":", metric_names(&report->history));
    add_part(data, ",\n\"score\":", text_or_null(*report->score.path ? report->score.path : NULL));
    add_part(data, ",\n\"flags\":", json_incref(report->flags));
    lope_buffer_add_text(data, "}");
    return data->failed ? lope_out_of_memory(error) : LOPE_OK;
}

// A "<" can only be inside a string. With none left, no text can end the script element.
static lope_status write_page(const lope_buffer *data, const char *path, lope_error *error) {
    const char *page = (const char *)lope_report_page, *mark = strstr(page, DATA_MARK);
    const char *rest = data->data, *end = rest + data->size;
    lope_buffer text = {0};
    lope_buffer_add(&text, page, (size_t)(mark - page));
    for (const char *angle; (angle = memchr(rest, '<', (size_t)(end - rest))); rest = angle + 1) {
        lope_buffer_add(&text, rest, (size_t)(angle - rest));
        lope_buffer_add_text(&text, "\\u003c");
    }
    lope_buffer_add(&text, rest, (size_t)(end - rest));
    lope_buffer_add_text(&text, mark + strlen(DATA_MARK));
    lope_status status =
        text.failed ? lope_out_of_memory(error)
                    : lope_replace_file(path, text.data, text.size, LOPE_SURVIVES_KILL, error);
    lope_buffer_release(&text);
    return status;
}

lope_status lope_report_write(lope_overview *overview, const json_t *parameters, const char *path,
                              json_t **flags, lope_error *error) {
    lope_report report = {
        .overview = overview, .flags = json_array(), .action_sizes = json_object()};
    lope_status status = gather(&report, parameters, error);
    if (status == LOPE_OK)
        status = write_page(&report.data, path, error);
    if (status == LOPE_OK)
        *flags = json_incref(report.flags);
    json_decref(report.flags);
    json_decref(report.action_sizes);
    lope_history_release(&report.history);
    lope_buffer_release(&report.data);
    return status;
}
