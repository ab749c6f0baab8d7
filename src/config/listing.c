#include "config/listing.h"

#include "config/scalar.h"
#include "config/values.h"

#include <string.h>

lope_status lope_algorithm_find(const char *name, int *index, lope_error *error) {
    lope_algorithm_info info;
    for (*index = 0; lope_algorithm_info_at(*index, &info); ++*index)
        if (lope_is_one_of(name, info.name))
            return LOPE_OK;
    *index = 0;
    if (lope_refuse_absent_algorithm(name, error))
        return LOPE_INVALID;
    return lope_fail(error, LOPE_INVALID, "unknown algorithm %s: it must be %s",
                     lope_show_text(name).text,
                     lope_option_allowed(&(lope_option){.type = LOPE_OPTION_ALGORITHM}).text);
}

bool lope_option_info_at(int algorithm, int index, lope_option_info *info) {
    lope_option option;
    if ((algorithm != LOPE_ANY_ALGORITHM &&
         !lope_algorithm_info_at(algorithm, &(lope_algorithm_info){0})) ||
        !lope_option_at(algorithm, index, &option))
        return false;
    *info = (lope_option_info){.name = option.path,
                               .group = option.group,
                               .type = lope_option_type_name(&option),
                               .help = option.help};
    lope_format(info->allowed, sizeof info->allowed, "%s", lope_option_allowed(&option).text);
    const char *usual = option.fallback ? option.fallback : "required";
    // An algorithm's own default may be the very value that the derivation gives.
    bool differs = option.derivation && !strstr(option.derivation, usual);
    lope_format(info->default_value, sizeof info->default_value, "%s%s", usual,
                differs ? option.derivation : "");
    for (int alias = 0; alias < LOPE_MAX_ALIASES && option.aliases[alias]; alias++) {
        size_t used = strlen(info->aliases);
        lope_format(info->aliases + used, sizeof info->aliases - used, "%s%s", used ? ", " : "",
                    option.aliases[alias]);
    }
    return true;
}
