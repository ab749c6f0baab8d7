#include "support.h"

#include <pthread.h>

static void *train_one(void *unused) {
    (void)unused;
    lope_trainer *trainer = NULL;
    lope_trainer_create(SMALL_EXPERIMENT, &trainer, NULL);
    json_t *result = train_for(trainer, 5);
    lope_trainer_destroy(trainer);
    return result;
}

static void trainers_on_separate_threads_share_nothing(void **state) {
    (void)state;
    json_t *alone = train_one(NULL);
    assert_non_null(alone);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, train_one, NULL), 0);
    for (int i = 0; i < 3; i++) {
        void *result = NULL;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_true(json_equal(result, alone));
        json_decref(result);
    }
    json_decref(alone);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trainers_on_separate_threads_share_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
