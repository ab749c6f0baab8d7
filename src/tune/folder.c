#include "tune/folder.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/terminal.h"
#include "config/options.h"
#include "store/json_text.h"
#include "tune/database.h"

#include <stdlib.h>
#include <string.h>

#define LOCK_FILE "experiment.lock"
#define RESULTS_FOLDER "lope_results"

// A child that a killed tuner had just forked shares its lock until it has run its own program.
static const double lock_wait_s = 0.5;

// In the order of their making. Any one of them means that the folder holds an experiment.
static const char *const contents[] = {LOPE_EXPERIMENT_FILE, LOPE_DATABASE_FILE, "t0000"};

lope_trial_id lope_name_trial(int number) {
    lope_trial_id id;
    lope_format(id.text, sizeof id.text, "t%04d", number);
    return id;
}

// An id does, unlike a path, module:Class or the name of a Python object.
static bool suits_a_name(const char *env) {
    size_t length = strspn(env, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
    return env[length] == '\0' && length <= LOPE_LONGEST_NAME;
}

lope_status lope_folder_make_default(const lope_experiment *experiment, lope_path *folder,
                                     lope_error *error) {
    const lope_training *training = &experiment->training;
    char name[256], stamp[16];
    const char *env =
        json_string_value(json_object_get(experiment->document, "env")); // if it is one
    if (experiment->name || !training->run)
        lope_format(name, sizeof name, "%s",
                    experiment->name             ? experiment->name
                    : experiment->tuning.command ? "command"
                                                 : "trainable");
    else if (!env || !suits_a_name(env))
        lope_format(name, sizeof name, "%s", training->run);
    else
        lope_format(name, sizeof name, "%s-%s", training->run, training->env);
    lope_timestamp(stamp);
    LOPE_TRY(lope_make_folders(RESULTS_FOLDER, LOPE_SURVIVES_POWER_CUT, error));
    bool made = false;
    for (int attempt = 1; !made; attempt++) {
        char suffix[16] = "", whole[sizeof name + sizeof stamp + sizeof suffix];
        if (attempt > 1)
            lope_format(suffix, sizeof suffix, "-%d", attempt);
        lope_format(whole, sizeof whole, "%s-%s%s", name, stamp, suffix);
        LOPE_TRY(lope_path_join(folder, RESULTS_FOLDER, whole, error));
        LOPE_TRY(lope_make_new_folder(folder->text, &made, error));
    }
    return lope_sync_parent(folder->text, error);
}

static lope_status holds(const char *folder, const char *name, bool *found, lope_error *error) {
    lope_path path;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(folder, &kind, error));
    *found = false;
    if (kind != LOPE_PATH_FOLDER)
        return LOPE_OK;
    LOPE_TRY(lope_path_join(&path, folder, name, error));
    LOPE_TRY(lope_path_kind_of(path.text, &kind, error));
    *found = kind != LOPE_PATH_MISSING;
    return LOPE_OK;
}

lope_status lope_folder_has_experiment(const char *folder, bool *has, lope_error *error) {
    return holds(folder, LOPE_EXPERIMENT_FILE, has, error);
}

lope_status lope_folder_is_in_use(const char *folder, bool *in_use, lope_error *error) {
    lope_path path;
    LOPE_TRY(holds(folder, LOCK_FILE, in_use, error));
    if (!*in_use)
        return LOPE_OK;
    LOPE_TRY(lope_path_join(&path, folder, LOCK_FILE, error));
    return lope_lock_is_held(path.text, in_use, error);
}

static lope_status refuse_in_use(const char *folder, lope_error *error) {
    return lope_fail(error, LOPE_INVALID,
                     "%s is in use by another process; wait for that to end or stop it, or follow "
                     "it with: lope status %s",
                     folder, lope_quote_path(folder).text);
}

static lope_status take_lock(const char *folder, lope_lock **lock, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_join(&path, folder, LOCK_FILE, error));
    LOPE_TRY(lope_lock_acquire(path.text, lock, error));
    return *lock ? LOPE_OK : refuse_in_use(folder, error);
}

static lope_status require_no_experiment(const char *folder, lope_error *error) {
    for (size_t i = 0; i < LOPE_COUNT(contents); i++) {
        bool found = false;
        LOPE_TRY(holds(folder, contents[i], &found, error));
        if (found && i == 0)
            return lope_fail(error, LOPE_INVALID,
                             "%s already holds an experiment; give --out another folder, or carry "
                             "on with: lope resume %s",
                             folder, lope_quote_path(folder).text);
        if (found)
            return lope_fail(error, LOPE_INVALID,
                             "%s holds %s, part of another experiment; give --out another folder",
                             folder, contents[i]);
    }
    return LOPE_OK;
}

lope_status lope_folder_claim_new(const char *folder, lope_lock **lock, lope_error *error) {
    bool in_use = false;
    LOPE_TRY(lope_folder_is_in_use(folder, &in_use, error));
    if (in_use)
        return refuse_in_use(folder, error);
    LOPE_TRY(require_no_experiment(folder, error));
    LOPE_TRY(lope_make_folders(folder, LOPE_SURVIVES_POWER_CUT, error));
    LOPE_TRY(take_lock(folder, lock, error));
    lope_status status = require_no_experiment(folder, error); // a rival may have come and gone
    if (status != LOPE_OK) {
        lope_lock_release(*lock);
        *lock = NULL;
    }
    return status;
}

lope_status lope_folder_refuse_parent(const char *folder, lope_error *error) {
    lope_names names;
    if (lope_list_folder(folder, &names, error) != LOPE_OK)
        return LOPE_OK;
    lope_path inner;
    bool found = false;
    for (size_t i = 0; !found && i < names.count; i++)
        if (lope_path_join(&inner, folder, names.names[i], error) == LOPE_OK)
            lope_folder_has_experiment(inner.text, &found, error);
    lope_names_release(&names);
    if (!found)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "%s is not an experiment's folder; give one that it holds, such as %s", folder,
                     lope_quote_path(inner.text).text);
}

static lope_status require_experiment(const char *folder, lope_error *error) {
    bool found = false;
    LOPE_TRY(lope_folder_has_experiment(folder, &found, error));
    if (found)
        return LOPE_OK;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(folder, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        return lope_fail(error, LOPE_INVALID, "%s does not exist", folder);
    lope_path above;
    LOPE_TRY(lope_path_absolute(&above, folder, error));
    for (int level = 0; level < 3; level++) { // from a checkpoint's file to the experiment
        LOPE_TRY(lope_path_parent(&above, above.text, error));
        if (lope_folder_has_experiment(above.text, &found, error) == LOPE_OK && found)
            return lope_fail(error, LOPE_INVALID,
                             "%s is inside an experiment; give the experiment's own folder, %s",
                             folder, lope_quote_path(above.text).text);
    }
    LOPE_TRY(lope_folder_refuse_parent(folder, error));
    return lope_fail(error, LOPE_INVALID,
                     "%s holds no experiment: it has no " LOPE_EXPERIMENT_FILE
                     "; lope train starts one",
                     folder);
}

lope_status lope_folder_claim(const char *folder, lope_lock **lock, lope_error *error) {
    LOPE_TRY(require_experiment(folder, error));
    bool in_use = false;
    double deadline = lope_seconds() + lock_wait_s;
    while (lope_folder_is_in_use(folder, &in_use, error) == LOPE_OK && in_use &&
           lope_seconds() < deadline)
        lope_sleep(0.01);
    return take_lock(folder, lock, error);
}

void lope_folder_clear(const char *folder) {
    lope_path path;
    lope_error unused;
    for (size_t i = LOPE_COUNT(contents); i-- > 0;)
        if (lope_path_join(&path, folder, contents[i], &unused) != LOPE_OK ||
            lope_remove_tree(path.text, &unused) != LOPE_OK)
            return; // what is left can be resumed
}

lope_status lope_folder_read(const char *folder, const lope_sources *amendments,
                             const lope_listener *listener, lope_experiment *experiment,
                             lope_error *error) {
    lope_path path;
    lope_sources sources = amendments ? *amendments : (lope_sources){0};
    char *text = NULL;
    LOPE_TRY(require_experiment(folder, error));
    LOPE_TRY(lope_path_join(&path, folder, LOPE_EXPERIMENT_FILE, error));
    LOPE_TRY(lope_read_file(path.text, LOPE_MAX_FILE_BYTES, &text, &sources.size, error));
    sources.file = path.text;
    sources.text = text;
    sources.stored = true;
    lope_status status = lope_experiment_load(&sources, listener, experiment, error);
    free(text);
    return status;
}

lope_status lope_folder_write(const char *folder, const json_t *document, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_join(&path, folder, LOPE_EXPERIMENT_FILE, error));
    lope_buffer text = {0};
    lope_buffer_add_json(&text, document, LOPE_JSON_INDENTED);
    lope_buffer_add_byte(&text, '\n');
    lope_status status = text.failed ? lope_out_of_memory(error)
                                     : lope_replace_file(path.text, text.data, text.size,
                                                         LOPE_SURVIVES_POWER_CUT, error);
    lope_buffer_release(&text);
    return status;
}
