#include "export/film.h"

#include "base/memory.h"
#include "export/gif.h"
#include "export/scenes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// In a GIF's unit of time.
enum {
    SECOND = 100,
    SHORTEST_FRAME = 2 // browsers show a shorter one for a tenth of a second
};

typedef struct studio {
    lope_film *film;
    const lope_builtin *builtin;
    lope_scene scene;
    lope_picture drawing; // owned
    lope_gif *gif;
    int shots;
    int shown_at; // the latest picture
} studio;

lope_status lope_film_open(lope_film *film, const char *path, lope_error *error) {
    const char *extension = strrchr(path, '.');
    if (!extension || lope_edit_distance(extension, ".gif") != 0)
        return lope_fail(error, LOPE_INVALID, "a film is a GIF, so its name must end in .gif: %s",
                         path);
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(path, &kind, error));
    if (kind != LOPE_PATH_MISSING && kind != LOPE_PATH_FILE)
        return lope_fail(error, LOPE_STORAGE, "cannot write %s: it is not a regular file", path);
    film->path = path;
    return lope_file_open_beside(path, &film->file, error);
}

static lope_status begin(studio *self, const lope_shot *shot, lope_error *error) {
    lope_film *film = self->film;
    if (shot->picture.pixels) {
        self->scene =
            (lope_scene){shot->picture.width, shot->picture.height, shot->step_seconds, NULL};
    } else {
        self->scene = lope_scene_of(self->builtin, shot->agents);
        self->drawing = (lope_picture){self->scene.width, self->scene.height, NULL};
        self->drawing.pixels = calloc((size_t)self->scene.width * (size_t)self->scene.height, 3);
        if (!self->drawing.pixels)
            return lope_out_of_memory(error);
    }
    size_t width = (size_t)self->scene.width, height = (size_t)self->scene.height;
    size_t shrinkage = lope_divide_up(width > height ? width : height, LOPE_FILM_SIDE);
    film->width = (int)lope_divide_up(width, shrinkage);
    film->height = (int)lope_divide_up(height, shrinkage);
    return lope_gif_open(film->file, film->width, film->height, &self->gif, error);
}

static int time_after(const studio *self, int steps) {
    return (int)lround(steps * self->scene.step_seconds * SECOND);
}

// Steps that come too quickly for a GIF are left out, but never the last.
static lope_status see(void *context, const lope_shot *shot, bool *has_enough, lope_error *error) {
    studio *self = context;
    lope_film *film = self->film;
    if (!self->gif)
        LOPE_TRY(begin(self, shot, error));
    film->steps = self->shots++;
    if (!shot->is_last && time_after(self, film->steps + 1) > LOPE_FILM_SECONDS * SECOND)
        film->end = LOPE_FILM_TOO_LONG;
    int time = time_after(self, film->steps), earliest = self->shown_at + SHORTEST_FRAME;
    if (time < earliest && !shot->is_last && film->end == LOPE_FILM_WHOLE)
        return LOPE_OK;
    self->shown_at = time < earliest ? earliest : time;
    if (self->scene.draw)
        self->scene.draw(self->drawing, shot);
    LOPE_TRY(lope_gif_add(self->gif, self->scene.draw ? &self->drawing : &shot->picture,
                          self->shown_at, error));
    if (!shot->is_last && lope_gif_size_with_another(self->gif) > LOPE_FILM_MEBIBYTES << 20)
        film->end = LOPE_FILM_TOO_LARGE;
    *has_enough = film->end != LOPE_FILM_WHOLE;
    return LOPE_OK;
}

lope_status lope_film_shoot(lope_film *film, const lope_training *training,
                            const lope_snapshot *snapshot, const lope_evaluation_request *request,
                            const lope_listener *listener, lope_error *error) {
    studio self = {film, lope_builtin_named(training->env), .shown_at = -SHORTEST_FRAME};
    lope_status status = lope_watch_snapshot(training, snapshot, request, (lope_viewer){&self, see},
                                             listener, error);
    if (status == LOPE_OK)
        status = lope_gif_finish(self.gif, self.shown_at + SECOND, error);
    film->seconds = film->steps * self.scene.step_seconds;
    film->bytes = lope_file_size(film->file);
    lope_gif_close(self.gif);
    free(self.drawing.pixels);
    return status;
}

lope_status lope_film_publish(lope_film *film, lope_error *error) {
    return lope_file_publish(film->file, film->path, LOPE_SURVIVES_POWER_CUT, error);
}

void lope_film_release(lope_film *film) {
    lope_file_close(film->file);
    film->file = NULL;
}
