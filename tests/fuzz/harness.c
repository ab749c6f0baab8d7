// A target's scratch folder and its checks.
#include "fuzz.h"

#include "base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lope_error fuzz_error;
static lope_path scratch;

void fuzz_fail(const char *file, int line, const char *claim, const char *detail) {
    fprintf(stderr, "%s:%d: it is not true that %s: %s\n", file, line, claim, detail);
    abort();
}

bool fuzz_accepts(lope_status status) {
    if (status == LOPE_OK)
        return true;
    REQUIRE(fuzz_error.status == status && *fuzz_error.message, fuzz_error.message);
    // No allocation fails here, so these words would be hiding the real cause.
    REQUIRE(strcmp(fuzz_error.message, "out of memory") != 0, "");
    if (lope_variable_value("FUZZ_VERBOSE"))
        fprintf(stderr, "refused: %s\n", fuzz_error.message);
    fuzz_error = (lope_error){0};
    return false;
}

static void remove_scratch(void) {
    lope_remove_tree(scratch.text, &fuzz_error);
}

const char *fuzz_fresh_folder(void) {
    if (!*scratch.text) {
        const char *parent = lope_variable_value("TMPDIR");
        MUST(lope_path_join(&scratch, parent ? parent : "/tmp", "lope-fuzz-XXXXXX", &fuzz_error));
        REQUIRE(mkdtemp(scratch.text) && atexit(remove_scratch) == 0, scratch.text);
    }
    lope_names names;
    MUST(lope_list_folder(scratch.text, &names, &fuzz_error));
    for (size_t i = 0; i < names.count; i++)
        MUST(lope_remove_tree(fuzz_path(names.names[i]).text, &fuzz_error));
    lope_names_release(&names);
    return scratch.text;
}

lope_path fuzz_path(const char *name) {
    lope_path path;
    MUST(lope_path_join(&path, scratch.text, name, &fuzz_error));
    return path;
}

void fuzz_write(const char *name, const void *data, size_t size) {
    lope_file *file = NULL;
    MUST(lope_file_open(fuzz_path(name).text, LOPE_FILE_CREATE, &file, &fuzz_error));
    MUST(lope_file_append(file, data, size, &fuzz_error));
    lope_file_close(file);
}

void fuzz_load(const char *text, lope_experiment *experiment) {
    lope_sources sources = {.file = "the harness's settings", .text = text, .size = strlen(text)};
    MUST(lope_experiment_load(&sources, NULL, experiment, &fuzz_error));
}
