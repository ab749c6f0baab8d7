// Messages are framed in binary, since paths and users' errors need not be UTF-8.
#include "tune/link.h"

#include "config/json.h"
#include "config/show.h"
#include "store/json_text.h"
#include "tune/slots.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 16384
};

typedef struct header {
    int kind, number;
    size_t size; // of the text, without its NUL
} header;

static void open_message(lope_link *link) {
    link->sending.size = 0;
    link->sending.failed = false;
    lope_buffer_grow(&link->sending, sizeof(header));
}

static lope_status send_message(lope_link *link, int kind, int number, lope_error *error) {
    lope_buffer *bytes = &link->sending;
    lope_buffer_add_byte(bytes, 0);
    if (bytes->failed)
        return lope_out_of_memory(error);
    header start = {kind, number, bytes->size - sizeof start - 1};
    memcpy(bytes->data, &start, sizeof start);
    lope_channel_write(&link->channel, bytes->data, bytes->size);
    return LOPE_OK;
}

// In pieces, so it needs no memory.
static void send_uncopied(lope_link *link, header start, const char *text) {
    lope_channel_write(&link->channel, &start, sizeof start);
    lope_channel_write(&link->channel, text, start.size);
    lope_channel_write(&link->channel, "", 1);
}

lope_status lope_link_send(lope_link *link, int kind, int number, const char *text,
                           lope_error *error) {
    open_message(link);
    lope_buffer_add_text(&link->sending, text);
    return send_message(link, kind, number, error);
}

void lope_link_send_failure(lope_link *link, const lope_error *failure) {
    send_uncopied(link, (header){LOPE_EVENT_FAILED, (int)failure->status, strlen(failure->message)},
                  failure->message);
}

lope_status lope_link_send_row(lope_link *link, int kind, int number, const json_t *row,
                               lope_error *error) {
    open_message(link);
    if (row)
        lope_buffer_add_json(&link->sending, row, LOPE_JSON_RESULT);
    return send_message(link, kind, number, error);
}

static void add_field(lope_buffer *bytes, const char *text) {
    if (text)
        lope_buffer_add(bytes, text, strlen(text) + 1);
}

// The structure goes as it is, and a pointer in it tells only whether its text follows.
lope_status lope_link_send_job(lope_link *link, const lope_job *job, lope_error *error) {
    lope_buffer *bytes = &link->sending;
    json_t *parts = json_pack("[OO?]", job->experiment->document, job->experiment->origins);
    char *text = parts ? lope_json_text(parts, JSON_COMPACT) : NULL;
    json_decref(parts);
    if (!text)
        return lope_out_of_memory(error);
    open_message(link);
    lope_buffer_add(bytes, job, sizeof *job);
    add_field(bytes, job->folder);
    add_field(bytes, job->inheritance);
    add_field(bytes, job->cards);
    add_field(bytes, job->restore);
    add_field(bytes, job->plugin);
    add_field(bytes, text);
    free(text);
    return send_message(link, LOPE_COMMAND_JOB, 0, error);
}

// It may be large, so it is not copied.
void lope_link_send_parcel(lope_link *link, const lope_buffer *parcel) {
    send_uncopied(link, (header){LOPE_COMMAND_PARCEL, 0, parcel->size}, parcel->data);
}

// `end` is the message's own NUL, which `rest` never passes.
static void take_field(const char **field, const char **rest, const char *end) {
    if (!*field)
        return;
    *field = *rest;
    *rest += strlen(*rest);
    *rest += *rest < end;
}

// Gives the JSON that follows the fields, or NULL.
static const char *take_job(const char *bytes, size_t size, lope_job *job) {
    if (size < sizeof *job)
        return NULL;
    memcpy(job, bytes, sizeof *job);
    const char *rest = bytes + sizeof *job, *end = bytes + size;
    take_field(&job->folder, &rest, end);
    take_field(&job->inheritance, &rest, end);
    take_field(&job->cards, &rest, end);
    take_field(&job->restore, &rest, end);
    take_field(&job->plugin, &rest, end);
    return job->folder && memchr(job->device, '\0', sizeof job->device) ? rest : NULL;
}

// The document stays as it is, since checkpoints store it.
static void settle_on_node(const lope_job *job, lope_experiment *experiment) {
    lope_hardware *hardware = &experiment->training.config.hardware;
    experiment->training.plugin_copy = job->plugin;
    if (job->restore)
        experiment->restore = job->restore;
    if (strcmp(job->device, LOPE_NODES_GPU) == 0)
        lope_ask_for_gpu(hardware, job->gpu);
}

lope_status lope_job_unpack(const lope_message *message, lope_received_job *received,
                            lope_error *error) {
    lope_job *job = &received->job;
    received->bytes = malloc(message->size + 1);
    if (!received->bytes)
        return lope_out_of_memory(error);
    memcpy(received->bytes, message->text, message->size + 1);
    json_t *parts = NULL;
    LOPE_TRY(lope_json_try(take_job(received->bytes, message->size, job), JSON_ALLOW_NUL, &parts,
                           error));
    if (!json_is_object(json_array_get(parts, 0)) || !json_is_object(json_array_get(parts, 1))) {
        json_decref(parts);
        return lope_fail(error, LOPE_ENVIRONMENT,
                         "the worker could not read its job; if lope was upgraded during the run, "
                         "resume it");
    }
    job->experiment = &received->experiment;
    lope_sources sources = {.file = "the trial's settings", .json = json_array_get(parts, 0)};
    lope_status status = lope_experiment_load(&sources, NULL, &received->experiment, error);
    // Messages name the places in the user's own file. The keys stay, since the stops borrow them.
    if (status == LOPE_OK &&
        json_object_update(received->experiment.origins, json_array_get(parts, 1)) != 0)
        status = lope_out_of_memory(error);
    if (status == LOPE_OK)
        settle_on_node(job, &received->experiment);
    json_decref(parts);
    return status;
}

void lope_job_release(lope_received_job *received) {
    lope_experiment_release(&received->experiment);
    free(received->bytes);
}

lope_status lope_link_read(lope_link *link, lope_error *error) {
    lope_buffer *bytes = &link->received;
    if (link->taken > 0) {
        bytes->size -= link->taken;
        memmove(bytes->data, bytes->data + link->taken, bytes->size);
        link->taken = 0;
    }
    char *room = lope_buffer_grow(bytes, BLOCK);
    if (!room)
        return lope_out_of_memory(error);
    size_t got = lope_channel_read(&link->channel, room, BLOCK);
    bytes->size -= BLOCK - got;
    if (got == 0)
        lope_channel_close(&link->channel);
    return LOPE_OK;
}

bool lope_link_take(lope_link *link, lope_message *message) {
    header start;
    size_t held = link->received.size - link->taken;
    if (held < sizeof start)
        return false;
    const char *bytes = link->received.data + link->taken;
    memcpy(&start, bytes, sizeof start);
    if (held - sizeof start <= start.size)
        return false;
    *message = (lope_message){start.kind, start.number, bytes + sizeof start, start.size};
    if (message->text[start.size] != '\0')
        *message = (lope_message){.kind = LOPE_GARBLED, .text = ""};
    link->taken += sizeof start + start.size + 1;
    return true;
}

void lope_link_close(lope_link *link) {
    lope_channel_close(&link->channel);
    lope_buffer_release(&link->received);
    lope_buffer_release(&link->sending);
    link->taken = 0;
}
