// What the tuner asks of its host, and tells it.
#include "tune/tuner_parts.h"

lope_status lope_tuner_send_objects(lope_tuner *tuner, lope_error *error) {
    const lope_host *host = lope_host_of(&tuner->home.listener);
    if (!host->trials)
        return LOPE_OK;
    lope_buffer *parcel = lope_executor_parcel(tuner->executor);
    LOPE_TRY(host->trials->pack(host->context, tuner->home.experiment.document, parcel, error));
    return parcel->failed ? lope_out_of_memory(error) : LOPE_OK;
}

lope_status lope_tuner_compute(const lope_tuner *tuner, json_t **parameters, bool is_mutated,
                               lope_error *error) {
    if (!*parameters)
        return lope_out_of_memory(error);
    bool explores = is_mutated && lope_tuning_of(tuner)->scheduler.custom_explore_fn;
    if (!explores && !lope_holds_computed(*parameters))
        return LOPE_OK;
    const lope_host *host = lope_host_of(&tuner->home.listener);
    json_t *computed = NULL;
    lope_status status = host->trials->compute(host->context, tuner->home.experiment.document,
                                               *parameters, explores, &computed, error);
    json_decref(*parameters);
    *parameters = computed;
    return status;
}

bool lope_tuner_tell(lope_tuner *tuner, int trial, lope_news news) {
    lope_path folder;
    if (lope_tuner_trial_folder(tuner, trial, &folder, &(lope_error){0}) != LOPE_OK)
        return false;
    news.folder = folder.text;
    lope_answer answer = lope_tell_host(&tuner->home.listener, &tuner->terms, news);
    if (answer == LOPE_END_ALL && tuner->phase == LOPE_TUNING)
        tuner->phase = LOPE_CALLED_OFF;
    return answer != LOPE_GO_ON || tuner->phase == LOPE_CALLED_OFF;
}

bool lope_tuner_is_abandoned(const lope_tuner *tuner) {
    const lope_host *host = lope_host_of(&tuner->home.listener);
    return tuner->phase == LOPE_SIGNALLED && host->trials &&
           host->trials->is_impatient(host->context);
}
