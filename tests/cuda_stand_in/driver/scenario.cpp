#include "driver/scenario.h"

#include "report.h"

#include <algorithm>
#include <cstdlib>

namespace stand_in {

std::vector<std::string> split(const std::string &text, char separator) {
    std::vector<std::string> parts;
    for (size_t begin = 0; begin < text.size();) {
        size_t end = std::min(text.find(separator, begin), text.size());
        parts.push_back(text.substr(begin, end - begin));
        begin = end + 1;
    }
    return parts;
}

static long number_of(const std::string &text) {
    char *end = nullptr;
    long number = strtol(text.c_str(), &end, 10);
    require(!text.empty() && !*end, "the scenario has '", text, "' where a number belongs");
    return number;
}

static void set_property(Card &card, const std::string &key, const std::string &value) {
    if (key == "name")
        card.name = value;
    else if (key == "capability")
        card.capability = (int)number_of(value);
    else if (key == "memory")
        card.memory = number_of(value);
    else if (key == "taken")
        card.taken = number_of(value);
    else if (key == "units")
        card.units = (int)number_of(value);
    else if (key == "uuid" && value.size() == card.uuid.size())
        card.uuid = value;
    else if (key == "mode" && (value == "taken" || value == "prohibited"))
        card.mode = value;
    else if (key == "instance")
        card.instance = value;
    else
        violation(join("a card of the scenario cannot have ", key, "=", value));
}

static std::vector<Card> cards_of(const std::string &text) {
    std::vector<Card> cards;
    for (const std::string &properties : split(text, ';')) {
        Card &card = cards.emplace_back();
        for (const std::string &property : split(properties, ',')) {
            size_t sign = property.find('=');
            set_property(card, property.substr(0, sign), property.substr(sign + 1));
        }
    }
    require(cards.empty() || cards[0].instance.empty(), "a MIG instance must follow its card");
    return cards;
}

static Scenario read_scenario() {
    Scenario read;
    const char *cards = getenv("CUDA_STAND_IN_CARDS");
    read.cards = cards ? cards_of(cards) : std::vector<Card>(1);
    if (const char *version = getenv("CUDA_STAND_IN_VERSION"))
        read.version = (int)number_of(version);
    if (const char *init = getenv("CUDA_STAND_IN_INIT"))
        read.init = (CUresult)number_of(init);
    if (const char *failure = getenv("CUDA_STAND_IN_FAIL")) {
        std::vector<std::string> parts = split(failure, ':');
        require(parts.size() == 3, "CUDA_STAND_IN_FAIL is not FUNCTION:N:ERROR");
        read.failure = {parts[0], number_of(parts[1]), (CUresult)number_of(parts[2])};
    }
    return read;
}

const Scenario &scenario() {
    static const Scenario *const once = new Scenario(read_scenario());
    return *once;
}

} // namespace stand_in
