// What a load that succeeds has to say: whose defaults apply, and which keys have no effect.
#include "config/draft.h"
#include "config/idle.h"
#include "config/scalar.h"

#include <string.h>

enum {
    LIST_BYTES = 400 // of the keys in one message
};

// draft->idle is {KEY: [PLACE, REASON]}. A key in several sources is reported for the last.
lope_status lope_draft_note_idle(const lope_draft *draft, const lope_given *given,
                                 const char *reason, lope_error *error) {
    if (!given->layer || json_is_null(given->node.value))
        return LOPE_OK;
    lope_place place = lope_document_place(&given->layer->document, given->node.line);
    // A file's name need not be UTF-8.
    json_t *entry = json_pack("[os]", json_string_nocheck(place.text), reason);
    return json_object_set_new_nocheck(draft->idle, lope_show_text(given->key).text, entry) == 0
               ? LOPE_OK
               : lope_out_of_memory(error);
}

// Names the first key, with as many as fit of those that share its reason, and removes them.
static void report_some_idle(json_t *idle, const lope_listener *listener) {
    json_t *first = json_incref(json_object_iter_value(json_object_iter(idle))), *entry = NULL;
    const json_t *reason = json_array_get(first, 1);
    char keys[LIST_BYTES + sizeof(lope_shown) + 2] = "";
    int count = 0;
    const char *key = NULL;
    void *next = NULL;
    json_object_foreach_safe(idle, next, key, entry) {
        size_t used = strlen(keys);
        if (used >= LIST_BYTES || !json_equal(json_array_get(entry, 1), reason))
            continue;
        lope_format(keys + used, sizeof keys - used, "%s%s", count++ ? ", " : "", key);
        json_object_del(idle, key);
    }
    bool is_harmless = strcmp(json_string_value(reason), LOPE_ALREADY_SO) == 0;
    lope_say(listener, is_harmless ? LOPE_NOTE : LOPE_WARNING, "%s: %s %s no effect. %s",
             json_string_value(json_array_get(first, 0)), keys, count > 1 ? "have" : "has",
             json_string_value(reason));
    json_decref(first);
}

static void report_defaults(lope_draft *draft, const lope_experiment *experiment,
                            const lope_listener *listener) {
    const lope_given *given = lope_draft_given(draft, "defaults");
    if (!draft->takes_rllib_defaults || draft->layers[0].stored)
        return;
    lope_say(listener, LOPE_NOTE, "%s: whatever is not given has RLlib's defaults for %s%s",
             lope_document_place(&given->layer->document, given->node.line).text,
             experiment->training.run,
             given->layer->implies_defaults
                 ? ", since the file is in RLlib's format; for lope's, give defaults: lope"
                 : "");
}

static void report_no_effect(const lope_listener *listener, const lope_given *given,
                             const char *reason) {
    if (given->layer)
        lope_say(listener, LOPE_WARNING, "%s: %s has no effect. %s",
                 lope_document_place(&given->layer->document, given->node.line).text, given->key,
                 reason);
}

static void report_ignored(const lope_listener *listener, const lope_given *given,
                           const char *help) {
    char reason[256];
    lope_format(reason, sizeof reason, "%s%s", help,
                lope_holds_space(given->node.value) ? " Its search space makes no trials." : "");
    report_no_effect(listener, given, reason);
}

// `lr` stands in for the rates that are null, and RLlib's defaults leave none so.
static void report_idle_rate(lope_draft *draft, const json_t *document,
                             const lope_listener *listener) {
    static const char *const paths[] = {"config.actor_lr", "config.critic_lr", "config.alpha_lr"};
    const lope_given *given = lope_draft_given(draft, "config.lr");
    bool is_idle = given->layer && !given->layer->stored && lope_tree_get(document, paths[0]);
    for (size_t index = 0; index < LOPE_COUNT(paths); index++)
        is_idle = is_idle && !json_is_null(lope_tree_get(document, paths[index]));
    if (is_idle)
        report_no_effect(
            listener, given,
            "Each network has its own rate: see config.actor_lr and config.critic_lr.");
}

// RLlib's KL penalty is on by default, so its files give the weight alone.
static void report_idle_kl(const lope_draft *draft, const lope_config *config,
                           const lope_listener *listener) {
    static const char *const paths[] = {"config.kl_coeff", "config.kl_target"};
    // One that spells out use_kl_loss: false, as a trial's filled-in config does, knows already.
    int use = lope_option_find(draft->algorithm, "config.use_kl_loss", &(lope_option){0});
    bool is_declined = use >= 0 && draft->options[use].layer && !draft->options[use].layer->stored;
    if (config->use_kl_loss || config->kl_coeff == 0 || is_declined)
        return;
    for (size_t index = 0; index < LOPE_COUNT(paths); index++) {
        int number = lope_option_find(draft->algorithm, paths[index], &(lope_option){0});
        if (number >= 0 && draft->options[number].layer && !draft->options[number].layer->stored)
            report_no_effect(listener, &draft->options[number],
                             "The KL penalty needs config.use_kl_loss: true.");
    }
}

static bool is_named_like_loss(const char *metric) {
    const char *slash = strrchr(metric, '/');
    for (const char *at = slash ? slash + 1 : metric; *at;) {
        char word[16];
        size_t length = strcspn(at, "_-. ");
        if (lope_format(word, sizeof word, "%.*s", (int)length, at) &&
            lope_is_one_of(word, "loss error err mse rmse mae nll perplexity regret cost"))
            return true;
        at += length + (at[length] != '\0');
    }
    return false;
}

static void report_maximised_loss(lope_draft *draft, const char *metric,
                                  const lope_listener *listener) {
    const lope_given *given = lope_draft_given(draft, "metric");
    if (metric && given->layer && !lope_draft_given(draft, "mode")->layer &&
        is_named_like_loss(metric))
        lope_say(listener, LOPE_WARNING,
                 "%s: the metric %s is being maximised, since no mode is given. Give mode: min if "
                 "lower is better.",
                 lope_document_place(&given->layer->document, given->node.line).text,
                 lope_show_text(metric).text);
}

void lope_draft_report(lope_draft *draft, const lope_experiment *experiment,
                       const lope_listener *listener) {
    report_defaults(draft, experiment, listener);
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++)
        if (option.type == LOPE_OPTION_IGNORED)
            report_ignored(listener, &draft->options[index], option.help);
    while (json_object_size(draft->idle) > 0)
        report_some_idle(draft->idle, listener);
    report_maximised_loss(draft, experiment->metric, listener);
    if (experiment->tuning.scheduler.kind == LOPE_SCHEDULER_PBT &&
        experiment->tuning.trial_count == 1)
        report_no_effect(listener, lope_draft_given(draft, "scheduler.type"),
                         "PBT needs two trials or more: give num_samples.");
    report_idle_kl(draft, &experiment->training.config, listener);
    report_idle_rate(draft, experiment->document, listener);
    char reason[256];
    lope_format(reason, sizeof reason, "\"%s\" takes precedence; --device overrides both.",
                experiment->training.config.hardware.asked_by);
    report_no_effect(listener, &draft->overruled, reason);
}
