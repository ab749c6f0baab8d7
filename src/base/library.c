#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

lope_status lope_library_open(const char *name, lope_library **library, lope_error *error) {
    *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return *library ? LOPE_OK : lope_fail(error, LOPE_INVALID, "%s", dlerror());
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
