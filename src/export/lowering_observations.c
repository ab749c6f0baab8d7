// Lowering the layers that read the observation.
#include "export/lowering_parts.h"

#include "config/show.h"
#include "formula/batching.h"

// False after a failure, if it is another agent's.
static bool is_own(lope_lowering *self, const lope_layer_outline *layer, size_t leaf) {
    if (leaf < self->plan->spaces->observation.leaf_count)
        return true;
    lope_set_error(self->error, LOPE_INVALID,
                   "the action needs the layer '%s', which sees other agents",
                   lope_show_text(layer->name).text);
    return false;
}

// The raw leaf of so many steps ago.
static lope_value frame_of(lope_lowering *self, size_t number, word age) {
    lope_plan *plan = self->plan;
    lope_lowered_leaf *leaf = &self->leaves[number];
    word size = self->graph->observation->leaves[number].elements;
    word kept = self->graph->earlier_frames;
    if (age == 0)
        return leaf->raw;
    if (leaf->earlier == LOPE_NO_VALUE) {
        leaf->earlier = lope_lower_recall(self, kept * size);
        if (kept > 1)
            lope_plan_gather(plan, &self->new_state,
                             lope_plan_slice(plan, leaf->earlier, size, (kept - 1) * size));
        lope_plan_gather(plan, &self->new_state, leaf->raw);
    }
    return lope_plan_slice(plan, leaf->earlier, (kept - age) * size, size);
}

static lope_value moments_of(lope_lowering *self, const lope_leaf *leaf, const char *name) {
    const float *all =
        lope_lower_tensor(self, "observation_filter", name, "", self->graph->observation->numbers);
    return all ? lope_plan_constant(self->plan, all + leaf->offset, leaf->elements) : 0;
}

static lope_value filter(lope_lowering *self, size_t number, lope_value raw) {
    lope_plan *plan = self->plan;
    lope_lowered_leaf *own = &self->leaves[number];
    if (own->mean == LOPE_NO_VALUE) {
        own->mean = moments_of(self, &self->graph->observation->leaves[number], "mean");
        own->scale = moments_of(self, &self->graph->observation->leaves[number], "scale");
    }
    lope_value centred = lope_plan_pair(plan, LOPE_STEP_SUBTRACT, raw, own->mean);
    return lope_plan_clamp(plan, lope_plan_pair(plan, LOPE_STEP_MULTIPLY, centred, own->scale),
                           -STANDARD_LIMIT, STANDARD_LIMIT);
}

static lope_value encode(lope_lowering *self, const lope_layer_outline *layer, size_t number,
                         word age) {
    if (!is_own(self, layer, number))
        return 0;
    const lope_row_layout *layout = self->graph->observation;
    const lope_leaf *leaf = &layout->leaves[number];
    lope_value features = frame_of(self, number, age);
    if (leaf->kind == LOPE_CHOICES)
        features = lope_plan_by_choice(self->plan, LOPE_STEP_ONE_HOT, features,
                                       lope_leaf_options(layout, leaf), leaf->elements);
    else if (leaf->kind == LOPE_NUMBERS && self->policy->filters)
        features = filter(self, number, features);
    float scale = lope_outline_scale(self->graph, layer->number, leaf);
    return scale == 1 ? features : lope_plan_with(self->plan, LOPE_STEP_MULTIPLY, features, scale);
}

lope_value lope_lower_features(lope_lowering *self, const lope_layer_outline *layer) {
    const json_t *chosen = json_object_get(layer->fields, "leaves");
    size_t count = chosen ? json_array_size(chosen) : self->graph->observation->leaf_count;
    lope_values parts = {0};
    for (word age = layer->frames; age-- > 0;) {
        for (size_t i = 0; i < count; i++) {
            size_t number = chosen ? (size_t)json_integer_value(json_array_get(chosen, i)) : i;
            lope_plan_gather(self->plan, &parts, encode(self, layer, number, age));
        }
    }
    return lope_plan_join(self->plan, &parts);
}

lope_value lope_lower_image(lope_lowering *self, const lope_layer_outline *layer) {
    word pixels = lope_channels_are_last(layer) ? layer->width / layer->channels : 1;
    lope_values frames = {0};
    for (word age = layer->frames; age-- > 0;) {
        lope_value frame = encode(self, layer, lope_whole_field(layer, "leaf"), age);
        lope_plan_gather(self->plan, &frames, lope_plan_transpose(self->plan, frame, pixels));
    }
    return lope_plan_join(self->plan, &frames);
}

lope_value lope_lower_embedding(lope_lowering *self, const lope_layer_outline *layer) {
    lope_plan *plan = self->plan;
    word number = lope_whole_field(layer, "leaf"), first = lope_whole_field(layer, "first");
    word size = lope_whole_field(layer, "size"), elements = layer->width / size;
    if (!is_own(self, layer, number))
        return 0;
    word rows = lope_whole_field(layer, "rows");
    const word *options = plan->inputs.items[number].options + first;
    for (word i = 0; i < elements; i++)
        rows = options[i] > rows ? options[i] : rows;
    size_t entries = (size_t)rows * size;
    const float *table = lope_lower_tensor(self, "model", layer->name, ".weight", entries);
    if (!table)
        return 0;
    lope_value choices = lope_plan_slice(plan, self->leaves[number].raw, first, elements);
    lope_value inputs[2] = {lope_plan_clamp(plan, choices, 0, (float)(rows - 1))};
    inputs[1] = lope_plan_constant(plan, table, entries);
    return lope_plan_add(
        plan, (lope_step){.kind = LOPE_STEP_LOOK_UP, .width = layer->width, .groups = elements},
        inputs, 2);
}
