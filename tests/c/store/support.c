#include "support.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

lope_error failure;
char warnings[4096];

static char scratch[4096];
static int descriptors;

static int count_descriptors(void) {
    int count = 1;
    for (const char *letter = names_in("/proc/self/fd"); *letter; letter++)
        count += *letter == ' ';
    return count;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind;
    return place->level == 0 ? 0 : remove(path);
}

void empty_folder(const char *path) {
    mkdir(path, 0777);
    assert_int_equal(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int enter_scratch(void **state) {
    (void)state;
    const char *temporary = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/lope-store-XXXXXX", temporary ? temporary : "/tmp");
    descriptors = count_descriptors();
    warnings[0] = '\0';
    take_trace();
    return !mkdtemp(scratch) || chdir(scratch) != 0 || !getcwd(scratch, sizeof scratch);
}

int leave_scratch(void **state) {
    (void)state;
    empty_folder(scratch);
    assert_int_equal(count_descriptors(), descriptors);
    return chdir("..") != 0 || rmdir(scratch) != 0;
}

void check_ok(lope_status status, const char *file, int line) {
    if (status != LOPE_OK)
        fail_msg("%s:%d: status %d: %s", file, line, status, failure.message);
}

void check_fails(lope_status status, lope_status expected, const char *words, const char *file,
                 int line) {
    if (status != expected || failure.status != expected || !strstr(failure.message, words))
        fail_msg("%s:%d: wanted status %d and \"%s\", not %d and \"%s\"", file, line, expected,
                 words, status, failure.message);
}

static void write_in_mode(const char *path, const char *mode, const void *data, size_t size) {
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void put_bytes(const char *path, const void *data, size_t size) {
    remove(path); // overwriting makes some file systems wait for the disk
    write_in_mode(path, "wb", data, size);
}

void put_text(const char *path, const char *text) {
    put_bytes(path, text, strlen(text));
}

void append_text(const char *path, const char *text) {
    write_in_mode(path, "ab", text, strlen(text));
}

char *get_bytes(const char *path, size_t *size) {
    static char data[1 << 20];
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_msg("%s is missing", path);
    *size = fread(data, 1, sizeof data - 1, file);
    assert_true(feof(file));
    fclose(file);
    data[*size] = '\0';
    return data;
}

const char *get_text(const char *path) {
    size_t size = 0;
    return get_bytes(path, &size);
}

const char *names_in(const char *folder) {
    static char text[4096];
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    assert_true(count >= 0);
    text[0] = '\0';
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        size_t used = strlen(text);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            snprintf(text + used, sizeof text - used, "%s%s", used ? " " : "", name);
        free(entries[i]);
    }
    free(entries);
    return text;
}

static void remember(void *context, lope_level level, const char *message) {
    (void)context;
    size_t used = strlen(warnings);
    if (level == LOPE_WARNING)
        snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

const lope_listener test_listener = {.say = remember};

static const struct {
    const char *name;
    lope_dtype dtype;
    lope_shape shape;
    size_t bytes;
} samples[] = {
    {"flags", LOPE_U8, {1, {3}}, 3},
    {"policy/model/weight", LOPE_F32, {2, {3, 5}}, 60},
    {"steps", LOPE_I64, {0, {0}}, 8},
    {"nothing", LOPE_F32, {2, {0, 4}}, 0},
    {"random", LOPE_U32, {4, {1, 1, 3, 1}}, 12},
    {"moments", LOPE_F64, {3, {2, 1, 2}}, 32},
};

static unsigned char sample_byte(int seed, size_t tensor, size_t index) {
    return (unsigned char)((size_t)seed * 7 + tensor * 31 + index * 13 + 1);
}

lope_snapshot sample_snapshot(int seed) {
    lope_snapshot snapshot = {0};
    for (size_t i = 0; i < LOPE_COUNT(samples); i++) {
        void *data = NULL;
        assert_ok(lope_snapshot_add(&snapshot, samples[i].name, samples[i].dtype, samples[i].shape,
                                    &data, &failure));
        for (size_t index = 0; index < samples[i].bytes; index++)
            ((unsigned char *)data)[index] = sample_byte(seed, i, index);
    }
    assert_ok(lope_snapshot_put(&snapshot, "seed", json_integer(seed), &failure));
    return snapshot;
}

void assert_holds_sample(const lope_snapshot *snapshot, int seed) {
    assert_int_equal(snapshot->count, LOPE_COUNT(samples));
    for (size_t i = 0; i < LOPE_COUNT(samples); i++) {
        const lope_tensor *tensor = lope_snapshot_find(snapshot, samples[i].name);
        assert_non_null(tensor);
        assert_int_equal(tensor->dtype, samples[i].dtype);
        assert_int_equal(tensor->shape.rank, samples[i].shape.rank);
        for (int axis = 0; axis < tensor->shape.rank; axis++)
            assert_int_equal(tensor->shape.sizes[axis], samples[i].shape.sizes[axis]);
        for (size_t index = 0; index < samples[i].bytes; index++)
            assert_int_equal(((unsigned char *)tensor->data)[index], sample_byte(seed, i, index));
    }
    json_t *stored = lope_snapshot_get(snapshot, "seed");
    assert_true(json_is_integer(stored));
    assert_int_equal(json_integer_value(stored), seed);
    json_decref(stored);
}
