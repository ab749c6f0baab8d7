#include "lope/lope.h"

#include "api/calls.h"
#include "api/session.h"
#include "config/json.h"
#include "config/show.h"
#include "store/json_text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_MESSAGE_BYTES = 1 << 16 // kept for a host that never asks for them
};

struct lope_trainer {
    lope_session session;
    lope_buffer messages;
    lope_buffer text; // what the caller was last given
    bool has_given_summary;
};

const char *lope_version(void) {
    return LOPE_VERSION_TEXT;
}

static void keep_message(void *context, lope_level level, const char *message) {
    lope_buffer *messages = context;
    if (messages->size >= MOST_MESSAGE_BYTES)
        return;
    lope_buffer_add_text(messages, level == LOPE_NOTE ? "note: " : "warning: ");
    lope_buffer_add_text(messages, message);
    lope_buffer_add_byte(messages, '\n');
}

static lope_status allocate(lope_trainer **trainer, lope_error *error) {
    LOPE_TRY(lope_require(trainer, "trainer", error));
    *trainer = calloc(1, sizeof **trainer);
    if (!*trainer)
        return lope_out_of_memory(error);
    (*trainer)->session.listener = (lope_listener){&(*trainer)->messages, keep_message, NULL, NULL};
    return LOPE_OK;
}

static lope_status keep_if_whole(lope_status status, lope_trainer **trainer) {
    if (status != LOPE_OK && trainer) {
        lope_trainer_destroy(*trainer);
        *trainer = NULL;
    }
    return status;
}

void lope_trainer_destroy(lope_trainer *trainer) {
    if (!trainer)
        return;
    lope_session_release(&trainer->session);
    lope_buffer_release(&trainer->messages);
    lope_buffer_release(&trainer->text);
    free(trainer);
}

static lope_status create(lope_trainer *trainer, const char *experiment, lope_error *error) {
    LOPE_TRY(lope_require(experiment, "experiment", error));
    lope_sources sources = {.file = "experiment", .text = experiment, .size = strlen(experiment)};
    return lope_session_create(&trainer->session, &sources, error);
}

lope_status lope_trainer_create(const char *experiment, lope_trainer **trainer, lope_error *error) {
    lope_error own;
    lope_status status = allocate(trainer, &own);
    if (status == LOPE_OK)
        status = create(*trainer, experiment, &own);
    return lope_hand_back(keep_if_whole(status, trainer), &own, error);
}

// The overrides, in the form of the flags that do the same.
typedef struct amendments {
    json_t *document;
    lope_buffer config, stop;
    lope_sources sources;
} amendments;

static const char *as_text(lope_buffer *buffer, const json_t *value, lope_json_style style) {
    buffer->size = 0;
    lope_buffer_add_json(buffer, value, style);
    lope_buffer_add_byte(buffer, '\0');
    if (buffer->failed)
        lope_buffer_release(buffer);
    return buffer->data;
}

static lope_status read_overrides(const char *overrides, amendments *read, lope_error *error) {
    if (lope_json_parse(overrides, strlen(overrides), JSON_REJECT_DUPLICATES, &read->document,
                        error) == LOPE_MEMORY)
        return LOPE_MEMORY;
    if (!json_is_object(read->document))
        return lope_fail(error, LOPE_INVALID, "overrides: must be a JSON object%s%s",
                         read->document ? "" : ": ", read->document ? "" : error->message);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(read->document, key, value) {
        const char *text = NULL;
        if (strcmp(key, "config") == 0)
            text = read->sources.config = as_text(&read->config, value, LOPE_JSON_EXACT);
        else if (strcmp(key, "stop") == 0)
            text = read->sources.stop = as_text(&read->stop, value, LOPE_JSON_EXACT);
        else if (strcmp(key, "env") == 0 && json_is_string(value))
            text = read->sources.env = json_string_value(value);
        else
            return lope_fail(error, LOPE_INVALID,
                             "overrides: %s is not allowed; give config, stop, or env as a string",
                             lope_show_text(key).text);
        if (!text)
            return lope_out_of_memory(error);
    }
    return LOPE_OK;
}

lope_status lope_trainer_open(const char *path, const char *overrides, bool trust,
                              lope_trainer **trainer, lope_error *error) {
    lope_error own;
    amendments read = {0};
    lope_status status = allocate(trainer, &own);
    if (status == LOPE_OK && overrides)
        status = read_overrides(overrides, &read, &own);
    if (status == LOPE_OK)
        status = lope_require(path, "path", &own);
    if (status == LOPE_OK)
        status = lope_session_open(&(*trainer)->session, path, &read.sources, trust, &own);
    lope_buffer_release(&read.config);
    lope_buffer_release(&read.stop);
    json_decref(read.document);
    return lope_hand_back(keep_if_whole(status, trainer), &own, error);
}

// Takes over `value`.
static lope_status give_json(lope_trainer *trainer, json_t *value, lope_json_style style,
                             const char **result, lope_error *error) {
    const char *text = as_text(&trainer->text, value, style);
    json_decref(value);
    if (result)
        *result = text;
    return text ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status train(lope_trainer *trainer, const char **result, bool *done,
                         lope_error *error) {
    json_t *row = NULL;
    LOPE_TRY(lope_require(trainer, "trainer", error));
    LOPE_TRY(lope_session_train(&trainer->session, &row, error));
    if (done)
        *done = json_is_true(json_object_get(row, "done"));
    return give_json(trainer, row, LOPE_JSON_RESULT, result, error);
}

lope_status lope_trainer_train(lope_trainer *trainer, const char **result, bool *done,
                               lope_error *error) {
    lope_error own;
    return lope_hand_back(train(trainer, result, done, &own), &own, error);
}

static lope_status evaluate(lope_trainer *trainer, lope_evaluation_request request,
                            const char **result, lope_error *error) {
    json_t *evaluation = NULL;
    LOPE_TRY(lope_require(trainer, "trainer", error));
    LOPE_TRY(lope_session_evaluate(&trainer->session, request, &evaluation, error));
    return give_json(trainer, evaluation, LOPE_JSON_EXACT, result, error);
}

lope_status lope_trainer_evaluate(lope_trainer *trainer, int episodes, uint64_t seed, bool explore,
                                  const char **result, lope_error *error) {
    lope_error own;
    lope_evaluation_request request = {episodes, seed, explore};
    return lope_hand_back(evaluate(trainer, request, result, &own), &own, error);
}

static lope_status save(lope_trainer *trainer, const char *folder, lope_error *error) {
    LOPE_TRY(lope_require(trainer, "trainer", error));
    LOPE_TRY(lope_require(folder, "folder", error));
    return lope_session_save(&trainer->session, folder, error);
}

lope_status lope_trainer_save(lope_trainer *trainer, const char *folder, lope_error *error) {
    lope_error own;
    return lope_hand_back(save(trainer, folder, &own), &own, error);
}

const char *lope_trainer_messages(lope_trainer *trainer) {
    if (!trainer)
        return "";
    lope_buffer *text = &trainer->text;
    text->size = 0;
    if (!trainer->has_given_summary) {
        lope_buffer_add_text(text, lope_learner_summary(trainer->session.learner));
        lope_buffer_add_byte(text, '\n');
    }
    if (trainer->messages.size > 0)
        lope_buffer_add(text, trainer->messages.data, trainer->messages.size);
    lope_buffer_add_byte(text, '\0');
    if (text->failed) { // they wait for the next call
        lope_buffer_release(text);
        return "";
    }
    trainer->has_given_summary = true;
    lope_buffer_release(&trainer->messages);
    return text->data;
}
