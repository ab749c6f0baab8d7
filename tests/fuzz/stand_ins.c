// The linker sends lope's calls here (cmake/fuzz.cmake), so that no input can start a program or
// load a library, and none waits for a disk.
#include "fuzz.h"

#include "base/library.h"
#include "base/process.h"

#include <string.h>

#define IN_PLACE_OF(name) __asm__("__wrap_" #name)

lope_status refuse_library(const char *name, lope_library **library, lope_error *error)
    IN_PLACE_OF(lope_library_open);
lope_status refuse_replacing(const char *const *arguments, lope_error *error)
    IN_PLACE_OF(lope_process_replace);
lope_status pretend_start(const lope_launch *launch, lope_process **process, lope_error *error)
    IN_PLACE_OF(lope_process_start);
bool pretend_ended(lope_process *process, double seconds) IN_PLACE_OF(lope_process_ends_within);
void ignore_asking(lope_process *process) IN_PLACE_OF(lope_process_ask_to_end);
void ignore_killing(lope_process *process) IN_PLACE_OF(lope_process_kill);
lope_ending pretend_finish(lope_process *process) IN_PLACE_OF(lope_process_finish);
size_t pretend_read(lope_channel *channel, void *data, size_t size) IN_PLACE_OF(lope_channel_read);
size_t small_memory(void) IN_PLACE_OF(lope_usable_memory);
int skip_sync(int descriptor) IN_PLACE_OF(fsync);

struct lope_process {
    const char *output; // what is still to be read
    size_t left, reads;
    bool is_expected;
};

static lope_process pretended;

void fuzz_pretend_output(const char *data, size_t size) {
    pretended = (lope_process){data, size, .is_expected = true};
}

lope_status refuse_library(const char *name, lope_library **library, lope_error *error) {
    (void)library, (void)error;
    fuzz_fail(__FILE__, __LINE__, "an input loads no library", name);
}

lope_status refuse_replacing(const char *const *arguments, lope_error *error) {
    (void)error;
    fuzz_fail(__FILE__, __LINE__, "an input runs no program", arguments[0]);
}

// lope closes the far end of the channel itself, so its own end is always ready.
lope_status pretend_start(const lope_launch *launch, lope_process **process, lope_error *error) {
    (void)error;
    REQUIRE(pretended.is_expected, launch->arguments[0]);
    *process = &pretended;
    return LOPE_OK;
}

bool pretend_ended(lope_process *process, double seconds) {
    (void)process, (void)seconds;
    return true;
}

void ignore_asking(lope_process *process) {
    (void)process;
}

void ignore_killing(lope_process *process) {
    (void)process;
}

lope_ending pretend_finish(lope_process *process) {
    (void)process;
    return (lope_ending){.is_success = true, .text = "exited with status 0"};
}

// In pieces of 1, 2, 4 ... 2048 bytes and round again, so that lines and frames come in parts.
size_t pretend_read(lope_channel *channel, void *data, size_t size) {
    (void)channel;
    size_t piece = (size_t)1 << pretended.reads++ % 12;
    piece = piece < size ? piece : size;
    piece = piece < pretended.left ? piece : pretended.left;
    memcpy(data, pretended.output, piece);
    pretended.output += piece;
    pretended.left -= piece;
    return piece;
}

size_t small_memory(void) {
    return 64 << 20;
}

int skip_sync(int descriptor) {
    (void)descriptor;
    return 0;
}
