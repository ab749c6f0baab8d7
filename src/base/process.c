#include "base/process.h"

#include <unistd.h>

lope_status lope_own_program(lope_path *path, lope_error *error) {
    ssize_t length = readlink("/proc/self/exe", path->text, sizeof path->text - 1);
    if (length < 0)
        return lope_fail_on_path(error, "read", "/proc/self/exe");
    path->text[length] = 0;
    return LOPE_OK;
}
