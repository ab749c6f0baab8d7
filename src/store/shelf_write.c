// Adding and removing a trial's checkpoints, so that a crash at any point leaves each one whole.
#include "store/shelf_entries.h"

#include "store/chunks.h"

#include <math.h>
#include <string.h>

// Where a checkpoint is while it is written, and while it is removed. Neither looks like one.
#define ARRIVING "writing.tmp"
#define LEAVING "removing.tmp"

// Gives the path of `name` in the trial's folder, with nothing there.
static lope_status clear(const lope_shelf *shelf, const char *name, lope_path *path,
                         lope_error *error) {
    LOPE_TRY(lope_path_join(path, shelf->folder.text, name, error));
    return lope_remove_tree(path->text, error);
}

static lope_status remove_folder(const lope_shelf *shelf, const lope_checkpoint_entry *entry,
                                 lope_error *error) {
    lope_path path, leaving;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_shelf_path(shelf, entry, &path, error));
    LOPE_TRY(lope_path_kind_of(path.text, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        return LOPE_OK;
    LOPE_TRY(clear(shelf, LEAVING, &leaving, error));
    LOPE_TRY(lope_rename(path.text, leaving.text, error));
    return lope_remove_tree(leaving.text, error);
}

static bool is_wanted(const lope_shelf *shelf, const lope_checkpoint_entry *entry) {
    if (entry->kind != LOPE_CHECKPOINT_SCHEDULED)
        return entry->kind == LOPE_CHECKPOINT_UNREADABLE;
    if (shelf->num_to_keep <= 0)
        return true;
    int better = 0;
    for (size_t i = 0; i < shelf->count && better < shelf->num_to_keep; i++)
        better += shelf->entries[i].kind == LOPE_CHECKPOINT_SCHEDULED &&
                  lope_shelf_outranks(shelf, &shelf->entries[i], entry);
    return better < shelf->num_to_keep;
}

// Looks only at the entries before `whole`, which is the index of one known to be good.
static void prune(lope_shelf *shelf, size_t whole) {
    for (size_t index = whole; index-- > 0;) {
        lope_checkpoint_entry *entry = &shelf->entries[index];
        if (is_wanted(shelf, entry))
            continue;
        lope_error error;
        if (remove_folder(shelf, entry, &error) != LOPE_OK)
            lope_say(&shelf->listener, LOPE_WARNING,
                     "%s is no longer needed but is still on the disk: %s", entry->name.text,
                     error.message);
        shelf->count--;
        memmove(entry, entry + 1, (shelf->count - index) * sizeof *entry);
    }
}

// Clears what a kill left inside a checkpoint's folder. A folder that has lost its state file goes
// too, if that leaves it empty.
static lope_status tidy_folder(const lope_shelf *shelf, const char *name, lope_error *error) {
    lope_path folder, temporary;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_join(&folder, shelf->folder.text, name, error));
    LOPE_TRY(lope_path_kind_of(folder.text, &kind, error));
    if (kind != LOPE_PATH_FOLDER)
        return LOPE_OK;
    LOPE_TRY(lope_path_join(&temporary, folder.text, LOPE_STATE_FILE LOPE_TEMPORARY_SUFFIX, error));
    LOPE_TRY(lope_remove_tree(temporary.text, error));
    LOPE_TRY(lope_path_join(&temporary, folder.text, LOPE_UNFINISHED_CHUNK, error));
    LOPE_TRY(lope_remove_tree(temporary.text, error));
    lope_names names;
    LOPE_TRY(lope_list_folder(folder.text, &names, error));
    bool empty = names.count == 0;
    lope_names_release(&names);
    return empty ? lope_remove_tree(folder.text, error) : LOPE_OK;
}

lope_status lope_shelf_tidy(lope_shelf *shelf, lope_error *error) {
    lope_path path;
    LOPE_TRY(clear(shelf, ARRIVING, &path, error));
    LOPE_TRY(clear(shelf, LEAVING, &path, error));
    lope_names names;
    LOPE_TRY(lope_list_folder(shelf->folder.text, &names, error));
    lope_status status = LOPE_OK;
    lope_position position;
    for (size_t i = 0; i < names.count && status == LOPE_OK; i++)
        if (lope_parse_checkpoint_name(names.names[i], &position))
            status = tidy_folder(shelf, names.names[i], error);
    lope_names_release(&names);
    LOPE_TRY(status);
    if (shelf->count > 1 && lope_shelf_latest(shelf)->kind != LOPE_CHECKPOINT_UNREADABLE) {
        // The run may have been killed before the latest checkpoint's name reached the disk.
        LOPE_TRY(lope_sync_folder(shelf->folder.text, error));
        prune(shelf, shelf->count - 1);
    }
    return LOPE_OK;
}

lope_status lope_shelf_staging_path(const lope_shelf *shelf, lope_path *path, lope_error *error) {
    return lope_path_join(path, shelf->folder.text, ARRIVING, error);
}

lope_status lope_shelf_stage(lope_shelf *shelf, lope_error *error) {
    lope_path path;
    LOPE_TRY(clear(shelf, ARRIVING, &path, error));
    return lope_make_new_folder(path.text, &shelf->is_staged, error);
}

static lope_status take_staged(const lope_shelf *shelf, lope_path *arriving, lope_error *error) {
    lope_path state;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_shelf_staging_path(shelf, arriving, error));
    LOPE_TRY(lope_path_join(&state, arriving->text, LOPE_STATE_FILE, error));
    LOPE_TRY(lope_path_kind_of(state.text, &kind, error));
    if (kind != LOPE_PATH_MISSING)
        return lope_fail(error, LOPE_INVALID,
                         "in a checkpoint, the name " LOPE_STATE_FILE
                         " is lope's own; save under another");
    return lope_sync_contents(arriving->text, error);
}

static lope_status write_folder(const char *folder, const lope_snapshot *snapshot,
                                lope_error *error) {
    lope_path path;
    lope_file *file = NULL;
    bool made = false;
    LOPE_TRY(lope_make_new_folder(folder, &made, error));
    LOPE_TRY(lope_path_join(&path, folder, LOPE_STATE_FILE, error));
    LOPE_TRY(lope_file_open(path.text, LOPE_FILE_CREATE, &file, error));
    lope_status status = lope_write_state(folder, file, snapshot, error);
    if (status == LOPE_OK)
        status = lope_file_sync(file, error);
    lope_file_close(file);
    LOPE_TRY(status);
    return lope_sync_folder(folder, error);
}

static lope_status write_checkpoint(const lope_shelf *shelf, const lope_checkpoint_entry *entry,
                                    const lope_snapshot *snapshot, lope_error *error) {
    lope_path path, arriving;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_shelf_path(shelf, entry, &path, error));
    LOPE_TRY(lope_path_kind_of(path.text, &kind, error));
    if (shelf->is_staged)
        LOPE_TRY(take_staged(shelf, &arriving, error));
    else if (kind == LOPE_PATH_MISSING)
        LOPE_TRY(clear(shelf, ARRIVING, &arriving, error));
    else // a folder cannot be replaced in one step, but its file can
        return lope_checkpoint_save(path.text, snapshot, error);
    lope_status status = write_folder(arriving.text, snapshot, error);
    if (status == LOPE_OK)
        status = lope_rename(arriving.text, path.text, error);
    if (status == LOPE_OK)
        return lope_sync_folder(shelf->folder.text, error);
    lope_error later; // the first failure is the one to report
    lope_remove_tree(arriving.text, &later);
    return status;
}

lope_status lope_shelf_save(lope_shelf *shelf, lope_snapshot *snapshot, lope_position position,
                            lope_checkpoint_kind kind, const json_t *result, lope_error *error) {
    lope_checkpoint_entry entry = {lope_name_checkpoint(position), position, kind, NAN};
    LOPE_TRY(lope_shelf_make_room(shelf, error));
    LOPE_TRY(lope_shelf_label(shelf, &entry, result, snapshot, error));
    lope_status status = write_checkpoint(shelf, &entry, snapshot, error);
    shelf->is_staged = false;
    LOPE_TRY(status);
    prune(shelf, lope_shelf_record(shelf, &entry));
    return LOPE_OK;
}
