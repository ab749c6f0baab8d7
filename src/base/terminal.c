#include "base/terminal.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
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

int lope_stream_width(FILE *stream) {
    struct winsize size = {0};
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 0;
}

void lope_reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR); // takes the lowest free number, which is `stream`
}

int lope_divert_stdout(void) {
    fflush(stdout);
    int token = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (token >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return token;
}

void lope_restore_stdout(int token) {
    if (token < 0)
        return;
    fflush(stdout);
    clearerr(stdout);
    dup2(token, STDOUT_FILENO);
    close(token);
}

static bool is_control(char letter) {
    return (unsigned char)letter < ' ' || letter == '\x7f';
}

lope_quoted lope_quote_path(const char *path) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
    lope_quoted word;
    const char *lead = path[0] == '-' ? "./" : "";
    if (*path && !path[strspn(path, plain)]) {
        lope_format(word.text, sizeof word.text, "%s%s", lead, path);
        return word;
    }
    bool escaped = false; // $'...' is the only way to write a control character visibly
    for (const char *letter = path; *letter; letter++)
        escaped = escaped || is_control(*letter);
    lope_format(word.text, sizeof word.text, "%s'%s", escaped ? "$" : "", lead);
    size_t used = strlen(word.text);
    for (; *path && used + 8 < sizeof word.text; path++) {
        char *end = word.text + used;
        if (escaped && (is_control(*path) || *path == '\\' || *path == '\''))
            lope_format(end, 8, "\\%03o", (unsigned char)*path);
        else
            memcpy(end, *path == '\'' ? "'\\''" : (char[5]){*path}, 5);
        used += strlen(end);
    }
    memcpy(word.text + used, "'", 2);
    return word;
}
