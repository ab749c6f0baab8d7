// A record is a 64-bit length, its checksum, a protocol buffer (TensorBoard's Event) and that one's
// checksum.
#include "store/events.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#define PREFIX "events.out.tfevents."
#define NAME_FORMAT PREFIX "%010lld.lope"
#define UNPUBLISHED "events.tmp" // TensorBoard reads any file with "tfevents" in its name

// Each is a field's number << 3 | its wire type.
enum {
    EVENT_WALL_TIME = 1 << 3 | 1,
    EVENT_STEP = 2 << 3 | 0,
    EVENT_FILE_VERSION = 3 << 3 | 2,
    EVENT_SUMMARY = 5 << 3 | 2,
    SUMMARY_VALUE = 1 << 3 | 2,
    VALUE_TAG = 1 << 3 | 2,
    VALUE_SIMPLE_VALUE = 2 << 3 | 5
};

enum {
    FRAME_START = sizeof(uint64_t) + sizeof(uint32_t),
    FRAME_END = sizeof(uint32_t)
};

// CRC-32C, least significant bit first.
static void fill_crc_table(uint32_t table[256]) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78U : 0);
        table[byte] = crc;
    }
}

static uint32_t masked_crc(const lope_events *events, const void *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = events->crc_table[(crc ^ ((const unsigned char *)data)[i]) & 0xFF] ^ (crc >> 8);
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

static void add_varint(lope_buffer *buffer, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        lope_buffer_add_byte(buffer, (int)(value & 0x7F) | 0x80);
    lope_buffer_add_byte(buffer, (int)value);
}

static size_t varint_size(uint64_t value) {
    size_t size = 1;
    for (; value >= 0x80; value >>= 7)
        size++;
    return size;
}

static void add_bytes_field(lope_buffer *buffer, int field, const void *data, size_t size) {
    lope_buffer_add_byte(buffer, field);
    add_varint(buffer, size);
    lope_buffer_add(buffer, data, size);
}

static void add_scalar(lope_buffer *summary, const char *tag, float value) {
    size_t length = strlen(tag);
    lope_buffer_add_byte(summary, SUMMARY_VALUE);
    add_varint(summary, 1 + varint_size(length) + length + 1 + sizeof value);
    add_bytes_field(summary, VALUE_TAG, tag, length);
    lope_buffer_add_byte(summary, VALUE_SIMPLE_VALUE);
    lope_buffer_add(summary, &value, sizeof value);
}

static lope_status write_event(lope_events *events, double time, int64_t step, int field,
                               const void *data, size_t size, lope_error *error) {
    lope_buffer *record = &events->record;
    record->size = 0;
    lope_buffer_grow(record, FRAME_START);
    lope_buffer_add_byte(record, EVENT_WALL_TIME);
    lope_buffer_add(record, &time, sizeof time);
    lope_buffer_add_byte(record, EVENT_STEP);
    add_varint(record, (uint64_t)step);
    add_bytes_field(record, field, data, size);
    if (record->failed)
        return lope_out_of_memory(error);
    uint64_t length = record->size - FRAME_START;
    uint32_t crc = masked_crc(events, &length, sizeof length);
    memcpy(record->data, &length, sizeof length);
    memcpy(record->data + sizeof length, &crc, sizeof crc);
    crc = masked_crc(events, record->data + FRAME_START, length);
    lope_buffer_add(record, &crc, sizeof crc);
    return lope_buffer_flush(record, events->file, error);
}

static bool has_crc(const lope_events *events, const char *data, size_t size) {
    uint32_t stored = 0;
    memcpy(&stored, data + size, sizeof stored);
    return stored == masked_crc(events, data, size);
}

// Reads the old file's next event into `record`, which is left empty at the end or at any damage.
static lope_status read_old_event(lope_events *events, lope_error *error) {
    char frame[FRAME_START];
    size_t got = 0;
    uint64_t length = 0;
    events->record.size = 0;
    LOPE_TRY(lope_file_read(events->old, events->old_offset, frame, sizeof frame, &got, error));
    if (got < sizeof frame || !has_crc(events, frame, sizeof length))
        return LOPE_OK;
    memcpy(&length, frame, sizeof length);
    if (length > lope_file_size(events->old))
        return LOPE_OK;
    char *event = lope_buffer_grow(&events->record, length + FRAME_END);
    if (!event)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_file_read(events->old, events->old_offset + FRAME_START, event,
                            length + FRAME_END, &got, error));
    events->record.size = got == length + FRAME_END && has_crc(events, event, length) ? length : 0;
    return LOPE_OK;
}

// False unless it is a row as write_event lays one out.
static bool parse_event(const lope_buffer *record, double *time, int64_t *step) {
    const unsigned char *event = (const unsigned char *)record->data;
    size_t at = 2 + sizeof *time;
    if (record->size <= at || event[0] != EVENT_WALL_TIME || event[at - 1] != EVENT_STEP)
        return false;
    memcpy(time, event + 1, sizeof *time);
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && at < record->size; shift += 7) {
        value |= (uint64_t)(event[at] & 0x7F) << shift;
        if (event[at++] < 0x80)
            break;
    }
    *step = (int64_t)value;
    return at < record->size && event[at] == EVENT_SUMMARY;
}

// Leaves `time` as it is if the old file has nothing for this step.
static lope_status recall_time(lope_events *events, int64_t step, double *time, lope_error *error) {
    for (;;) {
        LOPE_TRY(read_old_event(events, error));
        double old_time = 0;
        int64_t old_step = 0;
        bool is_row = parse_event(&events->record, &old_time, &old_step);
        if (events->record.size == 0 || (is_row && old_step > step))
            return LOPE_OK;
        events->old_offset += FRAME_START + events->record.size + FRAME_END;
        if (is_row && old_step == step) {
            *time = old_time;
            return LOPE_OK;
        }
    }
}

static lope_status stamped_path(const char *folder, long long stamp, lope_path *path,
                                lope_error *error) {
    char name[64];
    lope_format(name, sizeof name, NAME_FORMAT, stamp);
    return lope_path_join(path, folder, name, error);
}

// Opens the file if lope named it; other programs' event files are left alone. Should there be two,
// as in a folder that a backup tool has merged, the earlier is removed.
static lope_status consider_old(lope_events *events, const char *folder, const char *name,
                                lope_error *error) {
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return LOPE_OK;
    long long stamp = strtoll(name + strlen(PREFIX), NULL, 10);
    lope_path path, expected;
    LOPE_TRY(lope_path_join(&path, folder, name, error));
    LOPE_TRY(stamped_path(folder, stamp, &expected, error));
    if (strcmp(path.text, expected.text) != 0 || stamp > INT64_MAX / 2)
        return LOPE_OK;
    if (events->old)
        LOPE_TRY(lope_remove_tree(lope_file_path(events->old), error));
    lope_file_close(events->old);
    events->old_stamp = stamp;
    return lope_file_open(path.text, LOPE_FILE_READ, &events->old, error);
}

lope_status lope_events_create(lope_events *events, const char *folder, lope_error *error) {
    static const char version[] = "brain.Event:2";
    fill_crc_table(events->crc_table);
    lope_names names;
    LOPE_TRY(lope_list_folder(folder, &names, error));
    lope_status status = LOPE_OK;
    for (size_t i = 0; i < names.count && status == LOPE_OK; i++)
        status = consider_old(events, folder, names.names[i], error);
    lope_names_release(&names);
    LOPE_TRY(status);
    lope_path path;
    LOPE_TRY(lope_path_join(&path, folder, UNPUBLISHED, error));
    LOPE_TRY(lope_file_open(path.text, LOPE_FILE_TEMPORARY, &events->file, error));
    return write_event(events, lope_wall_time(), 0, EVENT_FILE_VERSION, version, strlen(version),
                       error);
}

lope_status lope_events_append(lope_events *events, const lope_flat_row *row, int64_t step,
                               lope_error *error) {
    double time = lope_wall_time();
    if (events->old)
        LOPE_TRY(recall_time(events, step, &time, error));
    lope_buffer *summary = &events->summary;
    summary->size = 0;
    for (size_t i = 0; i < row->count; i++) {
        const json_t *value = lope_flat_value(row, i);
        if (json_is_number(value))
            add_scalar(summary, lope_flat_name(row, i), (float)json_number_value(value));
    }
    if (summary->failed)
        return lope_out_of_memory(error);
    return write_event(events, time, step, EVENT_SUMMARY, summary->data, summary->size, error);
}

// Taking the old name first means that there is never a moment with two files, or with none. A
// later name then makes a running TensorBoard read it from the start.
lope_status lope_events_publish(lope_events *events, const char *folder, lope_error *error) {
    long long stamp = (long long)lope_wall_time();
    if (events->old) {
        LOPE_TRY(lope_file_publish(events->file, lope_file_path(events->old), LOPE_SURVIVES_KILL,
                                   error));
        lope_file_close(events->old);
        events->old = NULL;
        if (stamp <= events->old_stamp)
            stamp = events->old_stamp + 1;
    }
    lope_path path;
    LOPE_TRY(stamped_path(folder, stamp, &path, error));
    return lope_file_publish(events->file, path.text, LOPE_SURVIVES_KILL, error);
}

void lope_events_close(lope_events *events) {
    lope_file_close(events->file);
    lope_file_close(events->old);
    lope_buffer_release(&events->summary);
    lope_buffer_release(&events->record);
    *events = (lope_events){0};
}
