// docs/options.md ends with the option table. With LOPE_UPDATE_DOCS set, this program rewrites it.
#include "support.h"

#include "config/listing.h"
#include "config/options.h"

#include <stdio.h>

static const char marker[] = "<!-- The rest is generated from src/config. To refresh it: "
                             "LOPE_UPDATE_DOCS=1 build/test_options_page -->\n";

static void write_cell(FILE *page, const char *text) {
    fputc(' ', page);
    for (; *text; text++) {
        if (strchr("|\\*<[", *text))
            fputc('\\', page);
        fputc(*text, page);
    }
    fputs(" |", page);
}

enum {
    MOST_ALGORITHMS = 32
};

// Gives the default of each algorithm that has the declaration, and "" for the others.
static int find_defaults(const lope_option_info *declared, lope_option_info *found) {
    int count = 0;
    for (; lope_algorithm_info_at(count, &(lope_algorithm_info){0}); count++) {
        int index = lope_option_find(count, declared->name, &(lope_option){0});
        if (index < 0 || !lope_option_info_at(count, index, &found[count]) ||
            found[count].help != declared->help)
            found[count].default_value[0] = '\0';
    }
    return count;
}

// "PPO: 0.98; A2C, A3C: 1", or only the value if every algorithm has it.
static void write_defaults(FILE *page, const lope_option_info *declared) {
    lope_option_info found[MOST_ALGORITHMS];
    int count = find_defaults(declared, found);
    char text[1024] = "", value[sizeof found->default_value];
    for (int first = 0; first < count; first++) {
        char names[256] = "";
        int sharers = 0;
        lope_format(value, sizeof value, "%s", found[first].default_value);
        for (int other = first; *value && other < count; other++) {
            lope_algorithm_info algorithm;
            if (strcmp(found[other].default_value, value) != 0 ||
                !lope_algorithm_info_at(other, &algorithm))
                continue;
            size_t used = strlen(names);
            lope_format(names + used, sizeof names - used, "%s%s", sharers++ ? ", " : "",
                        algorithm.name);
            found[other].default_value[0] = '\0';
        }
        size_t used = strlen(text);
        if (sharers == count)
            lope_format(text, sizeof text, "%s", value);
        else if (sharers > 0)
            lope_format(text + used, sizeof text - used, "%s%s: %s", used ? "; " : "", names,
                        value);
    }
    write_cell(page, text);
}

static void write_tables(FILE *page) {
    const char *group = "";
    lope_option_info option;
    for (int index = 0; lope_option_info_at(LOPE_ANY_ALGORITHM, index, &option); index++) {
        if (strcmp(group, option.group) != 0)
            fprintf(page, "\n### %s\n\n| Key | Default | Allowed | Meaning |\n|---|---|---|---|\n",
                    option.group);
        group = option.group;
        char meaning[1024];
        lope_format(meaning, sizeof meaning, *option.aliases ? "%s Also spelled %s." : "%s%s",
                    option.help, option.aliases);
        fprintf(page, "| `%s` |", option.name);
        write_defaults(page, &option);
        write_cell(page, option.allowed);
        write_cell(page, meaning);
        fputc('\n', page);
    }
}

static const char *page_path(void) {
    static char path[4096];
    int root = (int)(strlen(__FILE__) - strlen("tests/c/config/test_options_page.c"));
    lope_format(path, sizeof path, "%.*sdocs/options.md", root, __FILE__);
    return path;
}

static const char *read_page(void) {
    static char text[1 << 18];
    FILE *file = fopen(page_path(), "rb");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static void the_page_is_up_to_date(void **state) {
    (void)state;
    const char *text = read_page();
    assert_contains(text, marker);
    char *expected = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&expected, &size);
    fprintf(page, "%.*s%s", (int)(strstr(text, marker) - text), text, marker);
    fputs("\n## Every option\n\nWhere a default names algorithms, only those have the option.\n",
          page);
    write_tables(page);
    assert_int_equal(fclose(page), 0);
    if (getenv("LOPE_UPDATE_DOCS")) {
        FILE *file = fopen(page_path(), "wb");
        assert_non_null(file);
        fputs(expected, file);
        assert_int_equal(fclose(file), 0);
    }
    bool is_current = strcmp(read_page(), expected) == 0;
    free(expected);
    if (!is_current)
        fail_msg("docs/options.md is out of date: run this program with LOPE_UPDATE_DOCS=1");
}

static void the_pages_examples_load(void **state) {
    (void)state;
    static const char fence[] = "```yaml\n";
    const char *text = read_page();
    assert_contains(text, fence);
    const char *example = strstr(text, fence) + strlen(fence);
    assert_int_equal(LOAD(.text = example, .size = strcspn(example, "`"))->stop_count, 2);
    while ((example = strstr(example, fence)) != NULL) {
        example += strlen(fence);
        assert_true(LOAD(.text = example, .size = strcspn(example, "`"))->tuning.is_tuned);
        assert_string_equal(warnings(), "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_page_is_up_to_date), TEST(the_pages_examples_load)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
