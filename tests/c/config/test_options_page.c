// docs/options.md ends with the option table. With LOPE_UPDATE_DOCS set, this program rewrites it.
#include "support.h"

#include "config/listing.h"

#include <stdio.h>

static const char marker[] = "<!-- The rest is generated from src/config/options.c. To refresh it: "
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

static void write_tables(FILE *page, int algorithm) {
    const char *group = "";
    lope_option_info option;
    for (int index = 0; lope_option_info_at(algorithm, index, &option); index++) {
        if (strcmp(group, option.group) != 0)
            fprintf(page, "\n### %s\n\n| Key | Default | Allowed | Meaning |\n|---|---|---|---|\n",
                    option.group);
        group = option.group;
        char meaning[1024];
        lope_format(meaning, sizeof meaning, *option.aliases ? "%s Also spelled %s." : "%s%s",
                    option.help, option.aliases);
        fprintf(page, "| `%s` |", option.name);
        write_cell(page, option.default_value);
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
    lope_algorithm_info algorithm;
    for (int index = 0; lope_algorithm_info_at(index, &algorithm); index++) {
        fprintf(page, "\n## Options of %s\n\n%s\n", algorithm.name, algorithm.help);
        write_tables(page, index);
    }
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
