#include "export/gif.h"

#include "export/palette.h"
#include "store/buffer.h"

#include <gif_lib.h>
#include <stdlib.h>
#include <string.h>

struct lope_gif {
    lope_file *file;
    lope_buffer bytes; // on their way to it
    GifFileType *encoder;
    int width, height;
    // [height][width] colours. A frame waits until the next differs, which gives its duration.
    uint32_t *written, *waiting, *scratch;
    unsigned char *indices;
    int waiting_since; // -1 before the first picture
};

typedef struct region {
    int left, top, right, bottom; // the last two are past the end
} region;

static size_t pixels_of(const lope_gif *gif) {
    return (size_t)gif->width * (size_t)gif->height;
}

static int collect(GifFileType *encoder, const GifByteType *data, int size) {
    lope_buffer_add(&((lope_gif *)encoder->UserData)->bytes, data, (size_t)size);
    return size;
}

static lope_status flush(lope_gif *gif, bool is_encoded, lope_error *error) {
    if (is_encoded)
        return lope_buffer_flush(&gif->bytes, gif->file, error);
    const char *reason = GifErrorString(gif->encoder->Error);
    return lope_fail(error, LOPE_STORAGE, "cannot encode the GIF: %s",
                     reason ? reason : "giflib gives no reason");
}

static bool put_header(const lope_gif *gif) {
    static const char application[] = "NETSCAPE2.0";
    static const unsigned char loop_for_ever[] = {1, 0, 0};
    EGifSetGifVersion(gif->encoder, true);
    return EGifPutScreenDesc(gif->encoder, gif->width, gif->height, 8, 0, NULL) &&
           EGifPutExtensionLeader(gif->encoder, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif->encoder, sizeof application - 1, application) &&
           EGifPutExtensionBlock(gif->encoder, sizeof loop_for_ever, loop_for_ever) &&
           EGifPutExtensionTrailer(gif->encoder);
}

lope_status lope_gif_open(lope_file *file, int width, int height, lope_gif **gif,
                          lope_error *error) {
    lope_gif *made = *gif = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    *made = (lope_gif){.file = file, .width = width, .height = height, .waiting_since = -1};
    made->written = calloc(pixels_of(made), sizeof *made->written);
    made->waiting = calloc(pixels_of(made), sizeof *made->waiting);
    made->scratch = calloc(pixels_of(made), sizeof *made->scratch);
    made->indices = calloc(pixels_of(made), sizeof *made->indices);
    made->encoder = EGifOpen(made, collect, &(int){0});
    if (!made->written || !made->waiting || !made->scratch || !made->indices || !made->encoder)
        return lope_out_of_memory(error);
    for (size_t i = 0; i < pixels_of(made); i++)
        made->written[i] = LOPE_NO_COLOUR;
    return flush(made, put_header(made), error);
}

// The part of `from` pixels that one of `to` covers, of at least one pixel.
static void span_of(int place, int from, int to, size_t span[2]) {
    span[0] = (size_t)place * (size_t)from / (size_t)to;
    span[1] = ((size_t)place + 1) * (size_t)from / (size_t)to;
    span[1] += span[1] == span[0];
}

static uint32_t mean_colour(const lope_picture *picture, const size_t rows[2],
                            const size_t columns[2]) {
    size_t sums[3] = {0}, count = (rows[1] - rows[0]) * (columns[1] - columns[0]);
    for (size_t row = rows[0]; row < rows[1]; row++)
        for (size_t column = columns[0]; column < columns[1]; column++)
            for (size_t channel = 0; channel < 3; channel++)
                sums[channel] +=
                    picture->pixels[3 * (row * (size_t)picture->width + column) + channel];
    uint32_t colour = 0;
    for (size_t channel = 0; count > 0 && channel < 3; channel++)
        colour = colour << 8 | (uint32_t)((sums[channel] + count / 2) / count);
    return colour;
}

static void fit(const lope_gif *gif, const lope_picture *picture, uint32_t *to) {
    if (picture->width == gif->width && picture->height == gif->height) {
        const unsigned char *pixel = picture->pixels;
        for (size_t i = 0; i < pixels_of(gif); i++, pixel += 3)
            to[i] = (uint32_t)(pixel[0] << 16 | pixel[1] << 8 | pixel[2]);
        return;
    }
    for (int row = 0; row < gif->height; row++) {
        size_t rows[2], columns[2];
        span_of(row, picture->height, gif->height, rows);
        for (int column = 0; column < gif->width; column++) {
            span_of(column, picture->width, gif->width, columns);
            *to++ = mean_colour(picture, rows, columns);
        }
    }
}

// Never empty: a frame waits only if it differs.
static region find_changes(const lope_gif *gif) {
    region changed = {gif->width, gif->height, 0, 0};
    for (int row = 0; row < gif->height; row++) {
        size_t i = (size_t)row * (size_t)gif->width;
        if (memcmp(gif->waiting + i, gif->written + i, (size_t)gif->width * sizeof(uint32_t)) == 0)
            continue;
        for (int column = 0; column < gif->width; column++, i++) {
            if (gif->waiting[i] == gif->written[i])
                continue;
            changed.left = column < changed.left ? column : changed.left;
            changed.right = column < changed.right ? changed.right : column + 1;
            changed.top = row < changed.top ? row : changed.top;
            changed.bottom = row + 1;
        }
    }
    return changed;
}

static bool put_frame(const lope_gif *gif, region changed, const lope_palette *palette,
                      int duration) {
    GifColorType colours[LOPE_MOST_COLOURS + 1] = {0};
    for (int i = 0; i < palette->count; i++) {
        uint32_t colour = palette->colours[i];
        colours[i] = (GifColorType){(GifByteType)(colour >> 16), (GifByteType)(colour >> 8),
                                    (GifByteType)colour};
    }
    int bits = GifBitSize(palette->count + 1);
    ColorMapObject map = {.ColorCount = 1 << bits, .BitsPerPixel = bits, .Colors = colours};
    GraphicsControlBlock control = {
        .DisposalMode = DISPOSE_DO_NOT,
        .DelayTime = duration,
        .TransparentColor = gif->encoder->Image.Width > 0 ? palette->count : NO_TRANSPARENT_COLOR};
    GifByteType extension[4];
    int size = (int)EGifGCBToExtension(&control, extension);
    int width = changed.right - changed.left, height = changed.bottom - changed.top;
    return EGifPutExtension(gif->encoder, GRAPHICS_EXT_FUNC_CODE, size, extension) &&
           EGifPutImageDesc(gif->encoder, changed.left, changed.top, width, height, false, &map) &&
           EGifPutLine(gif->encoder, gif->indices, width * height);
}

// Afterwards `waiting` is free.
static lope_status write_waiting(lope_gif *gif, int until, lope_error *error) {
    region changed = find_changes(gif);
    uint32_t *fresh = gif->written; // packed in place, since each is read before it is overwritten
    size_t count = 0;
    for (int row = changed.top; row < changed.bottom; row++) {
        for (int column = changed.left; column < changed.right; column++) {
            size_t i = (size_t)row * (size_t)gif->width + (size_t)column;
            fresh[count++] = gif->waiting[i] == gif->written[i] ? LOPE_NO_COLOUR : gif->waiting[i];
        }
    }
    gif->written = gif->waiting;
    gif->waiting = fresh;
    lope_palette palette;
    LOPE_TRY(lope_choose_palette(fresh, count, &palette, gif->indices, error));
    return flush(gif, put_frame(gif, changed, &palette, until - gif->waiting_since), error);
}

lope_status lope_gif_add(lope_gif *gif, const lope_picture *picture, int time, lope_error *error) {
    uint32_t *next = gif->scratch;
    fit(gif, picture, next);
    if (gif->waiting_since >= 0) {
        if (memcmp(next, gif->waiting, pixels_of(gif) * sizeof *next) == 0)
            return LOPE_OK;
        LOPE_TRY(write_waiting(gif, time, error));
    }
    gif->scratch = gif->waiting;
    gif->waiting = next;
    gif->waiting_since = time;
    return LOPE_OK;
}

uint64_t lope_gif_size_with_another(const lope_gif *gif) {
    // A pixel takes at most one 12-bit code, and a frame's headers and colours take under 1 KiB.
    uint64_t frame = pixels_of(gif) * 8 / 5 + 1024;
    return lope_file_size(gif->file) + 2 * frame;
}

static void close_encoder(lope_gif *gif) {
    if (gif->encoder)
        EGifCloseFile(gif->encoder, &(int){0}); // it only adds the last byte
    gif->encoder = NULL;
}

lope_status lope_gif_finish(lope_gif *gif, int time, lope_error *error) {
    LOPE_TRY(write_waiting(gif, time, error));
    close_encoder(gif);
    return lope_buffer_flush(&gif->bytes, gif->file, error);
}

void lope_gif_close(lope_gif *gif) {
    if (!gif)
        return;
    close_encoder(gif);
    lope_buffer_release(&gif->bytes);
    free(gif->written);
    free(gif->waiting);
    free(gif->scratch);
    free(gif->indices);
    free(gif);
}
