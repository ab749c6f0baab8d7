#include "tune/home.h"

#include "base/folders.h"
#include "config/show.h"
#include "env/catalog.h"
#include "tune/folder.h"
#include "tune/plugins.h"

#include <string.h>

lope_status lope_home_make_database(lope_home *home, lope_error *error) {
    LOPE_TRY(lope_database_create(home->folder.text, home->experiment.tuning.is_tuned, error));
    return lope_database_open(home->folder.text, &home->database, error);
}

void lope_home_unmake(lope_home *home, const char *out) {
    lope_error unused;
    lope_database_close(home->database);
    home->database = NULL;
    lope_folder_clear(home->folder.text);
    if (!out)
        lope_remove_tree(home->folder.text, &unused);
}

lope_status lope_home_make(lope_home *home, const char *out, lope_error *error) {
    LOPE_TRY(out ? lope_path_set(&home->folder, out, error)
                 : lope_folder_make_default(&home->experiment, &home->folder, error));
    LOPE_TRY(lope_folder_claim_new(home->folder.text, &home->lock, error));
    // experiment.json comes first: until it exists the folder is free, and from then on it resumes.
    if (lope_folder_write(home->folder.text, home->experiment.document, error) == LOPE_OK &&
        lope_home_make_database(home, error) == LOPE_OK)
        return LOPE_OK;
    lope_home_unmake(home, out);
    return error->status;
}

static bool keeps(const lope_experiment *stored, const lope_experiment *amended, const char *key) {
    const json_t *before = json_object_get(stored->document, key);
    const json_t *after = json_object_get(amended->document, key);
    return before == after || json_equal(before, after);
}

static lope_status refuse_change(const lope_experiment *amended, const char *key,
                                 const char *reason, lope_error *error) {
    lope_set_error(error, LOPE_INVALID,
                   "cannot change on resume, since %s; train a new run instead", reason);
    return lope_experiment_blame(amended, key, error);
}

// ASHA's max_t is a budget, and may rise.
static bool keeps_scheduler(const lope_experiment *stored, const lope_experiment *amended) {
    json_t *before = json_object_get(stored->document, "scheduler");
    const json_t *after = json_object_get(amended->document, "scheduler");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(before, key, value) {
        if (strcmp(key, "max_t") != 0 && !json_equal(value, json_object_get(after, key)))
            return false;
    }
    const lope_scheduler_config *was = &stored->tuning.scheduler, *is = &amended->tuning.scheduler;
    return was->kind == is->kind && (is->kind != LOPE_SCHEDULER_ASHA || is->max_t >= was->max_t);
}

static bool moves_plugin(const lope_experiment *stored, const lope_experiment *amended) {
    const char *was = stored->training.env, *is = amended->training.env;
    return was && is && lope_env_is_plugin(was) && lope_env_is_plugin(is);
}

static lope_status check_changes(const lope_experiment *stored, const lope_experiment *amended,
                                 lope_error *error) {
    static const char history[] = "the trials so far were chosen and ranked by it";
    static const struct {
        const char *key, *reason;
        bool binds_single_runs;
    } fixed[] = {{"seed", "the random streams are part of the stored state", true},
                 {"metric", history, false},
                 {"mode", history, false}};
    for (size_t i = 0; i < LOPE_COUNT(fixed); i++)
        if ((fixed[i].binds_single_runs || stored->tuning.is_tuned) &&
            !keeps(stored, amended, fixed[i].key))
            return refuse_change(amended, fixed[i].key, fixed[i].reason, error);
    // A single run stores no `search`, which is the same as the default.
    bool had_search = json_object_get(stored->document, "search") != NULL;
    if (had_search ? !keeps(stored, amended, "search")
                   : amended->tuning.search.kind != LOPE_SEARCH_RANDOM)
        return refuse_change(amended, "search", history, error);
    if (!keeps_scheduler(stored, amended))
        return refuse_change(amended, "scheduler",
                             "its history would not fit (only max_t may rise)", error);
    if (amended->tuning.is_tuned && !keeps(stored, amended, "env") &&
        !moves_plugin(stored, amended))
        return refuse_change(amended, "env", "the trials' scores could not be compared", error);
    if (amended->tuning.is_tuned)
        LOPE_TRY(lope_experiment_fit_weights(amended, stored->document, error));
    const lope_space *before = &stored->tuning.space, *after = &amended->tuning.space;
    if (json_object_size(before->tree) + json_object_size(after->tree) > 0 &&
        !json_equal(before->tree, after->tree))
        return lope_fail(
            error, LOPE_INVALID,
            "the search space cannot change on resume, since %s: it was %s; train a new "
            "run instead",
            history, json_object_size(before->tree) ? lope_show_value(before->tree).text : "empty");
    return LOPE_OK;
}

static lope_status amend(lope_home *home, const lope_experiment *stored,
                         const lope_sources *amendments, bool trust, lope_error *error) {
    lope_experiment *amended = &home->experiment;
    LOPE_TRY(lope_folder_read(home->folder.text, amendments, &home->listener, amended, error));
    if (amended->tuning.command && !trust && keeps(stored, amended, "command"))
        return lope_fail(error, LOPE_INVALID,
                         "this experiment runs the command %s; if you trust it, add --trust",
                         lope_show_value(amended->tuning.command).text);
    const char *trainable = amended->tuning.trainable;
    if (trainable && *trainable != '<' && !trust && keeps(stored, amended, "trainable") &&
        !json_object_get(amendments->changes, "trainable"))
        return lope_fail(error, LOPE_INVALID,
                         "this experiment imports the trainable %s; if you trust it, add --trust",
                         lope_show_text(trainable).text);
    LOPE_TRY(lope_require_trust(amended, stored->training.env, amendments, trust, error));
    LOPE_TRY(lope_anchor_plugin(amended, error));
    if (stored->tuning.is_tuned && !amended->tuning.is_tuned)
        return refuse_change(amended, "num_samples", "that would leave a single run", error);
    return check_changes(stored, amended, error);
}

lope_status lope_home_reopen(lope_home *home, const char *folder, const lope_sources *amendments,
                             bool trust, json_t **changes, lope_error *error) {
    lope_experiment stored;
    LOPE_TRY(lope_path_set(&home->folder, folder, error));
    LOPE_TRY(lope_folder_claim(folder, &home->lock, error));
    LOPE_TRY(lope_folder_read(folder, NULL, NULL, &stored, error));
    lope_status status = amend(home, &stored, amendments, trust, error);
    if (status == LOPE_OK) {
        *changes = lope_experiment_changes(&stored, &home->experiment);
        status = *changes ? LOPE_OK : lope_out_of_memory(error);
    }
    lope_experiment_release(&stored);
    return status == LOPE_OK ? lope_database_open(folder, &home->database, error) : status;
}

lope_status lope_home_store_changes(lope_home *home, int64_t iterations, const json_t *changes,
                                    lope_error *error) {
    if (json_array_size(changes) == 0)
        return LOPE_OK;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        lope_say(&home->listener, LOPE_NOTE, "%s changes from %s to %s",
                 json_string_value(json_object_get(change, "key")),
                 json_string_value(json_object_get(change, "from")),
                 json_string_value(json_object_get(change, "to")));
    }
    LOPE_TRY(lope_database_add_changes(home->database, 0, iterations, changes, error));
    return lope_folder_write(home->folder.text, home->experiment.document, error);
}

void lope_home_release(lope_home *home) {
    lope_database_close(home->database);
    lope_lock_release(home->lock);
    lope_experiment_release(&home->experiment);
}
