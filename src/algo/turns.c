#include "algo/turns_parts.h"

#include "formula/random.h"
#include "formula/trajectories.h"

#include <stdlib.h>

static word score_columns(const lope_turns *self) {
    return self->base.agent->policy_count + 1;
}

static lope_policy_score *score_of(const lope_turns *self, word copy, word player) {
    word policies = self->base.agent->policy_count;
    return &self->scores[copy * score_columns(self) + (player < policies ? player : policies)];
}

static void draw_opponent(lope_turns *self, word copy) {
    const lope_self_play *self_play = &self->base.agent->players->training.config.self_play;
    lope_episode_record *episode = &self->episodes[copy];
    lope_key key = random_key(self->opponent_key, copy, episode->number);
    bool plays_past =
        self->base.pool_filled > 0 && random_uniform(key, 0, 0) >= self_play->latest_share;
    episode->past = plays_past ? 1 + key.low % self->base.pool_filled : 0;
    episode->learner_seat = key.high % self->seats->per_copy;
}

static void seat_newcomers(lope_turns *self, word copy) {
    const lope_agent *agent = self->base.agent;
    const lope_episode_record *episode = &self->episodes[copy];
    for (word number = 0; number < self->seats->per_copy; number++) {
        word seat = copy * self->seats->per_copy + number, player = self->seats->occupants[seat];
        if (player-- == 0 || self->seat_records[seat].player)
            continue;
        if (episode->past && number != episode->learner_seat && agent->players[player].trains)
            player = lope_past_player(agent, player, episode->past - 1);
        self->seat_records[seat] = (lope_seat_record){.player = 1 + player, .open = LOPE_NONE};
        memset(self->states + (size_t)seat * self->state_words, 0,
               self->state_words * sizeof(float));
        score_of(self, copy, player)->took_part = true;
    }
}

static void begin_episode(lope_turns *self, word copy, word number) {
    self->episodes[copy] = (lope_episode_record){.number = number};
    memset(score_of(self, copy, 0), 0, score_columns(self) * sizeof(lope_policy_score));
    draw_opponent(self, copy);
}

static lope_status restart(lope_sampler *base, lope_key key, lope_error *error) {
    lope_turns *self = (lope_turns *)base;
    lope_envs *envs = base->envs;
    memset(self->seats->resting, 0, envs->copies * sizeof(word));
    LOPE_TRY(envs->kind->reset(envs, key, error));
    self->opponent_key = random_key(key, LOPE_NONE, 0);
    for (word seat = 0; seat < envs->copies * self->seats->per_copy; seat++)
        self->seat_records[seat] = (lope_seat_record){.open = LOPE_NONE};
    for (word copy = 0; copy < envs->copies; copy++) {
        begin_episode(self, copy, 0);
        seat_newcomers(self, copy);
    }
    return LOPE_OK;
}

static lope_status cut_chain(lope_turns *self, word seat, bool is_final, lope_error *error) {
    const lope_seat_record *record = &self->seat_records[seat];
    lope_trail *trail = &self->trails[record->player - 1];
    trail->steps[record->open].is_truncated = is_final;
    lope_observe_seat(self, trail->batch->policy, seat, is_final, self->staging);
    return lope_trail_cut(trail, record->open, self->staging,
                          self->states + (size_t)seat * self->state_words, error);
}

static lope_status file_seat(lope_turns *self, word copy, word seat, lope_error *error) {
    lope_seat_record *record = &self->seat_records[seat];
    float reward = self->seats->rewards[seat];
    word ending = self->seats->endings[seat];
    self->episodes[copy].total_return += reward;
    score_of(self, copy, record->player - 1)->total_return += reward;
    if (record->open == LOPE_NONE)
        return LOPE_OK;
    self->trails[record->player - 1].steps[record->open].reward +=
        clip_reward(reward, lope_sampler_reward_clip(&self->base, record->player - 1));
    if (!ending)
        return LOPE_OK;
    lope_close_sample(self, record);
    self->trails[record->player - 1].steps[record->open].is_abandoned =
        self->seats->episode_endings[copy] & LOPE_ABANDONED;
    return ending & LOPE_TERMINATED ? LOPE_OK : cut_chain(self, seat, true, error);
}

static lope_status count_episode(lope_turns *self, word copy, lope_error *error) {
    const lope_episode_record *episode = &self->episodes[copy];
    const lope_policy_score *scores = score_of(self, copy, 0);
    word columns = score_columns(self);
    if (!self->base.plan.keeps_samples) {
        self->last_episodes[copy] = *episode;
        memcpy(self->last_scores + (size_t)copy * columns, scores, columns * sizeof *scores);
        return LOPE_OK;
    }
    lope_episode_window *windows = self->base.plan.windows;
    LOPE_TRY(lope_window_add(windows, episode->total_return, episode->length, error));
    for (word i = 0; i < columns; i++)
        if (scores[i].took_part)
            LOPE_TRY(
                lope_window_add(&windows[1 + i], scores[i].total_return, episode->length, error));
    return LOPE_OK;
}

// `taken` is the copy's steps in this rollout, with this one.
static lope_status file_step(lope_turns *self, word copy, word taken, lope_error *error) {
    lope_seats *seats = self->seats;
    word first = copy * seats->per_copy, end = first + seats->per_copy;
    self->base.steps++;
    self->episodes[copy].length++;
    for (word seat = first; seat < end; seat++)
        if (self->seat_records[seat].player)
            LOPE_TRY(file_seat(self, copy, seat, error));
    for (word seat = first; seat < end; seat++) // only now, since a critic may have seen them all
        if (seats->endings[seat])
            self->seat_records[seat] = (lope_seat_record){.open = LOPE_NONE};
    word ending = seats->episode_endings[copy];
    if (ending && !(ending & LOPE_ABANDONED)) {
        LOPE_TRY(count_episode(self, copy, error));
        seats->resting[copy] = self->base.plan.whole_episodes && taken >= self->base.plan.steps;
    }
    if (ending)
        begin_episode(self, copy, self->episodes[copy].number + 1);
    seat_newcomers(self, copy);
    return LOPE_OK;
}

static lope_status receive_part(lope_turns *self, word part, word taken, lope_error *error) {
    lope_envs *envs = self->base.envs;
    LOPE_TRY(envs->kind->receive(envs, part, error));
    for (word copy = envs->part_first[part]; copy < envs->part_first[part + 1]; copy++)
        if (!self->seats->resting[copy])
            LOPE_TRY(file_step(self, copy, taken, error));
    return LOPE_OK;
}

// While one part's environments step, another's step is filed and its next actions are chosen.
static lope_status take_steps(lope_turns *self, word first, word steps, lope_key key,
                              lope_error *error) {
    lope_envs *envs = self->base.envs;
    for (word step = first; step <= first + steps; step++) {
        for (word part = 0; part < envs->parts; part++) {
            if (step > first)
                LOPE_TRY(receive_part(self, part, step, error));
            if (step == first + steps)
                continue;
            LOPE_TRY(lope_choose_actions(self, envs->part_first[part], envs->part_first[part + 1],
                                         step, key, error));
            LOPE_TRY(envs->kind->send(envs, part, error));
        }
    }
    return LOPE_OK;
}

static bool all_rest(const lope_turns *self) {
    for (word copy = 0; copy < self->base.envs->copies; copy++)
        if (!self->seats->resting[copy])
            return false;
    return true;
}

static lope_status put_down_lifted(lope_turns *self, lope_error *error) {
    for (word seat = 0; seat < self->base.envs->copies * self->seats->per_copy; seat++) {
        lope_seat_record *record = &self->seat_records[seat];
        if (record->player > self->player_count ||
            self->episodes[seat / self->seats->per_copy].past > self->base.agent->pool_size)
            return lope_fail(error, LOPE_INVALID,
                             "the checkpoint seats a policy that this run lacks");
        lope_trail *trail = record->player ? lope_trail_of(self, record->player - 1) : NULL;
        record->open = LOPE_NONE;
        if (record->is_lifted && trail)
            LOPE_TRY(lope_trail_put_down(trail, self->lifted + (size_t)seat * self->lifted_words,
                                         seat, &record->open, error));
        record->is_lifted = false;
    }
    return LOPE_OK;
}

// An agent that is due has had all its last sample's rewards. Any other may get more.
static lope_status finish_trails(lope_turns *self, lope_error *error) {
    for (word seat = 0; seat < self->base.envs->copies * self->seats->per_copy; seat++) {
        lope_seat_record *record = &self->seat_records[seat];
        float *lifted = self->lifted + (size_t)seat * self->lifted_words;
        memset(lifted, 0, self->lifted_words * sizeof *lifted);
        if (record->open == LOPE_NONE)
            continue;
        record->is_lifted = !self->seats->due[seat];
        if (!record->is_lifted)
            lope_close_sample(self, record);
        LOPE_TRY(record->is_lifted ? lope_trail_lift(&self->trails[record->player - 1],
                                                     record->open, lifted, error)
                                   : cut_chain(self, seat, false, error));
        record->open = LOPE_NONE;
    }
    for (word policy = 0; policy < self->base.agent->policy_count; policy++)
        LOPE_TRY(lope_trail_finish(&self->trails[policy], error));
    return LOPE_OK;
}

static lope_status collect(lope_sampler *base, word copies, lope_key key,
                           const lope_listener *listener, lope_error *error) {
    lope_turns *self = (lope_turns *)base;
    base->steps = 0;
    for (word copy = 0; copy < base->envs->copies; copy++)
        self->seats->resting[copy] = copy >= copies;
    for (word player = 0; player < self->player_count; player++)
        self->stages[player].cursor = 0;
    LOPE_TRY(put_down_lifted(self, error));
    LOPE_TRY(take_steps(self, 0, base->plan.steps, key, error));
    for (word steps = base->plan.steps; base->plan.whole_episodes && !all_rest(self); steps++) {
        LOPE_TRY(lope_sampler_may_go_on(base, steps, listener, error));
        LOPE_TRY(take_steps(self, steps, 1, key, error));
    }
    return base->plan.keeps_samples ? finish_trails(self, error) : LOPE_OK;
}

static lope_status take_episodes(lope_sampler *base, lope_error *error) {
    (void)error;
    for (word i = 0; i < 1 + score_columns((lope_turns *)base); i++)
        lope_window_take_added(&base->plan.windows[i]);
    return LOPE_OK;
}

static lope_status score(lope_sampler *base, word copies, float *returns, word *lengths,
                         double *policy_returns, lope_error *error) {
    (void)error;
    const lope_turns *self = (lope_turns *)base;
    for (word copy = 0; copy < copies; copy++) {
        returns[copy] = self->last_episodes[copy].total_return;
        lengths[copy] = self->last_episodes[copy].length;
        for (word i = 0; i < base->agent->policy_count; i++)
            policy_returns[i] += self->last_scores[copy * score_columns(self) + i].total_return;
    }
    return LOPE_OK;
}

static void destroy(lope_sampler *base) {
    lope_turns *self = (lope_turns *)base;
    for (word i = 0; self->stages && i < self->player_count; i++)
        lope_program_release(&self->stages[i].program);
    for (word i = 0; self->trails && i < base->agent->policy_count; i++)
        lope_trail_release(&self->trails[i]);
    void *owned[] = {base->batches, self->stages,        self->trails,      self->seat_records,
                     self->states,  self->lifted,        self->episodes,    self->scores,
                     self->staging, self->last_episodes, self->last_scores, self->due_seats};
    for (size_t i = 0; i < LOPE_COUNT(owned); i++)
        free(owned[i]);
    free(self);
}

static const lope_sampler_kind turns_kind = {.destroy = destroy,
                                             .restart = restart,
                                             .collect = collect,
                                             .take_episodes = take_episodes,
                                             .score = score};

// Zeroed words, `width` a copy, that checkpoints hold. NULL if memory ran out.
static void *keep_by_copy(lope_turns *self, lope_state *state, const char *name, size_t width) {
    void *array = calloc(self->base.envs->copies * width + 1, sizeof(word));
    if (array && width > 0)
        lope_envs_register(self->base.envs, state, name, LOPE_U32, width, 0, array);
    return array;
}

static lope_status make_books(lope_turns *self, lope_state *state, lope_error *error) {
    size_t seats = self->seats->per_copy, copies = self->base.envs->copies;
    size_t columns = score_columns(self);
    self->seat_records =
        keep_by_copy(self, state, "seats", seats * sizeof(lope_seat_record) / sizeof(word));
    self->states = keep_by_copy(self, state, "policy_state", seats * self->state_words);
    self->lifted = keep_by_copy(self, state, "open_samples", seats * self->lifted_words);
    self->episodes =
        keep_by_copy(self, state, "episode", sizeof(lope_episode_record) / sizeof(word));
    self->scores =
        keep_by_copy(self, state, "scores", columns * sizeof(lope_policy_score) / sizeof(word));
    lope_state_add(state,
                   (lope_state_entry){.dtype = LOPE_U32,
                                      .shape = {1, {2}},
                                      .scope = LOPE_PER_COPY,
                                      .host = &self->opponent_key},
                   LOPE_COPY_PREFIX "opponent_key");
    self->last_episodes = calloc(copies, sizeof *self->last_episodes);
    self->last_scores = calloc(copies * columns, sizeof *self->last_scores);
    bool whole = self->seat_records && self->states && self->lifted && self->episodes &&
                 self->scores && self->last_episodes && self->last_scores;
    return whole ? lope_stages_create(self, error) : lope_out_of_memory(error);
}

lope_status lope_turns_create(const lope_sampler *base, lope_state *state, lope_sampler **made,
                              lope_error *error) {
    lope_turns *self = calloc(1, sizeof *self);
    *made = (lope_sampler *)self;
    if (!self)
        return lope_out_of_memory(error);
    const lope_agent *agent = base->agent;
    word copies = base->envs->copies;
    self->base = *base;
    self->base.kind = &turns_kind;
    self->seats = base->envs->seats;
    self->player_count = base->plan.keeps_samples ? agent->player_count : agent->policy_count;
    self->base.batches = calloc(agent->policy_count, sizeof(lope_batch));
    self->trails = calloc(agent->policy_count, sizeof(lope_trail));
    self->stages = calloc(self->player_count, sizeof(lope_stage));
    if (!self->base.batches || !self->trails || !self->stages)
        return lope_out_of_memory(error);
    for (word i = 0; i < agent->policy_count; i++) {
        const lope_policy *policy = &agent->players[i].policy;
        lope_batch *batch = self->trails[i].batch = &self->base.batches[i];
        *batch = (lope_batch){.policy = policy,
                              .device = agent->device,
                              .has_list = true,
                              .has_starts = true,
                              .samples = {LOPE_NONE, base->plan.steps * copies},
                              .trajectories.count = copies};
        word lifted = (word)lope_lifted_words(batch);
        self->lifted_words = lifted > self->lifted_words ? lifted : self->lifted_words;
        if (policy->state_words > self->state_words)
            self->state_words = policy->state_words;
        if (lope_trail_of(self, i)) // enough for one agent a copy; it grows as it must
            LOPE_TRY(lope_batch_reserve(batch, ((size_t)base->plan.steps + 2) * copies, 0,
                                        (size_t)2 * copies, error));
    }
    return make_books(self, state, error);
}
