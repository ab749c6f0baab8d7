#include "algo/rollout.h"

#include "base/memory.h"

#include <stdlib.h>

static void record_action(lope_rollout *rollout, lope_program *program) {
    lope_envs *envs = rollout->envs;
    bool keeps = rollout->plan.keeps_samples;
    lope_source source = {envs->port.observations, LOPE_NONE,
                          keeps ? rollout->observations : LOPE_NONE, envs->copies};
    lope_forward forward;
    lope_policy_record(rollout->policy, program, LOPE_ACTOR, source, &forward);
    LOPE_ADD_OP(program, LOPE_OP_ACT, act,
                {.distribution = forward.distribution,
                 .key = rollout->plan.explores ? rollout->key : LOPE_NONE,
                 .bounds = rollout->policy->action_bounds,
                 .env_actions = envs->port.actions,
                 .behaviour =
                     keeps ? rollout->behaviour : (lope_behaviour){LOPE_NONE, LOPE_NONE, LOPE_NONE},
                 .copies = envs->copies});
}

static void begin_part(lope_program *program, lope_device *device, word first, word end) {
    program->device = device;
    lope_program_clear(program);
    lope_program_pass_from(program, first, end - first);
}

static void record_program(lope_rollout *rollout) {
    lope_envs *envs = rollout->envs;
    if (envs->kind->record_step) {
        begin_part(rollout->act, envs->device, 0, envs->copies);
        record_action(rollout, rollout->act);
        envs->kind->record_step(envs, rollout->act);
        LOPE_ADD_OP(rollout->act, LOPE_OP_RECORD, record, rollout->record);
    }
    for (word part = 0; part < envs->parts; part++) {
        const word *bounds = envs->part_first + part;
        begin_part(&rollout->act[part], envs->device, bounds[0], bounds[1]);
        record_action(rollout, &rollout->act[part]);
        begin_part(&rollout->file[part], envs->device, bounds[0], bounds[1]);
        LOPE_ADD_OP(&rollout->file[part], LOPE_OP_RECORD, record, rollout->record);
    }
}

// While one part's environments step, the device files another's step and chooses its next actions.
static lope_status take_steps(lope_rollout *rollout, word first, word steps, lope_error *error) {
    lope_envs *envs = rollout->envs;
    if (envs->kind->record_step)
        return lope_program_run(rollout->act, first, steps, error);
    for (word step = first; step <= first + steps; step++) {
        for (word part = 0; part < envs->parts; part++) {
            if (step > first) {
                LOPE_TRY(envs->kind->receive(envs, part, error));
                LOPE_TRY(lope_program_run(&rollout->file[part], step - 1, 1, error));
            }
            if (step < first + steps) {
                LOPE_TRY(lope_program_run(&rollout->act[part], step, 1, error));
                LOPE_TRY(envs->kind->send(envs, part, error));
            }
        }
    }
    return LOPE_OK;
}

// Reserves the arrays by sample for `capacity` steps, and moves the first `steps` steps into them.
static lope_status make_room(lope_rollout *rollout, word capacity, word steps, lope_error *error) {
    const lope_spaces *spaces = &rollout->envs->spaces;
    lope_device *device = rollout->envs->device;
    lope_record_op *record = &rollout->record;
    struct {
        lope_address *address;
        size_t width;
        lope_address before;
    } arrays[] = {
        {&rollout->observations, spaces->observation.words, 0},
        {&rollout->behaviour.actions, spaces->action.words, 0},
        {&rollout->behaviour.log_probs, 1, 0},
        {&rollout->behaviour.distributions, lope_distribution_width(spaces), 0},
        {&record->rewards, 1, 0},
        {&record->discounted_returns, 1, 0},
        {&record->next, 1, 0},
        {&record->episode_returns, 1, 0},
        {&record->episode_lengths, 1, 0},
        {&rollout->values, 1, 0},
        {&rollout->advantages, 1, 0},
        {&rollout->targets, 1, 0},
        {&rollout->list, rollout->plan.whole_episodes || rollout->envs->idles, 0},
    };
    size_t copies = rollout->envs->copies;
    for (size_t i = 0; i < LOPE_COUNT(arrays); i++) {
        arrays[i].before = *arrays[i].address;
        *arrays[i].address = lope_device_reserve(device, capacity * copies * arrays[i].width);
    }
    for (size_t i = 0; i < LOPE_COUNT(arrays); i++)
        LOPE_TRY(lope_device_copy(device, *arrays[i].address, arrays[i].before,
                                  steps * copies * arrays[i].width, error));
    rollout->capacity = capacity;
    record_program(rollout);
    return LOPE_OK;
}

// The most times that one copy's trajectory can be cut in a rollout.
static word most_cuts(const lope_rollout *rollout) {
    const lope_envs *envs = rollout->envs;
    word steps = rollout->plan.steps;
    if (envs->truncates_itself)
        return steps;
    word by_time_limit = envs->time_limit ? (steps - 1) / envs->time_limit + 1 : 0;
    return by_time_limit < steps ? by_time_limit + 1 : steps;
}

lope_status lope_rollout_create(lope_rollout *rollout, lope_rollout_plan plan, lope_envs *envs,
                                const lope_policy *policy, lope_state *state, lope_error *error) {
    lope_device *device = envs->device;
    size_t copies = envs->copies;
    *rollout = (lope_rollout){.plan = plan, .envs = envs, .policy = policy};
    rollout->by_copy = calloc(copies, sizeof(word));
    if (!rollout->by_copy)
        return lope_out_of_memory(error);
    rollout->key = lope_device_reserve(device, 2);
    rollout->samples = (lope_selection){LOPE_NONE, plan.steps * envs->copies};
    rollout->cut_slots = envs->truncates_itself ? 1 : most_cuts(rollout);

    lope_record_op *record = &rollout->record;
    *record = (lope_record_op){.port = envs->port,
                               .observation_size = envs->spaces.observation.words,
                               .copies = envs->copies,
                               .samples_per_step = plan.keeps_samples ? envs->copies : 0,
                               .cut_after = plan.whole_episodes ? LOPE_NONE : plan.steps,
                               .rest_after = plan.whole_episodes ? plan.steps : LOPE_NONE,
                               .gamma = plan.gamma};
    record->return_so_far = lope_device_reserve(device, copies);
    record->length_so_far = lope_device_reserve(device, copies);
    record->discounted_so_far = lope_device_reserve(device, copies);
    record->steps_taken = lope_device_reserve(device, copies);
    record->cuts_made = lope_device_reserve(device, copies);
    size_t cuts = most_cuts(rollout) * copies;
    record->cut_observations = lope_device_reserve(device, cuts * record->observation_size);
    rollout->cut_values = lope_device_reserve(device, cuts);
    lope_envs_register(envs, state, "return_so_far", LOPE_F32, 1, record->return_so_far, NULL);
    lope_envs_register(envs, state, "length_so_far", LOPE_U32, 1, record->length_so_far, NULL);
    lope_envs_register(envs, state, "discounted_return_so_far", LOPE_F32, 1,
                       record->discounted_so_far, NULL);
    return make_room(rollout, plan.steps, 0, error);
}

void lope_rollout_release(lope_rollout *rollout) {
    for (int part = 0; part < LOPE_MAX_PARTS; part++) {
        lope_program_release(&rollout->act[part]);
        lope_program_release(&rollout->file[part]);
    }
    free(rollout->by_copy);
    free(rollout->sample_list);
    *rollout = (lope_rollout){0};
}

lope_status lope_rollout_restart(lope_rollout *rollout, lope_key key, lope_error *error) {
    lope_envs *envs = rollout->envs;
    const lope_record_op *record = &rollout->record;
    LOPE_TRY(lope_device_fill(envs->device, record->return_so_far, 0, envs->copies, error));
    LOPE_TRY(lope_device_fill(envs->device, record->length_so_far, 0, envs->copies, error));
    LOPE_TRY(lope_device_fill(envs->device, record->discounted_so_far, 0, envs->copies, error));
    LOPE_TRY(lope_program_prepare(rollout->act, error));
    return envs->kind->reset(envs, key, error);
}

// Reads a word a copy into `by_copy`, and gives the least and the greatest.
static lope_status read_by_copy(lope_rollout *rollout, lope_address address, word extremes[2],
                                lope_error *error) {
    const lope_envs *envs = rollout->envs;
    LOPE_TRY(lope_device_read(envs->device, address, rollout->by_copy, envs->copies, error));
    extremes[0] = extremes[1] = rollout->by_copy[0];
    for (word copy = 1; copy < envs->copies; copy++) {
        word value = rollout->by_copy[copy];
        extremes[0] = value < extremes[0] ? value : extremes[0];
        extremes[1] = value > extremes[1] ? value : extremes[1];
    }
    return LOPE_OK;
}

static lope_status finish_episodes(lope_rollout *rollout, const lope_listener *listener,
                                   lope_error *error) {
    enum {
        STEPS_A_LOOK = 16,
        LONGEST_EPISODE = 1000000 // with no time limit, after which it is taken to be endless
    };
    for (word steps = rollout->plan.steps;; steps += STEPS_A_LOOK) {
        word resting[2];
        LOPE_TRY(read_by_copy(rollout, rollout->envs->port.resting, resting, error));
        if (resting[0])
            return LOPE_OK;
        if (rollout->envs->time_limit == 0 && steps - rollout->plan.steps >= LONGEST_EPISODE)
            return lope_fail(
                error, LOPE_ENVIRONMENT,
                "an episode of %s has not ended after %d steps, and %s needs it to: set "
                "max_episode_steps in the environment",
                rollout->envs->name, LONGEST_EPISODE,
                rollout->plan.keeps_samples ? "batch_mode: complete_episodes" : "evaluation");
        if (lope_is_interrupted(listener))
            return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
        if (rollout->plan.keeps_samples && steps + STEPS_A_LOOK > rollout->capacity &&
            make_room(rollout, 2 * steps + STEPS_A_LOOK, steps, error) != LOPE_OK)
            return lope_prefix_error(error,
                                     "with batch_mode: complete_episodes, an episode of "
                                     "%s has gone on for %u steps: ",
                                     rollout->envs->name, steps);
        LOPE_TRY(take_steps(rollout, steps, STEPS_A_LOOK, error));
    }
}

// Copies have taken different numbers of steps, or have idled, so the real samples need a list.
static lope_status list_samples(lope_rollout *rollout, lope_error *error) {
    word copies = rollout->envs->copies, count = 0, steps[2];
    LOPE_TRY(read_by_copy(rollout, rollout->record.steps_taken, steps, error));
    size_t all = (size_t)steps[1] * copies;
    if (!lope_make_room(&rollout->sample_list, &rollout->list_capacity, 3 * all, sizeof(word)))
        return lope_out_of_memory(error);
    bool idles = rollout->envs->idles;
    word *next = rollout->sample_list + all, *lengths = next + all;
    if (idles) {
        lope_device *device = rollout->envs->device;
        LOPE_TRY(lope_device_read(device, rollout->record.next, next, all, error));
        LOPE_TRY(lope_device_read(device, rollout->record.episode_lengths, lengths, all, error));
    }
    for (word sample = 0; sample < all; sample++) {
        bool is_idle = idles && next[sample] == LOPE_NEXT_NOTHING && lengths[sample] == 0;
        if (sample / copies < rollout->by_copy[sample % copies] && !is_idle)
            rollout->sample_list[count++] = sample;
    }
    rollout->samples = (lope_selection){rollout->list, count};
    return lope_device_write(rollout->envs->device, rollout->list, rollout->sample_list, count,
                             error);
}

lope_status lope_rollout_collect(lope_rollout *rollout, word copies, lope_key key,
                                 const lope_listener *listener, lope_error *error) {
    lope_envs *envs = rollout->envs;
    const lope_rollout_plan *plan = &rollout->plan;
    LOPE_TRY(lope_device_write(envs->device, rollout->key, &key, 2, error));
    if (plan->whole_episodes) {
        for (word copy = 0; copy < envs->copies; copy++)
            rollout->by_copy[copy] = copy >= copies;
        LOPE_TRY(lope_device_write(envs->device, envs->port.resting, rollout->by_copy, envs->copies,
                                   error));
    }
    LOPE_TRY(take_steps(rollout, 0, plan->steps, error));
    if (plan->whole_episodes)
        LOPE_TRY(finish_episodes(rollout, listener, error));
    if ((plan->whole_episodes || envs->idles) && plan->keeps_samples)
        LOPE_TRY(list_samples(rollout, error));
    if (envs->truncates_itself) {
        word cuts[2];
        LOPE_TRY(read_by_copy(rollout, rollout->record.cuts_made, cuts, error));
        rollout->cut_slots = cuts[1] > rollout->cut_slots ? cuts[1] : rollout->cut_slots;
    }
    return envs->kind->check ? envs->kind->check(envs, error) : LOPE_OK;
}
