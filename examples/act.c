// Balances a pole in a simulation of its own, with a policy that was trained on CartPole-v1.
// Build: cc act.c $(pkg-config --cflags --libs lope)
// Run: ./act CHECKPOINT
#include <lope/lope.h>

#include <stdio.h>

enum {
    MOST_STEPS = 500
};

// An observation: the four numbers of CartPole's Box, in its order.
typedef struct cart {
    float place, speed, angle, spin;
} cart;

// A fiftieth of a second. False once the pole has fallen or the cart has left the track.
static bool push(cart *self, float force) {
    float square = self->angle * self->angle; // small while the pole stands
    float sine = self->angle * (1 - square / 6), cosine = 1 - square / 2;
    float drive = (force + 0.05f * self->spin * self->spin * sine) / 1.1f;
    float turn = (9.8f * sine - cosine * drive) / (2.0f / 3 - cosine * cosine / 22);
    *self = (cart){self->place + self->speed / 50, self->speed + (drive - turn * cosine / 22) / 50,
                   self->angle + self->spin / 50, self->spin + turn / 50};
    return self->place > -2.4f && self->place < 2.4f && self->angle > -0.21f && self->angle < 0.21f;
}

int main(int argc, char **argv) {
    lope_predictor *predictor = NULL;
    lope_error error;
    lope_status status =
        lope_predictor_open(argc > 1 ? argv[1] : "cartpole", NULL, &predictor, &error);
    cart seen = {.angle = 0.04f};
    int steps = 0;
    for (bool stands = true; status == LOPE_OK && stands && steps < MOST_STEPS; steps++) {
        float choice = 0;
        status = lope_predictor_act(predictor, &seen, sizeof seen, NULL, 0, &choice, sizeof choice,
                                    NULL, &error);
        stands = push(&seen, choice == 1 ? 10 : -10);
    }
    lope_predictor_destroy(predictor);
    if (status != LOPE_OK) {
        fprintf(stderr, "error: %s\n", error.message);
        return 1;
    }
    printf("the pole stood for %d steps of %d\n", steps, MOST_STEPS);
    return 0;
}
