// What the fuzz targets and their two drivers, libFuzzer and replay.c, share. See docs/fuzzing.md.
#ifndef LOPE_TESTS_FUZZ_H
#define LOPE_TESTS_FUZZ_H

#include "config/experiment.h"
#include "store/buffer.h"

// Each target defines it. True if the input went through every stage, as a seed must.
bool fuzz_one(const char *data, size_t size);

// Changes the bytes in place, by the seed alone, and gives their new size.
size_t fuzz_mutate(char *data, size_t size, size_t capacity, uint32_t seed);

// Aborts, which is how a driver learns of a finding.
_Noreturn void fuzz_fail(const char *file, int line, const char *claim, const char *detail);
#define REQUIRE(claim, detail) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim, detail))

// Every call is given this error.
extern lope_error fuzz_error;
#define MUST(call) REQUIRE((call) == LOPE_OK, fuzz_error.message)

// Whether a call succeeded. One that did not must have said why.
bool fuzz_accepts(lope_status status);

// The scratch folder, emptied. It is removed at exit.
const char *fuzz_fresh_folder(void);
lope_path fuzz_path(const char *name); // in that folder
void fuzz_write(const char *name, const void *data, size_t size);

// For settings that are the harness's own.
void fuzz_load(const char *text, lope_experiment *experiment);

// No process is ever started. The next one that lope asks for seems to print these bytes, which
// must outlive it, and to exit.
void fuzz_pretend_output(const char *data, size_t size);

#endif
