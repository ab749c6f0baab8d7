#include "support.h"

#include "base/lender.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 12,
    STEPS = 150,
    MOST_ROWS = 20,
    STATE = 4 * 37
};

// Some episodes side by side.
typedef struct play {
    uint64_t seed;
    int failures;
    float states[MOST_ROWS][STATE], actions[STEPS][MOST_ROWS];
} play;

static lope_predictor *predictor;

static void *act_for_a_while(void *context) {
    play *own = context;
    for (uint32_t step = 0; step < STEPS; step++) {
        float observations[MOST_ROWS][2];
        size_t rows = step % 3 ? 1 : 1 + (step + own->seed) % MOST_ROWS;
        draw_floats(*observations, 2, step);
        for (size_t row = 1; row < rows; row++)
            draw_floats(observations[row], 2, (uint32_t)(own->seed + row));
        own->failures +=
            lope_predictor_act(predictor, observations, rows * sizeof *observations, own->states,
                               rows * sizeof *own->states, own->actions[step], rows * sizeof(float),
                               step % 4 ? &own->seed : NULL, NULL) != LOPE_OK;
    }
    return NULL;
}

static void each_thread_gets_what_it_would_alone(void **state) {
    (void)state;
    static play together[THREADS], alone[THREADS];
    save_untrained(REMEMBERING_EXPERIMENT);
    predictor = open_predictor(NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        together[i].seed = alone[i].seed = (uint64_t)i;
        assert_int_equal(pthread_create(&threads[i], NULL, act_for_a_while, &together[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    lope_predictor_destroy(predictor);
    predictor = open_predictor(NULL);
    for (int i = 0; i < THREADS; i++) {
        act_for_a_while(&alone[i]);
        assert_int_equal(together[i].failures, 0);
        assert_memory_equal(&together[i], &alone[i], sizeof(play));
    }
    assert_memory_not_equal(alone[0].actions, alone[1].actions, sizeof alone->actions);
    lope_predictor_destroy(predictor);
}

enum {
    LOANS = 20000
};

static atomic_int items;
static int loans;

// Each loan adds one to its item, with no lock.
static void *borrow_often(void *lender) {
    for (int i = 0; i < LOANS; i++) {
        int *item = lope_lender_borrow(lender);
        if (!item && (item = lope_lender_add(lender, sizeof *item)))
            items++;
        if (!item)
            break;
        ++*item;
        lope_lender_return(item);
    }
    return NULL;
}

static void count_loans(void *item) {
    loans += *(int *)item;
    items--;
}

static void an_item_has_one_borrower_at_a_time(void **state) {
    (void)state;
    lope_lender *lender = lope_lender_create();
    borrow_often(lender);
    assert_int_equal(items, 1);
    void *held = lope_lender_borrow(lender);
    assert_null(lope_lender_borrow(lender));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, borrow_often, lender), 0);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(*(int *)held, LOANS);
    lope_lender_return(held);
    lope_lender_destroy(lender, count_loans);
    assert_int_equal(loans, (THREADS + 1) * LOANS);
    assert_int_equal(items, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_thread_gets_what_it_would_alone),
                                       cmocka_unit_test(an_item_has_one_borrower_at_a_time)};
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
