#include "algo/off_policy.h"

#include "algo/streams.h"

lope_status lope_off_policy_create(lope_off_policy *self, const lope_off_policy_rule *rule,
                                   const lope_context *context, lope_error *error) {
    const lope_policy *policy = self->policy = context->policy;
    const lope_config *config = self->config = &context->training->config;
    lope_device *device = self->device = self->conclude.device = context->device;
    self->rule = rule;
    self->context = context;
    LOPE_TRY(lope_replay_create(context, &self->replay, error));
    self->minibatch = lope_replay_minibatch(self->replay);
    lope_optimiser_create(&self->optimiser, device, &policy->parameters, config->grad_clip,
                          config->adam_epsilon, lope_policy_part(policy, "optimizer").text,
                          context->state);
    self->q_norm = self->optimiser.op.norm;
    self->key = lope_device_reserve(device, 3);
    self->targets = lope_device_reserve(device, self->minibatch->rows);
    self->table = lope_device_reserve(device, (size_t)LOPE_Q_NORM * self->minibatch->rows);
    lope_watchdog_create(&self->watchdog, device, self->key + 2);
    if (policy->filters)
        lope_watchdog_add(&self->watchdog,
                          lope_moment_at(&policy->filter_health, LOPE_MOMENT_MEAN, 0),
                          "the variance of the observations");

    for (int i = 0; i < LOPE_MEASURES; i++)
        self->measures[i] = NAN;
    const struct {
        const char *name;
        lope_state_entry entry;
    } kept[] = {{"gradient_steps", {.dtype = LOPE_I64, .host = &self->gradient_steps}},
                {"followed_at", {.dtype = LOPE_I64, .host = &self->followed_at}},
                {"credit", {.dtype = LOPE_F64, .host = &self->credit}},
                {"measures",
                 {.dtype = LOPE_F64,
                  .shape = {1, {LOPE_MEASURES}},
                  .scope = LOPE_MERGED,
                  .host = self->measures}}};
    for (size_t i = 0; i < LOPE_COUNT(kept); i++)
        lope_state_add(context->state, kept[i].entry, "%s/learning/%s", policy->name, kept[i].name);
    return LOPE_OK;
}

void lope_off_policy_release(lope_off_policy *self) {
    lope_program_release(&self->conclude);
    lope_replay_destroy(self->replay);
}

double lope_off_policy_setting(const lope_off_policy *self, const lope_schedule *schedule) {
    return lope_schedule_value(schedule, (double)self->context->counters->steps);
}

bool lope_is_actors_turn(const lope_off_policy *self) {
    return (self->gradient_steps + 1) % self->config->policy_delay == 0;
}

lope_source lope_minibatch_source(const lope_off_policy *self, const lope_replay_view *view) {
    lope_source source = lope_plain_source(view->observations, view->states);
    source.sequence = self->minibatch->sequence;
    source.next = view->next;
    return source;
}

void lope_record_td_loss(const lope_off_policy *self, lope_program *program, word critic,
                         lope_action_values values, lope_action_values gradients) {
    LOPE_ADD_OP(program, LOPE_OP_TD_LOSS, td_loss,
                {.values = values,
                 .option_gradient = gradients.options.logits,
                 .state_gradient = gradients.state,
                 .actions = self->minibatch->actions,
                 .targets = self->targets,
                 .weights = self->minibatch->weights,
                 .is_huber = self->config->td_error_loss_fn == LOPE_HUBER,
                 .row_weight = (float)(1.0 / self->minibatch->rows),
                 .errors = lope_measure_at(self, LOPE_TD_ERROR + critic),
                 .losses = lope_measure_at(self, LOPE_Q_LOSS + critic),
                 .estimates = lope_measure_at(self, LOPE_Q_VALUE + critic)});
}

static lope_status take_gradient_step(lope_off_policy *self, lope_error *error) {
    lope_key key =
        lope_stream(self->context->training->seed, LOPE_FOR_REPLAY, self->gradient_steps);
    bool drawn = false;
    LOPE_TRY(lope_replay_draw(self->replay, key, &drawn, error));
    double lacking = !drawn; // learners take a step together, or not at all
    if (lope_device_peers(self->device))
        LOPE_TRY(lope_peers_sum(lope_device_peers(self->device), &lacking, 1, error));
    if (lacking > 0)
        return LOPE_OK;
    key = random_key(key, LOPE_NONE, LOPE_NONE);
    if (self->policy->foreign)
        lope_foreign_seed(self->policy->foreign, key);
    LOPE_TRY(lope_device_write(self->device, self->key, &key, 2, error));
    LOPE_TRY(self->rule->learn(self, error));
    LOPE_TRY(lope_replay_prioritise(self->replay, lope_measure_at(self, LOPE_TD_ERROR),
                                    1 + self->config->twin_q, error));
    bool is_actors_turn = lope_is_actors_turn(self);
    self->has_measured[0] = true;
    self->has_measured[1] |= is_actors_turn;
    self->gradient_steps++;
    if (self->config->target_network_update_freq > 0 || !is_actors_turn)
        return LOPE_OK;
    return self->rule->follow(self, error);
}

static lope_status learn(lope_off_policy *self, lope_error *error) {
    const lope_config *config = self->config;
    int64_t steps = self->context->counters->steps;
    double rows = config->train_batch_size;
    lope_other_batches others = self->context->others;
    self->credit = fmin(fmax(self->credit, -1), rows); // only a restored one can be outside
    self->credit += config->replay.training_intensity *
                    (others.most ? others.mean : self->context->batch->samples.count);
    // An intensity such as 1 / 3 must not lose a step to rounding.
    while (self->credit >= rows * (1 - 1e-9)) {
        LOPE_TRY(take_gradient_step(self, error));
        self->credit -= rows;
    }
    // A PBT clone may have taken fewer steps than its donor had.
    if (config->target_network_update_freq == 0 ||
        (steps >= self->followed_at &&
         steps - self->followed_at < config->target_network_update_freq))
        return LOPE_OK;
    self->followed_at = steps;
    return self->rule->follow(self, error);
}

static lope_status conclude(lope_off_policy *self, lope_error *error) {
    const lope_batch *batch = self->context->batch;
    bool has_moved = self->filtered.count != batch->samples.count ||
                     self->filtered.list != batch->samples.list ||
                     self->filtered_moves != batch->moves;
    if (self->conclude.pass_count == 0 || (self->policy->filters && has_moved)) {
        self->filtered = batch->samples;
        self->filtered_moves = batch->moves;
        lope_program_clear(&self->conclude);
        lope_policy_record_filter(self->policy, &self->conclude, batch->observations,
                                  batch->samples);
        lope_program_pass(&self->conclude, 1);
        lope_watchdog_record(&self->watchdog, &self->conclude);
    }
    word update = (word)self->context->counters->pending_updates;
    LOPE_TRY(lope_device_write(self->device, self->key + 2, &update, 1, error));
    return lope_program_run(&self->conclude, 0, 1, error);
}

lope_status lope_off_policy_update(void *opaque, lope_error *error) {
    lope_off_policy *self = opaque;
    LOPE_TRY(lope_replay_add(self->replay, error));
    double pooled[2] = {(double)lope_replay_size(self->replay),
                        !lope_replay_is_ready(self->replay)};
    if (lope_device_peers(self->device)) {
        LOPE_TRY(lope_peers_sum(lope_device_peers(self->device), pooled, 2, error));
        self->pooled_size = pooled[0];
    }
    bool are_all_ready = pooled[1] == 0;
    if (self->context->counters->steps >= self->config->replay.learning_starts && are_all_ready)
        LOPE_TRY(learn(self, error));
    return conclude(self, error);
}

static lope_status measure(lope_off_policy *self, lope_measure which, lope_error *error) {
    float piece[1024];
    word count = which < LOPE_Q_NORM ? self->minibatch->rows : 1;
    lope_address first = which < LOPE_Q_NORM    ? lope_measure_at(self, which)
                         : which == LOPE_Q_NORM ? self->q_norm
                                                : self->optimiser.op.norm;
    double sum = 0;
    for (word done = 0; done < count; done += LOPE_COUNT(piece)) {
        size_t words = count - done < LOPE_COUNT(piece) ? count - done : LOPE_COUNT(piece);
        LOPE_TRY(lope_device_read(self->device, first + done, piece, words, error));
        for (size_t i = 0; i < words; i++)
            sum += piece[i];
    }
    self->measures[which] = sum / count;
    return LOPE_OK;
}

lope_status lope_off_policy_check(void *opaque, lope_error *error) {
    lope_off_policy *self = opaque;
    LOPE_TRY(lope_watchdog_check(&self->watchdog, self->context, error));
    for (int which = 0; which < LOPE_MEASURES; which++)
        if (self->has_measured[which >= LOPE_ACTOR_LOSS && which != LOPE_Q_NORM])
            LOPE_TRY(measure(self, (lope_measure)which, error));
    self->has_measured[0] = self->has_measured[1] = false;
    return LOPE_OK;
}

lope_status lope_off_policy_report(const lope_off_policy *self, const lope_named_value *own,
                                   size_t count, json_t **statistics, lope_error *error) {
    const lope_named_value shared[] = {{"qf_loss", (float)self->measures[LOPE_Q_LOSS]},
                                       {"qf_mean", (float)self->measures[LOPE_Q_VALUE]},
                                       {"td_error_mean", (float)self->measures[LOPE_TD_ERROR]}};
    double size = fmax(self->pooled_size, (double)lope_replay_size(self->replay));
    *statistics = lope_measurements(own, count);
    if (json_object_update_new(*statistics, lope_measurements(shared, LOPE_COUNT(shared))) == 0 &&
        json_object_update_new(*statistics, json_pack("{sI sI}", "num_grad_updates_lifetime",
                                                      (json_int_t)self->gradient_steps,
                                                      "replay_buffer_size", (json_int_t)size)) == 0)
        return LOPE_OK;
    json_decref(*statistics);
    *statistics = NULL;
    return lope_out_of_memory(error);
}
