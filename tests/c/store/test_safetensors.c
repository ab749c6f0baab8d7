#include "support.h"

#include "store/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define STATE "saved/state.safetensors"

static char original[4096];
static size_t original_size, data_start;

static void save_and_keep(lope_snapshot snapshot) {
    assert_ok(lope_checkpoint_save("saved", &snapshot, &failure));
    lope_snapshot_release(&snapshot);
    const char *data = get_bytes(STATE, &original_size);
    assert_true(original_size < sizeof original);
    memcpy(original, data, original_size);
    data_start = 8 + (unsigned char)data[0] + 256 * (size_t)(unsigned char)data[1];
}

static lope_status read_with(lope_status (*reader)(const char *, lope_snapshot *, lope_error *),
                             const char *path) {
    lope_snapshot snapshot = {0};
    lope_status status = reader(path, &snapshot, &failure);
    assert_true(status == LOPE_OK || (!snapshot.tensors && !snapshot.metadata));
    lope_snapshot_release(&snapshot);
    return status;
}

static lope_status read_bytes(const void *data, size_t size) {
    put_bytes("file", data, size);
    return read_with(lope_safetensors_read, "file");
}

static lope_status read_header_and_data(const char *header, const void *data, size_t size) {
    char file[sizeof original];
    uint64_t length = strlen(header);
    memcpy(file, &length, 8);
    memcpy(file + 8, header, length + 1);
    memcpy(file + 8 + length, data, size);
    return read_bytes(file, 8 + length + size);
}

static void a_snapshot_holds_tensors_and_values(void **state) {
    (void)state;
    lope_snapshot snapshot = {0};
    void *data = NULL;
    assert_null(lope_snapshot_get(&snapshot, "any"));
    for (int i = 0; i < 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%d", i);
        assert_ok(
            lope_snapshot_add(&snapshot, name, LOPE_I64, (lope_shape){1, {2}}, &data, &failure));
        ((int64_t *)data)[0] = i;
    }
    const int64_t expected[] = {17, 0};
    assert_memory_equal(lope_snapshot_find(&snapshot, "t17")->data, expected, sizeof expected);
    assert_null(lope_snapshot_find(&snapshot, "t100"));
    assert_fails(lope_snapshot_add(&snapshot, "t3", LOPE_U8, (lope_shape){0}, &data, &failure),
                 LOPE_INVALID, "two tensors are named 't3'");
    assert_fails(lope_snapshot_put(&snapshot, "key", NULL, &failure), LOPE_MEMORY, "memory");

    json_t *value = json_pack("[f s I]", 0.1 + 0.2, "\"é\n", (json_int_t)INT64_MAX);
    assert_ok(lope_snapshot_put(&snapshot, "key", json_incref(value), &failure));
    json_t *stored = lope_snapshot_get(&snapshot, "key");
    assert_true(json_equal(stored, value));
    json_decref(stored);
    json_decref(value);
    lope_snapshot_release(&snapshot);
}

static void a_checkpoint_is_found_by_folder_or_file(void **state) {
    (void)state;
    save_and_keep(sample_snapshot(5));
    const char *const paths[] = {"saved", "saved/", STATE};
    for (size_t i = 0; i < LOPE_COUNT(paths); i++) {
        lope_snapshot read = {0};
        assert_ok(lope_checkpoint_load(paths[i], &read, &failure));
        assert_holds_sample(&read, 5);
        lope_snapshot_release(&read);
    }
    assert_fails(read_with(lope_checkpoint_load, "."), LOPE_INVALID, "no state.safetensors");
    assert_fails(read_with(lope_checkpoint_load, "gone"), LOPE_INVALID, "gone does not exist");
}

static void tensors_are_aligned_and_contiguous(void **state) {
    (void)state;
    save_and_keep(sample_snapshot(0));
    assert_int_equal(data_start % 8, 0);
    assert_int_equal(original_size - data_start, 115);
    const char *const entries[] = {
        "\"steps\":{\"data_offsets\":[0,8],\"dtype\":\"I64\",\"shape\":[]}",
        "\"moments\":{\"data_offsets\":[8,40],\"dtype\":\"F64\",\"shape\":[2,1,2]}",
        "\"nothing\":{\"data_offsets\":[40,40],\"dtype\":\"F32\",\"shape\":[0,4]}",
        "\"policy/model/weight\":{\"data_offsets\":[40,100],\"dtype\":\"F32\",\"shape\":[3,5]}",
        "\"random\":{\"data_offsets\":[100,112],\"dtype\":\"U32\",\"shape\":[1,1,3,1]}",
        "\"flags\":{\"data_offsets\":[112,115],\"dtype\":\"U8\",\"shape\":[3]}",
    };
    for (size_t i = 0; i < LOPE_COUNT(entries); i++)
        assert_non_null(strstr(original + 8, entries[i]));
}

// Reading gives the tensors in another order than the sample's.
static void saving_what_was_loaded_gives_the_same_bytes(void **state) {
    (void)state;
    lope_snapshot read = {0};
    size_t size = 0;
    save_and_keep(sample_snapshot(1));
    assert_ok(lope_checkpoint_load("saved", &read, &failure));
    assert_ok(lope_checkpoint_save("new/place", &read, &failure));
    lope_snapshot_release(&read);
    assert_memory_equal(get_bytes("new/place/state.safetensors", &size), original, original_size);
    assert_int_equal(size, original_size);

    save_and_keep((lope_snapshot){0});
    assert_ok(read_with(lope_checkpoint_load, "saved"));
}

static void every_flipped_bit_is_noticed(void **state) {
    (void)state;
    save_and_keep(sample_snapshot(2));
    for (size_t bit = 0; bit < 8 * original_size; bit++) {
        size_t at = bit / 8;
        original[at] = (char)(original[at] ^ 1 << bit % 8);
        bool in_weight = at >= data_start + 40 && at < data_start + 100;
        assert_fails(read_bytes(original, original_size), LOPE_INVALID,
                     in_weight ? "file is damaged: tensor 'policy/model/weight'" : "file ");
        assert_int_equal(read_with(lope_safetensors_read_metadata, "file"),
                         at < data_start ? LOPE_INVALID : LOPE_OK);
        original[at] = (char)(original[at] ^ 1 << bit % 8);
    }
    assert_ok(read_bytes(original, original_size));
}

static void every_wrong_length_is_noticed(void **state) {
    (void)state;
    save_and_keep(sample_snapshot(2));
    for (size_t size = 0; size < original_size; size++) {
        assert_fails(read_bytes(original, size), LOPE_INVALID, "file is truncated");
        assert_fails(read_with(lope_safetensors_read_metadata, "file"), LOPE_INVALID, "truncated");
    }
    assert_fails(read_bytes(original, data_start + 9), LOPE_INVALID, "within tensor 'moments'");
    assert_fails(read_bytes(original, original_size + 1), LOPE_INVALID, "after its last tensor");
}

static void foreign_and_newer_files_are_named_as_such(void **state) {
    (void)state;
    const char *const others[] = {"run: PPO\nenv: CartPole-v1\n", "{\"env\": {\"id\": 1}}"};
    for (size_t i = 0; i < LOPE_COUNT(others); i++)
        assert_fails(read_bytes(others[i], strlen(others[i])), LOPE_INVALID,
                     "not a safetensors file");
    assert_fails(read_header_and_data(
                     "{\"w\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}", "x", 1),
                 LOPE_INVALID, "a safetensors file without lope's metadata");
    assert_fails(read_header_and_data("{\"__metadata__\":{\"lope_format\":\"12\"}}", "", 0),
                 LOPE_INVALID, "newer lope: its format is 12, and this lope reads format 1");
}

// A file of one tensor, "abcd", whose checksums are right whatever the header says about it.
static lope_status read_described(const char *offsets, const char *dtype, const char *shape) {
    char header[512], field[64] = "";
    for (int pass = 0; pass < 2; pass++) {
        snprintf(header, sizeof header,
                 "{\"__metadata__\":{\"checksums\":\"{\\\"w\\\":\\\"%016" PRIx64 "\\\"}\",%s"
                 "\"lope_format\":\"1\"},\"w\":{\"data_offsets\":%s,\"dtype\":%s,\"shape\":%s}}",
                 XXH3_64bits("abcd", 4), field, offsets, dtype, shape);
        snprintf(field, sizeof field, "\"header_checksum\":\"\\\"%016" PRIx64 "\\\"\",",
                 XXH3_64bits(header, strlen(header)));
    }
    return read_header_and_data(header, "abcd", 4);
}

static void a_header_must_make_sense_as_well_as_match(void **state) {
    (void)state;
    assert_ok(read_described("[0,4]", "\"U8\"", "[2,2]"));
    const char *const cases[][4] = {
        {"[0,4]", "\"F8\"", "[4]", "'w' has an unknown type"},
        {"[0,4]", "8", "[4]", "unknown type"},
        {"[0,4]", "\"U8\"", "[-2,-2]", "impossible shape"},
        {"[0,4]", "\"U8\"", "[1,1,1,1,1,1,1,1,4]", "impossible shape"},
        {"[0,4]", "\"F32\"", "[4611686018427387905]", "impossible shape"},
        {"[0,4]", "\"F32\"", "null", "impossible shape"},
        {"[0,4]", "\"U8\"", "[5]", "offsets"},
        {"[1,5]", "\"U8\"", "[4]", "offsets"},
        {"[0]", "\"U8\"", "[4]", "offsets"},
        {"[0,1000000000000000]", "\"U8\"", "[1000000000000000]", "truncated"},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++)
        assert_fails(read_described(cases[i][0], cases[i][1], cases[i][2]), LOPE_INVALID,
                     cases[i][3]);
}

static void verifying_compares_with_the_disk(void **state) {
    (void)state;
    lope_snapshot same = sample_snapshot(1), other = sample_snapshot(2), none = {0};
    save_and_keep(sample_snapshot(1));
    assert_ok(lope_checkpoint_verify("saved", &same, &failure));
    assert_fails(lope_checkpoint_verify("saved", &other, &failure), LOPE_STORAGE, "'flags'");
    assert_fails(lope_checkpoint_verify("saved", &none, &failure), LOPE_STORAGE, "6 tensors");
    put_bytes(STATE, original, original_size - 1);
    assert_fails(lope_checkpoint_verify("saved", &same, &failure), LOPE_STORAGE,
                 "did not read back");
    lope_snapshot_release(&same);
    lope_snapshot_release(&other);
}

static lope_snapshot to_save;

static lope_status save(void) {
    return lope_checkpoint_save("saved", &to_save, &failure);
}

static void a_failed_save_leaves_the_old_checkpoint(void **state) {
    (void)state;
    to_save = sample_snapshot(2);
    const fault_kind kinds[] = {FAULT_DISK_FULL, FAULT_MEMORY};
    for (size_t i = 0; i < LOPE_COUNT(kinds); i++) {
        bool reached = true;
        for (int call = 0; reached; call++) {
            lope_snapshot read = {0};
            lope_status status = LOPE_OK;
            save_and_keep(sample_snapshot(1));
            reached = run_with_fault(kinds[i], call, save, &status);
            // Only syncing the folder comes after the rename.
            bool replaced = status == LOPE_OK || strstr(failure.message, "write to the folder");
            if (status != LOPE_OK)
                assert_int_equal(status, kinds[i] == FAULT_MEMORY ? LOPE_MEMORY : LOPE_STORAGE);
            assert_string_equal(names_in("saved"), "state.safetensors");
            assert_ok(lope_checkpoint_load("saved", &read, &failure));
            assert_holds_sample(&read, replaced ? 2 : 1);
            lope_snapshot_release(&read);
        }
    }
    lope_snapshot_release(&to_save);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_snapshot_holds_tensors_and_values),
        SCRATCH_TEST(a_checkpoint_is_found_by_folder_or_file),
        SCRATCH_TEST(tensors_are_aligned_and_contiguous),
        SCRATCH_TEST(saving_what_was_loaded_gives_the_same_bytes),
        SCRATCH_TEST(every_flipped_bit_is_noticed),
        SCRATCH_TEST(every_wrong_length_is_noticed),
        SCRATCH_TEST(foreign_and_newer_files_are_named_as_such),
        SCRATCH_TEST(a_header_must_make_sense_as_well_as_match),
        SCRATCH_TEST(verifying_compares_with_the_disk),
        SCRATCH_TEST(a_failed_save_leaves_the_old_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
