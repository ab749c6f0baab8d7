// Putting a batch into the replay buffer. What is shared between stacks is compared and never
// assumed, so nothing is lost whatever an environment does.
#include "algo/replay_parts.h"

#include "algo/trail.h"
#include "base/memory.h"

// The batch's arrays, on the host
enum {
    OBSERVATIONS,
    STATES,
    ACTIONS,
    CUT_OBSERVATIONS,
    CUT_STATES,
    REWARDS, // from here on, only where there are no footsteps
    NEXT,
    EPISODE_LENGTHS,
    STEPS_TAKEN,
    ARRAYS
};

// One copy's samples, or one agent's, on their way in.
typedef struct intake {
    lope_replay *replay;
    word *arrays[ARRAYS];
    word owner;
    int64_t waiting; // the slot whose next observation is the next sample's, or -1
} intake;

static lope_slot *change(lope_replay *self, int64_t number) {
    return lope_bulk_change(&self->slots, lope_place_of(self, number));
}

// The oldest slot makes way if it must.
static lope_slot *append(intake *in, word tag, int64_t before, const unsigned char *frame) {
    lope_replay *self = in->replay;
    if (lope_bulk_held(&self->slots) == self->slots.capacity) {
        self->transitions -= lope_is_transition(lope_slot_at(self, self->oldest));
        self->oldest_place = lope_place_of(self, self->oldest + 1);
        self->oldest++;
    }
    int64_t number = self->latest[in->owner] = self->slots.added++;
    self->priorities.added = self->slots.added;
    lope_remove_priority(self, lope_place_of(self, number));
    lope_slot *slot = change(self, number);
    *slot = (lope_slot){.tag = tag | in->owner << LOPE_SLOT_OWNER_SHIFT,
                        .before = before < 0 ? 0 : (word)(number - before)};
    memset(slot + 1, 0, self->frame_offset - sizeof *slot);
    memcpy((unsigned char *)slot + self->frame_offset, frame, self->frame_bytes);
    return slot;
}

// Whether the stack's earlier frames are those found, from the one numbered `first` on.
static bool has_found_frames(const lope_replay *self, lope_stack stack, word first) {
    for (word i = 0; i + 1 < self->frames; i++)
        if (memcmp(stack.earlier + i * self->frame_bytes, self->found[first + i],
                   self->frame_bytes) != 0)
            return false;
    return true;
}

static const unsigned char *frame_of(const lope_replay *self, lope_stack stack, word index) {
    return index + 1 < self->frames ? stack.earlier + index * self->frame_bytes : stack.latest;
}

// How many of a stack's frames, from the one numbered `first` on, are the same as `frame`.
static word count_alike(const lope_replay *self, lope_stack stack, word first, const void *frame) {
    word count = 0;
    while (count + 1 < self->frames &&
           memcmp(frame_of(self, stack, first + count), frame, self->frame_bytes) == 0)
        count++;
    return count;
}

// Gives each frame a slot, but for those at the start that are zeros or are all the same.
static lope_slot *append_whole_stack(intake *in, lope_stack stack) {
    const lope_replay *self = in->replay;
    word zeros = count_alike(self, stack, 0, self->zeros);
    word repeats = count_alike(self, stack, 1, stack.earlier);
    word index = repeats > zeros ? repeats : zeros;
    lope_slot *slot =
        append(in, repeats > zeros ? LOPE_SLOT_REPEATS : 0, -1, frame_of(self, stack, index));
    while (++index < self->frames)
        slot = append(in, 0, self->latest[in->owner], frame_of(self, stack, index));
    return slot;
}

static void set_kind(lope_slot *slot, lope_slot_kind kind) {
    slot->tag = (slot->tag & ~(word)LOPE_SLOT_KIND) | kind;
}

static void make_transition(lope_replay *self, int64_t number, word after) {
    if (number < self->oldest)
        return;
    lope_slot *slot = change(self, number);
    slot->after = after;
    set_kind(slot, after ? LOPE_SLOT_STEP : LOPE_SLOT_ENDING);
    self->transitions++;
    lope_give_highest_priority(self, lope_place_of(self, number));
}

// Leaves the observation in its owner's latest slot, which it returns. It is there already if the
// last rollout was cut at it.
static lope_slot *take_observation(intake *in, word *observation, word *state) {
    lope_replay *self = in->replay;
    lope_stack stack = lope_stack_in(self, observation, state);
    size_t recurrent_bytes = self->recurrent_words * sizeof(word);
    int64_t latest = self->latest[in->owner];
    bool is_whole = latest >= self->oldest && lope_find_frames(self, latest);
    const lope_slot *last = is_whole ? lope_slot_at(self, latest) : NULL;
    if (last && lope_kind_of(last) == LOPE_SLOT_OPEN && has_found_frames(self, stack, 0) &&
        memcmp(lope_frame_in(self, last), stack.latest, self->frame_bytes) == 0 &&
        memcmp(lope_recurrent_part(self, last), state, recurrent_bytes) == 0) {
        lope_slot *slot = change(self, latest);
        set_kind(slot, LOPE_SLOT_FRAME);
        return slot;
    }
    lope_slot *slot = last && self->frames > 1 && has_found_frames(self, stack, 1)
                          ? append(in, 0, latest, stack.latest)
                          : append_whole_stack(in, stack);
    memcpy((word *)(slot + 1) + self->action_words, state, recurrent_bytes);
    if (in->waiting >= 0)
        make_transition(self, in->waiting, (word)(self->latest[in->owner] - in->waiting));
    return slot;
}

// For a step whose copy was lost, this is all: the one before leads here, and it leads nowhere.
static lope_slot *take_start(intake *in, size_t sample) {
    const lope_replay *self = in->replay;
    lope_slot *slot =
        take_observation(in, in->arrays[OBSERVATIONS] + sample * self->observation_words,
                         in->arrays[STATES] + sample * self->state_words);
    in->waiting = -1;
    return slot;
}

// `next` is as in lope_record_op, but that a cut is by its number in the batch.
static void take_sample(intake *in, size_t sample, float reward, word next, bool goes_on) {
    lope_replay *self = in->replay;
    lope_slot *slot = take_start(in, sample);
    slot->reward = reward;
    memcpy(slot + 1, in->arrays[ACTIONS] + sample * self->action_words,
           self->action_words * sizeof(word));
    in->waiting = self->latest[in->owner];
    if (next == LOPE_NEXT_SAMPLE)
        return;
    if (next == LOPE_NEXT_NOTHING) {
        make_transition(self, in->waiting, 0);
    } else {
        size_t cut = next - LOPE_NEXT_CUT;
        slot = take_observation(in, in->arrays[CUT_OBSERVATIONS] + cut * self->observation_words,
                                in->arrays[CUT_STATES] + cut * self->state_words);
        set_kind(slot, goes_on ? LOPE_SLOT_OPEN : LOPE_SLOT_FRAME);
    }
    in->waiting = -1;
}

typedef struct piece {
    lope_address address;
    size_t words;
} piece;

// Each read waits for a GPU, so pieces that lie close together come in one.
static lope_status fetch_pieces(intake *in, const piece *pieces, int count, lope_error *error) {
    enum {
        WORDS_WORTH_A_READ = 4096
    };
    lope_replay *self = in->replay;
    size_t first = SIZE_MAX, end = 0, total = 0;
    for (const piece *each = pieces; each < pieces + count; each++) {
        first = each->words && each->address < first ? each->address : first;
        end = each->words && each->address + each->words > end ? each->address + each->words : end;
        total += each->words;
    }
    bool at_once = end - first <= total + WORDS_WORTH_A_READ;
    if (!lope_make_room(&self->fetched, &self->fetched_capacity, at_once ? end - first : total,
                        sizeof(word)))
        return lope_out_of_memory(error);
    lope_device *device = self->context->device;
    word *to = self->fetched;
    for (int i = 0; i < count; to += pieces[i++].words) {
        in->arrays[i] =
            at_once && pieces[i].words ? self->fetched + (pieces[i].address - first) : to;
        if (!at_once)
            LOPE_TRY(lope_device_read(device, pieces[i].address, to, pieces[i].words, error));
    }
    return at_once
               ? lope_device_read(device, (lope_address)first, self->fetched, end - first, error)
               : LOPE_OK;
}

static lope_status fetch(intake *in, size_t samples, lope_error *error) {
    const lope_replay *self = in->replay;
    const lope_batch *batch = self->context->batch;
    const piece pieces[ARRAYS] = {
        {batch->observations, samples * self->observation_words},
        {batch->states, samples * self->state_words},
        {batch->behaviour.actions, samples * self->action_words},
        {batch->cut_observations, (size_t)batch->cuts * self->observation_words},
        {batch->cut_states, (size_t)batch->cuts * self->state_words},
        {batch->rewards, samples},
        {batch->next, samples},
        {batch->episode_lengths, samples},
        {batch->trajectories.lengths, batch->has_list ? batch->trajectories.count : 0}};
    return fetch_pieces(in, pieces, batch->footsteps ? REWARDS : ARRAYS, error);
}

static lope_status take_chains(intake *in, const lope_batch *batch, lope_error *error) {
    const lope_footstep *steps = batch->footsteps;
    LOPE_TRY(fetch(in, batch->footstep_count, error));
    for (word first = 0; first < batch->footstep_count; first++) {
        if (steps[first].before != LOPE_NONE || steps[first].is_lifted)
            continue;
        in->owner = steps[first].seat;
        for (word sample = first; sample != LOPE_NONE; sample = steps[sample].after) {
            if (steps[sample].is_abandoned)
                take_start(in, sample);
            else
                take_sample(in, sample, steps[sample].reward, steps[sample].next,
                            !steps[sample].is_truncated);
        }
    }
    return LOPE_OK;
}

static void take_copy(intake *in, word copies, word steps) {
    bool idles = in->replay->context->envs->idles;
    for (word step = 0; step < steps; step++) {
        size_t sample = (size_t)step * copies + in->owner;
        word next = in->arrays[NEXT][sample];
        bool ends_episode = in->arrays[EPISODE_LENGTHS][sample] > 0;
        if (idles && next == LOPE_NEXT_NOTHING && !ends_episode)
            continue;
        if (step + 1 < steps ? next >= LOPE_NEXT_CUT && !ends_episode
                             : in->replay->endings[in->owner] & LOPE_ABANDONED) {
            take_start(in, sample);
            continue;
        }
        if (next >= LOPE_NEXT_CUT)
            next = LOPE_NEXT_CUT + (next - LOPE_NEXT_CUT) * copies + in->owner;
        float reward = 0;
        memcpy(&reward, &in->arrays[REWARDS][sample], sizeof reward);
        take_sample(in, sample, reward, next, step + 1 == steps && !ends_episode);
    }
}

lope_status lope_replay_add(lope_replay *replay, lope_error *error) {
    const lope_batch *batch = replay->context->batch;
    intake in = {.replay = replay, .waiting = -1};
    if (batch->footsteps)
        return take_chains(&in, batch, error);
    word copies = batch->trajectories.count;
    LOPE_TRY(fetch(&in, batch->has_list ? batch->capacity : batch->samples.count, error));
    const lope_envs *envs = replay->context->envs;
    if (envs->parts > 0) // it is stepped between programs, as by runners
        LOPE_TRY(
            lope_device_read(batch->device, envs->port.endings, replay->endings, copies, error));
    for (; in.owner < copies; in.owner++)
        take_copy(&in, copies,
                  batch->has_list ? in.arrays[STEPS_TAKEN][in.owner]
                                  : batch->samples.count / copies);
    return LOPE_OK;
}
