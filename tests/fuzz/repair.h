// Getting a mutated checkpoint past its checksums.
#ifndef LOPE_TESTS_REPAIR_H
#define LOPE_TESTS_REPAIR_H

#include <stdbool.h>
#include <stddef.h>

// The input is a state file and then its chunks, as `cat` joins them. Writes them to the scratch
// folder with lengths, offsets, checksums and chunks' names made right, and all else as it is.
// False if no state file can be made of it.
bool fuzz_repair_checkpoint(const char *data, size_t size);

#endif
