// The messages between an executor and one worker, which are the same program. Private to src/tune.
#ifndef LOPE_TUNE_LINK_H
#define LOPE_TUNE_LINK_H

#include "base/channel.h"
#include "store/buffer.h"
#include "tune/executor.h"

// To a worker. It answers with a lope_event_kind: a row is the text, and `number` is
// the status or these flags.
enum {
    LOPE_AWAITS_VERDICT = 1,
    LOPE_CANNOT_SAVE = 2,
    LOPE_IS_REPEATED = 4
};

typedef enum lope_command_kind {
    LOPE_COMMAND_JOB,
    LOPE_COMMAND_VERDICT, // in `number`
    LOPE_COMMAND_INTERRUPT,
    LOPE_COMMAND_PARCEL
} lope_command_kind;

// The kind of what is not framed as a message, as when a user's code has written to the channel.
enum {
    LOPE_GARBLED = -1
};

typedef struct lope_message {
    int kind, number;
    const char *text; // followed by a NUL; lasts until the link next reads
    size_t size;
} lope_message;

// Starts as {0}.
typedef struct lope_link {
    lope_channel channel; // closed once the other end has
    lope_buffer received, sending;
    size_t taken; // bytes of `received`
} lope_link;

// A link whose other end has gone takes anything; reading shows that it has.
lope_status lope_link_send(lope_link *link, int kind, int number, const char *text,
                           lope_error *error);

// `row` may be NULL, which is an empty text.
lope_status lope_link_send_row(lope_link *link, int kind, int number, const json_t *row,
                               lope_error *error);
lope_status lope_link_send_job(lope_link *link, const lope_job *job, lope_error *error);
void lope_link_send_failure(lope_link *link, const lope_error *failure); // needs no memory
void lope_link_send_parcel(lope_link *link, const lope_buffer *parcel);

// Waits for more bytes.
lope_status lope_link_read(lope_link *link, lope_error *error);

// False until the next message has been read in full.
bool lope_link_take(lope_link *link, lope_message *message);

void lope_link_close(lope_link *link);

// A job that owns what it points to.
typedef struct lope_received_job {
    lope_job job;
    lope_experiment experiment;
    char *bytes;
} lope_received_job;

// `received` is {0} before, and is released whatever the status.
lope_status lope_job_unpack(const lope_message *message, lope_received_job *received,
                            lope_error *error);
void lope_job_release(lope_received_job *received);

#endif
