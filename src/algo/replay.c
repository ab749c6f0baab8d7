// Making a replay buffer, and taking up a restored one.
#include "algo/replay_parts.h"

#include "base/cpu.h"
#include "base/memory.h"

#include <stdlib.h>

// Of the machine's memory, in the capacity that a refusal offers. The run needs the rest.
static const double offered_share = 0.8;

// A choice indexes its options on the device.
static bool choices_fit(const lope_row_layout *layout, const float *row, size_t words) {
    for (word i = 0; i < layout->choices && layout->numbers + i < words; i++)
        if (!(row[layout->numbers + i] >= 0 &&
              row[layout->numbers + i] < (float)layout->options[i]))
            return false;
    return true;
}

static bool slot_is_sound(const lope_bulk *bulk, const void *row, int64_t newer_rows) {
    const lope_replay *self = bulk->owner;
    const lope_slot *slot = row;
    const lope_spaces *spaces = self->context->policy->spaces;
    return choices_fit(&spaces->action, (const float *)(slot + 1), self->action_words) &&
           choices_fit(&spaces->observation, (const float *)lope_frame_in(self, slot),
                       self->frame_bytes / sizeof(float)) &&
           isfinite(slot->reward) && slot->after <= newer_rows &&
           (slot->after > 0) == (lope_kind_of(slot) == LOPE_SLOT_STEP);
}

static bool priority_is_sound(const lope_bulk *bulk, const void *row, int64_t newer_rows) {
    (void)bulk;
    (void)newer_rows;
    return *(const float *)row >= 0 && *(const float *)row <= LOPE_GREATEST_PRIORITY;
}

static void choose_frames(lope_replay *self) {
    const lope_policy *policy = self->context->policy;
    const lope_row_layout *observation = &policy->spaces->observation;
    const lope_leaf *leaf = observation->leaves;
    word earlier = policy->graph.earlier_frames, declared = self->context->envs->stacked_frames;
    self->stacks_in_state = earlier > 0;
    self->frames = earlier + 1;
    self->frame_bytes = observation->words * sizeof(word);
    self->recurrent_words = policy->state_words - earlier * observation->words;
    if (earlier == 0 && declared > 1 && observation->leaf_count == 1 && leaf->shape.rank > 0 &&
        leaf->shape.sizes[0] == declared) {
        self->frames = declared;
        self->frame_bytes =
            leaf->elements / declared * (leaf->kind == LOPE_BYTES ? 1 : sizeof(word));
    }
}

static void lay_out_slots(lope_replay *self) {
    const lope_policy *policy = self->context->policy;
    const lope_envs *envs = self->context->envs;
    self->observation_words = policy->spaces->observation.words;
    self->state_words = policy->state_words;
    self->action_words = policy->spaces->action.words;
    self->owners = envs->copies * (envs->seats ? envs->seats->per_copy : 1);
    choose_frames(self);
    self->frame_offset =
        sizeof(lope_slot) + ((size_t)self->action_words + self->recurrent_words) * sizeof(word);

    // With fewer, each owner's first stack could be gone before its second had arrived.
    size_t fewest = (size_t)2 * self->frames * self->owners;
    size_t share =
        (size_t)(self->config->capacity / lope_learner_count(&self->context->training->config));
    size_t capacity = share / 2 * 2; // as the sum tree needs
    lope_bulk *slots = &self->slots, *priorities = &self->priorities;
    slots->capacity = priorities->capacity = capacity > fewest ? capacity : fewest;
    slots->row_bytes = self->frame_offset + lope_round_up(self->frame_bytes, sizeof(word));
    slots->is_sound = slot_is_sound;
    slots->owner = self;
    lope_format(slots->name, sizeof slots->name, "%s",
                lope_policy_part(policy, "replay/slots").text);
    lope_format(slots->layout, sizeof slots->layout,
                "action words: %u, state words: %u, frame bytes: %zu, frames in a stack: %u",
                self->action_words, self->recurrent_words, self->frame_bytes, self->frames);
    priorities->row_bytes = sizeof(float);
    priorities->is_sound = priority_is_sound;
    lope_format(priorities->name, sizeof priorities->name, "%s",
                lope_policy_part(policy, "replay/priorities").text);
    lope_format(priorities->layout, sizeof priorities->layout, "float32");
}

typedef struct buffer_name {
    char text[128];
} buffer_name;

static buffer_name name_of(const lope_context *context) {
    buffer_name name = {"the replay buffer"};
    if (context->envs->seats)
        lope_format(name.text, sizeof name.text, "the replay buffer of %s", context->policy->name);
    return name;
}

static lope_status state_memory(const lope_replay *self, lope_error *error) {
    const lope_context *context = self->context;
    size_t each = self->slots.row_bytes + (self->config->prioritised ? 2 * sizeof(float) : 0);
    // The first of several learners holds a copy of each other's part.
    double needed = (double)each * (double)self->slots.capacity *
                    lope_learner_count(&context->training->config);
    double usable = (double)lope_usable_memory(), share = usable / context->learners;
    if (needed <= share) {
        lope_say(context->listener, LOPE_NOTE, "%s will take %s of memory when it holds %d steps%s",
                 name_of(context).text, lope_format_size(needed).text, self->config->capacity,
                 self->frames > 1 ? ", with each stacked frame stored once" : "");
        return LOPE_OK;
    }
    lope_set_error(error, LOPE_INVALID,
                   "replay_buffer_config.capacity is %d, so %s would take %s, and this machine has "
                   "%s of memory",
                   self->config->capacity, name_of(context).text, lope_format_size(needed).text,
                   lope_format_size(usable).text);
    if (context->learners > 1)
        lope_extend_error(error, " for %u such buffers", context->learners);
    size_t fitting = (size_t)(offered_share * share / (double)each), unit = 1;
    while (fitting / unit >= 100)
        unit *= 10;
    return lope_extend_error(error, ". A capacity of %zu would fit", fitting / unit * unit);
}

// One block, so that one write fills it.
static void reserve_minibatch(lope_replay *self) {
    const lope_config *config = &self->context->training->config;
    lope_minibatch *minibatch = &self->minibatch;
    word size = (word)config->train_batch_size;
    word sequence = self->context->policy->unrolls ? (word)config->model.max_seq_len : 1;
    minibatch->sequence = sequence < size ? sequence : size;
    minibatch->rows = size / minibatch->sequence * minibatch->sequence;
    const lope_batch_array arrays[] = {{&minibatch->now.observations, self->observation_words},
                                       {&minibatch->then.observations, self->observation_words},
                                       {&minibatch->now.states, self->state_words},
                                       {&minibatch->then.states, self->state_words},
                                       {&minibatch->now.next, 1},
                                       {&minibatch->then.next, 1},
                                       {&minibatch->actions, self->action_words},
                                       {&minibatch->rewards, 1},
                                       {&minibatch->discounts, 1},
                                       {&minibatch->weights, 1}};
    for (size_t i = 0; i < LOPE_COUNT(arrays); i++) {
        *arrays[i].address = (lope_address)self->staged_words;
        self->staged_words += lope_round_up(minibatch->rows * arrays[i].width, 16);
    }
    lope_address first = lope_device_reserve(self->context->device, self->staged_words);
    for (size_t i = 0; i < LOPE_COUNT(arrays); i++)
        *arrays[i].address += first;
}

static lope_status allocate(lope_replay *self, lope_error *error) {
    self->latest = calloc(self->owners, sizeof *self->latest);
    self->endings = calloc(self->context->envs->copies, sizeof *self->endings);
    self->staged = lope_allocate_pages(self->staged_words * sizeof(float));
    self->picks = calloc(self->minibatch.rows, sizeof *self->picks);
    self->shares = calloc(self->minibatch.rows, sizeof *self->shares);
    self->places = calloc(self->minibatch.rows, sizeof *self->places);
    self->found = (const unsigned char **)calloc(self->frames, sizeof *self->found);
    self->zeros = calloc(self->frame_bytes + 1, 1);
    if (!self->latest || !self->endings || !self->staged || !self->picks || !self->shares ||
        !self->places || !self->found || !self->zeros)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_bulk_allocate(&self->slots, error));
    lope_state_add_bulk(self->context->state, &self->slots);
    if (!self->config->prioritised)
        return LOPE_OK;
    LOPE_TRY(lope_bulk_allocate(&self->priorities, error));
    lope_state_add_bulk(self->context->state, &self->priorities);
    size_t count = self->slots.capacity;
    self->tree = (lope_sum_tree){count, (const float *)self->priorities.rows,
                                 lope_allocate_pages(count * sizeof(float))};
    return self->tree.sums ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_replay_create(const lope_context *context, lope_replay **made, lope_error *error) {
    lope_replay *self = *made = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    self->context = context;
    self->config = &context->training->config.replay;
    self->alpha = self->config->alpha;
    self->highest_priority = 1;
    lay_out_slots(self);
    LOPE_TRY(state_memory(self, error));
    reserve_minibatch(self);
    lope_state_add(context->state, (lope_state_entry){.dtype = LOPE_F64, .host = &self->alpha},
                   "%s", lope_policy_part(context->policy, "replay/alpha").text);
    lope_state_add(context->state,
                   (lope_state_entry){.dtype = LOPE_F64,
                                      .scope = LOPE_PER_LEARNER,
                                      .host = &self->highest_priority},
                   "%s", lope_policy_part(context->policy, "replay/highest_priority").text);
    return allocate(self, error);
}

void lope_replay_destroy(lope_replay *replay) {
    if (!replay)
        return;
    lope_bulk_release(&replay->slots);
    lope_bulk_release(&replay->priorities);
    lope_free_pages(replay->tree.sums, replay->tree.count * sizeof(float));
    lope_free_pages(replay->staged, replay->staged_words * sizeof(float));
    free(replay->latest);
    free(replay->endings);
    free(replay->picks);
    free(replay->shares);
    free(replay->places);
    free((void *)replay->found);
    free(replay->zeros);
    free(replay->fetched);
    free(replay);
}

// All that is not stored follows from the slots.
static void take_stock(lope_replay *self) {
    self->oldest = self->slots.added - (int64_t)lope_bulk_held(&self->slots);
    self->oldest_place = (size_t)self->oldest % self->slots.capacity;
    self->transitions = 0;
    for (word owner = 0; owner < self->owners; owner++)
        self->latest[owner] = -1;
    for (int64_t number = self->oldest; number < self->slots.added; number++) {
        const lope_slot *slot = lope_slot_at(self, number);
        self->transitions += lope_is_transition(slot);
        if (slot->tag >> LOPE_SLOT_OWNER_SHIFT < self->owners)
            self->latest[slot->tag >> LOPE_SLOT_OWNER_SHIFT] = number;
    }
}

lope_status lope_replay_start(lope_replay *replay, bool restored, lope_error *error) {
    (void)error;
    if (restored && !replay->slots.was_replaced) // only weights were
        return LOPE_OK;
    if (replay->slots.why_empty)
        lope_say(replay->context->listener, LOPE_WARNING, "%s starts empty, because %s",
                 name_of(replay->context).text, replay->slots.why_empty);
    replay->slots.was_replaced = false;
    replay->slots.why_empty = NULL;
    take_stock(replay);
    if (restored)
        lope_start_priorities(replay);
    return LOPE_OK;
}

const lope_minibatch *lope_replay_minibatch(const lope_replay *replay) {
    return &replay->minibatch;
}

size_t lope_replay_size(const lope_replay *replay) {
    return replay->transitions;
}

bool lope_replay_is_ready(const lope_replay *replay) {
    size_t held = lope_bulk_held(&replay->slots);
    size_t learners = (size_t)lope_learner_count(&replay->context->training->config);
    return replay->context->envs->seats || held == replay->slots.capacity ||
           held * learners >= (size_t)replay->config->learning_starts;
}

bool lope_find_frames(const lope_replay *replay, int64_t number) {
    const lope_slot *slot = lope_slot_at(replay, number);
    word index = replay->frames - 1;
    replay->found[index] = lope_frame_in(replay, slot);
    while (index > 0 && slot->before > 0 && number - slot->before >= replay->oldest) {
        number -= slot->before;
        slot = lope_slot_at(replay, number);
        replay->found[--index] = lope_frame_in(replay, slot);
    }
    for (word earlier = 0; earlier < index; earlier++)
        replay->found[earlier] =
            slot->tag & LOPE_SLOT_REPEATS ? replay->found[index] : replay->zeros;
    return index == 0 || slot->before == 0;
}
