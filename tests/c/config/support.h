// Shared by the tests of src/config.
#ifndef LOPE_TESTS_CONFIG_SUPPORT_H
#define LOPE_TESTS_CONFIG_SUPPORT_H

#include "config/experiment.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// Lines 1 and 2 of most files; CONFIG ends with line 3.
#define HEAD "run: PPO\nenv: CartPole-v1\n"
#define CONFIG HEAD "config:\n"

#define SETTINGS(...)                                                                              \
    .settings = (const char *const[]){__VA_ARGS__},                                                \
    .setting_count = LOPE_COUNT(((const char *const[]){__VA_ARGS__}))

// These take the members of lope_sources. Text is named a.yaml, and measured unless .size is set.
#define LOAD(...) load((lope_sources){__VA_ARGS__})
#define REFUSAL(...) refusal((lope_sources){__VA_ARGS__})
#define RESUME(stored, ...) resume(stored, (lope_sources){__VA_ARGS__})

// Each result lasts until the test ends.
const lope_experiment *load(lope_sources sources);
const lope_experiment *resume(const lope_experiment *stored, lope_sources sources);
int release_loaded(void **state);
#define TEST(function) cmocka_unit_test_teardown(function, release_loaded)

// The warnings and the notes of the latest load, a line each.
const char *warnings(void);
const char *notes(void);

// The message for sources that must be LOPE_INVALID. It lasts until the next call.
const char *refusal(lope_sources sources);

void assert_contains(const char *text, const char *part);

void assert_json(const json_t *found, const char *expected);

// The trial with these parameters, which are JSON text. It lasts until the test ends.
const lope_experiment *trial_of(const lope_experiment *experiment, int number,
                                const char *parameters, const char *device, int threads);

// Compares the value at a dotted path of experiment.json with JSON text.
void assert_setting(const lope_experiment *experiment, const char *path, const char *expected);

#endif
