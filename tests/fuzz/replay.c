// A target's test, for any compiler. Usage: TARGET MUTATIONS REGRESSIONS SEEDS...
// It runs the files in the folder REGRESSIONS, and then each seed, which must be accepted, and so
// many mutations of it. The input in hand is kept as TARGET.input, for `make fuzz` or a regression.
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROOM_TO_GROW = 4096,
    MOST_CHANGES = 3
};

static lope_path kept;

// From a block of just its size, so that a sanitizer sees any read past the end.
static bool run(const char *data, size_t size) {
    char *exact = malloc(size + !size);
    REQUIRE(exact, "out of memory");
    memcpy(exact, data, size);
    MUST(lope_replace_file(kept.text, data, size, LOPE_SURVIVES_KILL, &fuzz_error));
    bool is_accepted = fuzz_one(exact, size);
    free(exact);
    return is_accepted;
}

// Gives how many of the mutations were accepted.
static long run_file(const char *path, bool is_seed, long mutations) {
    char *data = NULL;
    size_t size = 0;
    MUST(lope_read_file(path, SIZE_MAX, &data, &size, &fuzz_error));
    REQUIRE(run(data, size) || !is_seed, path);
    char *changed = malloc(size + ROOM_TO_GROW);
    REQUIRE(changed, "out of memory");
    long accepted = 0;
    for (long number = 0; number < mutations; number++) {
        size_t changed_size = size;
        memcpy(changed, data, size);
        for (long change = 0; change <= number % MOST_CHANGES; change++)
            changed_size = fuzz_mutate(changed, changed_size, size + ROOM_TO_GROW,
                                       (uint32_t)(size << 16 ^ (number * MOST_CHANGES + change)));
        accepted += run(changed, changed_size);
    }
    free(changed);
    free(data);
    return accepted;
}

int main(int count, char **arguments) {
    REQUIRE(count > 3, "usage: TARGET MUTATIONS REGRESSIONS SEEDS...");
    long mutations = strtol(arguments[1], NULL, 10), accepted = 0, total = mutations * (count - 3);
    MUST(lope_path_extend(&kept, arguments[0], ".input", &fuzz_error));
    lope_names names;
    MUST(lope_list_folder(arguments[2], &names, &fuzz_error));
    for (size_t i = 0; i < names.count; i++) {
        lope_path path;
        MUST(lope_path_join(&path, arguments[2], names.names[i], &fuzz_error));
        run_file(path.text, false, 0);
    }
    lope_names_release(&names);
    for (int i = 3; i < count; i++)
        accepted += run_file(arguments[i], true, mutations);
    printf("%d seeds; %ld of %ld mutations were accepted\n", count - 3, accepted, total);
    REQUIRE(total == 0 || (accepted > 0 && accepted < total), "the mutations test too little");
    MUST(lope_remove_tree(kept.text, &fuzz_error));
    return 0;
}
