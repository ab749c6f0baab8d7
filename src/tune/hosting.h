// What a host adds to tuning: trials and searchers made of its own objects, and an observer.
#ifndef LOPE_TUNE_HOSTING_H
#define LOPE_TUNE_HOSTING_H

#include "base/listener.h"
#include "store/buffer.h"
#include "tune/executor.h"

// What the host asks of an experiment, beyond its stored settings.
typedef struct lope_terms {
    int cores;          // in place of the machine's; 0: no change
    int gpus;           // at most this many; below 0: no limit
    bool observes;      // it is to hear of each trial
    bool answers;       // and each row waits for its answer
    bool leaves_failed; // a resume does not try failed trials again
} lope_terms;

typedef struct lope_news {
    const char *kind; // "started", "result", or the state that the trial's job left it in
    const char *folder;
    const json_t *config; // with "started"
    const json_t *row;    // or NULL
    const char *failure;  // with "failed"
} lope_news;

typedef enum lope_answer {
    LOPE_GO_ON,
    LOPE_END_TRIAL,
    LOPE_END_ALL
} lope_answer;

typedef enum lope_saving {
    LOPE_SAVES_NEVER,
    LOPE_SAVES_ON_REQUEST,
    LOPE_SAVES_WHEN_IT_CHOOSES // with some of its reports
} lope_saving;

typedef struct lope_step {
    json_t *report;      // a new reference; NULL if there is none
    bool has_checkpoint; // it chose to save with this report
    bool has_ended;      // with no report, or one that says "done"
} lope_step;

typedef struct lope_trial_source {
    // Where the experiment runs.
    lope_status (*terms)(void *context, lope_terms *terms, lope_error *error);
    // Adds the objects that `document` names to a parcel, which each worker is sent once.
    lope_status (*pack)(void *context, const json_t *document, lope_buffer *parcel,
                        lope_error *error);
    // Gives a new reference to `parameters`, with a value in place of each sample_from. With
    // `explores`, the scheduler's custom_explore_fn then amends them.
    lope_status (*compute)(void *context, const json_t *document, const json_t *parameters,
                           bool explores, json_t **computed, lope_error *error);
    lope_answer (*hear)(void *context, const lope_news *news);
    // Once interrupted: whether the user will not wait for checkpoints.
    bool (*is_impatient)(void *context);

    // In a worker. Each job, of any kind, is entered. A trainable's is then opened, stepped and
    // saved, and closed even if opening failed.
    lope_status (*unpack)(void *context, const char *parcel, size_t size, lope_error *error);
    lope_status (*enter)(void *context, const lope_job *job, lope_error *error);
    // `restore` is a checkpoint's folder or NULL, and `row` the trial's last or NULL.
    lope_status (*open)(void *context, const char *restore, const json_t *row, lope_saving *saving,
                        lope_error *error);
    // One that saves when it chooses comes back every so often, with nothing.
    lope_status (*step)(void *context, lope_step *step, lope_error *error);
    lope_status (*save)(void *context, const char *folder, lope_error *error);
    lope_status (*close)(void *context, lope_error *error);
} lope_trial_source;

// As lope_searcher, for the one experiment that a host runs. It fills in all but the grids.
typedef struct lope_search_source {
    lope_status (*open)(void *context, const lope_experiment *experiment, lope_error *error);
    lope_status (*suggest)(void *context, int number, double *point, int count, lope_error *error);
    lope_status (*observe)(void *context, const double *point, int count, double score,
                           lope_error *error);
} lope_search_source;

// The key of a setting that needs such a host, or NULL.
const char *lope_hosted_key(const lope_tuning *tuning);

// A listener with no such host asks for nothing. One that lacks what `experiment` needs is refused.
lope_status lope_host_terms(const lope_listener *listener, const lope_experiment *experiment,
                            lope_terms *terms, lope_error *error);

// A host that does not observe hears only of failures.
lope_answer lope_tell_host(const lope_listener *listener, const lope_terms *terms, lope_news news);

#endif
