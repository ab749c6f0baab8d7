#include "cli/arguments.h"

#include "cli/console.h"
#include "config/scalar.h"
#include "config/show.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct flag_info {
    const char *name;
    const char *short_name; // or NULL
    const char *value;      // what it takes, or NULL
    const char *help;
} flag_info;

static const flag_info flags[LOPE_FLAG_COUNT] = {
    [LOPE_FLAG_FILE] = {"--file", "-f", "FILE", "the experiment, in YAML or JSON; or RLlib's"},
    [LOPE_FLAG_RUN] = {"--run", NULL, "ALGO", "the algorithm; see lope list algorithms"},
    [LOPE_FLAG_ENV] = {"--env", NULL, "ID",
                       "an id, module:Class for your own, or a C plugin's path"},
    [LOPE_FLAG_CONFIG] = {"--config", NULL, "JSON", "merged into config; see lope list options"},
    [LOPE_FLAG_STOP] = {"--stop", NULL, "JSON", "replaces stop: '{\"training_iteration\": 50}'"},
    [LOPE_FLAG_SET] = {"--set", NULL, "PATH=VALUE", "one setting: config.lr=1e-3; may be repeated"},
    [LOPE_FLAG_NUM_SAMPLES] = {"--num-samples", NULL, "N",
                               "trials to draw for each point of the grid"},
    [LOPE_FLAG_OUT] = {"--out", NULL, "DIR", "the folder (default lope_results/NAME-TIMESTAMP)"},
    [LOPE_FLAG_PAGE] = {"--out", NULL, "FILE.html", "the page (default DIR/report.html)"},
    [LOPE_FLAG_ONNX] = {"--onnx", NULL, "FILE", "write an ONNX model"},
    [LOPE_FLAG_C] = {"--c", NULL, "FILE", "write a C99 source file"},
    [LOPE_FLAG_POLICY] = {"--policy", NULL, "NAME", "which policy, if there are several"},
    [LOPE_FLAG_RENDER] = {"--render", NULL, "FILE.gif", "also film an episode"},
    [LOPE_FLAG_EPISODES] = {"--episodes", NULL, "N", "how many to play (default 100)"},
    [LOPE_FLAG_SEED] = {"--seed", NULL, "N", "decides every random choice"},
    [LOPE_FLAG_EXPLORE] = {"--explore", NULL, NULL, "sample actions; otherwise take the likeliest"},
    [LOPE_FLAG_THREADS] = {"--threads", NULL, "N", "CPU threads (default: lope chooses)"},
    [LOPE_FLAG_DEVICE] = {"--device", NULL, "D", "auto, cpu, cuda[:N] or opencl[:N]"},
    [LOPE_FLAG_TRUST] = {"--trust", NULL, NULL,
                         "run the module, plugin or command that the run names"},
    [LOPE_FLAG_DRY_RUN] = {"--dry-run", NULL, NULL,
                           "check and print the experiment; train nothing"},
    [LOPE_FLAG_JSON] = {"--json", NULL, NULL, "print one JSON value on stdout"},
    [LOPE_FLAG_QUIET] = {"--quiet", "-q", NULL, "leave only warnings and errors on stderr"},
    [LOPE_FLAG_HELP] = {"--help", "-h", NULL, "show this"},
};

static bool takes(const lope_syntax *syntax, int flag) {
    unsigned always = LOPE_TAKES(JSON) | LOPE_TAKES(QUIET) | LOPE_TAKES(HELP);
    return (syntax->flags | always) & (1U << flag);
}

static bool takes_rllib_flags(const lope_syntax *syntax) {
    return (syntax->flags & LOPE_TAKES_RLLIB_FLAGS) != 0;
}

static bool is_called(int flag, const char *name) {
    return strcmp(name, flags[flag].name) == 0 ||
           (flag == LOPE_FLAG_FILE && strcmp(name, "--config-file") == 0) || // as in RLlib
           (flags[flag].short_name && strcmp(name, flags[flag].short_name) == 0);
}

const char *lope_nearest_word(const char *word, const char *const *names, size_t count) {
    const char *nearest = NULL;
    size_t letters = strlen(word + strspn(word, "-"));
    int least = 2 + (int)letters / 3;
    for (size_t i = 0; i < count; i++) {
        bool begins = letters > 1 && strncmp(names[i], word, strlen(word)) == 0;
        int distance = begins ? 1 : lope_edit_distance(word, names[i]);
        if (distance < least) {
            least = distance;
            nearest = names[i];
        }
    }
    return nearest;
}

static lope_status refuse_flag(const lope_syntax *syntax, const char *name, lope_error *error) {
    const char *names[LOPE_FLAG_COUNT + LOPE_RLLIB_FLAGS];
    size_t count = 0;
    for (int flag = 0; flag < LOPE_FLAG_COUNT; flag++)
        if (takes(syntax, flag))
            names[count++] = flags[flag].name;
    for (int flag = 0; takes_rllib_flags(syntax) && flag < LOPE_RLLIB_FLAGS; flag++)
        names[count++] = lope_rllib_flag_at(flag).name;
    bool means_run = takes(syntax, LOPE_FLAG_RUN) && lope_is_one_of(name, "--algo --algorithm");
    const char *nearest = means_run ? "--run" : lope_nearest_word(name, names, count);
    lope_set_error(error, LOPE_INVALID, "lope %s has no flag %s; ", syntax->name, name);
    if (nearest)
        return lope_extend_error(error, "did you mean %s?", nearest);
    if (takes(syntax, LOPE_FLAG_SET))
        lope_extend_error(error, "give options as --set PATH=VALUE, and ");
    return lope_extend_error(error, "see lope %s --help", syntax->name);
}

// Reads the value of the flag at words[*index], leaving `index` at the last word used. `form` is
// what the flag takes, or NULL.
static lope_status read_value(const char *name, const char *form, int count, char **words,
                              int *index, const char **value, lope_error *error) {
    const char *equals = strchr(words[*index], '=');
    *value = equals ? equals + 1 : "";
    if (!form && equals)
        return lope_fail(error, LOPE_INVALID, "%s takes no value", name);
    if (form && !equals && *index + 1 < count && strncmp(words[*index + 1], "--", 2) != 0)
        *value = words[++*index];
    if (form && !**value)
        return lope_fail(error, LOPE_INVALID, "%s needs a value: %s %s", name, name, form);
    return LOPE_OK;
}

static lope_status read_rllib_flag(const lope_syntax *syntax, const char *name, int count,
                                   char **words, int *index, lope_rllib_flags *given,
                                   lope_error *error) {
    for (int flag = 0; takes_rllib_flags(syntax) && flag < LOPE_RLLIB_FLAGS; flag++) {
        lope_rllib_flag info = lope_rllib_flag_at(flag);
        if (strcmp(name, info.name) != 0)
            continue;
        const char *value = NULL;
        LOPE_TRY(read_value(name, info.form, count, words, index, &value, error));
        return lope_rllib_flags_add(given, flag, value, error);
    }
    return refuse_flag(syntax, name, error);
}

static lope_status read_flag(const lope_syntax *syntax, int count, char **words, int *index,
                             lope_arguments *arguments, lope_error *error) {
    const char *word = words[*index], *value = NULL;
    char name[64];
    lope_format(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    int flag = 0;
    while (flag < LOPE_FLAG_COUNT && !(takes(syntax, flag) && is_called(flag, name)))
        flag++;
    if (flag == LOPE_FLAG_COUNT)
        return read_rllib_flag(syntax, name, count, words, index, &arguments->rllib, error);
    LOPE_TRY(read_value(name, flags[flag].value, count, words, index, &value, error));

    // A later word may override one value, but dropping a whole document would be a surprise.
    bool is_document = flag == LOPE_FLAG_FILE || flag == LOPE_FLAG_CONFIG || flag == LOPE_FLAG_STOP;
    if (is_document && arguments->values[flag])
        return lope_fail(error, LOPE_INVALID,
                         "%s is given twice; give it once, and amend it with --set", name);
    if (flag == LOPE_FLAG_SET)
        arguments->settings[arguments->setting_count++] = value;
    if (flag == LOPE_FLAG_NUM_SAMPLES) {
        lope_format(arguments->samples, sizeof arguments->samples, "num_samples=%s", value);
        arguments->settings[arguments->setting_count++] = arguments->samples;
    }
    arguments->values[flag] = value;
    return LOPE_OK;
}

lope_status lope_arguments_parse(const lope_syntax *syntax, const char *example, int count,
                                 char **words, lope_arguments *arguments, lope_error *error) {
    arguments->settings = calloc((size_t)count + 1, sizeof *arguments->settings);
    if (!arguments->settings)
        return lope_out_of_memory(error);

    int operands = 0;
    bool flags_ended = false;
    for (int i = 0; i < count && !arguments->values[LOPE_FLAG_HELP]; i++) {
        const char *word = words[i];
        if (!flags_ended && strcmp(word, "--") == 0)
            flags_ended = true;
        else if (!flags_ended && word[0] == '-' && word[1])
            LOPE_TRY(read_flag(syntax, count, words, &i, arguments, error));
        else if (operands < syntax->most && *word)
            arguments->operands[operands++] = word;
        else
            return lope_fail(error, LOPE_INVALID,
                             "unexpected argument '%s'; usage: lope %s%s%s, as in: %s",
                             lope_show_text(word).text, syntax->name, *syntax->operands ? " " : "",
                             syntax->operands, example);
    }
    if (operands < syntax->least && !arguments->values[LOPE_FLAG_HELP])
        return lope_fail(error, LOPE_INVALID,
                         "an argument is missing; usage: lope %s %s, as in: %s", syntax->name,
                         syntax->operands, example);
    return LOPE_OK;
}

void lope_arguments_release(lope_arguments *arguments) {
    free((void *)arguments->settings);
    *arguments = (lope_arguments){0};
}

lope_sources lope_arguments_sources(const lope_arguments *arguments) {
    const char *const *values = arguments->values;
    return (lope_sources){.run = values[LOPE_FLAG_RUN],
                          .env = values[LOPE_FLAG_ENV],
                          .seed = values[LOPE_FLAG_SEED],
                          .threads = values[LOPE_FLAG_THREADS],
                          .config = values[LOPE_FLAG_CONFIG],
                          .stop = values[LOPE_FLAG_STOP],
                          .chosen = arguments->rllib.experiment_name,
                          .flags = arguments->rllib.keyed,
                          .flag_count = LOPE_RLLIB_FLAGS,
                          .settings = arguments->settings,
                          .setting_count = arguments->setting_count,
                          .device = values[LOPE_FLAG_DEVICE]};
}

lope_status lope_arguments_integer(const lope_arguments *arguments, lope_flag flag, int64_t least,
                                   int64_t most, int64_t *number, lope_error *error) {
    const char *text = arguments->values[flag];
    if (!text)
        return LOPE_OK;
    char *end = NULL;
    errno = 0;
    long long read = strtoll(text, &end, 10);
    if (errno != 0 || *end || read < least || read > most)
        return lope_fail(
            error, LOPE_INVALID, "%s: %s is not allowed; it must be an integer from %lld to %lld",
            flags[flag].name, lope_show_text(text).text, (long long)least, (long long)most);
    *number = read;
    return LOPE_OK;
}

void lope_print_flags(const lope_syntax *syntax) {
    for (int flag = 0; flag < LOPE_FLAG_COUNT; flag++) {
        const flag_info *info = &flags[flag];
        if (!takes(syntax, flag))
            continue;
        char form[64];
        lope_format(form, sizeof form, "%s%s%s %s", info->short_name ? info->short_name : "",
                    info->short_name ? ", " : "", info->name, info->value ? info->value : "");
        lope_print(stdout, "  %-18s%s", form, info->help);
    }
    if (takes_rllib_flags(syntax))
        lope_print_rllib_flags();
}
