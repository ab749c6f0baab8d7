// Times single actions of a CartPole policy, in lope's shared library and in ONNX Runtime by turns.
// Usage: acting CHECKPOINT OBSERVATIONS TURNS LIBRARY MODEL
// OBSERVATIONS is a file of ROWS rows of floats. Prints {SIDE: {"seconds": [for an action, with one
// thread and with two], "actions"}}.
#include "acting_peer.h"

#include "base/clock.h"
#include "base/threads.h"
#include "lope/lope.h"

#include <stdalign.h>
#include <stdio.h>

enum {
    ROWS = 1024,
    WIDTH = 4,
    THREADS = 2
};

typedef enum side {
    GREEDY,
    SAMPLING,
    PEER,
    SIDES
} side;

static const double turn_seconds = 0.02;

// One thread's own.
typedef struct caller {
    alignas(128) float observation[WIDTH];
    int64_t peer_action;
    void *binding; // the peer's, to those two
    uint64_t seed;
    double rate; // of its latest turn, in actions a second
    int actions[SIDES][ROWS];
    lope_error error;
} caller;

typedef struct contest {
    lope_predictor *predictor;
    peer other;
    side playing;
    float observations[ROWS][WIDTH];
    caller callers[THREADS];
} contest;

static lope_status act(const contest *all, caller *self, int *action) {
    if (all->playing == PEER) {
        LOPE_TRY(peer_run(&all->other, self->binding, &self->error));
        *action = (int)self->peer_action;
        return LOPE_OK;
    }
    float choice = 0;
    LOPE_TRY(lope_predictor_act(all->predictor, self->observation, sizeof self->observation, NULL,
                                0, &choice, sizeof choice,
                                all->playing == SAMPLING ? &self->seed : NULL, &self->error));
    *action = (int)choice;
    return LOPE_OK;
}

static void take_turn(void *context, int thread) {
    contest *all = context;
    caller *self = &all->callers[thread];
    double start = lope_seconds(), seconds = 0;
    for (int passes = 1; seconds < turn_seconds; passes++) {
        for (int row = 0; row < ROWS; row++) {
            memcpy(self->observation, all->observations[row], sizeof self->observation);
            if (act(all, self, &self->actions[all->playing][row]) != LOPE_OK)
                return;
        }
        seconds = lope_seconds() - start;
        self->rate = passes * ROWS / seconds;
    }
}

// Sets each side's seconds for an action. The first turn only warms up.
static lope_status compete(contest *all, int threads, int turns, double *seconds,
                           lope_error *error) {
    lope_team *team = NULL;
    LOPE_TRY(lope_team_create(threads, &team, error));
    double rates[SIDES] = {0};
    for (int turn = 0; turn <= turns; turn++) {
        for (all->playing = 0; all->playing < SIDES; all->playing++) {
            lope_team_run(team, take_turn, all);
            for (int thread = 0; turn > 0 && thread < threads; thread++)
                rates[all->playing] += all->callers[thread].rate / turns;
        }
    }
    lope_team_destroy(team);
    for (side each = 0; each < SIDES; each++)
        seconds[each] = 1 / rates[each];
    for (int thread = 0; thread < threads; thread++)
        if (all->callers[thread].error.status != LOPE_OK)
            return (*error = all->callers[thread].error).status;
    return LOPE_OK;
}

static lope_status prepare(contest *all, char **arguments, lope_error *error) {
    FILE *file = fopen(arguments[2], "rb");
    bool is_read = file && fread(all->observations, sizeof all->observations, 1, file) == 1;
    if (file)
        (void)fclose(file);
    if (!is_read)
        return lope_fail(error, LOPE_STORAGE, "%s does not have %d rows", arguments[2], ROWS);
    LOPE_TRY(lope_predictor_open(arguments[1], NULL, &all->predictor, error));
    peer *other = &all->other;
    LOPE_TRY(peer_load(other, arguments[4], error));
    LOPE_TRY(peer_open(other, arguments[5], error));
    for (caller *each = all->callers; each < all->callers + THREADS; each++)
        LOPE_TRY(
            peer_bind(other, each->observation, WIDTH, &each->peer_action, &each->binding, error));
    return LOPE_OK;
}

int main(int count, char **arguments) {
    static const char *const names[SIDES] = {"greedy", "sampling", "peer"};
    static contest all;
    int turns = count == 6 ? (int)strtol(arguments[3], NULL, 10) : 0;
    if (turns < 1) {
        fputs("usage: acting CHECKPOINT OBSERVATIONS TURNS LIBRARY MODEL\n", stderr);
        return 2;
    }
    lope_error error;
    double seconds[THREADS][SIDES] = {{0}};
    lope_status status = prepare(&all, arguments, &error);
    for (int threads = 1; status == LOPE_OK && threads <= THREADS; threads++)
        status = compete(&all, threads, turns, seconds[threads - 1], &error);
    lope_predictor_destroy(all.predictor);
    if (status != LOPE_OK) {
        fprintf(stderr, "error: %s\n", error.message);
        return 1;
    }
    for (side each = 0; each < SIDES; each++) {
        printf("%s\"%s\": {\"seconds\": [%g, %g], \"actions\": [", each ? ", " : "{", names[each],
               seconds[0][each], seconds[1][each]);
        for (int row = 0; row < ROWS; row++)
            printf("%d%s", all.callers[0].actions[each][row], row + 1 < ROWS ? ", " : "]}");
    }
    puts("}");
    return 0;
}
