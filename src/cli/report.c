#include "export/report.h"
#include "cli/command.h"
#include "cli/parameters.h"
#include "config/show.h"

#include <string.h>

// No file of an experiment has such a name, so a slip cannot replace one.
static lope_status check_name(const char *path, lope_error *error) {
    const char *dot = strrchr(path, '.');
    if (dot && (lope_edit_distance(dot, ".html") == 0 || lope_edit_distance(dot, ".htm") == 0))
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID, "--out: %s must be a file's name that ends in .html",
                     lope_show_text(path).text);
}

static const char *text_of(const json_t *flags, size_t index, const char *key) {
    return json_string_value(json_object_get(json_array_get(flags, index), key));
}

// A line for each kind. A trial's flags are together, and it may have one for each policy.
static void tell_flags(lope_console *console, const json_t *flags) {
    for (size_t first = 0; first < json_array_size(flags); first++) {
        const char *title = text_of(flags, first, "title"), *trial = "";
        size_t i = 0, trials = 0;
        while (strcmp(text_of(flags, i, "title"), title) != 0)
            i++;
        if (i < first)
            continue;
        for (; i < json_array_size(flags); i++)
            if (strcmp(text_of(flags, i, "title"), title) == 0) {
                trials += strcmp(text_of(flags, i, "trial"), trial) != 0;
                trial = text_of(flags, i, "trial");
            }
        lope_console_tell(console, "  %s: %s", title,
                          trials == 1 ? trial : lope_show_plural((double)trials, "trial").text);
    }
}

static lope_status write_report(lope_overview *overview, const char *out, lope_console *console,
                                json_t **output, lope_error *error) {
    lope_path path;
    LOPE_TRY(out ? lope_path_absolute(&path, out, error)
                 : lope_path_join(&path, overview->folder.text, "report.html", error));
    json_t *parameters = lope_list_parameters(&overview->experiment.tuning.space), *flags = NULL;
    lope_status status = parameters
                             ? lope_report_write(overview, parameters, path.text, &flags, error)
                             : lope_out_of_memory(error);
    json_decref(parameters);
    LOPE_TRY(status);
    lope_console_tell(console, "Wrote %s, of %s", path.text,
                      lope_show_plural((double)overview->trials.count, "trial").text);
    tell_flags(console, flags);
    *output = json_pack("{so so}", "page", json_string_nocheck(path.text), "flags", flags);
    return LOPE_OK;
}

static int report(const lope_arguments *arguments, lope_console *console) {
    const char *out = arguments->values[LOPE_FLAG_PAGE];
    lope_listener listener = lope_console_listener(console);
    lope_overview *overview = NULL;
    json_t *output = NULL;
    lope_error error;
    lope_status status = out ? check_name(out, &error) : LOPE_OK;
    if (status == LOPE_OK)
        status = lope_overview_open(arguments->operands[0], &listener, &overview, &error);
    if (status == LOPE_OK)
        status = write_report(overview, out, console, &output, &error);
    lope_overview_close(overview);
    return status == LOPE_OK ? lope_report_output(console, output)
                             : lope_report_error(console, &error);
}

const lope_command lope_report_command = {
    {"report", "DIR", 1, 1, LOPE_TAKES(PAGE)},
    "write an experiment as one HTML page",
    "Writes one HTML file that needs no network: learning curves, a table of the trials, each "
    "parameter against the score, PBT's family tree, where the time went, and any failures. It "
    "flags collapsed entropy, a KL spike and a critic that explains nothing. It can be used while "
    "the experiment runs.",
    "lope report results --out results.html",
    report};
