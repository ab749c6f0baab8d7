#include "cli/command.h"
#include "config/listing.h"
#include "config/show.h"
#include "env/catalog.h"

#include <math.h>
#include <string.h>

// Each of these prints its entries, unless under --json, and adds them to `entries`. They return
// false if memory ran out.

static bool list_envs(const lope_console *console, json_t *entries) {
    static const char format[] = "%-26s%-8s%-14s%-14s%-12s%s";
    if (!console->json)
        lope_print(stdout, format, "ID", "AGENTS", "OBSERVATIONS", "ACTIONS", "STEP LIMIT",
                   "THRESHOLD");
    lope_catalog_entry env;
    for (int i = 0; lope_catalog_entry_at(i, &env); i++) {
        char agents[16], observations[16], actions[32], limit[16], threshold[32] = "-";
        bool has_threshold = !isnan(env.reward_threshold);
        lope_format(agents, sizeof agents, "%d", env.agents);
        lope_format(observations, sizeof observations, "%d", env.observations);
        lope_format(actions, sizeof actions, "%d %s", env.actions,
                    env.discrete ? "choices" : "continuous");
        lope_format(limit, sizeof limit, "%d", env.max_episode_steps);
        if (has_threshold)
            lope_format(threshold, sizeof threshold, "%g", env.reward_threshold);
        if (!console->json)
            lope_print(stdout, format, env.id, agents, observations, actions, limit, threshold);
        json_t *entry =
            json_pack("{s:s, s:i, s:i, s:i, s:b, s:i, s:o}", "id", env.id, "agents", env.agents,
                      "observations", env.observations, "actions", env.actions, "discrete",
                      env.discrete, "max_episode_steps", env.max_episode_steps, "reward_threshold",
                      has_threshold ? json_real(env.reward_threshold) : json_null());
        if (json_array_append_new(entries, entry) != 0)
            return false;
    }
    return true;
}

static bool list_algorithms(const lope_console *console, json_t *entries) {
    lope_algorithm_info algorithm;
    for (int i = 0; lope_algorithm_info_at(i, &algorithm); i++) {
        if (!console->json) {
            lope_print(stdout, "%s", algorithm.name);
            lope_print_paragraph(stdout, 4, algorithm.help);
        }
        json_t *entry = json_pack("{s:s, s:s}", "name", algorithm.name, "help", algorithm.help);
        if (json_array_append_new(entries, entry) != 0)
            return false;
    }
    return true;
}

static void print_option(const lope_option_info *option) {
    char text[sizeof *option + 32];
    lope_print(stdout, "  %s", option->name);
    lope_print_paragraph(stdout, 6, option->help);
    lope_format(text, sizeof text, "Takes %s. Default: %s.%s%s%s", option->allowed,
                strcmp(option->default_value, "required") == 0 ? "none; it is required"
                                                               : option->default_value,
                *option->aliases ? " Also: " : "", option->aliases, *option->aliases ? "." : "");
    lope_print_paragraph(stdout, 6, text);
}

static bool list_options(const lope_console *console, int algorithm, json_t *entries) {
    const char *group = "";
    lope_option_info option;
    for (int i = 0; lope_option_info_at(algorithm, i, &option); i++) {
        if (!console->json && strcmp(group, option.group) != 0)
            printf("%s%s\n", i > 0 ? "\n" : "", option.group);
        if (!console->json)
            print_option(&option);
        group = option.group;
        json_t *entry =
            json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:s}", "name", option.name, "group",
                      option.group, "type", option.type, "default", option.default_value, "allowed",
                      option.allowed, "aliases", option.aliases, "help", option.help);
        if (json_array_append_new(entries, entry) != 0)
            return false;
    }
    return true;
}

static lope_status fill(const lope_arguments *arguments, const lope_console *console,
                        json_t *entries, lope_error *error) {
    static const char *const topics[] = {"envs", "algorithms", "options"};
    const char *topic = arguments->operands[0], *name = arguments->operands[1];
    bool envs = strcmp(topic, topics[0]) == 0, algorithms = strcmp(topic, topics[1]) == 0;
    if (!envs && !algorithms && strcmp(topic, topics[2]) != 0) {
        const char *nearest = lope_nearest_word(topic, topics, LOPE_COUNT(topics));
        lope_set_error(error, LOPE_INVALID, "cannot list '%s'; ", lope_show_text(topic).text);
        return nearest ? lope_extend_error(error, "did you mean %s?", nearest)
                       : lope_extend_error(error, "give envs, algorithms or options");
    }
    if (name && (envs || algorithms))
        return lope_fail(error, LOPE_INVALID, "unexpected argument '%s'; usage: lope list %s",
                         lope_show_text(name).text, topic);
    int algorithm = 0;
    if (name)
        LOPE_TRY(lope_algorithm_find(name, &algorithm, error));
    bool whole = envs         ? list_envs(console, entries)
                 : algorithms ? list_algorithms(console, entries)
                              : list_options(console, algorithm, entries);
    return whole ? LOPE_OK : lope_out_of_memory(error);
}

static int list(const lope_arguments *arguments, lope_console *console) {
    json_t *entries = json_array();
    lope_error error;
    if (fill(arguments, console, entries, &error) == LOPE_OK)
        return lope_report_output(console, entries);
    json_decref(entries);
    return lope_report_error(console, &error);
}

const lope_command lope_list_command = {
    {"list", "(envs | algorithms | options [ALGO])", 1, 2, 0},
    "list the environments, algorithms or options",
    "Lists the built-in environments, the algorithms, or every option of an algorithm (PPO by "
    "default) with its default and what it takes.",
    "lope list options PPO",
    list};
