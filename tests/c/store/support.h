// What the storage tests share: a scratch folder, plain file access, and system calls that fail.
#ifndef LOPE_TESTS_STORE_SUPPORT_H
#define LOPE_TESTS_STORE_SUPPORT_H

#include "base/listener.h"
#include "store/snapshot.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// The test runs in an empty current folder, and must close every descriptor that it opens.
int enter_scratch(void **state);
int leave_scratch(void **state);
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

extern lope_error failure;

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_fails(call, status, words) check_fails(call, status, words, __FILE__, __LINE__)
void check_ok(lope_status status, const char *file, int line);
void check_fails(lope_status status, lope_status expected, const char *words, const char *file,
                 int line);

// These use the C library, not the code under test. What they return lasts until the next call.
void put_bytes(const char *path, const void *data, size_t size);
void put_text(const char *path, const char *text);
void append_text(const char *path, const char *text);
char *get_bytes(const char *path, size_t *size);
const char *get_text(const char *path);
const char *names_in(const char *folder); // sorted, with a space between
void empty_folder(const char *path);      // makes it, or removes all that is in it

// Collects warnings, one a line.
extern const lope_listener test_listener;
extern char warnings[4096];

// Every type and rank, an empty tensor, and values that depend on `seed`.
lope_snapshot sample_snapshot(int seed);
void assert_holds_sample(const lope_snapshot *snapshot, int seed);

// The test programs stand in for the C library's calls that change the disk, and count them.
typedef enum fault_kind {
    FAULT_NONE,
    FAULT_ONCE,      // that call fails with ENOSPC
    FAULT_DISK_FULL, // a write stops half way; from then on only removing and shortening work
    FAULT_KILL,      // a write stops half way, and the process ends
    FAULT_SIGNALS,   // writes and syncs often get EINTR, and writes take three bytes at a time
    FAULT_MEMORY     // that one of Jansson's allocations fails
} fault_kind;

// Runs `work` with a fault at call number `call`, from 0; a kill takes place in a child process.
// False if the work ended before that call. A killed work's status is LOPE_INTERRUPTED.
bool run_with_fault(fault_kind kind, int call, lope_status (*work)(void), lope_status *status);

// The syncs and renames since the last call, such as "sync a.tmp; rename a.tmp a; sync .; ".
const char *take_trace(void);

#endif
