#include "base/listener.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct host {
    int messages;
    lope_level level;
    char message[64];
    bool wants_to_stop;
} host;

static void remember(void *context, lope_level level, const char *message) {
    host *self = context;
    self->messages++;
    self->level = level;
    lope_format(self->message, sizeof self->message, "%s", message);
}

static bool wants_to_stop(void *context) {
    return ((host *)context)->wants_to_stop;
}

static void test_a_message_arrives_formatted_with_its_level(void **state) {
    (void)state;
    host self = {0};
    lope_listener listener = {.context = &self, .say = remember};
    lope_say(&listener, LOPE_WARNING, "%s is %.1f", "lr", 0.5);
    assert_int_equal(self.messages, 1);
    assert_int_equal(self.level, LOPE_WARNING);
    assert_string_equal(self.message, "lr is 0.5");
}

static void test_the_host_is_asked_each_time(void **state) {
    (void)state;
    host self = {0};
    lope_listener listener = {.context = &self, .interrupted = wants_to_stop};
    assert_false(lope_is_interrupted(&listener));
    self.wants_to_stop = true;
    assert_true(lope_is_interrupted(&listener));
}

static void test_a_missing_listener_is_silent_and_never_interrupts(void **state) {
    (void)state;
    lope_listener empty = {0};
    lope_say(NULL, LOPE_NOTE, "unheard");
    lope_say(&empty, LOPE_NOTE, "unheard");
    assert_false(lope_is_interrupted(NULL));
    assert_false(lope_is_interrupted(&empty));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_message_arrives_formatted_with_its_level),
        cmocka_unit_test(test_the_host_is_asked_each_time),
        cmocka_unit_test(test_a_missing_listener_is_silent_and_never_interrupts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
