#include "cli/handover.h"

#include "base/folders.h"
#include "base/process.h"
#include "base/terminal.h"
#include "tune/plugins.h"

#include <stdlib.h>
#include <string.h>

static const double probe_seconds = 60;

static bool has_lope(const char *python) {
    static const char probe[] =
        "import importlib.util, lope, sys; sys.exit(lope.__version__ != "
        "'" LOPE_VERSION_TEXT "' or not importlib.util.find_spec('gymnasium'))";
    // With -P, a folder named lope in the working directory is not taken for the package.
    const char *words[] = {python, "-P", "-c", probe, NULL};
    lope_launch launch = {.arguments = words, .error_file = LOPE_NULL_DEVICE};
    lope_process *process = NULL;
    if (lope_process_start(&launch, &process, &(lope_error){0}) != LOPE_OK)
        return false;
    lope_process_ends_within(process, probe_seconds);
    return lope_process_finish(process).is_success;
}

// A command that still lies in the checkout that it was built in may use what `make venv` made.
static bool is_in_checkout(void) {
    lope_path program;
    return *LOPE_CHECKOUT && lope_own_program(&program, &(lope_error){0}) == LOPE_OK &&
           lope_starts_with(program.text, LOPE_CHECKOUT "/");
}

// Leaves `python` NULL if there is none.
static lope_status find_python(const char **python, lope_error *error) {
    static const char checkouts[] = LOPE_CHECKOUT "/.venv/bin/python";
    const char *named = lope_variable_value("LOPE_PYTHON");
    if (named && *named && !has_lope(named))
        return lope_fail(error, LOPE_INVALID,
                         "this run needs Python, but LOPE_PYTHON names %s, which is not a Python "
                         "with lope " LOPE_VERSION_TEXT ": run `%s -m pip install .` in lope's "
                         "source folder, or name another",
                         named, lope_quote_path(named).text);
    if (named)
        *python = *named ? named : NULL;
    else if (has_lope("python3"))
        *python = "python3";
    else if (is_in_checkout() && has_lope(checkouts))
        *python = checkouts;
    return LOPE_OK;
}

static lope_status become(const char *python, lope_console *console, lope_error *error) {
    const char *leading[] = {python, "-P", "-m", "lope"};
    size_t count = 0;
    while (console->words[count])
        count++;
    const char **words = calloc(LOPE_COUNT(leading) + count + 1, sizeof *words);
    if (!words)
        return lope_out_of_memory(error);
    memcpy(words, leading, sizeof leading);
    memcpy(words + LOPE_COUNT(leading), console->words, count * sizeof *words);
    lope_console_tell(console, "note: this run needs Python; handing over to %s", python);
    lope_restore_stdout(console->diversion);
    console->diversion = -1;
    lope_status status = lope_process_replace(words, error);
    free(words);
    return status;
}

lope_status lope_hand_over_if_needed(const lope_experiment *experiment, const char *file,
                                     lope_console *console, lope_error *error) {
    const char *python = NULL;
    if (!console->host->envs && lope_needs_python(experiment))
        LOPE_TRY(find_python(&python, error));
    if (!python)
        return LOPE_OK;
    lope_path_kind kind = LOPE_PATH_FILE;
    if (file)
        LOPE_TRY(lope_path_kind_of(file, &kind, error));
    if (kind != LOPE_PATH_FILE)
        return lope_fail(error, LOPE_INVALID,
                         "this run needs Python, but %s cannot be read a second time; give it to "
                         "`%s -m lope train`",
                         file, lope_quote_path(python).text);
    return become(python, console, error);
}
