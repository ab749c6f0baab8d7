// Listing and ranking a trial's checkpoints.
#include "store/shelf_entries.h"

#include "base/memory.h"
#include "config/metric.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "checkpoint_"

// In a checkpoint's metadata.
#define KIND_KEY "kind"
#define RESULT_KEY "result"

static const char *const kind_names[] = {
    [LOPE_CHECKPOINT_SAFETY] = "safety",
    [LOPE_CHECKPOINT_SCHEDULED] = "scheduled",
};

lope_checkpoint_name lope_name_checkpoint(lope_position position) {
    lope_checkpoint_name name;
    if (position.updates > 0)
        lope_format(name.text, sizeof name.text, PREFIX "%06" PRId64 "_%04" PRId64,
                    position.iterations, position.updates);
    else
        lope_format(name.text, sizeof name.text, PREFIX "%06" PRId64, position.iterations);
    return name;
}

bool lope_parse_checkpoint_name(const char *name, lope_position *position) {
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    char *end = NULL;
    position->iterations = strtoll(name + strlen(PREFIX), &end, 10);
    position->updates = *end == '_' ? strtoll(end + 1, NULL, 10) : 0;
    return position->iterations >= 0 && strcmp(name, lope_name_checkpoint(*position).text) == 0;
}

static bool is_before(lope_position first, lope_position second) {
    return first.iterations != second.iterations ? first.iterations < second.iterations
                                                 : first.updates < second.updates;
}

// The index of the first entry that is not before `position`.
static size_t place_for(const lope_shelf *shelf, lope_position position) {
    size_t index = shelf->count;
    while (index > 0 && !is_before(shelf->entries[index - 1].position, position))
        index--;
    return index;
}

static bool holds_at(const lope_shelf *shelf, size_t index, lope_position position) {
    return index < shelf->count && !is_before(position, shelf->entries[index].position);
}

lope_status lope_shelf_make_room(lope_shelf *shelf, lope_error *error) {
    if (!lope_make_room(&shelf->entries, &shelf->capacity, shelf->count + 1,
                        sizeof *shelf->entries))
        return lope_out_of_memory(error);
    return LOPE_OK;
}

size_t lope_shelf_record(lope_shelf *shelf, const lope_checkpoint_entry *entry) {
    size_t index = place_for(shelf, entry->position);
    if (!holds_at(shelf, index, entry->position)) {
        memmove(shelf->entries + index + 1, shelf->entries + index,
                (shelf->count - index) * sizeof *entry);
        shelf->count++;
    }
    shelf->entries[index] = *entry;
    return index;
}

static double score_of(const lope_shelf *shelf, const json_t *result) {
    lope_metric metric;
    lope_error ignored; // the name was checked at the start; this row merely lacks it
    if (!shelf->score_attribute || !json_is_object(result) ||
        lope_metric_resolve(result, shelf->score_attribute, &metric, &ignored) != LOPE_OK)
        return NAN;
    return lope_metric_value(&metric, result);
}

static lope_status state_path(const lope_shelf *shelf, const char *name, lope_path *path,
                              lope_error *error) {
    LOPE_TRY(lope_path_join(path, shelf->folder.text, name, error));
    return lope_path_join(path, path->text, LOPE_STATE_FILE, error);
}

// Fills in the entry's kind, and gives a new reference to its result row, or NULL.
static lope_status read_entry(const char *file, lope_checkpoint_entry *entry, json_t **result,
                              lope_error *error) {
    lope_snapshot stored = {0};
    lope_error reason; // whoever loads this checkpoint will be told
    lope_status status = lope_safetensors_read_metadata(file, &stored, &reason);
    errno = 0; // tells a lack of memory from text that is not JSON
    json_t *kind = lope_snapshot_get(&stored, KIND_KEY);
    if (status != LOPE_OK)
        entry->kind = LOPE_CHECKPOINT_UNREADABLE;
    else if (json_is_string(kind) &&
             strcmp(json_string_value(kind), kind_names[LOPE_CHECKPOINT_SAFETY]) == 0)
        entry->kind = LOPE_CHECKPOINT_SAFETY;
    else
        entry->kind = LOPE_CHECKPOINT_SCHEDULED;
    *result = lope_snapshot_get(&stored, RESULT_KEY);
    bool starved = status == LOPE_MEMORY || (errno == ENOMEM && (!kind || !*result));
    json_decref(kind);
    lope_snapshot_release(&stored);
    if (!starved)
        return LOPE_OK;
    json_decref(*result);
    return lope_out_of_memory(error);
}

// `vanished` is set if the state file is not there, as when another process has just removed it.
static lope_status list_one(lope_shelf *shelf, lope_position position, bool *vanished,
                            lope_error *error) {
    lope_checkpoint_entry entry = {.name = lope_name_checkpoint(position), .position = position};
    lope_path file;
    json_t *result = NULL;
    LOPE_TRY(state_path(shelf, entry.name.text, &file, error));
    LOPE_TRY(lope_shelf_make_room(shelf, error));
    LOPE_TRY(read_entry(file.text, &entry, &result, error));
    entry.score = score_of(shelf, result);
    json_decref(result);
    lope_path_kind kind = LOPE_PATH_FILE;
    if (entry.kind == LOPE_CHECKPOINT_UNREADABLE)
        LOPE_TRY(lope_path_kind_of(file.text, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        *vanished = true;
    else
        lope_shelf_record(shelf, &entry);
    return LOPE_OK;
}

// Sets `stale` if the newest name listed turned out to be no checkpoint.
static lope_status list_once(lope_shelf *shelf, bool *stale, lope_error *error) {
    lope_names names;
    LOPE_TRY(lope_list_folder(shelf->folder.text, &names, error));
    lope_status status = LOPE_OK;
    shelf->count = 0;
    *stale = false;
    for (size_t i = 0; i < names.count && status == LOPE_OK; i++) {
        lope_position position;
        if (lope_parse_checkpoint_name(names.names[i], &position)) {
            *stale = false;
            status = list_one(shelf, position, stale, error);
        }
    }
    lope_names_release(&names);
    return status;
}

// A running trial removes its newest checkpoint only after writing another, so listing again
// finds that one.
static lope_status list_all(lope_shelf *shelf, lope_error *error) {
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(shelf->folder.text, &kind, error));
    bool stale = kind != LOPE_PATH_MISSING;
    for (int attempt = 0; attempt < 4 && stale; attempt++)
        LOPE_TRY(list_once(shelf, &stale, error));
    return LOPE_OK;
}

static lope_status set_up(lope_shelf *shelf, const char *folder, const lope_retention *retention,
                          lope_error *error) {
    LOPE_TRY(lope_path_set(&shelf->folder, folder, error));
    if (retention) {
        shelf->num_to_keep = retention->num_to_keep;
        shelf->lower_is_better = retention->lower_is_better;
        if (retention->score_attribute) {
            shelf->score_attribute = lope_copy_text(retention->score_attribute);
            if (!shelf->score_attribute)
                return lope_out_of_memory(error);
        }
    }
    return list_all(shelf, error);
}

lope_status lope_shelf_open(const char *folder, const lope_retention *retention,
                            const lope_listener *listener, lope_shelf **shelf, lope_error *error) {
    *shelf = calloc(1, sizeof **shelf);
    if (!*shelf)
        return lope_out_of_memory(error);
    if (listener)
        (*shelf)->listener = *listener;
    lope_status status = set_up(*shelf, folder, retention, error);
    if (status != LOPE_OK) {
        lope_shelf_close(*shelf);
        *shelf = NULL;
    }
    return status;
}

void lope_shelf_close(lope_shelf *shelf) {
    if (!shelf)
        return;
    free(shelf->score_attribute);
    free(shelf->entries);
    free(shelf);
}

size_t lope_shelf_count(const lope_shelf *shelf) {
    return shelf->count;
}

const lope_checkpoint_entry *lope_shelf_entry(const lope_shelf *shelf, size_t index) {
    return index < shelf->count ? &shelf->entries[index] : NULL;
}

const lope_checkpoint_entry *lope_shelf_latest(const lope_shelf *shelf) {
    return shelf->count > 0 ? &shelf->entries[shelf->count - 1] : NULL;
}

bool lope_shelf_outranks(const lope_shelf *shelf, const lope_checkpoint_entry *first,
                         const lope_checkpoint_entry *second) {
    if (isnan(first->score) || isnan(second->score)) {
        if (!isnan(first->score) || !isnan(second->score))
            return isnan(second->score);
    } else if (first->score != second->score) {
        return (first->score < second->score) == shelf->lower_is_better;
    }
    return is_before(second->position, first->position);
}

const lope_checkpoint_entry *lope_shelf_best(const lope_shelf *shelf) {
    const lope_checkpoint_entry *best = NULL;
    for (size_t i = 0; i < shelf->count; i++) {
        const lope_checkpoint_entry *entry = &shelf->entries[i];
        if (entry->kind != LOPE_CHECKPOINT_UNREADABLE &&
            (!best || lope_shelf_outranks(shelf, entry, best)))
            best = entry;
    }
    return best;
}

lope_status lope_shelf_path(const lope_shelf *shelf, const lope_checkpoint_entry *entry,
                            lope_path *path, lope_error *error) {
    return lope_path_join(path, shelf->folder.text, entry->name.text, error);
}

lope_status lope_shelf_label(const lope_shelf *shelf, lope_checkpoint_entry *entry,
                             const json_t *result, lope_snapshot *snapshot, lope_error *error) {
    json_t *stored = NULL;
    if (holds_at(shelf, place_for(shelf, entry->position), entry->position)) {
        lope_checkpoint_entry old = *entry;
        lope_path file;
        LOPE_TRY(state_path(shelf, entry->name.text, &file, error));
        LOPE_TRY(read_entry(file.text, &old, &stored, error));
        if (old.kind == LOPE_CHECKPOINT_SCHEDULED)
            entry->kind = old.kind;
    }
    json_t *row = result ? (json_t *)result : stored;
    entry->score = score_of(shelf, row);
    lope_status status =
        lope_snapshot_put(snapshot, RESULT_KEY, row ? json_incref(row) : json_null(), error);
    json_decref(stored);
    LOPE_TRY(status);
    return lope_snapshot_put(snapshot, KIND_KEY, json_string(kind_names[entry->kind]), error);
}
