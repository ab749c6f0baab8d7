#include "compute/backend.h"

#include "base/memory.h"

enum {
    STAGING_WORDS = 4096
};

// Addresses are 32 bits, and the vector gathers take an index within an array as signed.
static const size_t most_words = 0xFFFFFF00u, most_words_an_array = 0x7FFFFF00u;

void lope_device_close(lope_device *device) {
    if (device)
        device->backend->close(device);
}

const char *lope_device_name(const lope_device *device) {
    return device->name;
}

const char *lope_device_description(const lope_device *device) {
    return device->description;
}

bool lope_device_overlaps(const lope_device *device) {
    return device->overlaps;
}

lope_precision lope_device_precision(const lope_device *device) {
    return device->precision;
}

const char *lope_precision_name(lope_precision precision) {
    static const char *const names[] = {
        [LOPE_FP32] = "fp32", [LOPE_TF32] = "tf32", [LOPE_BF16] = "bf16"};
    return names[precision];
}

bool lope_device_has_doubles(const lope_device *device) {
    return device->has_doubles;
}

void lope_device_join(lope_device *device, lope_peers *peers) {
    device->peers = peers;
}

lope_peers *lope_device_peers(const lope_device *device) {
    return device->peers;
}

lope_address lope_device_reserve(lope_device *device, size_t words) {
    lope_address address = (lope_address)device->reserved;
    device->reserved += lope_round_up(words, 16);
    if (words > device->largest)
        device->largest = words;
    return address;
}

lope_status lope_device_commit(lope_device *device, lope_error *error) {
    if (device->reserved == device->words)
        return LOPE_OK;
    if (device->reserved > most_words || device->largest > most_words_an_array)
        return lope_fail(error, LOPE_MEMORY,
                         "this run needs %s on %s, and lope's limit is 16 GiB, of which 8 GiB in "
                         "one array",
                         lope_format_size(4.0 * (double)device->reserved).text, device->name);
    LOPE_TRY(device->backend->grow(device, device->reserved, error));
    device->words = device->reserved;
    return LOPE_OK;
}

lope_status lope_device_write(lope_device *device, lope_address to, const void *from, size_t words,
                              lope_error *error) {
    LOPE_TRY(lope_device_commit(device, error));
    return words ? device->backend->write(device, to, from, words, error) : LOPE_OK;
}

lope_status lope_device_read(lope_device *device, lope_address from, void *to, size_t words,
                             lope_error *error) {
    LOPE_TRY(lope_device_commit(device, error));
    return words ? device->backend->read(device, from, to, words, error) : LOPE_OK;
}

static size_t next_piece(size_t words) {
    return words < STAGING_WORDS ? words : STAGING_WORDS;
}

lope_status lope_device_fill(lope_device *device, lope_address to, float value, size_t words,
                             lope_error *error) {
    float staging[STAGING_WORDS];
    for (size_t i = 0; i < next_piece(words); i++)
        staging[i] = value;
    for (size_t done = 0; done < words; done += STAGING_WORDS)
        LOPE_TRY(
            lope_device_write(device, to + (word)done, staging, next_piece(words - done), error));
    return LOPE_OK;
}

lope_status lope_device_copy(lope_device *device, lope_address to, lope_address from, size_t words,
                             lope_error *error) {
    word staging[STAGING_WORDS];
    for (size_t done = 0; done < words; done += STAGING_WORDS) {
        size_t piece = next_piece(words - done);
        LOPE_TRY(lope_device_read(device, from + (word)done, staging, piece, error));
        LOPE_TRY(lope_device_write(device, to + (word)done, staging, piece, error));
    }
    return LOPE_OK;
}
