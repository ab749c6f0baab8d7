#include "replay_world.h"

#include "../assertions.h"
#include "compute/cpu/cpu.h"

#include <stdlib.h>

enum {
    FRAME_BYTES = 9,
    LONGEST_ROLLOUT = 400
};

static word random_below(world *self, word count) {
    self->random = self->random * 6364136223846793005u + 1442695040888963407u;
    return (word)(self->random >> 33) % count;
}

static bool happens(world *self, int chance) {
    return (int)random_below(self, 100) < chance;
}

static void randomise(world *self, float *values, word count) {
    for (word i = 0; i < count; i++)
        values[i] =
            (float)(self->plan.is_dull ? i == 0 && happens(self, 50) : random_below(self, 1000000));
}

static void push_frame(world *self, sight *seen) {
    unsigned char *bytes = (unsigned char *)seen->observation;
    memmove(bytes, bytes + FRAME_BYTES, (size_t)3 * FRAME_BYTES);
    for (int i = 0; i < FRAME_BYTES; i++)
        bytes[3 * FRAME_BYTES + i] =
            (unsigned char)(self->plan.is_dull ? i == 0 && happens(self, 50)
                                               : random_below(self, 256));
}

static void advance(world *self, sight *seen) {
    const world_plan *plan = &self->plan;
    randomise(self, seen->state, plan->recurrent_words);
    if (plan->stack == STACK_IN_OBSERVATION) {
        for (word frames = happens(self, plan->lies) ? random_below(self, 5) : 1; frames > 0;
             frames--)
            push_frame(self, seen);
        return;
    }
    float *earlier = seen->state + plan->recurrent_words;
    if (plan->stack == STACK_IN_STATE) {
        memcpy(earlier, earlier + 3, 3 * sizeof *earlier);
        memcpy(earlier + 3, seen->observation, 3 * sizeof *earlier);
    }
    randomise(self, seen->observation, 3);
}

// An environment's own stack starts with zeros, or with its first frame again and again.
static void reset(world *self, world_owner *owner) {
    owner->sees = (sight){0};
    owner->last = -1;
    advance(self, &owner->sees);
    memset(owner->sees.state, 0, sizeof owner->sees.state);
    unsigned char *bytes = (unsigned char *)owner->sees.observation;
    if (self->plan.stack == STACK_IN_OBSERVATION && happens(self, 50))
        for (size_t frame = 0; frame < 3; frame++)
            memcpy(bytes + frame * FRAME_BYTES, bytes + (size_t)3 * FRAME_BYTES, FRAME_BYTES);
}

static void put(const world *self, lope_address array, word row, const void *from, word width) {
    SUCCEEDS(lope_device_write(self->batch.device, array + row * width, from, width, &error));
}

static transition *act(world *self, world_owner *owner, word sample) {
    assert_true(self->made < WORLD_STEPS);
    const lope_batch *batch = &self->batch;
    float action = (float)self->made;
    put(self, batch->observations, sample, owner->sees.observation, self->spaces.observation.words);
    put(self, batch->states, sample, owner->sees.state, self->policy.state_words);
    put(self, batch->behaviour.actions, sample, &action, 1);
    if (owner->last >= 0)
        self->transitions[owner->last].following = self->made;
    transition *step = &self->transitions[self->made];
    *step = (transition){.now = owner->sees, .following = -1, .arrival = -1};
    advance(self, &owner->sees);
    step->then = owner->sees;
    step->reward = (float)random_below(self, 64) / 8 - 4;
    step->is_ending = happens(self, self->plan.terminations);
    step->is_truncated = !step->is_ending && happens(self, self->plan.truncations);
    step->is_abandoned = step->is_truncated && happens(self, self->plan.lost_copies);
    step->ends_episode = step->is_ending || step->is_truncated;
    step->is_ending |= !step->ends_episode && happens(self, self->plan.lost_lives);
    owner->last = step->is_ending ? -1 : self->made;
    self->made++;
    if (step->ends_episode)
        reset(self, owner);
    return step;
}

// As formula/trajectories.h files it. Returns the steps that the copy took.
static word roll_out_copy(world *self, word copy) {
    const world_plan *plan = &self->plan;
    const lope_batch *batch = &self->batch;
    world_owner *owner = &self->owners[copy];
    word taken = 0, cuts = 0;
    for (bool goes_on = true; goes_on;) {
        assert_true(taken < LONGEST_ROLLOUT);
        word sample = taken++ * plan->owners + copy, next = LOPE_NEXT_NOTHING, length = 0;
        word ending = LOPE_TERMINATED | LOPE_ABANDONED; // of a step that is idle
        if (!owner->is_idle) {
            transition *step = act(self, owner, sample);
            step->arrival = step->is_abandoned ? -1 : self->arrived++;
            length = step->ends_episode && !step->is_abandoned;
            ending = step->is_abandoned ? LOPE_TRUNCATED | LOPE_ABANDONED : 0;
            next = step->is_ending ? LOPE_NEXT_NOTHING : LOPE_NEXT_SAMPLE;
            if (step->is_truncated ||
                (!step->is_ending && !plan->whole_episodes && taken == plan->steps)) {
                word cut = cuts * plan->owners + copy;
                put(self, batch->cut_observations, cut, step->then.observation,
                    self->spaces.observation.words);
                put(self, batch->cut_states, cut, step->then.state, self->policy.state_words);
                next = LOPE_NEXT_CUT + cuts++;
            }
            put(self, batch->rewards, sample, &step->reward, 1);
        }
        owner->is_idle = plan->idles && length > 0;
        put(self, self->envs.port.endings, copy, &ending, 1);
        put(self, batch->next, sample, &next, 1);
        put(self, batch->episode_lengths, sample, &length, 1);
        goes_on = taken < plan->steps || (plan->whole_episodes && length == 0);
    }
    return taken;
}

static void roll_out_copies(world *self) {
    for (word copy = 0; copy < self->plan.owners; copy++) {
        word taken = roll_out_copy(self, copy);
        put(self, self->batch.trajectories.lengths, copy, &taken, 1);
    }
}

static void cut(world *self, word sample, const sight *seen) {
    SUCCEEDS(lope_trail_cut(&self->trail, sample, seen->observation, seen->state, &error));
}

static void take_turn(world *self, word seat) {
    world_owner *owner = &self->owners[seat];
    SUCCEEDS(lope_trail_make_room(&self->trail, 1, &error));
    if (owner->open != LOPE_NONE)
        self->transitions[owner->last].arrival = self->arrived++;
    word sample = owner->open = lope_trail_open(&self->trail, seat, owner->open);
    transition *step = act(self, owner, sample);
    self->trail.steps[sample].reward = step->reward;
    self->trail.steps[sample].is_truncated = step->is_truncated;
    self->trail.steps[sample].is_abandoned = step->is_abandoned;
    if (step->is_truncated)
        cut(self, sample, &step->then);
    if (step->ends_episode) {
        step->arrival = step->is_abandoned ? -1 : self->arrived++;
        owner->open = LOPE_NONE;
    }
}

static void roll_out_turns(world *self) {
    world_owner *owners = self->owners;
    for (word seat = 0; seat < self->plan.owners; seat++) {
        owners[seat].open = LOPE_NONE;
        if (owners[seat].is_lifted)
            SUCCEEDS(lope_trail_put_down(&self->trail, owners[seat].lifted, seat,
                                         &owners[seat].open, &error));
    }
    for (word turn = 0; turn < self->plan.steps * self->plan.owners; turn++)
        take_turn(self, random_below(self, self->plan.owners));
    for (world_owner *owner = owners; owner < owners + self->plan.owners; owner++) {
        owner->is_lifted = owner->open != LOPE_NONE && happens(self, 50);
        if (owner->is_lifted) {
            SUCCEEDS(lope_trail_lift(&self->trail, owner->open, owner->lifted, &error));
        } else if (owner->open != LOPE_NONE) {
            cut(self, owner->open, &owner->sees);
            self->transitions[owner->last].arrival = self->arrived++;
        }
    }
    SUCCEEDS(lope_trail_finish(&self->trail, &error));
}

void world_roll_out(world *self, int rollouts) {
    for (int i = 0; i < rollouts; i++) {
        if (happens(self, self->plan.restarts))
            for (word owner = 0; owner < self->plan.owners; owner++)
                reset(self, &self->owners[owner]);
        (self->plan.in_turns ? roll_out_turns : roll_out_copies)(self);
        SUCCEEDS(lope_replay_add(self->replay, &error));
    }
}

static void keep_warning(void *context, lope_level level, const char *text) {
    world *self = context;
    if (level == LOPE_WARNING)
        lope_format(self->warning, sizeof self->warning, "%s", text);
}

void world_replace_buffer(world *self, lope_replay_config config) {
    lope_replay_destroy(self->replay);
    lope_state_release(&self->state);
    self->training.config.replay = self->plan.replay = config;
    SUCCEEDS(lope_replay_create(&self->context, &self->replay, &error));
    SUCCEEDS(lope_replay_start(self->replay, false, &error));
}

static void make_policy(world *self) {
    const world_plan *plan = &self->plan;
    json_t *spaces = lope_flat_spaces_json(3, 0, 1, NULL, NULL);
    if (plan->stack == STACK_IN_OBSERVATION)
        json_object_set_new(
            spaces, "observation",
            json_pack("{ss s[iii] ss}", "type", "Box", "shape", 4, 3, 3, "dtype", "uint8"));
    SUCCEEDS(lope_spaces_parse(spaces, &self->spaces, &error));
    json_decref(spaces);
    word earlier = plan->stack == STACK_IN_STATE ? 2 : 0;
    self->policy = (lope_policy){.name = "policy",
                                 .spaces = &self->spaces,
                                 .graph.earlier_frames = earlier,
                                 .state_words = plan->recurrent_words + 3 * earlier,
                                 .unrolls = plan->sequence > 1};
}

world *world_create(world_plan plan) {
    world *self = calloc(1, sizeof *self);
    assert_non_null(self);
    self->plan = plan;
    make_policy(self);
    lope_device *device = NULL;
    SUCCEEDS(lope_cpu_open(NULL, 1, &device, &error));
    self->training.config.gamma = 0.9;
    self->training.config.train_batch_size = 32;
    self->training.config.model.max_seq_len = (int)plan.sequence;
    self->seats.per_copy = plan.owners;
    self->envs = (lope_envs){.copies = plan.in_turns ? 1 : plan.owners,
                             .seats = plan.in_turns ? &self->seats : NULL,
                             .parts = 1,
                             .port.endings = lope_device_reserve(device, plan.owners),
                             .idles = plan.idles,
                             .stacked_frames = plan.stack == STACK_IN_OBSERVATION ? 4 : 0};
    word room = (plan.whole_episodes ? LONGEST_ROLLOUT : plan.steps) * plan.owners;
    self->batch =
        (lope_batch){.policy = &self->policy,
                     .device = device,
                     .has_list = plan.in_turns || plan.idles || plan.whole_episodes,
                     .has_starts = plan.in_turns,
                     .samples = {LOPE_NONE, plan.steps * plan.owners},
                     .trajectories = {plan.owners, lope_device_reserve(device, plan.owners),
                                      LOPE_NONE, LOPE_NONE},
                     .cuts = (plan.steps + 4) * plan.owners};
    SUCCEEDS(lope_batch_reserve(&self->batch, room, 0, self->batch.cuts, &error));
    self->trail.batch = &self->batch;
    self->listener = (lope_listener){.context = self, .say = keep_warning};
    self->context = (lope_context){.training = &self->training,
                                   .policy = &self->policy,
                                   .batch = &self->batch,
                                   .device = device,
                                   .state = &self->state,
                                   .listener = &self->listener,
                                   .envs = &self->envs,
                                   .learners = 1};
    world_replace_buffer(self, plan.replay);
    for (word owner = 0; owner < plan.owners; owner++)
        reset(self, &self->owners[owner]);
    return self;
}

void world_destroy(world *self) {
    lope_replay_destroy(self->replay);
    lope_state_release(&self->state);
    lope_trail_release(&self->trail);
    lope_spaces_release(&self->spaces);
    lope_device_close(self->batch.device);
    free(self);
}
