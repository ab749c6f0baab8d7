// Shared libraries loaded at run time.
#ifndef LOPE_BASE_LIBRARY_H
#define LOPE_BASE_LIBRARY_H

#include "base/error.h"

// The GPU drivers, as this system names them.
#define LOPE_CUDA_LIBRARY "libcuda.so.1"
#define LOPE_OPENCL_LIBRARY "libOpenCL.so.1"

typedef struct lope_library lope_library;
typedef void (*lope_function)(void); // cast it to its real type

// A name with no slash is searched for as the system does. The message is the loader's reason.
lope_status lope_library_open(const char *name, lope_library **library, lope_error *error);
void lope_library_close(lope_library *library);

// NULL if there is none.
lope_function lope_library_function(lope_library *library, const char *name);

#endif
