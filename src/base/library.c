#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

lope_status lope_library_open(const char *name, lope_library **library, lope_error *error) {
    *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (*library)
        return LOPE_OK;
    const char *reason = dlerror();
    size_t length = strlen(name);
    if (strncmp(reason, name, length) == 0 && strncmp(reason + length, ": ", 2) == 0)
        reason += length + 2;
    return lope_fail(error, LOPE_INVALID, "%s", reason);
}

void lope_library_close(lope_library *library) {
    if (library)
        dlclose(library);
}

lope_function lope_library_function(lope_library *library, const char *name) {
    void *symbol = dlsym(library, name);
    lope_function function = NULL;
    memcpy(&function, &symbol, sizeof function);
    return function;
}
