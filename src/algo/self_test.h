// Whether a device learns as one CPU thread does, judged by two tiny PPO updates.
#ifndef LOPE_ALGO_SELF_TEST_H
#define LOPE_ALGO_SELF_TEST_H

#include "base/error.h"

// `device` is as --device takes it. `difference` is the distance between the two updates of the
// weights, as a share of the CPU's: NAN if there were none to compare. If it is more than rounding
// explains, the test fails with LOPE_DEVICE.
lope_status lope_self_test(const char *device, double *difference, lope_error *error);

#endif
