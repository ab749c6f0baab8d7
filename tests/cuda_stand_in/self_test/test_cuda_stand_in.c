// Checks that the stand-in catches each broken rule, and otherwise behaves as a driver may.
#include "self_test/rig.h"

int main(void) {
    unsetenv("CUDA_VISIBLE_DEVICES");
    test_violations();
    test_behaviours();
    printf("%d failed\n", failed_cases());
    return failed_cases() > 0;
}
