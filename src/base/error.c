#include "base/error.h"

#include <string.h>

void lope_set_error(lope_error *error, lope_status status, const char *format, ...) {
    char message[sizeof error->message]; // an argument may be the old message
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(message, sizeof message, format, arguments);
    va_end(arguments);
    error->status = status;
    memcpy(error->message, message, strlen(message) + 1);
}

lope_status lope_prefix_error(lope_error *error, const char *format, ...) {
    char prefix[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    return lope_fail(error, error->status, "%s%s", prefix, error->message);
}

lope_status lope_extend_error(lope_error *error, const char *format, ...) {
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
    return error->status;
}
