#include "base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_WAIT_S = 3600
};

static lope_status adopt(int result, const int ends[2], lope_channel *first, lope_channel *second,
                         lope_error *error) {
    if (result != 0)
        return lope_fail_on_path(error, "make", "a pipe");
    *first = (lope_channel){.handle = ends[0], .is_open = true};
    *second = (lope_channel){.handle = ends[1], .is_open = true};
    return LOPE_OK;
}

lope_status lope_channel_pair(lope_channel *first, lope_channel *second, lope_error *error) {
    int ends[2];
    return adopt(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), ends, first, second,
                 error);
}

lope_status lope_channel_pipe(lope_channel *reader, lope_channel *writer, bool writer_waits,
                              lope_error *error) {
    int ends[2];
    LOPE_TRY(adopt(pipe2(ends, O_CLOEXEC), ends, reader, writer, error));
    if (!writer_waits)
        fcntl(writer->handle, F_SETFL, O_NONBLOCK);
    return LOPE_OK;
}

// Unlike an inherited descriptor, this survives a launcher that closes all but the standard three.
void lope_channel_path(const lope_channel *reader, lope_path *path) {
    lope_format(path->text, sizeof path->text, "/proc/%ld/fd/%d", (long)getpid(), reader->handle);
}

void lope_channel_close(lope_channel *channel) {
    if (channel->is_open)
        close(channel->handle);
    *channel = (lope_channel){0};
}

size_t lope_channel_read(lope_channel *channel, void *data, size_t size) {
    ssize_t count = 0;
    do
        count = read(channel->handle, data, size);
    while (count < 0 && errno == EINTR);
    channel->is_ready = false;
    return count > 0 ? (size_t)count : 0;
}

bool lope_channel_write(lope_channel *channel, const void *data, size_t size) {
    const char *rest = data;
    while (channel->is_open && size > 0) {
        ssize_t count = send(channel->handle, rest, size, MSG_NOSIGNAL);
        if (count < 0 && errno == ENOTSOCK)
            count = write(channel->handle, rest, size);
        if (count < 0 && errno != EINTR)
            return false;
        if (count > 0) {
            rest += count;
            size -= (size_t)count;
        }
    }
    return size == 0;
}

lope_status lope_channel_wait(lope_channel *const *channels, size_t count, double seconds,
                              lope_error *error) {
    struct pollfd *watched = calloc(count + 1, sizeof *watched);
    if (!watched)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){channels[i]->is_open ? channels[i]->handle : -1, POLLIN, 0};
    int milliseconds = (int)ceil(1000 * fmin(fmax(seconds, 0), LONGEST_WAIT_S));
    lope_status status = LOPE_OK;
    if (poll(watched, count, milliseconds) < 0)
        status = errno == EINTR ? lope_fail(error, LOPE_INTERRUPTED, "interrupted")
                                : lope_fail_on_path(error, "wait for", "another process");
    for (size_t i = 0; i < count; i++)
        channels[i]->is_ready = watched[i].revents != 0;
    free(watched);
    return status;
}

static lope_status replace_streams(const char *path, int flags, int first, int last,
                                   lope_error *error) {
    int descriptor = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    if (descriptor < 0)
        return lope_fail_on_path(error, "open", path);
    for (int stream = first; stream <= last; stream++)
        dup2(descriptor, stream);
    close(descriptor);
    return LOPE_OK;
}

lope_status lope_channel_take_stdin(lope_channel *channel, lope_error *error) {
    struct stat facts;
    if (fstat(STDIN_FILENO, &facts) != 0 || !S_ISSOCK(facts.st_mode))
        return lope_fail(error, LOPE_INVALID, "only lope itself can start a worker");
    int handle = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (handle < 0)
        return lope_fail_on_path(error, "read", "stdin");
    *channel = (lope_channel){.handle = handle, .is_open = true};
    setvbuf(stdout, NULL, _IONBF, 0);
    return replace_streams("/dev/null", O_RDONLY, STDIN_FILENO, STDIN_FILENO, error);
}

lope_status lope_send_output_to(const char *path, lope_error *error) {
    fflush(stdout);
    return replace_streams(path, O_WRONLY | O_CREAT | O_APPEND, STDOUT_FILENO, STDERR_FILENO,
                           error);
}
