// What a practitioner would look for in a policy's statistics. docs/reports.md has the rules.
#include "export/report_parts.h"

#include "env/spaces.h"
#include "store/shelf.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEARNERS "learners/"

enum {
    STREAK = 3, // rows in a row that are no longer chance
    CRITIC_ROWS = 10
};
static const double least_choice_entropy = 0.05;    // one option has about 99% of the probability
static const double least_number_entropy = -1.5768; // of a normal whose deviation is 0.05
static const double high_kl = 0.1, spike_ratio = 5, ruinous_kl = 1;
static const double least_explained = 0.1;

typedef struct subject {
    lope_report *report;
    const lope_series *series;
    char policy[128];
} subject;

typedef struct finding {
    const lope_reading *at; // NULL if all is well
    double limit;
} finding;

static int compare_values(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static lope_status median_of(const lope_series *series, double *value, lope_error *error) {
    double *values = malloc(series->count * sizeof *values);
    if (!values)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < series->count; i++)
        values[i] = series->readings[i].value;
    qsort(values, series->count, sizeof *values, compare_values);
    *value = values[(series->count - 1) / 2];
    free(values);
    return LOPE_OK;
}

static const lope_reading *highest(const lope_series *series) {
    const lope_reading *found = series->readings;
    for (size_t i = 1; i < series->count; i++)
        found = series->readings[i].value > found->value ? &series->readings[i] : found;
    return found;
}

// How many numbers are in the policy's action, by the latest checkpoint. -1 if none can be read.
static json_int_t stored_action_size(const subject *self) {
    lope_error unused;
    lope_shelf *shelf = NULL;
    lope_snapshot snapshot = {0};
    lope_path path;
    if (lope_shelf_open(self->report->folder.text, NULL, NULL, &shelf, &unused) == LOPE_OK &&
        lope_shelf_latest(shelf) &&
        lope_shelf_path(shelf, lope_shelf_latest(shelf), &path, &unused) == LOPE_OK &&
        lope_path_join(&path, path.text, LOPE_STATE_FILE, &unused) == LOPE_OK)
        lope_safetensors_read_metadata(path.text, &snapshot, &unused);
    json_t *stored = lope_snapshot_get(&snapshot, "spaces");
    const json_t *own = json_object_get(json_object_get(stored, "policies"), self->policy);
    lope_spaces spaces = {0};
    bool is_known = stored && lope_spaces_parse(own ? own : stored, &spaces, &unused) == LOPE_OK;
    json_int_t size = is_known ? (json_int_t)spaces.action.numbers : -1;
    lope_spaces_release(&spaces);
    json_decref(stored);
    lope_snapshot_release(&snapshot);
    lope_shelf_close(shelf);
    return size;
}

// Trials share their spaces unless the environment is tuned. With no checkpoint to say, only a
// negative entropy shows that actions are numbers.
static json_int_t action_size(const subject *self, double last_entropy) {
    const json_t *tuned = self->report->overview->experiment.tuning.space.tree;
    const json_t *known = json_object_get(self->report->action_sizes, self->policy);
    json_int_t size = known ? json_integer_value(known) : stored_action_size(self);
    if (!known && size >= 0 && !json_object_get(tuned, "env") &&
        !json_object_get(json_object_get(tuned, "config"), "env_config"))
        json_object_set_new(self->report->action_sizes, self->policy, json_integer(size));
    return size >= 0 ? size : last_entropy < 0;
}

static lope_status judge_entropy(const subject *self, finding *found, lope_error *error) {
    (void)error;
    const lope_reading *readings = self->series->readings;
    size_t count = self->series->count, start = count;
    if (readings[count - 1].value >= least_choice_entropy)
        return LOPE_OK;
    json_int_t numbers = action_size(self, readings[count - 1].value);
    found->limit = numbers > 0 ? (double)numbers * least_number_entropy : least_choice_entropy;
    char name[sizeof self->policy + 32];
    lope_format(name, sizeof name, LEARNERS "%s/target_entropy", self->policy);
    const lope_series *target = lope_history_find(&self->report->history, name);
    if (target) // SAC goes where it is told
        found->limit =
            fmin(found->limit, target->readings[target->count - 1].value - (double)numbers);
    while (start > 0 && readings[start - 1].value < found->limit)
        start--;
    if (count - start >= STREAK)
        found->at = &readings[start];
    return LOPE_OK;
}

static lope_status judge_kl(const subject *self, finding *found, lope_error *error) {
    const lope_reading *peak = highest(self->series);
    double median = 0;
    LOPE_TRY(median_of(self->series, &median, error));
    found->limit = fmin(fmax(high_kl, spike_ratio * median), ruinous_kl);
    if (peak->value > found->limit)
        found->at = peak;
    return LOPE_OK;
}

// One that has ever worked is let be: once a task is solved, its returns hardly vary, and leave
// nothing to explain.
static lope_status judge_critic(const subject *self, finding *found, lope_error *error) {
    (void)error;
    const lope_reading *latest_low = NULL;
    for (size_t i = 0, streak = 0; i < self->series->count; i++) {
        const lope_reading *reading = &self->series->readings[i];
        streak = reading->value >= least_explained ? streak + 1 : 0;
        if (streak == STREAK)
            return LOPE_OK;
        latest_low = streak == 0 ? reading : latest_low;
    }
    if (self->series->count >= CRITIC_ROWS)
        *found = (finding){latest_low, least_explained};
    return LOPE_OK;
}

static const struct rule {
    const char *statistic, *kind, *title, *advice;
    lope_status (*judge)(const subject *self, finding *found, lope_error *error);
} rules[] = {
    {"entropy", "collapsed_entropy", "Collapsed entropy",
     "The policy has stopped exploring. Unless its return is already what you want, raise "
     "entropy_coeff (for SAC, alpha_lr) or lower lr.",
     judge_entropy},
    {"mean_kl_loss", "kl_spike", "KL spike",
     "One update moved the policy very far, which often undoes learning. Lower lr or num_epochs, "
     "or set use_kl_loss.",
     judge_kl},
    {"vf_explained_var", "useless_critic", "Critic explains nothing",
     "The value function predicts returns no better than their mean, so advantages are noisy. "
     "Raise lr, lower gamma, or check that normalize_rewards is on and vf_clip_param off.",
     judge_critic},
};

static lope_status apply(const struct rule *rule, const subject *self, const char *trial,
                         lope_error *error) {
    finding found = {0};
    LOPE_TRY(rule->judge(self, &found, error));
    if (!found.at)
        return LOPE_OK;
    json_t *flag =
        json_pack("{ss ss ss so sI sf sf ss}", "trial", trial, "kind", rule->kind, "title",
                  rule->title, "metric", json_string_nocheck(self->series->name), "iteration",
                  (json_int_t)found.at->iteration, "value", found.at->value, "limit", found.limit,
                  "advice", rule->advice);
    return json_array_append_new(self->report->flags, flag) == 0 ? LOPE_OK
                                                                 : lope_out_of_memory(error);
}

lope_status lope_report_add_flags(lope_report *report, const char *trial, lope_error *error) {
    for (size_t i = 0; i < report->history.count; i++) {
        subject self = {report, &report->history.series[i], ""};
        if (self.series->count == 0 || !lope_starts_with(self.series->name, LEARNERS))
            continue;
        const char *policy = self.series->name + strlen(LEARNERS), *slash = strrchr(policy, '/');
        for (size_t k = 0; slash && k < LOPE_COUNT(rules); k++) {
            if (strcmp(slash + 1, rules[k].statistic) != 0)
                continue;
            lope_format(self.policy, sizeof self.policy, "%.*s", (int)(slash - policy), policy);
            LOPE_TRY(apply(&rules[k], &self, trial, error));
        }
    }
    return LOPE_OK;
}
