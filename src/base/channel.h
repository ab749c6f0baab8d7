// Byte streams between processes. A child inherits only those that it is given.
#ifndef LOPE_BASE_CHANNEL_H
#define LOPE_BASE_CHANNEL_H

#include "base/path.h"

// One end. Starts as {0}, which is closed.
typedef struct lope_channel {
    int handle;
    bool is_open;
    bool is_ready; // as of the last wait: a read will not block
} lope_channel;

// Each end reads what the other writes. Writing to a closed end raises no signal.
lope_status lope_channel_pair(lope_channel *first, lope_channel *second, lope_error *error);

// One way, and fit to be any program's output. Unless `writer_waits`, a write fails when it is
// full. Keep `reader` open for as long as this process writes.
lope_status lope_channel_pipe(lope_channel *reader, lope_channel *writer, bool writer_waits,
                              lope_error *error);

// A path that any descendant can open, to read from this process's pipe as from a file.
void lope_channel_path(const lope_channel *reader, lope_path *path);

void lope_channel_close(lope_channel *channel);

// Waits for at least one byte. 0 means that the other end has closed.
size_t lope_channel_read(lope_channel *channel, void *data, size_t size);

// False if not all of it could be written, as when the other end has closed.
bool lope_channel_write(lope_channel *channel, const void *data, size_t size);

// Sets each one's `is_ready`, once any is or the time has passed. A signal is LOPE_INTERRUPTED.
lope_status lope_channel_wait(lope_channel *const *channels, size_t count, double seconds,
                              lope_error *error);

// These two are for a worker's entry point: they change the process.

// Takes the channel that was given as stdin, and leaves the null device there.
lope_status lope_channel_take_stdin(lope_channel *channel, lope_error *error);

// From now on stdout and stderr are appended to a file, with no buffer for a crash to lose.
lope_status lope_send_output_to(const char *path, lope_error *error);

#endif
