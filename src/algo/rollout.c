#include "algo/rollout.h"

#include "base/memory.h"

#include <stdlib.h>

typedef struct rollout {
    lope_sampler base;
    lope_batch batch;
    const lope_policy *policy;
    // For each part of the environments. Where they step inside it, `act` is the whole step.
    lope_program act[LOPE_MAX_PARTS], file[LOPE_MAX_PARTS];
    lope_program value;  // the critic, if the batch `is_followed`
    lope_program gather; // the finished episodes
    word gathers;        // the samples that it was recorded for
    lope_address key;
    lope_address states, new_states; // of the policy, by copy
    lope_record_op record;
    word *by_copy;     // host room for a word a copy
    word *sample_list; // host room for lists of samples
    size_t list_capacity;
} rollout;

static void record_action(rollout *self, lope_program *program) {
    const lope_envs *envs = self->base.envs;
    lope_source source = lope_plain_source(envs->port.observations, self->states);
    source.new_states = self->new_states;
    lope_record_choice(self->policy, program, source,
                       self->base.plan.explores ? self->key : LOPE_NONE, envs->port.actions,
                       self->base.plan.keeps_samples ? &self->batch : NULL, envs->copies,
                       LOPE_NONE);
}

static void record_filing(rollout *self, lope_program *program) {
    LOPE_ADD_OP(program, LOPE_OP_RECORD, record, self->record);
    if (self->policy->state_words)
        LOPE_ADD_OP(
            program, LOPE_OP_CARRY, carry,
            {self->policy->state_words, self->new_states, self->states, self->record.port.endings});
}

static void begin_part(lope_program *program, lope_device *device, word first, word end) {
    program->device = device;
    lope_program_clear(program);
    lope_program_pass_from(program, first, end - first);
}

static void record_programs(rollout *self) {
    lope_envs *envs = self->base.envs;
    const lope_batch *batch = &self->batch;
    lope_record_op *record = &self->record;
    record->cut_observations = batch->cut_observations;
    record->cut_states = batch->cut_states;
    record->rewards = batch->rewards;
    record->discounted_returns = batch->discounted_returns;
    record->next = batch->next;
    record->episode_returns = batch->episode_returns;
    record->episode_lengths = batch->episode_lengths;
    self->gathers = 0;
    if (envs->kind->record_step) {
        begin_part(self->act, envs->device, 0, envs->copies);
        record_action(self, self->act);
        envs->kind->record_step(envs, self->act);
        record_filing(self, self->act);
    }
    if (batch->is_followed) {
        begin_part(&self->value, envs->device, 0, batch->samples.count);
        lope_forward forward;
        lope_policy_record(self->policy, &self->value, LOPE_CRITIC,
                           lope_batch_source(batch, LOPE_NONE), &forward);
        LOPE_ADD_OP(&self->value, LOPE_OP_KEEP, keep, {forward.value, LOPE_NONE, batch->values});
    }
    for (word part = 0; part < envs->parts; part++) {
        const word *bounds = envs->part_first + part;
        begin_part(&self->act[part], envs->device, bounds[0], bounds[1]);
        record_action(self, &self->act[part]);
        begin_part(&self->file[part], envs->device, bounds[0], bounds[1]);
        record_filing(self, &self->file[part]);
    }
}

// While one part's environments step, the device files another's step and chooses its next actions.
static lope_status take_steps(rollout *self, word first, word steps, lope_error *error) {
    lope_envs *envs = self->base.envs;
    if (self->batch.is_followed) // and so takes all its steps at once
        return lope_program_run_followed(self->act, steps, &self->value, error);
    if (envs->kind->record_step)
        return lope_program_run(self->act, first, steps, error);
    for (word step = first; step <= first + steps; step++) {
        for (word part = 0; part < envs->parts; part++) {
            if (step > first) {
                LOPE_TRY(envs->kind->receive(envs, part, error));
                LOPE_TRY(lope_program_run(&self->file[part], step - 1, 1, error));
            }
            if (step < first + steps) {
                LOPE_TRY(lope_program_run(&self->act[part], step, 1, error));
                LOPE_TRY(envs->kind->send(envs, part, error));
            }
        }
    }
    return LOPE_OK;
}

// The most times that one copy's trajectory can be cut in a rollout.
static word most_cuts(const lope_sampler *sampler) {
    const lope_envs *envs = sampler->envs;
    word steps = sampler->plan.steps;
    if (envs->truncates_itself)
        return steps;
    word by_time_limit = envs->time_limit ? (steps - 1) / envs->time_limit + 1 : 0;
    return by_time_limit < steps ? by_time_limit + 1 : steps;
}

// For `capacity` steps of each copy, of which the first `steps` are kept.
static lope_status make_room(rollout *self, word capacity, word steps, lope_error *error) {
    size_t copies = self->base.envs->copies;
    LOPE_TRY(lope_batch_reserve(&self->batch, capacity * copies, steps * copies,
                                most_cuts(&self->base) * copies, error));
    record_programs(self);
    return LOPE_OK;
}

static lope_status restart(lope_sampler *base, lope_key key, lope_error *error) {
    rollout *self = (rollout *)base;
    lope_envs *envs = base->envs;
    const lope_record_op *record = &self->record;
    LOPE_TRY(lope_device_fill(envs->device, record->return_so_far, 0, envs->copies, error));
    LOPE_TRY(lope_device_fill(envs->device, record->length_so_far, 0, envs->copies, error));
    LOPE_TRY(lope_device_fill(envs->device, record->discounted_so_far, 0, envs->copies, error));
    LOPE_TRY(lope_device_fill(envs->device, self->states, 0,
                              (size_t)envs->copies * self->policy->state_words, error));
    LOPE_TRY(lope_program_prepare(self->act, error));
    if (self->batch.is_followed)
        LOPE_TRY(lope_program_prepare(&self->value, error));
    return envs->kind->reset(envs, key, error);
}

// Reads a word a copy into `by_copy`, and gives the least and the greatest.
static lope_status read_by_copy(rollout *self, lope_address address, word extremes[2],
                                lope_error *error) {
    const lope_envs *envs = self->base.envs;
    LOPE_TRY(lope_device_read(envs->device, address, self->by_copy, envs->copies, error));
    extremes[0] = extremes[1] = self->by_copy[0];
    for (word copy = 1; copy < envs->copies; copy++) {
        word value = self->by_copy[copy];
        extremes[0] = value < extremes[0] ? value : extremes[0];
        extremes[1] = value > extremes[1] ? value : extremes[1];
    }
    return LOPE_OK;
}

// A copy that is lost is cut and plays on, so each of its next steps may be one more cut.
static lope_status allow_for_losses(rollout *self, word steps, lope_error *error) {
    word cuts[2];
    LOPE_TRY(read_by_copy(self, self->record.cuts_made, cuts, error));
    size_t needed = ((size_t)cuts[1] + steps) * self->base.envs->copies;
    if (needed <= self->batch.cut_capacity)
        return LOPE_OK;
    LOPE_TRY(lope_batch_reserve(&self->batch, 0, 0, 2 * needed, error));
    record_programs(self);
    return LOPE_OK;
}

static lope_status finish_episodes(rollout *self, const lope_listener *listener,
                                   lope_error *error) {
    enum {
        STEPS_A_LOOK = 16
    };
    const lope_envs *envs = self->base.envs;
    for (word steps = self->base.plan.steps;; steps += STEPS_A_LOOK) {
        word resting[2];
        LOPE_TRY(read_by_copy(self, envs->port.resting, resting, error));
        if (resting[0])
            return LOPE_OK;
        LOPE_TRY(lope_sampler_may_go_on(&self->base, steps, listener, error));
        if (self->base.plan.keeps_samples &&
            steps + STEPS_A_LOOK > self->batch.capacity / envs->copies &&
            make_room(self, 2 * steps + STEPS_A_LOOK, steps, error) != LOPE_OK)
            return lope_prefix_error(error,
                                     "with batch_mode: complete_episodes, an episode of "
                                     "%s has gone on for %u steps: ",
                                     envs->name, steps);
        if (envs->parts > 0)
            LOPE_TRY(allow_for_losses(self, STEPS_A_LOOK, error));
        LOPE_TRY(take_steps(self, steps, STEPS_A_LOOK, error));
    }
}

// Lists the samples that are real, where copies have taken different numbers of steps or have
// idled: by step, or else by copy.
static lope_status list_samples(rollout *self, bool by_copy, lope_selection *listed,
                                lope_error *error) {
    const lope_envs *envs = self->base.envs;
    word copies = envs->copies, count = 0, steps[2];
    LOPE_TRY(read_by_copy(self, self->record.steps_taken, steps, error));
    word all = steps[1] * copies;
    if (!lope_make_room(&self->sample_list, &self->list_capacity, (size_t)3 * all, sizeof(word)))
        return lope_out_of_memory(error);
    word *next = self->sample_list + all, *lengths = next + all;
    if (envs->idles) {
        LOPE_TRY(lope_device_read(envs->device, self->record.next, next, all, error));
        LOPE_TRY(lope_device_read(envs->device, self->record.episode_lengths, lengths, all, error));
    }
    for (word i = 0; i < all; i++) {
        word sample = by_copy ? i % steps[1] * copies + i / steps[1] : i;
        bool is_idle = envs->idles && next[sample] == LOPE_NEXT_NOTHING && lengths[sample] == 0;
        if (sample / copies < self->by_copy[sample % copies] && !is_idle)
            self->sample_list[count++] = sample;
    }
    *listed = (lope_selection){by_copy ? self->batch.order : self->batch.list, count};
    return lope_device_write(envs->device, listed->list, self->sample_list, count, error);
}

static lope_status conclude(rollout *self, lope_error *error) {
    const lope_envs *envs = self->base.envs;
    lope_batch *batch = &self->batch;
    if (batch->has_list)
        LOPE_TRY(list_samples(self, false, &batch->samples, error));
    if (self->policy->unrolls)
        LOPE_TRY(list_samples(self, true, &batch->in_order, error));
    if (envs->truncates_itself) {
        word cuts[2];
        LOPE_TRY(read_by_copy(self, self->record.cuts_made, cuts, error));
        batch->cuts = cuts[1] * envs->copies > batch->cuts ? cuts[1] * envs->copies : batch->cuts;
    }
    self->base.steps = batch->samples.count;
    if (self->gathers != batch->samples.count) {
        self->gathers = batch->samples.count;
        lope_program_clear(&self->gather);
        lope_window_record(self->base.plan.windows, &self->gather, batch);
    }
    return self->gathers ? lope_program_run(&self->gather, 0, 1, error) : LOPE_OK;
}

static lope_status collect(lope_sampler *base, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error) {
    rollout *self = (rollout *)base;
    lope_envs *envs = base->envs;
    LOPE_TRY(lope_device_write(envs->device, self->key, &key, 2, error));
    if (base->plan.whole_episodes) {
        for (word copy = 0; copy < envs->copies; copy++)
            self->by_copy[copy] = copy >= copies;
        LOPE_TRY(lope_device_write(envs->device, envs->port.resting, self->by_copy, envs->copies,
                                   error));
    }
    LOPE_TRY(take_steps(self, 0, base->plan.steps, error));
    if (base->plan.whole_episodes)
        LOPE_TRY(finish_episodes(self, listener, error));
    if (base->plan.keeps_samples)
        LOPE_TRY(conclude(self, error));
    return envs->kind->check ? envs->kind->check(envs, error) : LOPE_OK;
}

static lope_status take_episodes(lope_sampler *base, lope_error *error) {
    return lope_window_take(base->plan.windows, base->envs->device, error);
}

// NOLINTBEGIN(readability-non-const-parameter)
static lope_status score(lope_sampler *base, word copies, float *returns, word *lengths,
                         double *policy_returns, lope_error *error) {
    (void)policy_returns;
    lope_device *device = base->envs->device;
    LOPE_TRY(lope_device_read(device, base->batches->episode_returns, returns, copies, error));
    return lope_device_read(device, base->batches->episode_lengths, lengths, copies, error);
}
// NOLINTEND(readability-non-const-parameter)

static void destroy(lope_sampler *base) {
    rollout *self = (rollout *)base;
    for (int part = 0; part < LOPE_MAX_PARTS; part++) {
        lope_program_release(&self->act[part]);
        lope_program_release(&self->file[part]);
    }
    lope_program_release(&self->value);
    lope_program_release(&self->gather);
    free(self->by_copy);
    free(self->sample_list);
    free(self);
}

static const lope_sampler_kind rollout_kind = {.destroy = destroy,
                                               .restart = restart,
                                               .collect = collect,
                                               .take_episodes = take_episodes,
                                               .score = score};

static void reserve_books(rollout *self, lope_state *state) {
    const lope_envs *envs = self->base.envs;
    const lope_sampling_plan *plan = &self->base.plan;
    lope_device *device = envs->device;
    size_t copies = envs->copies, state_words = self->policy->state_words;
    self->key = lope_device_reserve(device, 2);
    self->states = lope_device_reserve(device, copies * state_words);
    self->new_states = lope_device_reserve(device, copies * state_words);
    lope_record_op *record = &self->record;
    *record = (lope_record_op){.port = envs->port,
                               .observation_size = envs->spaces.observation.words,
                               .state_size = (word)state_words,
                               .states = self->new_states,
                               .copies = envs->copies,
                               .samples_per_step = plan->keeps_samples ? envs->copies : 0,
                               .cut_after = plan->whole_episodes ? LOPE_NONE : plan->steps,
                               .rest_after = plan->whole_episodes ? plan->steps : LOPE_NONE,
                               .gamma = (float)self->base.agent->players->training.config.gamma};
    record->reward_clip = lope_sampler_reward_clip(&self->base, 0);
    record->return_so_far = lope_device_reserve(device, copies);
    record->length_so_far = lope_device_reserve(device, copies);
    record->discounted_so_far = lope_device_reserve(device, copies);
    record->steps_taken = lope_device_reserve(device, copies);
    record->cuts_made = lope_device_reserve(device, copies);
    lope_envs_register(envs, state, "return_so_far", LOPE_F32, 1, record->return_so_far, NULL);
    lope_envs_register(envs, state, "length_so_far", LOPE_U32, 1, record->length_so_far, NULL);
    lope_envs_register(envs, state, "discounted_return_so_far", LOPE_F32, 1,
                       record->discounted_so_far, NULL);
    if (state_words)
        lope_envs_register(envs, state, "policy_state", LOPE_U32, state_words, self->states, NULL);
}

// Whether a separate critic can value each step as soon as it is taken, on threads that would wait.
static bool can_be_followed(const rollout *self) {
    const lope_policy *policy = self->policy;
    const lope_envs *envs = self->base.envs;
    return lope_device_overlaps(envs->device) && envs->kind->record_step &&
           self->base.plan.keeps_samples && !self->batch.has_list && !self->batch.has_values &&
           policy->form == LOPE_STOCHASTIC && !policy->foreign && policy->state_words == 0 &&
           !self->base.agent->players->training.config.is_asynchronous;
}

lope_status lope_rollout_create(const lope_sampler *base, lope_state *state, lope_sampler **made,
                                lope_error *error) {
    rollout *self = calloc(1, sizeof *self);
    *made = (lope_sampler *)self;
    if (!self)
        return lope_out_of_memory(error);
    const lope_envs *envs = base->envs;
    self->base = *base;
    self->base.kind = &rollout_kind;
    self->base.batches = &self->batch;
    self->policy = &base->agent->players->policy;
    self->gather.device = envs->device;
    self->by_copy = calloc(envs->copies, sizeof(word));
    if (!self->by_copy)
        return lope_out_of_memory(error);
    reserve_books(self, state);
    self->batch =
        (lope_batch){.policy = self->policy,
                     .device = envs->device,
                     .has_list = base->plan.whole_episodes || envs->idles,
                     .has_values = self->policy->form == LOPE_STOCHASTIC &&
                                   (self->policy->roles_with_state & LOPE_CRITIC ||
                                    self->policy->network_count == 1),
                     .samples = {LOPE_NONE, base->plan.steps * envs->copies},
                     .trajectories = {envs->copies, self->record.steps_taken, LOPE_NONE, LOPE_NONE},
                     .cuts = (envs->truncates_itself ? 1 : most_cuts(base)) * envs->copies};
    self->batch.is_followed = can_be_followed(self);
    LOPE_TRY(make_room(self, base->plan.steps, 0, error));
    self->batch.in_order = (lope_selection){self->batch.order, self->batch.samples.count};
    return LOPE_OK;
}
