#include "support.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile size_t allocations;

#if defined(__has_feature)
#define IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

#if IS_SANITIZED
void on_allocation(const void *block, size_t size) __asm__("__sanitizer_malloc_hook");

__attribute__((visibility("default"))) void on_allocation(const void *block, size_t size) {
    (void)block, (void)size;
    allocations++;
}
#else
// Stands before glibc's own.
#define COUNTED(name, parameters, arguments)                                                       \
    void *real_##name parameters __asm__("__libc_" #name);                                         \
    void *counted_##name parameters __asm__(#name);                                                \
    void *counted_##name parameters {                                                              \
        allocations++;                                                                             \
        return real_##name arguments;                                                              \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *block, size_t size), (block, size))
#endif

static void one_thread_acts_with_no_allocation(void **state) {
    (void)state;
    static float observations[600][2], states[600][4 * 37], actions[600];
    save_untrained(REMEMBERING_EXPERIMENT);
    allocations = 0;
    lope_predictor *predictor = open_predictor(NULL);
    assert_true(allocations > 0);
    allocations = 0;
    uint64_t seed = 0;
    int failures = 0;
    for (size_t rows = 1; rows < 600; rows += rows / 2 + 1)
        failures += lope_predictor_act(predictor, observations, rows * sizeof *observations, states,
                                       rows * sizeof *states, actions, rows * sizeof *actions,
                                       rows % 2 ? NULL : &seed, NULL) != LOPE_OK;
    assert_int_equal(allocations, 0);
    assert_int_equal(failures, 0);
    lope_predictor_destroy(predictor);
}

static void twins_share_whole_pages_and_a_fork_has_its_own_rest(void **state) {
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), kept = 2 * page + 100, bytes = 5 * page;
    char *original = lope_allocate_pages(bytes);
    memset(original, 'w', bytes);
    char *frozen = lope_freeze_pages(original, kept, bytes);
    char *twins[] = {lope_twin_pages(frozen, kept, bytes), lope_twin_pages(frozen, kept, bytes)};
    memset(twins[0] + kept, 'x', bytes - kept);
    assert_memory_equal(twins[0], original, kept);
    pid_t child = fork();
    if (child == 0) {
        memset(twins[1] + kept, 'y', bytes - kept);
        _exit(0);
    }
    int status = -1;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    memset(original + kept, 0, bytes - kept);
    assert_memory_equal(twins[1], original, bytes);

    assert_int_equal(mprotect(frozen, bytes, PROT_READ | PROT_WRITE), 0);
    frozen[page] = 'z';
    lope_free_pages(frozen, bytes);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(twins[i][page], 'z');
        lope_free_pages(twins[i], bytes);
    }
    lope_free_pages(original, bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_acts_with_no_allocation),
        cmocka_unit_test(twins_share_whole_pages_and_a_fork_has_its_own_rest)};
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
