// An animated GIF that loops. Each frame holds only what has changed, with colours of its own.
#ifndef LOPE_EXPORT_GIF_H
#define LOPE_EXPORT_GIF_H

#include "base/files.h"
#include "env/shot.h"

typedef struct lope_gif lope_gif;

// Borrows `file`. Times are hundredths of a second from the start, and under 65,536.
lope_status lope_gif_open(lope_file *file, int width, int height, lope_gif **gif,
                          lope_error *error);

// Shows the picture from `time` on. One of another size is scaled to fit.
lope_status lope_gif_add(lope_gif *gif, const lope_picture *picture, int time, lope_error *error);

// The file's size at most, if one more picture is added and it is then finished.
uint64_t lope_gif_size_with_another(const lope_gif *gif);

// After at least one picture: the last one stays until `time`.
lope_status lope_gif_finish(lope_gif *gif, int time, lope_error *error);

// Accepts NULL.
void lope_gif_close(lope_gif *gif);

#endif
