// One algorithm learning on one environment, an iteration at a time. It touches no files.
#ifndef LOPE_ALGO_LEARNER_H
#define LOPE_ALGO_LEARNER_H

#include "algo/evaluation.h"
#include "base/listener.h"
#include "base/mpi.h"
#include "config/training.h"
#include "store/snapshot.h"

// A result's object of seconds, and its keys. A trial adds the last two, which lie between
// iterations.
#define LOPE_TIMERS "timers"
#define LOPE_SAMPLING_TIMER "env_runner_sampling_timer"
#define LOPE_LEARNING_TIMER "learner_update_timer"
#define LOPE_EVALUATION_TIMER "evaluation_iteration"
#define LOPE_CHECKPOINT_TIMER "checkpoint_timer"
#define LOPE_SETUP_TIMER "setup_timer"

typedef struct lope_learner lope_learner;
struct lope_actor;

typedef struct lope_progress {
    int64_t iterations;      // finished
    int64_t pending_updates; // of the unfinished iteration; 0 unless it was interrupted
    int64_t steps;           // environment steps sampled
    int64_t episodes;
    double seconds;          // spent in iterations, over every resume
    bool window_is_full;     // the mean return covers a whole smoothing window
    double reward_threshold; // the environment's, or NAN
} lope_progress;

// Chooses the device, creates the environments and initialises the model. `training` is copied.
// `listener` may be NULL; it is copied, and its context must outlive the learner.
lope_status lope_learner_create(const lope_training *training, const lope_listener *listener,
                                lope_learner **created, lope_error *error);
void lope_learner_destroy(lope_learner *learner);

// With num_learners above 1, the learner that is created leads the others, which it starts unless a
// launcher has. In a launcher's other processes, creating one follows the leader until that is
// destroyed, and then ends in LOPE_INTERRUPTED with this message.
#define LOPE_HAS_FOLLOWED "this process was one of the learners, and their run is over"

// Fails if num_learners cannot go with the algorithm, or with the launcher's number of processes.
lope_status lope_check_learners(const lope_training *training, lope_launcher launcher,
                                lope_error *error);

// Follows the launcher's rank 0. A failure after joining is the leader's to report.
lope_status lope_learner_follow(const lope_host *host, lope_error *error);

// One line that names the algorithm, environment, device, instruction set and threads.
const char *lope_learner_summary(const lope_learner *learner);

lope_progress lope_learner_progress(const lope_learner *learner);

// Trains for one iteration, and gives a new reference to its result: every key of result.json
// but `trial_id`, `done` and `checkpoint`. `evaluation` is there only if it ran.
// An iteration that has already taken a quarter of a second asks the listener between updates, and
// may end with LOPE_INTERRUPTED. The learner is then whole: save it, or call again to carry on.
// After any other failure it can only be destroyed, unless the iteration was counted.
lope_status lope_learner_iterate(lope_learner *learner, json_t **result, lope_error *error);

// A new reference to a result that has every key this learner will ever report, for checking
// metric names before training starts.
lope_status lope_learner_result_keys(const lope_learner *learner, json_t **keys, lope_error *error);

// Leaves the learner's state as it was.
lope_status lope_learner_evaluate(lope_learner *learner, const lope_evaluation_request *request,
                                  lope_evaluation *evaluation, lope_error *error);

// Acts with the learner's present policy, and leaves its state as it was. The actor is the
// learner's, and is not closed. `policy` may be NULL if there is no choice.
lope_status lope_learner_actor(lope_learner *learner, const char *policy, struct lope_actor **actor,
                               lope_error *error);

// Adds all state to an empty snapshot, which the caller releases whatever the status. Metadata:
// "training" (lope_training_portable_json), "spaces" and "progress" ({"training_iteration",
// "pending_updates", "num_env_steps_sampled_lifetime", "time_total_s", "time_this_iter_s"}).
// Fails with LOPE_DIVERGED rather than capture a NaN. Replay buffers are borrowed and not copied:
// they come back only from a checkpoint that the snapshot is saved as before the learner goes on.
lope_status lope_learner_capture(lope_learner *learner, lope_snapshot *snapshot, lope_error *error);

// Replaces all state and no config. State that does not fit the config is LOPE_INVALID.
lope_status lope_learner_restore(lope_learner *learner, const lope_snapshot *snapshot,
                                 lope_error *error);

// The tensors that decide how the policy acts: its model's and its observation filter's, under
// their names in a checkpoint. `get` adds them to an empty snapshot, and `set` needs them all.
lope_status lope_learner_get_weights(lope_learner *learner, lope_snapshot *weights,
                                     lope_error *error);
lope_status lope_learner_set_weights(lope_learner *learner, const lope_snapshot *weights,
                                     lope_error *error);

// For PBT: takes what `donor` has learned, and keeps the progress counters of `own`. The donor's
// hidden layers may have other widths and another depth. Growing keeps its function as far as the
// activation allows, and shrinking keeps what fits.
lope_status lope_learner_inherit(lope_learner *learner, const lope_snapshot *donor,
                                 const lope_snapshot *own, lope_error *error);

#endif
