// Gathering the learners, and the orders that keep them in step.
#include "algo/cohort.h"

#include "algo/learner_hook.h"
#include "algo/streams.h"
#include "compute/choice.h"

#include <stdlib.h>

// What followers are told, with the training's document and the host's parcel.
typedef struct opening {
    lope_hardware hardware;
    lope_path plugin_copy; // or ""
} opening;

typedef struct order_sheet {
    lope_order order;
    lope_counters counters;
} order_sheet;

lope_status lope_carry_buffer(lope_peers *peers, int from, int to, lope_buffer *buffer,
                              lope_error *error) {
    int rank = peers->place.rank;
    size_t size = buffer->size;
    if (rank == from && buffer->failed)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_peers_carry(peers, from, LOPE_EVERY_RANK, &size, sizeof size, error));
    if (rank != from && (rank == to || to == LOPE_EVERY_RANK)) {
        buffer->size = 0;
        if (size > 0 && !lope_buffer_grow(buffer, size))
            return lope_out_of_memory(error);
    }
    return lope_peers_carry(peers, from, to, buffer->data, size, error);
}

lope_status lope_cohort_tell(const lope_learner *learner, lope_status status,
                             const lope_error *error) {
    if (status != LOPE_OK && learner->cohort)
        lope_peers_alarm(learner->cohort->peers, error);
    return status;
}

static lope_status pass_order(lope_learner *learner, order_sheet *sheet, lope_error *error) {
    return lope_peers_carry(learner->cohort->peers, 0, LOPE_EVERY_RANK, sheet, sizeof *sheet,
                            error);
}

lope_status lope_cohort_order(lope_learner *learner, lope_order order, lope_error *error) {
    return pass_order(learner, &(order_sheet){order, learner->counters}, error);
}

lope_status lope_cohort_enrol(lope_learner *learner, lope_peers *peers, lope_error *error) {
    lope_cohort *cohort = learner->cohort = calloc(1, sizeof *cohort);
    if (!cohort)
        return lope_peers_abandon(peers, lope_out_of_memory(error), error);
    cohort->peers = learner->agent.peers = peers;
    lope_training *training = &learner->training;
    training->options = cohort->options = json_copy((json_t *)training->options);
    if (json_object_set_new(cohort->options, "num_env_runners",
                            json_integer(training->config.num_env_runners)) != 0)
        return lope_out_of_memory(error);
    return lope_share_machine(&training->config.hardware, peers->place, error);
}

lope_status lope_cohort_begin(lope_learner *learner, lope_error *error) {
    LOPE_TRY(lope_cohort_prepare_updates(learner, error));
    LOPE_TRY(lope_cohort_make_mirrors(learner, error));
    LOPE_TRY(lope_cohort_spread(learner, 0, NULL, lope_learner_follows(learner), error));
    return lope_peers_meet(learner->cohort->peers, error);
}

void lope_cohort_dismiss(lope_learner *learner) {
    if (lope_learner_leads(learner))
        lope_cohort_order(learner, LOPE_ORDER_END, &(lope_error){0});
}

void lope_cohort_release(lope_cohort *cohort) {
    if (!cohort)
        return;
    lope_peers_close(cohort->peers);
    for (size_t i = 0; i < cohort->mirror_count; i++)
        lope_bulk_release(&cohort->mirrors[i]);
    free(cohort->mirrors);
    free(cohort->reports);
    free(cohort->episodes);
    free(cohort->lifetimes);
    json_decref(cohort->options);
    free(cohort);
}

static lope_status pass_opening(lope_peers *peers, opening *start, lope_buffer *document,
                                lope_buffer *parcel, lope_error *error) {
    char version[32] = LOPE_VERSION_TEXT;
    LOPE_TRY(lope_peers_carry(peers, 0, LOPE_EVERY_RANK, version, sizeof version, error));
    if (strcmp(version, LOPE_VERSION_TEXT) != 0)
        return lope_fail(error, LOPE_INVALID,
                         "it runs lope " LOPE_VERSION_TEXT ", and the first learner runs %.31s",
                         version);
    LOPE_TRY(lope_peers_carry(peers, 0, LOPE_EVERY_RANK, start, sizeof *start, error));
    LOPE_TRY(lope_carry_buffer(peers, 0, LOPE_EVERY_RANK, document, error));
    return lope_carry_buffer(peers, 0, LOPE_EVERY_RANK, parcel, error);
}

// With a seed of its own, from which all its streams follow.
static lope_status read_training(const lope_buffer *text, int rank, lope_training *training,
                                 lope_error *error) {
    json_t *document = json_loadb(text->data, text->size, JSON_ALLOW_NUL, NULL);
    uint64_t seed = (uint64_t)json_integer_value(json_object_get(document, "seed"));
    lope_key key = lope_stream(seed, LOPE_FOR_LEARNERS, rank);
    uint64_t own = ((uint64_t)key.high << 32 | key.low) >> 1;
    lope_status status = json_object_set_new(document, "seed", json_integer((json_int_t)own)) == 0
                             ? lope_training_from_json(document, "its settings", training, error)
                             : lope_out_of_memory(error);
    json_decref(document);
    training->seed_mask = seed ^ own;
    training->config.evaluation_interval = 0;
    return status;
}

// `training` borrows from `start`.
static lope_status hear_opening(lope_peers *peers, const lope_host *host, opening *start,
                                lope_training *training, lope_error *error) {
    lope_buffer document = {0}, parcel = {0};
    lope_status status = pass_opening(peers, start, &document, &parcel, error);
    if (status == LOPE_OK && host->learners)
        status = host->learners->unpack(host->context, &parcel, error);
    if (status == LOPE_OK)
        status = read_training(&document, peers->place.rank, training, error);
    training->config.hardware = start->hardware;
    training->plugin_copy = *start->plugin_copy.text ? start->plugin_copy.text : NULL;
    lope_buffer_release(&document);
    lope_buffer_release(&parcel);
    return status;
}

static lope_status take_snapshot(lope_learner *learner, lope_order order, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_status status = lope_cohort_receive(learner, &snapshot, error);
    if (status == LOPE_OK)
        status = order == LOPE_ORDER_RESTORE ? lope_learner_restore(learner, &snapshot, error)
                                             : lope_learner_set_weights(learner, &snapshot, error);
    lope_snapshot_release(&snapshot);
    return status == LOPE_OK ? lope_peers_meet(learner->cohort->peers, error) : status;
}

static lope_status obey(lope_learner *learner, lope_error *error) {
    for (order_sheet sheet = {0};;) {
        LOPE_TRY(pass_order(learner, &sheet, error));
        learner->counters = sheet.counters;
        if (sheet.order == LOPE_ORDER_END)
            return LOPE_OK;
        if (sheet.order == LOPE_ORDER_CAPTURE) {
            LOPE_TRY(lope_cohort_capture(learner, NULL, error));
        } else if (sheet.order != LOPE_ORDER_ITERATE) {
            LOPE_TRY(take_snapshot(learner, sheet.order, error));
        } else {
            json_t *result = NULL;
            lope_status status = lope_learner_iterate(learner, &result, error);
            json_decref(result);
            LOPE_TRY(status == LOPE_INTERRUPTED ? LOPE_OK : status);
        }
    }
}

lope_status lope_learner_follow(const lope_host *host, lope_error *error) {
    lope_peers *peers = NULL;
    LOPE_TRY(lope_peers_join(&peers, error));
    lope_listener silent = {.host = host};
    opening start = {0};
    lope_training training = {0};
    lope_learner *learner = NULL;
    if (hear_opening(peers, lope_host_of(&silent), &start, &training, error) != LOPE_OK) {
        lope_peers_abandon(peers, error->status, error);
    } else if (lope_learner_make(&training, &silent, peers, &learner, error) == LOPE_OK) {
        lope_cohort_tell(learner, obey(learner, error), error);
        lope_learner_destroy(learner);
    }
    lope_training_release(&training);
    return LOPE_OK;
}

lope_status lope_check_learners(const lope_training *training, lope_launcher launcher,
                                lope_error *error) {
    int count = training->config.num_learners;
    if (count > 1 && strcmp(training->run, lope_a3c.name) == 0)
        return lope_fail(error, LOPE_INVALID,
                         "num_learners is %d, but A3C applies each runner's gradient on its own, "
                         "so it has none to average: add runners, or use A2C",
                         count);
    // One task of srun's is often a shell, in which lope can start the learners itself.
    bool is_alone = launcher.size == 1 && !(launcher.name && strcmp(launcher.name, "mpirun") == 0);
    if (count <= 1 || count == launcher.size || is_alone)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "num_learners is %d, but %s started %d process%s, and each is one learner: "
                     "give both the same number, or leave out the launcher on one machine",
                     count, launcher.name, launcher.size, launcher.size == 1 ? "" : "es");
}

static lope_status gather(const lope_training *training, const lope_host *host, lope_buffer *parcel,
                          lope_peers **peers, lope_error *error) {
    int count = training->config.num_learners;
    if (lope_find_launcher().size > 1)
        return lope_peers_join(peers, error);
    if (!host->worker)
        return lope_fail(error, LOPE_INVALID,
                         "num_learners is %d, and the library cannot start this program again: "
                         "launch it with mpirun -n %d",
                         count, count);
    if (host->learners)
        LOPE_TRY(host->learners->pack(host->context, training->document, parcel, error));
    return parcel->failed ? lope_out_of_memory(error)
                          : lope_peers_start(host->worker, count, peers, error);
}

static lope_status tell_opening(lope_peers *peers, const lope_training *training,
                                lope_buffer *parcel, lope_error *error) {
    opening start = {.hardware = training->config.hardware};
    if (training->plugin_copy)
        lope_format(start.plugin_copy.text, sizeof start.plugin_copy.text, "%s",
                    training->plugin_copy);
    char *text = json_dumps(training->document, JSON_COMPACT);
    lope_buffer document = {.data = text, .size = text ? strlen(text) : 0, .failed = !text};
    lope_status status = pass_opening(peers, &start, &document, parcel, error);
    free(text);
    return status == LOPE_OK ? LOPE_OK : lope_peers_abandon(peers, status, error);
}

lope_status lope_cohort_create(const lope_training *training, const lope_listener *listener,
                               lope_learner **created, lope_error *error) {
    const lope_host *host = lope_host_of(listener);
    LOPE_TRY(lope_check_learners(training, lope_find_launcher(), error));
    if (lope_find_launcher().rank > 0) {
        LOPE_TRY(lope_learner_follow(host, error));
        return lope_fail(error, LOPE_INTERRUPTED, LOPE_HAS_FOLLOWED);
    }
    lope_peers *peers = NULL;
    lope_buffer parcel = {0};
    lope_status status = gather(training, host, &parcel, &peers, error);
    if (status == LOPE_OK)
        status = tell_opening(peers, training, &parcel, error);
    lope_buffer_release(&parcel);
    LOPE_TRY(status);
    return lope_learner_make(training, listener, peers, created, error);
}
