// Checks that a search space stays within what its option allows.
#include "config/draft.h"
#include "config/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

lope_status lope_draft_parse_space(const lope_draft *draft, const lope_given *given,
                                   const json_t *tree, lope_space *space, lope_error *error) {
    lope_space_fault fault = {0};
    lope_status status = lope_space_parse_for(tree, space, &fault, error);
    if (status != LOPE_INVALID)
        return status;
    lope_given at = lope_draft_locate(draft, given, fault.node);
    return lope_prefix_error(error, "%s: %s is %s, but ",
                             lope_document_place(&at.layer->document, at.node.line).text,
                             fault.name, lope_show_value(fault.node).text);
}

lope_status lope_draft_check_network(const lope_draft *draft, const lope_option *option,
                                     const lope_given *given, const json_t *value,
                                     lope_error *error) {
    lope_space_fault fault;
    if (option->type != LOPE_OPTION_NETWORK || lope_check_network(value, &fault, error) == LOPE_OK)
        return LOPE_OK;
    lope_given at = lope_draft_locate(draft, given, fault.node);
    return lope_prefix_error(error, "%s: %s%s %s %s, but ",
                             lope_document_place(&at.layer->document, at.node.line).text,
                             given->key, fault.name, value == given->node.value ? "is" : "can be",
                             lope_show_value(fault.node).text);
}

// The space of one value, under its key as written.
static lope_status parse_given(const lope_draft *draft, const lope_given *given, lope_space *space,
                               lope_error *error) {
    json_t *tree = json_pack("{sO}", given->key, given->node.value);
    if (!tree)
        return lope_out_of_memory(error);
    lope_status status = lope_draft_parse_space(draft, given, tree, space, error);
    json_decref(tree);
    return status;
}

typedef struct probe {
    const lope_draft *draft;
    const lope_option *option;
    const lope_given *given;
    lope_space space;
    double *point;
} probe;

static lope_status refuse_outcome(const probe *test, const lope_dimension *dimension,
                                  const json_t *value, lope_error *error) {
    lope_option_type type = test->option->type;
    bool needs_integers = type == LOPE_OPTION_INTEGER || type == LOPE_OPTION_SPAN ||
                          type == LOPE_OPTION_SEED || type == LOPE_OPTION_WIDTHS;
    bool gives_integers = dimension->step > 0 && dimension->step == floor(dimension->step);
    return lope_given_fail(
        test->given, error, "%s is %s, which can give %s, but must be %s%s",
        lope_show_text(test->given->key).text, lope_show_value(test->given->node.value).text,
        lope_show_value(value).text, lope_option_allowed(test->option).text,
        needs_integers && !gives_integers
            ? "; tune integers with randint, choice, or quniform with a whole step"
            : "");
}

// Reads the value that the space gives when dimension `number` is active and at `coordinate`.
static lope_status try_coordinate(probe *test, int number, double coordinate, lope_error *error) {
    const lope_dimension *dimensions = test->space.dimensions;
    for (int index = 0; index < test->space.count; index++)
        test->point[index] = index == number ? coordinate : dimensions[index].low;
    for (int index = number; index >= 0 && dimensions[index].parent >= 0;
         index = dimensions[index].parent)
        test->point[dimensions[index].parent] = dimensions[index].parent_low;
    json_t *realised = lope_space_realise(&test->space, test->point), *read = NULL;
    lope_node value = {.value = json_object_get(realised, test->given->key)};
    lope_status status = realised ? LOPE_OK : LOPE_MEMORY;
    if (realised && !lope_holds_computed(value.value))
        status = lope_option_read(test->option, value, NULL, &read);
    if (status == LOPE_INVALID && lope_draft_check_network(test->draft, test->option, test->given,
                                                           value.value, error) == LOPE_OK)
        refuse_outcome(test, number < 0 ? &(lope_dimension){.step = 1} : &dimensions[number],
                       value.value, error);
    json_decref(read);
    json_decref(realised);
    return status == LOPE_MEMORY ? lope_out_of_memory(error) : status;
}

static lope_status try_dimension(probe *test, int number, lope_error *error) {
    const lope_dimension *dimension = &test->space.dimensions[number];
    if (dimension->kind == LOPE_GRID || dimension->kind == LOPE_CHOICE) {
        for (int option = 0; option <= (int)dimension->high; option++)
            LOPE_TRY(try_coordinate(test, number, option, error));
        return LOPE_OK;
    }
    LOPE_TRY(try_coordinate(test, number, dimension->low, error));
    LOPE_TRY(try_coordinate(test, number, dimension->high, error));
    // The ends may be whole numbers when what lies between is not.
    double step =
        dimension->step > 0 ? dimension->step : fmin(0.5, (dimension->high - dimension->low) / 2);
    return try_coordinate(test, number, dimension->low + step, error);
}

lope_status lope_draft_check_spaces(const lope_draft *draft, const lope_option *option,
                                    const lope_given *given, lope_error *error) {
    probe test = {.draft = draft, .option = option, .given = given};
    LOPE_TRY(parse_given(draft, given, &test.space, error));
    test.point = calloc((size_t)test.space.count + 1, sizeof *test.point);
    lope_status status = test.point ? LOPE_OK : lope_out_of_memory(error);
    bool takes_anything =
        !option || (option->type == LOPE_OPTION_MAPPING && lope_is_branch(given->node.value));
    if (status == LOPE_OK && test.space.count == 0 && !takes_anything)
        status = try_coordinate(&test, -1, 0, error);
    for (int index = 0; index < test.space.count && status == LOPE_OK && !takes_anything; index++)
        status = try_dimension(&test, index, error);
    free(test.point);
    lope_space_release(&test.space);
    return status;
}

static lope_status check_variant(const lope_draft *draft, const lope_given *given,
                                 lope_error *error);

static lope_status check_member(const lope_draft *draft, const lope_given *given,
                                lope_error *error) {
    lope_option option;
    if (lope_option_find(draft->algorithm, given->key, &option) < 0)
        return lope_is_section(draft->algorithm, given->key)
                   ? check_variant(draft, given, error)
                   : lope_refuse_key(given, draft->algorithm, error);
    LOPE_TRY(lope_draft_check_network(draft, &option, given, given->node.value, error));
    if (lope_holds_space(given->node.value))
        return lope_draft_check_spaces(draft, &option, given, error);
    json_t *read = NULL;
    lope_status status = lope_option_read(&option, given->node, NULL, &read);
    json_decref(read);
    if (status == LOPE_INVALID)
        return lope_refuse_value(given, lope_option_allowed(&option).text, error);
    return status == LOPE_OK ? LOPE_OK : lope_out_of_memory(error);
}

// One way in which a section can turn out, or a choice between several.
static lope_status check_variant(const lope_draft *draft, const lope_given *given,
                                 lope_error *error) {
    const char *keyword = lope_space_keyword(given->node.value), *key = NULL;
    if (keyword && (strcmp(keyword, "choice") == 0 || strcmp(keyword, "grid_search") == 0)) {
        lope_node options = lope_node_member(given->node, keyword);
        for (size_t index = 0; index < json_array_size(options.value); index++) {
            lope_given variant = *given;
            variant.node.value = json_array_get(options.value, index);
            variant.node.marks = json_array_get(options.marks, index);
            LOPE_TRY(check_variant(draft, &variant, error));
        }
        return LOPE_OK;
    }
    if (!lope_is_branch(given->node.value))
        return lope_refuse_value(given, "a mapping of keys to values, or a choice of them", error);
    json_t *value = NULL;
    json_object_foreach(given->node.value, key, value) {
        lope_given member = lope_given_member(given, key);
        LOPE_TRY(check_member(draft, &member, error));
    }
    return LOPE_OK;
}

lope_status lope_draft_check_section(const lope_draft *draft, const lope_given *given,
                                     lope_error *error) {
    lope_space space = {0};
    LOPE_TRY(parse_given(draft, given, &space, error));
    lope_space_release(&space);
    return check_variant(draft, given, error);
}
