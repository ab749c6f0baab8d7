#include "base/path.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// Sets `path` to the first `length` bytes of `first`, then `separator`, then `second`.
static lope_status compose(lope_path *path, const char *first, size_t length, const char *separator,
                           const char *second, lope_error *error) {
    lope_path whole;
    if (length >= sizeof whole.text || !lope_format(whole.text, sizeof whole.text, "%.*s%s%s",
                                                    (int)length, first, separator, second)) {
        char start[64];
        lope_format(start, sizeof start, "%s%s%s", first, separator, second);
        return lope_fail(error, LOPE_INVALID, "the path %s... is longer than %zu bytes", start,
                         sizeof whole.text - 1);
    }
    memcpy(path->text, whole.text, strlen(whole.text) + 1);
    return LOPE_OK;
}

lope_status lope_path_set(lope_path *path, const char *text, lope_error *error) {
    return compose(path, text, strlen(text), "", "", error);
}

lope_status lope_path_extend(lope_path *path, const char *text, const char *suffix,
                             lope_error *error) {
    return compose(path, text, strlen(text), "", suffix, error);
}

lope_status lope_path_join(lope_path *path, const char *folder, const char *name,
                           lope_error *error) {
    size_t length = strlen(folder);
    return compose(path, folder, length, length == 0 || folder[length - 1] == '/' ? "" : "/", name,
                   error);
}

bool lope_path_is_absolute(const char *text) {
    return text[0] == '/';
}

lope_status lope_path_absolute(lope_path *path, const char *text, lope_error *error) {
    lope_path whole = {""};
    if (!lope_path_is_absolute(text) && !getcwd(whole.text, sizeof whole.text))
        return lope_fail_on_path(error, "find the current folder, which holds", text);
    LOPE_TRY(lope_path_join(&whole, whole.text, text, error));
    size_t used = 0;
    for (const char *part = whole.text; *part;) {
        size_t length = strcspn(part, "/");
        if (length > 1 || (length == 1 && *part != '.')) {
            path->text[used++] = '/';
            memcpy(path->text + used, part, length);
            used += length;
        }
        part += length + (part[length] == '/');
    }
    if (used == 0)
        path->text[used++] = '/';
    path->text[used] = '\0';
    return LOPE_OK;
}

// Keeps the root's own separator.
static size_t without_separators(const char *text, size_t length) {
    while (length > 1 && text[length - 1] == '/')
        length--;
    return length;
}

static size_t start_of_last_part(const char *text, size_t length) {
    while (length > 0 && text[length - 1] != '/')
        length--;
    return length;
}

lope_status lope_path_parent(lope_path *path, const char *text, lope_error *error) {
    size_t start = start_of_last_part(text, without_separators(text, strlen(text)));
    if (start == 0)
        return lope_path_set(path, ".", error);
    return compose(path, text, without_separators(text, start), "", "", error);
}

lope_status lope_path_last_part(lope_path *path, const char *text, lope_error *error) {
    size_t end = without_separators(text, strlen(text));
    size_t start = start_of_last_part(text, end);
    return compose(path, text + start, end - start, "", "", error);
}

static const char *remedy(int code) {
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return "; free some space on that disk, or use a folder on another";
    case EFBIG:
        return "; raise the limit on file size (ulimit -f), or use a folder on another disk";
    case EMFILE:
        return "; raise the limit on open files (ulimit -n)";
    default:
        return "";
    }
}

void lope_set_path_error(lope_error *error, const char *action, const char *path) {
    int code = errno;
    char storage[128] = "unknown error";
#ifdef __GLIBC__
    const char *reason = strerror_r(code, storage, sizeof storage);
#else
    const char *reason = storage;
    strerror_r(code, storage, sizeof storage);
#endif
    char shown[sizeof error->message - 256]; // a long path must not crowd out the reason
    bool whole = lope_format(shown, sizeof shown, "%s", *path ? path : "''");
    lope_set_error(error, LOPE_STORAGE, "cannot %s %s%s: %s%s", action, shown, whole ? "" : "...",
                   reason, remedy(code));
}
