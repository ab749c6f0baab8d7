// What a worker needs of each kind of trial. Private to src/tune.
#ifndef LOPE_TUNE_TRAINABLE_H
#define LOPE_TUNE_TRAINABLE_H

#include "tune/executor.h"
#include "tune/record.h"

// A trial's own state starts with its record, which is what these take.
typedef struct lope_trainable {
    // Restores what the job's folder holds. The job outlives the trial. Whatever the status, close
    // `*record` unless it is NULL.
    lope_status (*open)(const lope_job *job, const lope_listener *listener, lope_record **record,
                        lope_error *error);
    // Only if there is more to do.
    lope_status (*begin)(lope_record *record, const lope_job *job, lope_error *error);
    // Leaves the next row in the record, not yet logged. `has_row` is false if a program ended well
    // instead. LOPE_INTERRUPTED means that whatever can be saved has been.
    lope_status (*train)(lope_record *record, bool *has_row, lope_error *error);
    // Logs that row, with a checkpoint if one is due. `verdict` is not LOPE_PAUSE.
    lope_status (*conclude)(lope_record *record, lope_verdict verdict, lope_error *error);
    void (*close)(lope_record *record);
} lope_trainable;

extern const lope_trainable lope_algorithm_trainable, lope_program_trainable, lope_hosted_trainable;

// The donor's checkpoint folder if the trial has yet to take it up, or NULL. Nothing is written on
// taking it up, so after a kill that simply happens again.
static inline const char *lope_due_inheritance(const lope_record *record, const lope_job *job) {
    return lope_record_is_saved(record, (lope_position){job->inherits_at, 0}) ? job->inheritance
                                                                              : NULL;
}

#endif
