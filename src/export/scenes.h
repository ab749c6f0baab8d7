// Pictures of the built-in environments, drawn from what their agents observe.
#ifndef LOPE_EXPORT_SCENES_H
#define LOPE_EXPORT_SCENES_H

#include "env/builtin.h"
#include "export/canvas.h"

typedef struct lope_scene {
    int width, height;
    double step_seconds;
    void (*draw)(lope_picture picture, const lope_shot *shot); // on a picture of that size
} lope_scene;

lope_scene lope_scene_of(const lope_builtin *builtin, word agents);

#endif
