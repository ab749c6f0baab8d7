// Child processes, and the pipes between them.
#ifndef LOPE_BASE_PROCESS_H
#define LOPE_BASE_PROCESS_H

#include "base/path.h"

// The running executable.
lope_status lope_own_program(lope_path *path, lope_error *error);

#endif
