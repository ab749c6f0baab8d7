// Algorithms of RLlib and Stable-Baselines3 that lope lacks, each with the nearest that it has.
#include "config/listing.h"
#include "config/scalar.h"
#include "config/show.h"

#include <string.h>

static const char is_offline[] = ", though it learns from an environment and not from stored data";
static const char has_no_model[] = ", though it learns no model of the environment";

static const struct {
    const char *names, *nearest, *advice;
} absent[] = {
    {"APEX APEX_DQN Ape-X", "DQN", ", with num_env_runners and a prioritised buffer"},
    {"APEX_DDPG", "DDPG", ", with num_env_runners and a prioritised buffer"},
    {"SimpleQ", "DQN", ", with double_q: false and dueling: false"},
    {"R2D2", "DQN", ", with model.use_lstm: true"},
    {"Rainbow QRDQN QR-DQN C51", "DQN", ", though it learns only each value's mean"},
    {"QMIX", "DQN", ", whose agents may share a policy, though nothing mixes their values"},
    {"SlateQ", "DQN", ", which takes a slate as a MultiDiscrete action"},
    {"BanditLinTS BanditLinUCB LinTS LinUCB", "DQN", ", with gamma: 0"},
    {"RNNSAC", "SAC", ", with model.use_lstm: true"},
    {"TQC CrossQ", "SAC", ""},
    {"CQL CRR IQL", "SAC", is_offline},
    {"DREAMER DreamerV3", "SAC", has_no_model},
    {"MADDPG", "DDPG", ", with centralized_critic: true"},
    {"PG", "A2C", ", which adds a critic"},
    {"BC MARWIL DT", "A2C", is_offline},
    {"DDPPO DD-PPO", "PPO", ", with num_learners"},
    {"TRPO", "PPO", ", with use_kl_loss: true"},
    {"RecurrentPPO", "PPO", ", with model.use_lstm: true"},
    {"MaskablePPO", "PPO", ", which keeps to an action_mask in the observation or the info"},
    {"ES ARS", "PPO", ", though it follows gradients"},
    {"MAML", "PPO", ", though it does no meta-learning"},
    {"MBMPO", "PPO", has_no_model},
    {"AlphaZero LeelaChessZero", "PPO", ", with self_play: true, though it searches no tree"},
    {"AlphaStar", "APPO", ", with self_play: true"},
};

bool lope_refuse_absent_algorithm(const char *name, lope_error *error) {
    static const char contributed[] = "contrib/";
    const char *bare = lope_starts_with(name, contributed) ? name + strlen(contributed) : name;
    for (size_t index = 0; index < LOPE_COUNT(absent); index++) {
        if (!lope_is_one_of(bare, absent[index].names))
            continue;
        lope_set_error(error, LOPE_INVALID, "lope has no %s; the nearest algorithm is %s%s",
                       lope_show_text(name).text, absent[index].nearest, absent[index].advice);
        return true;
    }
    return false;
}
