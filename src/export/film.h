// A GIF of a policy playing, in real time.
#ifndef LOPE_EXPORT_FILM_H
#define LOPE_EXPORT_FILM_H

#include "algo/evaluation.h"
#include "base/files.h"

enum {
    LOPE_FILM_SECONDS = 60, // of play; the last picture then stays for one more
    LOPE_FILM_MEBIBYTES = 25,
    LOPE_FILM_SIDE = 800 // in pixels
};

typedef enum lope_film_end {
    LOPE_FILM_WHOLE,
    LOPE_FILM_TOO_LONG,
    LOPE_FILM_TOO_LARGE
} lope_film_end;

// Starts as {0}, and may be released at any stage. Nothing is at its path until it is published.
typedef struct lope_film {
    const char *path; // borrowed
    lope_file *file;
    int width, height, steps;
    double seconds;
    uint64_t bytes;
    lope_film_end end;
} lope_film;

// Fails unless a GIF can be written there.
lope_status lope_film_open(lope_film *film, const char *path, lope_error *error);

// Films the episode of lope_watch_snapshot.
lope_status lope_film_shoot(lope_film *film, const lope_training *training,
                            const lope_snapshot *snapshot, const lope_evaluation_request *request,
                            const lope_listener *listener, lope_error *error);

lope_status lope_film_publish(lope_film *film, lope_error *error);
void lope_film_release(lope_film *film);

#endif
