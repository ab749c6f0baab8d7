#include "base/listener.h"

void lope_say(const lope_listener *listener, lope_level level, const char *format, ...) {
    if (!listener || !listener->say)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(message, sizeof message, format, arguments);
    va_end(arguments);
    listener->say(listener->context, level, message);
}

bool lope_is_interrupted(const lope_listener *listener) {
    return listener && listener->interrupted && listener->interrupted(listener->context);
}

const lope_host *lope_host_of(const lope_listener *listener) {
    static const lope_host none = {0};
    return listener && listener->host ? listener->host : &none;
}
