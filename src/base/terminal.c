#include "base/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *variable(const char *name) {
    const char *value = getenv(name); // NOLINT(concurrency-mt-unsafe): lope never sets any
    return value && *value ? value : NULL;
}

// Reads the variables rather than calling setlocale, which would change the host's locale.
static bool locale_is_utf8(void) {
    const char *locale = variable("LC_ALL");
    if (!locale)
        locale = variable("LC_CTYPE");
    if (!locale)
        locale = variable("LANG");
    return locale && (strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8"));
}

static bool in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

lope_terminal lope_terminal_describe(void) {
    lope_terminal terminal = {.unicode = locale_is_utf8(), .columns = 80, .rows = 24};
    const char *kind = variable("TERM");
    terminal.live = isatty(STDERR_FILENO) && kind && strcmp(kind, "dumb") != 0 && !in_background();
    terminal.colour = terminal.live && !variable("NO_COLOR");
    struct winsize size;
    if (terminal.live && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 &&
        size.ws_row > 0) {
        terminal.columns = size.ws_col;
        terminal.rows = size.ws_row;
    }
    return terminal;
}

void lope_reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR); // takes the lowest free number, which is `stream`
}
