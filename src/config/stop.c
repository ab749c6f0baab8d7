#include "config/draft.h"
#include "config/metric.h"
#include "config/scalar.h"

#include <string.h>

static const char prefix[] = "stop.";

static const char *metric_of(const char *key) {
    return key + strlen(prefix);
}

// A mapping is part of a metric's path, unless it is {below: X} or an attempt at that.
static bool is_branch(json_t *value) {
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member) {
        if (lope_edit_distance(key, "below") <= 1 || lope_is_one_of(key, "above"))
            return false;
    }
    return json_object_size(value) > 0 && !lope_space_keyword(value);
}

static lope_status merge_stop(lope_draft *draft, const lope_given *given, lope_error *error) {
    int index = 0;
    while (index < draft->stop_count &&
           !lope_metric_names_match(metric_of(draft->stops[index].key), metric_of(given->key)))
        index++;
    lope_given *kept = &draft->stops[index];
    if (index == draft->stop_count) {
        if (index == LOPE_MAX_STOPS)
            return lope_given_fail(given, error, "stop may have at most %d metrics",
                                   LOPE_MAX_STOPS);
        draft->stop_count++;
    } else if (kept->layer == given->layer) {
        return lope_refuse_repeat(given, kept, error);
    } else if (json_is_null(given->node.value)) {
        draft->stop_count--;
        memmove(kept, kept + 1, (size_t)(draft->stop_count - index) * sizeof *kept);
        return LOPE_OK;
    }
    *kept = *given;
    return LOPE_OK;
}

static lope_status merge_branch(lope_draft *draft, const lope_given *branch, char separator,
                                lope_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(branch->node.value, key, value) {
        lope_given given = {.node = lope_node_member(branch->node, key), .layer = branch->layer};
        if (!lope_format(given.key, sizeof given.key, "%s%c%s", branch->key, separator, key))
            return lope_given_fail(&given, error, "%s is too long for the name of a metric",
                                   lope_show_text(given.key).text);
        LOPE_TRY(is_branch(value) ? merge_branch(draft, &given, '/', error)
                                  : merge_stop(draft, &given, error));
    }
    return LOPE_OK;
}

lope_status lope_draft_merge_stops(lope_draft *draft, const lope_given *stop, lope_error *error) {
    if (!json_is_object(stop->node.value) && !json_is_null(stop->node.value))
        return lope_refuse_value(
            stop, lope_option_allowed(&(lope_option){.type = LOPE_OPTION_STOP}).text, error);
    if (!stop->layer->amends_stop)
        draft->stop_count = 0;
    return merge_branch(draft, stop, '.', error);
}

static lope_status read_stop(const lope_given *given, lope_experiment *experiment, lope_stop *stop,
                             lope_error *error) {
    const json_t *value = given->node.value;
    stop->below = json_object_size(value) == 1;
    LOPE_TRY(lope_refuse_search(given, error));
    if (!lope_as_number(stop->below ? json_object_get(value, "below") : value, &stop->value))
        return lope_refuse_value(given, "a number, or {below: NUMBER}", error);
    json_t *written = lope_tidy_number(stop->value);
    if (json_object_set_new(json_object_get(experiment->document, "stop"), metric_of(given->key),
                            stop->below ? json_pack("{so}", "below", written) : written))
        return lope_out_of_memory(error);
    LOPE_TRY(lope_note_origin(experiment, given->key, given, error));
    stop->key = json_object_iter_key(json_object_iter_at(experiment->origins, given->key));
    stop->metric = metric_of(stop->key);
    return LOPE_OK;
}

lope_status lope_draft_read_stops(const lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error) {
    for (int index = 0; index < draft->stop_count; index++)
        LOPE_TRY(read_stop(&draft->stops[index], experiment, &experiment->stops[index], error));
    experiment->stop_count = draft->stop_count;
    return LOPE_OK;
}
