#include "cli/agenda.h"

#include "base/folders.h"
#include "base/process.h"
#include "cli/handover.h"
#include "config/show.h"

#include <stdlib.h>
#include <string.h>

static lope_status check_names(const lope_agenda *agenda, lope_error *error) {
    for (size_t index = 0; agenda->count > 1 && index < agenda->count; index++) {
        const lope_experiment *experiment = &agenda->experiments[index];
        const char *name = experiment->name;
        bool is_fit = name && name[strspn(name, ".")];
        for (size_t other = 0; is_fit && other < index; other++)
            is_fit = strcmp(name, agenda->experiments[other].name) != 0;
        if (is_fit)
            continue;
        lope_set_error(error, LOPE_INVALID,
                       "each of several experiments needs a name of its own, for its folder");
        return lope_experiment_blame(experiment, "name", error);
    }
    return LOPE_OK;
}

// `names` is empty, or has those of the file's experiments.
static lope_status load_each(lope_sources sources, const json_t *names,
                             const lope_listener *listener, lope_agenda *agenda,
                             lope_error *error) {
    bool takes_all = json_array_size(names) > 1 && !sources.chosen;
    size_t count = takes_all ? json_array_size(names) : 1;
    agenda->experiments = calloc(count, sizeof *agenda->experiments);
    if (!agenda->experiments)
        return lope_out_of_memory(error);
    for (; agenda->count < count; agenda->count++) {
        if (takes_all)
            sources.chosen = json_string_value(json_array_get(names, agenda->count));
        if (lope_experiment_load(&sources, listener, &agenda->experiments[agenda->count], error) ==
            LOPE_OK)
            continue;
        return takes_all ? lope_extend_error(error,
                                             " (in the experiment %s; --experiment-name NAME "
                                             "trains one alone)",
                                             lope_show_text(sources.chosen).text)
                         : error->status;
    }
    return check_names(agenda, error);
}

lope_status lope_agenda_load(const lope_arguments *arguments, lope_console *console,
                             lope_agenda *agenda, lope_error *error) {
    lope_sources sources = lope_arguments_sources(arguments);
    const char *operand = arguments->operands[0], *flagged = arguments->values[LOPE_FLAG_FILE];
    if (operand && flagged)
        return lope_fail(error, LOPE_INVALID, "two experiment files, %s and %s; give one", operand,
                         flagged);
    sources.file = operand ? operand : flagged;
    const char *extension = sources.file ? strrchr(sources.file, '.') : NULL;
    if (extension && strcmp(extension, ".py") == 0)
        return lope_fail(error, LOPE_INVALID,
                         "%s is Python, and an experiment file is YAML or JSON. Run a script with "
                         "python, and name an environment in it with --env module:Class",
                         sources.file);
    char *text = NULL;
    if (sources.file)
        LOPE_TRY(lope_read_file(sources.file, LOPE_MAX_FILE_BYTES, &text, &sources.size, error));
    sources.text = text;
    lope_listener listener = lope_console_listener(console);
    json_t *names = NULL;
    lope_status status = lope_experiment_names(&sources, &names, error);
    if (status == LOPE_OK)
        status = load_each(sources, names, &listener, agenda, error);
    json_decref(names);
    free(text);
    LOPE_TRY(status);
    lope_rllib_flags_report(&arguments->rllib, &listener);
    for (size_t index = 0; index < agenda->count; index++)
        LOPE_TRY(
            lope_hand_over_if_needed(&agenda->experiments[index], sources.file, console, error));
    return LOPE_OK;
}

void lope_agenda_release(lope_agenda *agenda) {
    for (size_t index = 0; index < agenda->count; index++)
        lope_experiment_release(&agenda->experiments[index]);
    free(agenda->experiments);
    *agenda = (lope_agenda){0};
}

lope_status lope_choose_folder(const lope_experiment *experiment, lope_path *folder,
                               const char **out, lope_error *error) {
    const char *storage = experiment->storage_path, *home = lope_variable_value("HOME");
    if (!storage)
        return LOPE_OK;
    bool is_at_home = home && storage[0] == '~' && (!storage[1] || storage[1] == '/');
    lope_path parent;
    LOPE_TRY(lope_path_extend(&parent, is_at_home ? home : "", storage + is_at_home, error));
    const char *name = experiment->name           ? experiment->name
                       : experiment->training.run ? experiment->training.run
                                                  : "experiment";
    lope_path_kind kind = LOPE_PATH_FOLDER;
    for (int attempt = 1; kind != LOPE_PATH_MISSING; attempt++) {
        char numbered[256];
        lope_format(numbered, sizeof numbered, "%s-%d", name, attempt);
        LOPE_TRY(lope_path_join(folder, parent.text, attempt > 1 ? numbered : name, error));
        LOPE_TRY(lope_path_kind_of(folder->text, &kind, error));
    }
    *out = folder->text;
    return LOPE_OK;
}
