// cmocka, and two assertions that it lacks.
#ifndef LOPE_TESTS_ASSERTIONS_H
#define LOPE_TESTS_ASSERTIONS_H

#include "lope/error.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// `call` may use `&error`.
#define SUCCEEDS(call)                                                                             \
    do {                                                                                           \
        lope_error error;                                                                          \
        if ((call) != LOPE_OK)                                                                     \
            fail_msg("%s", error.message);                                                         \
    } while (0)

// A NaN is near nothing.
#define assert_near(found, expected, tolerance)                                                    \
    do {                                                                                           \
        double is = (found), wanted = (expected), allowed = (tolerance);                           \
        if (!(fabs(is - wanted) <= allowed))                                                       \
            fail_msg("%s is %.9g, not %.9g within %.3g", #found, is, wanted, allowed);             \
    } while (0)

#endif
