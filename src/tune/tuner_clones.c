// PBT's folders. A trial's latest saved state is linked under donors/, where its own retention
// cannot remove it, and from there into the folder of a trial that takes it over.
#include "tune/tuner_parts.h"

#include "base/links.h"
#include "config/json.h"
#include "config/show.h"
#include "tune/folder.h"

#include <stdlib.h>
#include <string.h>

#define DONORS "donors"
#define INHERITED "inherited_"

typedef struct clone_name {
    char text[48];
} clone_name;

static clone_name donation_name(int trial, int64_t iteration) {
    clone_name name;
    lope_format(name.text, sizeof name.text, "%s_%06lld", lope_name_trial(trial).text,
                (long long)iteration);
    return name;
}

static clone_name inheritance_name(int64_t iteration) {
    clone_name name;
    lope_format(name.text, sizeof name.text, INHERITED "%06lld", (long long)iteration);
    return name;
}

static lope_status donation_path(const lope_tuner *tuner, int trial, int64_t iteration,
                                 lope_path *path, lope_error *error) {
    LOPE_TRY(lope_path_join(path, tuner->home.folder.text, DONORS, error));
    return lope_path_join(path, path->text, donation_name(trial, iteration).text, error);
}

lope_status lope_tuner_inheritance(const lope_tuner *tuner, int trial, int64_t iteration,
                                   lope_path *path, lope_error *error) {
    LOPE_TRY(lope_tuner_trial_folder(tuner, trial, path, error));
    return lope_path_join(path, path->text, inheritance_name(iteration).text, error);
}

lope_status lope_tuner_donate(lope_tuner *tuner, int trial, const char *checkpoint,
                              lope_error *error) {
    lope_trial_record *record = &tuner->trials.records[trial], before = *record;
    if (before.donates_at == record->iterations) // it was killed, and has come this way again
        return LOPE_OK;
    lope_path path;
    LOPE_TRY(donation_path(tuner, trial, record->iterations, &path, error));
    LOPE_TRY(lope_link_folder(checkpoint, path.text, error));
    record->donates_at = record->iterations;
    record->inherits_at = 0; // its own checkpoint has that now
    LOPE_TRY(lope_tuner_store(tuner, trial, error));
    LOPE_TRY(lope_tuner_commit(tuner, LOPE_SURVIVES_POWER_CUT, error));
    LOPE_TRY(donation_path(tuner, trial, before.donates_at, &path, error));
    LOPE_TRY(lope_remove_tree(path.text, error));
    LOPE_TRY(lope_tuner_inheritance(tuner, trial, before.inherits_at, &path, error));
    return lope_remove_tree(path.text, error);
}

// Each mutated value is legal by itself, but two may not go together.
static lope_status try_out(const lope_tuner *tuner, int trial, const json_t *parameters,
                           bool *can_run, lope_error *error) {
    lope_experiment experiment;
    lope_status status = lope_experiment_of_trial(&tuner->home.experiment, trial, parameters, NULL,
                                                  0, &experiment, error);
    *can_run = status == LOPE_OK;
    if (*can_run)
        lope_experiment_release(&experiment);
    if (*can_run || status == LOPE_MEMORY)
        return status;
    lope_say(&tuner->home.listener, LOPE_WARNING,
             "%s takes its donor's values without mutation: %s", lope_name_trial(trial).text,
             error->message);
    return LOPE_OK;
}

static lope_status mutated_parameters(const lope_tuner *tuner, int trial, int donor, char **text,
                                      lope_error *error) {
    const char *stored = tuner->trials.records[donor].parameters;
    json_t *parameters = NULL;
    LOPE_TRY(lope_json_try(stored, 0, &parameters, error));
    json_t *mutated =
        parameters ? lope_scheduler_explore(tuner->scheduler, trial, parameters) : NULL;
    lope_status status = lope_tuner_compute(tuner, &mutated, true, error);
    bool can_run = false;
    if (status == LOPE_OK)
        status =
            mutated ? try_out(tuner, trial, mutated, &can_run, error) : lope_out_of_memory(error);
    if (status == LOPE_OK)
        *text = lope_json_text(can_run ? mutated : parameters, JSON_COMPACT);
    json_decref(parameters);
    json_decref(mutated);
    return *text || status != LOPE_OK ? status : lope_out_of_memory(error);
}

static lope_status clone_trial(lope_tuner *tuner, int trial, int donor, lope_error *error) {
    lope_trial_record *record = &tuner->trials.records[trial];
    const lope_trial_record *giver = &tuner->trials.records[donor];
    lope_path from, to;
    LOPE_TRY(donation_path(tuner, donor, giver->donates_at, &from, error));
    LOPE_TRY(lope_tuner_inheritance(tuner, trial, record->iterations, &to, error));
    LOPE_TRY(lope_link_folder(from.text, to.text, error));
    char *parameters = NULL;
    LOPE_TRY(mutated_parameters(tuner, trial, donor, &parameters, error));
    lope_status status = lope_ledger_put_exploit(tuner->home.database, trial, record, donor,
                                                 giver->donates_at, parameters, error);
    free(record->parameters);
    record->parameters = parameters;
    record->inherits_at = record->iterations;
    if (status == LOPE_OK)
        status = lope_tuner_store(tuner, trial, error);
    return status == LOPE_OK ? lope_tuner_commit(tuner, LOPE_SURVIVES_POWER_CUT, error) : status;
}

lope_status lope_tuner_exploit(lope_tuner *tuner, lope_error *error) {
    for (int trial = 0, donor = 0; lope_scheduler_next_exploit(tuner->scheduler, &trial, &donor);)
        LOPE_TRY(clone_trial(tuner, trial, donor, error));
    return LOPE_OK;
}

// Removes what starts with `prefix` in a folder, but for `kept`.
static lope_status remove_others(const char *folder, const lope_names *names, const char *prefix,
                                 const char *kept, lope_error *error) {
    for (size_t i = 0; i < names->count; i++) {
        lope_path path;
        if (!lope_starts_with(names->names[i], prefix) || strcmp(names->names[i], kept) == 0)
            continue;
        LOPE_TRY(lope_path_join(&path, folder, names->names[i], error));
        LOPE_TRY(lope_remove_tree(path.text, error));
    }
    return LOPE_OK;
}

static lope_status tidy_folder(const char *folder, const char *prefix, const char *kept,
                               lope_error *error) {
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(folder, &kind, error));
    if (kind != LOPE_PATH_FOLDER)
        return LOPE_OK;
    lope_names names;
    LOPE_TRY(lope_list_folder(folder, &names, error));
    lope_status status = remove_others(folder, &names, prefix, kept, error);
    lope_names_release(&names);
    return status;
}

lope_status lope_tuner_tidy_clones(const lope_tuner *tuner, lope_error *error) {
    lope_path donors, folder;
    LOPE_TRY(lope_path_join(&donors, tuner->home.folder.text, DONORS, error));
    for (int trial = 0; trial < (int)tuner->trials.count; trial++) {
        const lope_trial_record *record = &tuner->trials.records[trial];
        char prefix[32];
        lope_format(prefix, sizeof prefix, "%s_", lope_name_trial(trial).text);
        LOPE_TRY(
            tidy_folder(donors.text, prefix, donation_name(trial, record->donates_at).text, error));
        LOPE_TRY(lope_tuner_trial_folder(tuner, trial, &folder, error));
        LOPE_TRY(
            tidy_folder(folder.text, INHERITED, inheritance_name(record->inherits_at).text, error));
    }
    return LOPE_OK;
}
