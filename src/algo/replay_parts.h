// What the replay buffer's files share. Private to them.
//
// The buffer is a ring of slots, numbered in order of arrival. A slot holds one frame: the newest
// of a stack, or a whole observation. A stack's earlier frames are those of the slots before it.
#ifndef LOPE_ALGO_REPLAY_PARTS_H
#define LOPE_ALGO_REPLAY_PARTS_H

#include "algo/replay.h"
#include "algo/sum_tree.h"

typedef enum lope_slot_kind {
    LOPE_SLOT_FRAME,  // no transition starts here
    LOPE_SLOT_OPEN,   // a rollout was cut here, and the next may go on from it
    LOPE_SLOT_STEP,   // a transition to the slot `after`
    LOPE_SLOT_ENDING, // a transition to a true ending
} lope_slot_kind;

#define LOPE_GREATEST_PRIORITY 1e25f // so that no sum of them overflows

// The bits of a slot's tag
enum {
    LOPE_SLOT_KIND = 3,
    LOPE_SLOT_REPEATS =
        4, // with nothing before it, earlier frames repeat its own, and are not zeros
    LOPE_SLOT_OWNER_SHIFT = 3 // the rest is its copy, or its seat
};

// Then come the action, the recurrent part of the policy's state, and the frame.
typedef struct lope_slot {
    word tag;
    word before, after; // how many slots away they are; 0: there is none
    float reward;
} lope_slot;

// Where a row's frames lie: the earlier ones together, oldest first.
typedef struct lope_stack {
    unsigned char *earlier, *latest;
} lope_stack;

// A row of the latest draw.
typedef struct lope_pick {
    int64_t now, then; // slots
} lope_pick;

struct lope_replay {
    const lope_context *context;
    const lope_replay_config *config;
    word observation_words, state_words, action_words, recurrent_words;
    word frames; // in a stack
    size_t frame_bytes, frame_offset;
    bool stacks_in_state; // or else in the observation

    lope_bulk slots;
    int64_t oldest;
    size_t oldest_place, transitions;
    word owners;
    int64_t *latest; // by owner: its newest slot, or -1
    word *endings;   // by copy: of the batch's last step, if a copy can be lost

    // If it is prioritised: each place's priority to the power of `alpha`, or 0 for no transition
    lope_bulk priorities;
    lope_sum_tree tree;
    double alpha, highest_priority;

    lope_minibatch minibatch;
    float *staged; // the minibatch, as it lies on the device
    size_t staged_words;
    lope_pick *picks;
    double *shares; // these two are room for a number a row
    size_t *places;
    const unsigned char **found; // room for a stack's frames
    unsigned char *zeros;        // a frame
    word *fetched;               // room for what is read from the device
    size_t fetched_capacity;
};

static inline size_t lope_place_of(const lope_replay *replay, int64_t number) {
    size_t place = replay->oldest_place + (size_t)(number - replay->oldest);
    return place < replay->slots.capacity ? place : place - replay->slots.capacity;
}

static inline const lope_slot *lope_slot_at(const lope_replay *replay, int64_t number) {
    return (const lope_slot *)(replay->slots.rows +
                               lope_place_of(replay, number) * replay->slots.row_bytes);
}

static inline lope_slot_kind lope_kind_of(const lope_slot *slot) {
    return slot->tag & LOPE_SLOT_KIND;
}

static inline bool lope_is_transition(const lope_slot *slot) {
    return lope_kind_of(slot) >= LOPE_SLOT_STEP;
}

static inline const word *lope_recurrent_part(const lope_replay *replay, const lope_slot *slot) {
    return (const word *)(slot + 1) + replay->action_words;
}

static inline const unsigned char *lope_frame_in(const lope_replay *replay, const lope_slot *slot) {
    return (const unsigned char *)slot + replay->frame_offset;
}

static inline lope_stack lope_stack_in(const lope_replay *replay, void *observation, void *state) {
    unsigned char *bytes = observation;
    if (replay->stacks_in_state)
        return (lope_stack){(unsigned char *)state + replay->recurrent_words * sizeof(word), bytes};
    return (lope_stack){bytes, bytes + (replay->frames - 1) * replay->frame_bytes};
}

// Points `found` at a slot's frames, oldest first. False if one has been overwritten.
bool lope_find_frames(const lope_replay *replay, int64_t number);

// These do nothing unless it is prioritised.
void lope_give_highest_priority(lope_replay *replay, size_t place);
void lope_remove_priority(lope_replay *replay, size_t place);

// Squares the priorities with the slots and the config.
void lope_start_priorities(lope_replay *replay);

#endif
