// Drawing a minibatch from the replay buffer.
#include "algo/replay_parts.h"

enum {
    MOST_REJECTIONS = 1000 // after which the slots are searched in order
};

// SplitMix64 (Steele et al., 2014). A draw needs hundreds of numbers, and only the host's.
static uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

static double random_share(uint64_t *state) {
    return (double)(int64_t)(random_bits(state) >> 12) * 0x1p-52;
}

static int64_t random_below(uint64_t *state, int64_t count) {
    return (int64_t)(random_share(state) * (double)count);
}

// Gives a slot to the `now` of so many picks, each `stride` after the last. It may be no
// transition.
static void propose(const lope_replay *self, lope_pick *picks, size_t count, size_t stride,
                    uint64_t *random) {
    if (self->config->prioritised) {
        for (size_t i = 0; i < count; i++)
            self->shares[i] = random_share(random);
        lope_tree_find(&self->tree, self->shares, self->places, count);
    }
    for (size_t i = 0; i < count; i++) {
        int64_t past_oldest = self->config->prioritised
                                  ? (int64_t)self->places[i] - (int64_t)self->oldest_place
                                  : random_below(random, self->slots.added - self->oldest);
        picks[i * stride].now =
            self->oldest + past_oldest + (past_oldest < 0 ? (int64_t)self->slots.capacity : 0);
        __builtin_prefetch(lope_slot_at(self, picks[i * stride].now));
    }
}

static int64_t propose_one(const lope_replay *self, uint64_t *random) {
    lope_pick pick;
    propose(self, &pick, 1, 1, random);
    return pick.now;
}

static bool can_be_drawn(const lope_replay *self, int64_t number) {
    return lope_is_transition(lope_slot_at(self, number)) &&
           (self->frames == 1 || lope_find_frames(self, number));
}

// The slot proposed if it can be drawn, or else another. -1 if none can.
static int64_t settle(lope_replay *self, int64_t number, uint64_t *random) {
    for (int rejections = 0; !can_be_drawn(self, number); rejections++) {
        if (self->config->prioritised) { // its frames are gone for good
            lope_remove_priority(self, lope_place_of(self, number));
            if (lope_tree_total(&self->tree) == 0)
                return -1;
        } else if (rejections == MOST_REJECTIONS) {
            for (number = self->slots.added - 1; number >= self->oldest; number--)
                if (can_be_drawn(self, number))
                    return number;
            return -1;
        }
        number = propose_one(self, random);
    }
    return number;
}

static float *staged(const lope_replay *self, lope_address array) {
    return self->staged + (array - self->minibatch.now.observations);
}

// Rows are often a few words, which a call to memcpy would take longer to start on.
static void copy_words(float *to, const void *from, size_t words) {
    if (words > 16) {
        memcpy(to, from, words * sizeof *to);
        return;
    }
    const float *source = from;
    for (; words >= 4; words -= 4, to += 4, source += 4)
        memcpy(to, source, 4 * sizeof *to);
    if (words & 2)
        memcpy(to, source, 2 * sizeof *to);
    if (words & 1)
        memcpy(to + words - 1, source + words - 1, sizeof *to);
}

static void stage_observation(const lope_replay *self, const lope_replay_view *view, size_t row,
                              int64_t number) {
    const lope_slot *slot = lope_slot_at(self, number);
    float *observation = staged(self, view->observations) + row * self->observation_words;
    float *state = staged(self, view->states) + row * self->state_words;
    if (self->recurrent_words)
        copy_words(state, lope_recurrent_part(self, slot), self->recurrent_words);
    if (self->frames == 1) {
        copy_words(observation, lope_frame_in(self, slot), self->observation_words);
        return;
    }
    lope_stack stack = lope_stack_in(self, observation, state);
    lope_find_frames(self, number);
    for (word i = 0; i + 1 < self->frames; i++)
        memcpy(stack.earlier + i * self->frame_bytes, self->found[i], self->frame_bytes);
    memcpy(stack.latest, lope_frame_in(self, slot), self->frame_bytes);
}

// Sums the rewards of up to so many steps, and returns the slot that they lead to.
static int64_t stage_return(const lope_replay *self, size_t row, int64_t number, int64_t steps) {
    double gamma = self->context->training->config.gamma, sum = 0, discount = 1;
    int64_t then = number;
    const lope_slot *slot = lope_slot_at(self, then);
    for (;;) {
        sum += discount * slot->reward;
        if (lope_kind_of(slot) == LOPE_SLOT_ENDING) {
            discount = 0;
            then = number;
            break;
        }
        discount *= gamma;
        then += slot->after;
        slot = lope_slot_at(self, then);
        if (--steps <= 0 || !lope_is_transition(slot))
            break;
    }
    staged(self, self->minibatch.rewards)[row] = (float)sum;
    staged(self, self->minibatch.discounts)[row] = (float)discount;
    __builtin_prefetch(lope_frame_in(self, slot));
    return then;
}

// The transition that comes after this one in its trajectory, or -1.
static int64_t successor(const lope_replay *self, int64_t number) {
    word after = lope_slot_at(self, number)->after;
    return after && lope_is_transition(lope_slot_at(self, number + after)) ? number + after : -1;
}

// Goes on from the slot that was proposed for its first row. Each row's weight is for now the
// priority that led to it. False if nothing can be drawn.
static bool pick_sequence(lope_replay *self, size_t first, uint64_t *random) {
    const int *n_step = self->config->n_step;
    int64_t steps = n_step[0];
    if (n_step[1] > n_step[0])
        steps += random_below(random, n_step[1] - n_step[0] + 1);
    float priority = 1;
    for (size_t row = first; row < first + self->minibatch.sequence; row++) {
        int64_t number = row == first ? -1 : successor(self, self->picks[row - 1].now);
        if (number < 0) {
            number = settle(self, row == first ? self->picks[row].now : propose_one(self, random),
                            random);
            if (number < 0)
                return false;
            if (self->config->prioritised)
                priority = self->tree.leaves[lope_place_of(self, number)];
        }
        self->picks[row] = (lope_pick){number, stage_return(self, row, number, steps)};
        staged(self, self->minibatch.weights)[row] = priority;
    }
    return true;
}

// Relative to the least likely row of the minibatch.
static void weigh(const lope_replay *self) {
    float *weights = staged(self, self->minibatch.weights), least = weights[0];
    for (word row = 1; row < self->minibatch.rows; row++)
        least = weights[row] < least ? weights[row] : least;
    for (word row = 0; row < self->minibatch.rows; row++)
        weights[row] = powf(least / weights[row], (float)self->config->beta);
}

static word next_code(const lope_replay *self, int64_t number, int64_t following) {
    word after = lope_slot_at(self, number)->after;
    return after && number + after == following ? LOPE_NEXT_SAMPLE : LOPE_NEXT_NOTHING;
}

static void stage_sequence(const lope_replay *self, size_t first) {
    const lope_minibatch *minibatch = &self->minibatch;
    for (size_t row = first, end = first + minibatch->sequence; row < end; row++) {
        const lope_pick *pick = &self->picks[row];
        stage_observation(self, &minibatch->now, row, pick->now);
        stage_observation(self, &minibatch->then, row, pick->then);
        copy_words(staged(self, minibatch->actions) + row * self->action_words,
                   lope_slot_at(self, pick->now) + 1, self->action_words);
        word now = row + 1 < end ? next_code(self, pick->now, pick[1].now) : LOPE_NEXT_NOTHING;
        word then = row + 1 < end ? next_code(self, pick->then, pick[1].then) : LOPE_NEXT_NOTHING;
        memcpy(staged(self, minibatch->now.next) + row, &now, sizeof now);
        memcpy(staged(self, minibatch->then.next) + row, &then, sizeof then);
    }
}

// In three sweeps, so that the rows wait for memory together.
lope_status lope_replay_draw(lope_replay *replay, lope_key key, bool *drawn, lope_error *error) {
    const lope_minibatch *minibatch = &replay->minibatch;
    *drawn = false;
    if (replay->transitions == 0 ||
        (replay->config->prioritised && lope_tree_total(&replay->tree) == 0))
        return LOPE_OK;
    uint64_t random = (uint64_t)key.high << 32 | key.low;
    propose(replay, replay->picks, minibatch->rows / minibatch->sequence, minibatch->sequence,
            &random);
    for (size_t row = 0; row < minibatch->rows; row += minibatch->sequence)
        if (!pick_sequence(replay, row, &random))
            return LOPE_OK;
    for (size_t row = 0; row < minibatch->rows; row += minibatch->sequence)
        stage_sequence(replay, row);
    if (replay->config->prioritised)
        weigh(replay);
    *drawn = true;
    return lope_device_write(replay->context->device, minibatch->now.observations, replay->staged,
                             replay->staged_words, error);
}
