#include "tune/hosting.h"

const char *lope_hosted_key(const lope_tuning *tuning) {
    if (tuning->trainable)
        return "trainable";
    if (tuning->executor == LOPE_EXECUTOR_RAY)
        return "executor";
    if (tuning->search.kind == LOPE_SEARCH_HOSTED)
        return "search.type";
    if (tuning->scheduler.custom_explore_fn)
        return "scheduler.custom_explore_fn";
    return lope_holds_computed(tuning->space.tree) ||
                   lope_holds_computed(tuning->scheduler.mutations)
               ? "sample_from"
               : NULL;
}

lope_status lope_host_terms(const lope_listener *listener, const lope_experiment *experiment,
                            lope_terms *terms, lope_error *error) {
    const lope_host *host = lope_host_of(listener);
    *terms = (lope_terms){.gpus = -1};
    if (host->trials)
        return host->trials->terms(host->context, terms, error);
    const char *need = lope_hosted_key(&experiment->tuning);
    if (!need)
        return LOPE_OK;
    lope_set_error(error, LOPE_INVALID,
                   "this needs Python: use lope.tune, or the lope command that pip installs");
    return lope_experiment_blame(experiment, need, error);
}

lope_answer lope_tell_host(const lope_listener *listener, const lope_terms *terms, lope_news news) {
    const lope_host *host = lope_host_of(listener);
    if (!host->trials || !(terms->observes || news.failure))
        return LOPE_GO_ON;
    lope_answer answer = host->trials->hear(host->context, &news);
    return terms->answers ? answer : LOPE_GO_ON;
}
