// Open file description locks: unlike flock they can be asked about, and unlike classic fcntl locks
// they exclude their own process too, and outlast the closing of another descriptor of the file.
#include "base/lock.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct lope_lock {
    int descriptor;
};

lope_status lope_lock_acquire(const char *path, lope_lock **lock, lope_error *error) {
    *lock = NULL;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return lope_fail_on_path(error, "lock", path);
    lope_status status = LOPE_OK;
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(descriptor, F_OFD_SETLK, &whole) == 0) {
        *lock = malloc(sizeof **lock);
        if (*lock) {
            (*lock)->descriptor = descriptor;
            return LOPE_OK;
        }
        status = lope_out_of_memory(error);
    } else if (errno != EAGAIN && errno != EACCES) {
        status = lope_fail_on_path(error, "lock", path);
    }
    close(descriptor);
    return status;
}

void lope_lock_release(lope_lock *lock) {
    if (!lock)
        return;
    // Closing alone would leave it held by any child that the host has forked meanwhile.
    struct flock whole = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    fcntl(lock->descriptor, F_OFD_SETLK, &whole);
    close(lock->descriptor);
    free(lock);
}

lope_status lope_lock_is_held(const char *path, bool *held, lope_error *error) {
    *held = false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT ? LOPE_OK : lope_fail_on_path(error, "check the lock on", path);
    lope_status status = LOPE_OK;
    struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (fcntl(descriptor, F_OFD_GETLK, &whole) == 0)
        *held = whole.l_type != F_UNLCK;
    else
        status = lope_fail_on_path(error, "check the lock on", path);
    close(descriptor);
    return status;
}
