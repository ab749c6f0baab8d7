// CUDA_VISIBLE_DEVICES. An entry is an index, the start of one card's "GPU-UUID", or an instance's
// "MIG-UUID" or "MIG-GPU-UUID/GPU_INSTANCE/COMPUTE_INSTANCE". The first invalid entry ends the
// list.
#include "driver/scenario.h"

#include <algorithm>
#include <cstdlib>

namespace stand_in {

static bool abbreviates(const std::string &entry, const std::string &kind, const Card &card) {
    return entry.size() > kind.size() && (kind + card.uuid).rfind(entry, 0) == 0;
}

static const Card *card_named(const std::string &entry) {
    std::vector<const Card *> matches;
    std::string parent;
    int index = 0;
    for (const Card &card : scenario().cards) {
        bool named = false;
        if (card.instance.empty()) {
            parent = card.uuid;
            named = entry == std::to_string(index++) || abbreviates(entry, "GPU-", card);
        } else {
            named = abbreviates(entry, "MIG-", card) ||
                    entry == "MIG-GPU-" + parent + "/" + card.instance;
        }
        if (named)
            matches.push_back(&card);
    }
    return matches.size() == 1 ? matches[0] : nullptr;
}

// A card that is divided can be used only through an instance, and stands for its first.
static const Card *instance_of(const Card *card) {
    if (!card->instance.empty())
        return card;
    return card != &scenario().cards.back() && !card[1].instance.empty() ? card + 1 : nullptr;
}

CUresult find_visible_cards(std::vector<const Card *> &visible) {
    if (const char *entries = getenv("CUDA_VISIBLE_DEVICES")) {
        for (const std::string &entry : split(entries, ',')) {
            const Card *card = card_named(entry);
            if (!card)
                break;
            if (std::count(visible.begin(), visible.end(), card))
                return CUDA_ERROR_INVALID_DEVICE;
            visible.push_back(card);
        }
    } else {
        for (const Card &card : scenario().cards)
            visible.push_back(&card);
    }
    // A process that can see an instance sees the first, and nothing else.
    auto divided = std::find_if(visible.begin(), visible.end(), instance_of);
    if (divided != visible.end())
        visible = {instance_of(*divided)};
    return visible.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

} // namespace stand_in
