// State on its way between learners. A checkpoint holds the leader's, and of each follower only
// what is its own: its environments, under another prefix, and its replay buffers.
#include "algo/cohort.h"

#include "algo/transfer.h"
#include "base/memory.h"
#include "config/json.h"
#include "config/show.h"
#include "store/layout.h"

#include <stdlib.h>

#define COUNT_KEY "learners" // in the metadata, if there were several

typedef struct tensor_header {
    char name[320];
    lope_dtype dtype;
    lope_shape shape;
} tensor_header;

// A run with fewer learners passes over these, as over the copies that it lacks.
static lope_state_name prefix_of(int rank) {
    lope_state_name prefix;
    lope_format(prefix.text, sizeof prefix.text, LOPE_COPY_PREFIX "learner.%d/", rank);
    return prefix;
}

static void pack_tensor(lope_buffer *bytes, const lope_tensor *tensor, const char *name) {
    tensor_header header = {.dtype = tensor->dtype, .shape = tensor->shape};
    lope_format(header.name, sizeof header.name, "%s", name);
    lope_buffer_add(bytes, &header, sizeof header);
    lope_buffer_add(bytes, tensor->data, lope_tensor_bytes(tensor));
}

// A tensor that the snapshot has already is kept.
static lope_status unpack_tensors(const lope_buffer *bytes, const char *prefix,
                                  lope_snapshot *snapshot, lope_error *error) {
    for (size_t at = 0; at < bytes->size;) {
        tensor_header header;
        char name[sizeof header.name];
        memcpy(&header, bytes->data + at, sizeof header);
        lope_format(name, sizeof name, "%s%s", prefix, header.name);
        size_t size = lope_shape_elements(header.shape) * lope_dtype_size(header.dtype);
        at += sizeof header + size;
        if (lope_snapshot_find(snapshot, name))
            continue;
        void *data = NULL;
        LOPE_TRY(lope_snapshot_add(snapshot, name, header.dtype, header.shape, &data, error));
        memcpy(data, bytes->data + at - size, size);
    }
    return LOPE_OK;
}

static bool is_own(const lope_state_entry *entry) {
    return entry->scope == LOPE_PER_COPY || entry->scope == LOPE_PER_LEARNER;
}

static lope_status spread_entry(lope_learner *learner, const lope_state_entry *entry, int from,
                                bool takes, lope_error *error) {
    lope_peers *peers = learner->cohort->peers;
    size_t size = lope_shape_elements(entry->shape) * lope_dtype_size(entry->dtype);
    void *data = malloc(size + 1);
    if (!data)
        return lope_out_of_memory(error);
    lope_status status = peers->place.rank == from
                             ? lope_state_read(learner->agent.device, entry, data, error)
                             : LOPE_OK;
    if (status == LOPE_OK)
        status = lope_peers_carry(peers, from, LOPE_EVERY_RANK, data, size, error);
    if (status == LOPE_OK && takes)
        status = lope_state_write(learner->agent.device, entry, data, error);
    free(data);
    return status;
}

// Learners that made different models would take each other's bytes for their own.
static lope_status check_layout(lope_learner *learner, lope_error *error) {
    const lope_state *state = &learner->agent.state;
    size_t own[2] = {0}, leaders[2];
    for (size_t i = 0; i < state->count; i++) {
        own[0] += state->entries[i].scope != LOPE_PER_COPY;
        if (state->entries[i].scope != LOPE_PER_COPY)
            own[1] = own[1] * 31 + lope_shape_elements(state->entries[i].shape);
    }
    memcpy(leaders, own, sizeof own);
    LOPE_TRY(
        lope_peers_carry(learner->cohort->peers, 0, LOPE_EVERY_RANK, leaders, sizeof own, error));
    if (memcmp(own, leaders, sizeof own) == 0)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "its model differs from the first learner's: every learner's environment must "
                     "have the same spaces and agents");
}

lope_status lope_cohort_spread(lope_learner *learner, int from, const lope_policy *policy,
                               bool takes, lope_error *error) {
    const lope_state *state = &learner->agent.state;
    if (!policy)
        LOPE_TRY(check_layout(learner, error));
    for (size_t i = 0; i < state->count; i++) {
        const lope_state_entry *entry = &state->entries[i];
        if (policy
                ? !is_own(entry) && lope_starts_with(entry->name, lope_policy_part(policy, "").text)
                : entry->scope != LOPE_PER_COPY)
            LOPE_TRY(spread_entry(learner, entry, from, takes, error));
    }
    return LOPE_OK;
}

lope_status lope_cohort_make_mirrors(lope_learner *learner, lope_error *error) {
    lope_cohort *cohort = learner->cohort;
    lope_state *state = &learner->agent.state;
    cohort->own_bulks = state->bulk_count;
    size_t count = cohort->own_bulks * (size_t)(cohort->peers->place.size - 1);
    if (count == 0 || lope_learner_follows(learner))
        return LOPE_OK;
    cohort->mirrors = calloc(count, sizeof *cohort->mirrors);
    if (!cohort->mirrors)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const lope_bulk *own = state->bulks[i % cohort->own_bulks];
        lope_bulk *mirror = &cohort->mirrors[cohort->mirror_count++];
        *mirror = (lope_bulk){.row_bytes = own->row_bytes,
                              .capacity = own->capacity,
                              .is_sound = own->is_sound,
                              .owner = own->owner};
        memcpy(mirror->layout, own->layout, sizeof own->layout);
        lope_format(mirror->name, sizeof mirror->name, "learner.%zu/%s", 1 + i / cohort->own_bulks,
                    own->name);
        LOPE_TRY(lope_bulk_allocate(mirror, error));
        lope_state_add_bulk(state, mirror);
    }
    return state->out_of_memory ? lope_out_of_memory(error) : LOPE_OK;
}

// The leader gives all of a bulk. A follower gives the chunks that have changed since it last did,
// which is what `is_saved` means there. `bulk` is the caller's end, or any of the same shape.
static lope_status move_bulk(lope_peers *peers, int from, int to, lope_bulk *bulk,
                             lope_error *error) {
    int rank = peers->place.rank;
    int64_t added = bulk->added;
    LOPE_TRY(lope_peers_carry(peers, from, LOPE_EVERY_RANK, &added, sizeof added, error));
    size_t held = (size_t)added < bulk->capacity ? (size_t)added : bulk->capacity;
    size_t rows = (size_t)1 << bulk->chunk_bits, count = lope_divide_up(held, rows);
    bool *moves = calloc(count + 1, sizeof *moves);
    if (!moves)
        return lope_out_of_memory(error);
    for (size_t i = 0; rank == from && i < count; i++) {
        moves[i] = from == 0 || !bulk->chunks[i].is_saved;
        bulk->chunks[i].is_saved |= from > 0;
    }
    lope_status status = lope_peers_carry(peers, from, LOPE_EVERY_RANK, moves, count, error);
    for (size_t i = 0; status == LOPE_OK && i < count; i++) {
        size_t first = i * rows,
               size = (held - first < rows ? held - first : rows) * bulk->row_bytes;
        if (moves[i])
            status = lope_peers_carry(peers, from, to,
                                      rank == to ? lope_bulk_change(bulk, first)
                                                 : bulk->rows + first * bulk->row_bytes,
                                      size, error);
    }
    if (rank == to)
        bulk->added = added;
    free(moves);
    return status;
}

// `owner` says which of the leader's sets of bulks is at its end: its own, or a follower's mirrors.
static lope_status move_bulks(lope_learner *learner, int from, int to, int owner,
                              lope_error *error) {
    const lope_cohort *cohort = learner->cohort;
    size_t first = lope_learner_leads(learner) ? (size_t)owner * cohort->own_bulks : 0;
    for (size_t i = 0; i < cohort->own_bulks; i++)
        LOPE_TRY(move_bulk(cohort->peers, from, to, learner->agent.state.bulks[first + i], error));
    return LOPE_OK;
}

static lope_status pack_own(lope_learner *learner, lope_buffer *bytes, lope_error *error) {
    lope_agent *agent = &learner->agent;
    lope_snapshot own = {0};
    lope_status status = LOPE_OK;
    if (agent->envs->kind->save)
        agent->envs->kind->save(agent->envs);
    for (size_t i = 0; status == LOPE_OK && i < agent->state.count; i++) {
        lope_state one = {.entries = &agent->state.entries[i], .count = 1};
        if (is_own(one.entries))
            status = lope_capture_state(agent->device, &one, &own, error);
    }
    for (size_t i = 0; i < own.count; i++)
        pack_tensor(bytes, &own.tensors[i], own.tensors[i].name);
    lope_snapshot_release(&own);
    return status;
}

static lope_status gather(lope_learner *learner, lope_snapshot *snapshot, lope_buffer *bytes,
                          lope_error *error) {
    lope_peers *peers = learner->cohort->peers;
    LOPE_TRY(snapshot ? lope_cohort_order(learner, LOPE_ORDER_CAPTURE, error)
                      : pack_own(learner, bytes, error));
    for (int rank = 1; rank < peers->place.size; rank++) {
        LOPE_TRY(lope_carry_buffer(peers, rank, 0, bytes, error));
        if (snapshot)
            LOPE_TRY(unpack_tensors(bytes, prefix_of(rank).text, snapshot, error));
        LOPE_TRY(move_bulks(learner, rank, 0, rank, error));
    }
    return snapshot ? lope_snapshot_put(snapshot, COUNT_KEY, json_integer(peers->place.size), error)
                    : LOPE_OK;
}

lope_status lope_cohort_capture(lope_learner *learner, lope_snapshot *snapshot, lope_error *error) {
    lope_buffer bytes = {0};
    lope_status status = gather(learner, snapshot, &bytes, error);
    lope_buffer_release(&bytes);
    return lope_cohort_tell(learner, status, error);
}

// Those whose names start with `prefix`, without it. With none, those that are no copy's.
static void pack_part(const lope_snapshot *snapshot, const char *prefix, lope_buffer *bytes) {
    bytes->size = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        const lope_tensor *tensor = &snapshot->tensors[i];
        if (*prefix ? lope_starts_with(tensor->name, prefix)
                    : !lope_starts_with(tensor->name, LOPE_COPY_PREFIX))
            pack_tensor(bytes, tensor, tensor->name + strlen(prefix));
    }
}

// The leader gives `sent`, and a follower `received`. Its own tensors come first, and so prevail.
static lope_status deal(lope_peers *peers, const lope_snapshot *sent, lope_snapshot *received,
                        lope_buffer *bytes, lope_error *error) {
    for (int turn = 1; turn <= peers->place.size; turn++) {
        int to = turn < peers->place.size ? turn : LOPE_EVERY_RANK;
        if (sent)
            pack_part(sent, to > 0 ? prefix_of(to).text : "", bytes);
        LOPE_TRY(lope_carry_buffer(peers, 0, to, bytes, error));
        if (received && (to == peers->place.rank || to == LOPE_EVERY_RANK))
            LOPE_TRY(unpack_tensors(bytes, "", received, error));
    }
    bytes->size = 0;
    if (sent && sent->metadata) {
        char *text = lope_json_text(sent->metadata, JSON_COMPACT);
        lope_buffer_add_text(bytes, text ? text : "");
        bytes->failed |= !text;
        free(text);
    }
    LOPE_TRY(lope_carry_buffer(peers, 0, LOPE_EVERY_RANK, bytes, error));
    if (!received || bytes->size == 0)
        return LOPE_OK;
    return lope_json_parse(bytes->data, bytes->size, 0, &received->metadata, error);
}

static lope_status pass_snapshot(lope_learner *learner, const lope_snapshot *sent,
                                 lope_snapshot *received, lope_error *error) {
    lope_buffer bytes = {0};
    lope_status status = deal(learner->cohort->peers, sent, received, &bytes, error);
    lope_buffer_release(&bytes);
    return status;
}

lope_status lope_cohort_receive(lope_learner *learner, lope_snapshot *snapshot, lope_error *error) {
    return pass_snapshot(learner, NULL, snapshot, error);
}

// Read without allocating, so that it cannot fail.
static int learners_in(const lope_snapshot *snapshot) {
    const char *count = json_string_value(json_object_get(snapshot->metadata, COUNT_KEY));
    long value = count ? strtol(count, NULL, 10) : 1;
    return value > 1 && value <= LOPE_MAX_LEARNERS ? (int)value : 1;
}

// A learner that the checkpoint lacks starts with a copy of another's replay buffers.
static lope_status deal_bulks(lope_learner *learner, int stored, lope_error *error) {
    for (int rank = 1; rank < learner->cohort->peers->place.size; rank++)
        LOPE_TRY(move_bulks(learner, 0, rank, rank % stored, error));
    return LOPE_OK;
}

lope_status lope_cohort_send(lope_learner *learner, lope_order order, const lope_snapshot *snapshot,
                             lope_error *error) {
    lope_status status = lope_cohort_order(learner, order, error);
    if (status == LOPE_OK)
        status = pass_snapshot(learner, snapshot, NULL, error);
    if (status == LOPE_OK && order == LOPE_ORDER_RESTORE)
        status = deal_bulks(learner, learners_in(snapshot), error);
    if (status == LOPE_OK)
        status = lope_peers_meet(learner->cohort->peers, error);
    return lope_cohort_tell(learner, status, error);
}

lope_status lope_cohort_restored(lope_learner *learner, const lope_snapshot *snapshot,
                                 const lope_listener *listener, lope_error *error) {
    int stored = learners_in(snapshot), present = lope_learner_count(&learner->training.config);
    if (stored > present && learner->agent.state.bulk_count > 0)
        lope_say(listener, LOPE_WARNING,
                 "the checkpoint has a replay buffer for each of %d learners, and this run keeps "
                 "%d of them",
                 stored, present);
    if (!learner->cohort)
        return LOPE_OK;
    return lope_learner_leads(learner)
               ? lope_cohort_send(learner, LOPE_ORDER_RESTORE, snapshot, error)
               : deal_bulks(learner, stored, error);
}
