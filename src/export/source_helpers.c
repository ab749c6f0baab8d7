// The functions that a C file has, if its steps call them. Counts are long, for small processors.
#include "export/source_parts.h"

static const char dense[] =
    "static void $_dense(float *y, const float *x, const float *weights, const float *bias,\n"
    "        long inputs, long outputs) {\n"
    "    for (long j = 0; j < outputs; j++)\n"
    "        y[j] = bias ? bias[j] : 0.0f;\n"
    "    for (long i = 0; i + 4 <= inputs; i += 4) {\n"
    "        const float a = x[i], b = x[i + 1], c = x[i + 2], d = x[i + 3];\n"
    "        const float *row = weights + i * outputs;\n"
    "        for (long j = 0; j < outputs; j++)\n"
    "            y[j] += (a * row[j] + b * row[outputs + j]) +\n"
    "                    (c * row[2 * outputs + j] + d * row[3 * outputs + j]);\n"
    "    }\n"
    "    for (long i = inputs / 4 * 4; i < inputs; i++)\n"
    "        for (long j = 0; j < outputs; j++)\n"
    "            y[j] += x[i] * weights[i * outputs + j];\n"
    "}\n";

static const char sum[] = "static float $_sum(const float *x, long size) {\n"
                          "    float sum = 0.0f;\n"
                          "    for (long i = 0; i < size; i++)\n"
                          "        sum += x[i];\n"
                          "    return sum;\n"
                          "}\n";

static const char best[] = "static float $_best(const float *x, long size) {\n"
                           "    long best = 0;\n"
                           "    for (long i = 1; i < size; i++)\n"
                           "        best = x[i] > x[best] ? i : best;\n"
                           "    return (float)best;\n"
                           "}\n";

static const char window[] =
    "/* How a kernel moves along one axis of an image, which has `before` lines of padding. */\n"
    "typedef struct $_axis {\n"
    "    long size, taps, stride, before, outputs;\n"
    "} $_axis;\n"
    "\n"
    "/* An output's kernel begins at `start`. Its taps from `first` to `end` are in the image. */\n"
    "typedef struct $_window {\n"
    "    long start, first, end;\n"
    "} $_window;\n"
    "\n"
    "static $_window $_window_of(const $_axis *axis, long output) {\n"
    "    const long start = output * axis->stride - axis->before, room = axis->size - start;\n"
    "    const $_window window = {start, start < 0 ? -start : 0,\n"
    "            room < axis->taps ? room : axis->taps};\n"
    "    return window;\n"
    "}\n";

// Opens a loop over the outputs, with the windows of each.
#define EACH_OUTPUT                                                                                \
    "    const long pixels = axes[0].outputs * axes[1].outputs;\n"                                 \
    "    for (long at = 0; at < planes * pixels; at++) {\n"                                        \
    "        const $_window down = $_window_of(&axes[0], at % pixels / axes[1].outputs);\n"        \
    "        const $_window across = $_window_of(&axes[1], at % axes[1].outputs);\n"

static const char conv[] =
    "static void $_conv(float *y, const float *x, const float *weights, const float *bias,\n"
    "        long channels, long planes, const $_axis *axes) {\n" EACH_OUTPUT
    "        float sum = bias ? bias[at / pixels] : 0.0f;\n"
    "        for (long channel = 0; channel < channels; channel++) {\n"
    "            const long kernel = (at / pixels * channels + channel) * axes[0].taps;\n"
    "            for (long i = down.first; i < down.end; i++) {\n"
    "                const float *line = x + (channel * axes[0].size + down.start + i) * "
    "axes[1].size;\n"
    "                const float *taps = weights + (kernel + i) * axes[1].taps;\n"
    "                float part = 0.0f;\n"
    "                for (long j = across.first; j < across.end; j++)\n"
    "                    part += line[across.start + j] * taps[j];\n"
    "                sum += part;\n"
    "            }\n"
    "        }\n"
    "        y[at] = sum;\n"
    "    }\n"
    "}\n";

static const char pool[] =
    "static void $_pool(float *y, const float *x, int takes_mean, long planes,\n"
    "        const $_axis *axes) {\n" EACH_OUTPUT "        float sum = 0.0f, most = -INFINITY;\n"
    "        for (long i = down.first; i < down.end; i++) {\n"
    "            const float *line = x + (at / pixels * axes[0].size + down.start + i) * "
    "axes[1].size;\n"
    "            for (long j = across.start + across.first; j < across.start + across.end; j++) {\n"
    "                sum += line[j];\n"
    "                most = line[j] > most || isnan(line[j]) ? line[j] : most;\n"
    "            }\n"
    "        }\n"
    "        y[at] = takes_mean ? sum / (float)(axes[0].taps * axes[1].taps) : most;\n"
    "    }\n"
    "}\n";

#define KIND(name) (1U << LOPE_STEP_##name)

static const struct {
    unsigned kinds; // of the steps that need it
    const char *text;
} helpers[] = {{KIND(DENSE), dense}, {KIND(SUM), sum},
               {KIND(BEST), best},   {KIND(CONV) | KIND(MAX_POOL) | KIND(MEAN_POOL), window},
               {KIND(CONV), conv},   {KIND(MAX_POOL) | KIND(MEAN_POOL), pool}};

void lope_source_helpers(lope_source_writer *self) {
    _Static_assert(LOPE_STEP_KINDS <= 32, "each is a bit");
    unsigned kinds = 0;
    for (size_t i = 0; i < self->plan->count; i++)
        kinds |= self->last_uses[i] ? 1U << self->plan->steps[i].kind : 0;
    for (size_t i = 0; i < LOPE_COUNT(helpers); i++)
        if (kinds & helpers[i].kinds)
            lope_emit(self, "%s\n", helpers[i].text);
}
