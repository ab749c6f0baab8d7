// Trains CartPole through the C API, saves it, opens the checkpoint again and evaluates it.
// Build: cc embed.c $(pkg-config --cflags --libs lope)
#include <lope/lope.h>

#include <stdio.h>

static const char experiment[] = "run: PPO\n"
                                 "env: CartPole-v1\n"
                                 "stop: {episode_return_mean: 200, training_iteration: 100}\n";

static lope_status train(const char *folder, lope_error *error) {
    lope_trainer *trainer = NULL;
    lope_status status = lope_trainer_create(experiment, &trainer, error);
    fputs(lope_trainer_messages(trainer), stderr);
    const char *result = NULL;
    for (bool done = false; status == LOPE_OK && !done;)
        status = lope_trainer_train(trainer, &result, &done, error);
    if (status == LOPE_OK) {
        puts(result);
        status = lope_trainer_save(trainer, folder, error);
    }
    lope_trainer_destroy(trainer);
    return status;
}

static lope_status evaluate(const char *folder, lope_error *error) {
    lope_trainer *trainer = NULL;
    const char *result = NULL;
    lope_status status = lope_trainer_open(folder, NULL, false, &trainer, error);
    if (status == LOPE_OK)
        status = lope_trainer_evaluate(trainer, 20, 0, false, &result, error);
    if (status == LOPE_OK)
        puts(result);
    lope_trainer_destroy(trainer);
    return status;
}

int main(int argc, char **argv) {
    const char *folder = argc > 1 ? argv[1] : "cartpole";
    lope_error error;
    if (train(folder, &error) == LOPE_OK && evaluate(folder, &error) == LOPE_OK)
        return 0;
    fprintf(stderr, "error: %s\n", error.message);
    return 1;
}
