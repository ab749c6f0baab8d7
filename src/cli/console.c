#include "cli/console.h"

#include "base/signals.h"
#include "store/json_text.h"

#include <math.h>
#include <string.h>

enum {
    LINE_BYTES = 16384,
    PARAGRAPH_COLUMNS = 80
};

static const double first_line_seconds = 1, longest_gap_seconds = 600;

// The length of the UTF-8 sequence at `text`, or 0 if it is not a well-formed one.
static int decode(const char *text, unsigned *code) {
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xC0 || lead >= 0xF8)
        return 0;
    int length = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    unsigned value = lead & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if (((unsigned char)text[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | ((unsigned char)text[i] & 0x3F);
    }
    if (value < least[length] || value > 0x10FFFF || (value >= 0xD800 && value < 0xE000))
        return 0;
    *code = value;
    return length;
}

// Writes the text and `end`: in one piece, unless something in it needs an escape.
// JSON arrives with the controls below a space already escaped inside its strings.
static void write_text(FILE *stream, const char *text, bool json, const char *end) {
    const char *written = text;
    while (*text) {
        unsigned code = 0;
        int length = decode(text, &code);
        bool control = (code < ' ' && !json) || (code >= 0x7F && code < 0xA0);
        if (length == 0 || control) {
            fwrite(written, 1, (size_t)(text - written), stream);
            if (json)
                fprintf(stream, "\\u%04x", length == 0 ? 0xDC00 + code : code);
            else
                fprintf(stream, "\\x%02x", code);
            length += length == 0;
            written = text + length;
        }
        text += length;
    }
    fprintf(stream, "%s%s", written, end);
}

static LOPE_PRINTF(2, 0) void print_list(FILE *stream, const char *format, va_list arguments) {
    char line[LINE_BYTES];
    lope_format_list(line, sizeof line, format, arguments);
    write_text(stream, line, false, "\n");
}

void lope_print(FILE *stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_list(stream, format, arguments);
    va_end(arguments);
}

void lope_print_paragraph(FILE *stream, int indent, const char *text) {
    lope_print_labelled(stream, "", indent, text);
}

void lope_print_labelled(FILE *stream, const char *label, int indent, const char *text) {
    size_t room = (size_t)(PARAGRAPH_COLUMNS - 1 - indent);
    while (*text) {
        size_t length = strcspn(text, " ");
        while (text[length]) {
            size_t longer = length + 1 + strcspn(text + length + 1, " ");
            if (longer > room)
                break;
            length = longer;
        }
        lope_print(stream, "%-*s%.*s", indent, label, (int)length, text);
        label = "";
        text += length + strspn(text + length, " ");
    }
}

lope_status lope_print_json_part(const char *before, const json_t *value, int depth,
                                 lope_error *error) {
    lope_buffer text = {0};
    lope_buffer_add_json(&text, value, LOPE_JSON_INDENTED);
    if (text.failed) { // that writer refuses a path that is not UTF-8, and this one does not
        lope_buffer_release(&text);
        lope_buffer_add_json(&text, value, LOPE_JSON_RESULT);
    }
    lope_buffer_add_byte(&text, '\0');
    bool whole = !text.failed;
    if (whole)
        fputs(before, stdout);
    for (char *line = whole ? text.data : NULL, *end = NULL; line; line = end ? end + 1 : NULL) {
        end = strchr(line, '\n');
        if (end)
            *end = '\0';
        write_text(stdout, line, true, "");
        if (end)
            printf("\n%*s", 2 * depth, "");
    }
    lope_buffer_release(&text);
    return whole ? LOPE_OK : lope_out_of_memory(error);
}

lope_status lope_print_json(const json_t *value, lope_error *error) {
    LOPE_TRY(lope_print_json_part("", value, 0, error));
    putchar('\n');
    return LOPE_OK;
}

static void erase_view(lope_console *console) {
    if (console->has_view)
        fputs("\r\033[J", stderr);
    console->has_view = false;
}

void lope_console_tell(lope_console *console, const char *format, ...) {
    if (console->quiet)
        return;
    erase_view(console);
    va_list arguments;
    va_start(arguments, format);
    print_list(stderr, format, arguments);
    va_end(arguments);
}

void lope_console_insist(lope_console *console, const char *format, ...) {
    erase_view(console);
    va_list arguments;
    va_start(arguments, format);
    print_list(stderr, format, arguments);
    va_end(arguments);
}

static void say(void *context, lope_level level, const char *message) {
    lope_console *console = context;
    if (console->holding) {
        size_t size = strlen(message) + 1;
        char *entry = lope_buffer_grow(&console->held, 1 + size);
        if (entry) {
            entry[0] = (char)level;
            memcpy(entry + 1, message, size);
            return;
        }
    }
    if (level == LOPE_NOTE)
        lope_console_tell(console, "note: %s", message);
    else
        lope_console_insist(console, "warning: %s", message);
}

static bool is_signalled(void *context) {
    (void)context;
    return lope_stop_signal() != 0;
}

lope_listener lope_console_listener(lope_console *console) {
    return (lope_listener){console, say, is_signalled, console->host};
}

void lope_console_stop_holding(lope_console *console) {
    console->holding = false;
    for (size_t at = 0; at < console->held.size;) {
        const char *entry = console->held.data + at;
        say(console, (lope_level)entry[0], entry + 1);
        at += 2 + strlen(entry + 1);
    }
    lope_buffer_release(&console->held);
}

// The cursor waits on an empty line above the view. So whatever else is printed, such as a shell's
// prompt after Ctrl-Z, can only overwrite the view, and the view never erases it.
void lope_console_draw(lope_console *console, const lope_buffer *frame, int rows) {
    fprintf(stderr, "\r\033[K\n%.*s\033[J\033[%dA", (int)frame->size, frame->data, rows + 1);
    console->has_view = true;
}

double lope_next_plain_line(double started, double now) {
    return now + fmin(fmax(now - started, first_line_seconds), longest_gap_seconds);
}

void lope_console_release(lope_console *console) {
    erase_view(console);
    lope_buffer_release(&console->held);
    json_decref(console->output);
    console->output = NULL;
    lope_overview_close(console->overview);
    console->overview = NULL;
}
