// The card and the cores that one of several learners takes. PoCL offers two devices here.
#include "../assertions.h"

#include "base/cpu.h"
#include "compute/choice.h"

#include <stdlib.h>

static lope_hardware share(const char *selector, int local_rank, int local_size) {
    lope_hardware hardware = {.kind = LOPE_DEVICE_OPENCL};
    lope_format(hardware.selector, sizeof hardware.selector, "%s", selector);
    lope_place place = {local_rank + 7, 100, local_rank, local_size};
    assert_int_equal(lope_share_machine(&hardware, place, &(lope_error){0}), LOPE_OK);
    return hardware;
}

static void cards_are_taken_in_turn_by_the_rank_on_the_machine(void **state) {
    (void)state;
    lope_survey *cards = malloc(sizeof *cards);
    assert_non_null(cards);
    assert_int_equal(
        lope_find_cards(&(lope_hardware){.kind = LOPE_DEVICE_OPENCL}, cards, &(lope_error){0}),
        LOPE_OK);
    for (int rank = 0; rank <= cards->count; rank++)
        assert_int_equal(strtol(share("", rank, 9).selector, NULL, 10),
                         cards->cards[rank < cards->count ? rank : 0].index);
    free(cards);
    assert_string_equal(share("0", 1, 2).selector, "0");
}

static void cores_are_divided_and_never_run_out(void **state) {
    (void)state;
    int cores = lope_usable_cores();
    assert_int_equal(share("0", 0, 1).cores, cores);
    assert_int_equal(share("0", 1, cores).cores, 1);
    assert_int_equal(share("0", 1, cores + 1).cores, 1);
}

int main(void) {
    setenv("POCL_DEVICES", "basic basic", 1); // NOLINT(concurrency-mt-unsafe)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cards_are_taken_in_turn_by_the_rank_on_the_machine),
        cmocka_unit_test(cores_are_divided_and_never_run_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
