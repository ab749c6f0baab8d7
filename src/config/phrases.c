// The half of values.h that says in words what an option allows.
#include "config/listing.h"
#include "config/values.h"

#include <float.h>
#include <string.h>

const char *lope_option_type_name(const lope_option *option) {
    static const char *const names[] = {
        [LOPE_OPTION_INTEGER] = "integer", [LOPE_OPTION_SEED] = "integer",
        [LOPE_OPTION_NUMBER] = "number",   [LOPE_OPTION_BOOLEAN] = "boolean",
        [LOPE_OPTION_CHOICE] = "choice",   [LOPE_OPTION_SCHEDULE] = "schedule",
        [LOPE_OPTION_WIDTHS] = "list",     [LOPE_OPTION_TEXT] = "text",
        [LOPE_OPTION_NAME] = "text",       [LOPE_OPTION_ALGORITHM] = "choice",
        [LOPE_OPTION_DEVICE] = "text",     [LOPE_OPTION_STOP] = "mapping",
        [LOPE_OPTION_MAPPING] = "mapping", [LOPE_OPTION_IGNORED] = "any",
        [LOPE_OPTION_FACTORS] = "list",    [LOPE_OPTION_COMMAND] = "list",
        [LOPE_OPTION_FILTERS] = "list",    [LOPE_OPTION_NETWORK] = "mapping",
        [LOPE_OPTION_POLICIES] = "list",   [LOPE_OPTION_POLICY_MAPPING] = "mapping",
        [LOPE_OPTION_SPAN] = "integer",
    };
    return names[option->type];
}

static void add(lope_phrase *phrase, const char *format, ...) LOPE_PRINTF(2, 3);
static void add(lope_phrase *phrase, const char *format, ...) {
    size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

// Adds the first word of item `index` of `count` to a list that ends "a, b or c".
static void add_item(lope_phrase *phrase, const char *item, int index, int count) {
    if (index > 0)
        add(phrase, "%s", index + 1 == count ? " or " : ", ");
    add(phrase, "%.*s", (int)strcspn(item, " "), item);
}

static void add_range(lope_phrase *phrase, const char *noun, const lope_option *option) {
    if (option->most != FLT_MAX && option->above_least)
        add(phrase, "%s above %.10g and at most %.10g", noun, option->least, option->most);
    else if (option->most != FLT_MAX)
        add(phrase, "%s from %.10g to %.10g", noun, option->least, option->most);
    else
        add(phrase, "%s %s %g", noun, option->above_least ? "above" : "of at least", option->least);
}

static void add_choices(lope_phrase *phrase, const char *const *choices) {
    int count = 0;
    while (choices[count])
        count++;
    for (int index = 0; index < count; index++)
        add_item(phrase, choices[index], index, count);
}

static void add_algorithms(lope_phrase *phrase) {
    lope_algorithm_info info;
    int count = 0;
    while (lope_algorithm_info_at(count, &info))
        count++;
    for (int index = 0; lope_algorithm_info_at(index, &info); index++)
        add_item(phrase, info.name, index, count);
}

lope_phrase lope_option_allowed(const lope_option *option) {
    static const char *const fixed[] = {
        [LOPE_OPTION_SEED] = "an integer from 0 to 2^63 - 1",
        [LOPE_OPTION_BOOLEAN] = "true or false",
        [LOPE_OPTION_TEXT] = "text",
        [LOPE_OPTION_COMMAND] = "a list of strings, like [python3, train.py]",
        [LOPE_OPTION_FILTERS] = "a list of [filters, kernel, stride], each perhaps with a padding",
        [LOPE_OPTION_NETWORK] = "a list of layers, or a mapping of encoders, trunk, policy, value",
        [LOPE_OPTION_DEVICE] = "auto, cpu, cuda, cuda:N, opencl or opencl:N",
        [LOPE_OPTION_STOP] =
            "a mapping of metrics to a number or to {below: NUMBER}, like {training_iteration: 50}",
        [LOPE_OPTION_MAPPING] = "a mapping",
        [LOPE_OPTION_POLICIES] = "a list of one policy's name or more",
        [LOPE_OPTION_POLICY_MAPPING] = "a mapping like {\"red_*\": red}, or module:function",
        [LOPE_OPTION_IGNORED] = "anything",
    };
    lope_phrase phrase = {""};
    switch (option->type) {
    case LOPE_OPTION_INTEGER:
        add_range(&phrase, "an integer", option);
        break;
    case LOPE_OPTION_SPAN:
        add_range(&phrase, "an integer", option);
        add(&phrase, ", or [fewest, most], between which each is drawn");
        break;
    case LOPE_OPTION_NUMBER:
        add_range(&phrase, "a number", option);
        break;
    case LOPE_OPTION_CHOICE:
        add_choices(&phrase, option->choices);
        break;
    case LOPE_OPTION_SCHEDULE:
        add_range(&phrase, "a number", option);
        add(&phrase, ", or up to %d of them as [[step, value], ...] with rising steps",
            LOPE_MAX_SCHEDULE_POINTS);
        break;
    case LOPE_OPTION_WIDTHS:
        add(&phrase, "a list like [64, 64] of up to %d", LOPE_MAX_LAYERS);
        add_range(&phrase, " integers", option);
        break;
    case LOPE_OPTION_FACTORS:
        add_range(&phrase, "a list of two numbers", option);
        break;
    case LOPE_OPTION_NAME:
        add(&phrase, "text of up to %d bytes without / \\ : * ? \" < > |", LOPE_LONGEST_NAME);
        break;
    case LOPE_OPTION_ALGORITHM:
        add_algorithms(&phrase);
        break;
    default:
        add(&phrase, "%s", fixed[option->type]);
    }
    if (option->true_means)
        add(&phrase, ", or true (%d) or false", option->true_means);
    if (option->allows_switch)
        add(&phrase, ", true, false");
    if (option->allows_auto)
        add(&phrase, ", or auto");
    if (option->null_means)
        add(&phrase, ", or null (%s)", option->null_means);
    return phrase;
}
