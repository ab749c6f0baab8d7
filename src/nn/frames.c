// Frame stacking. The graph's state holds its earlier raw observations once, oldest first, for all
// the layers that look back.
#include "nn/layer.h"

enum {
    MOST_FRAMES = 256,
    MOST_WORDS = 1 << 26
};

lope_status lope_read_frames(lope_graph *graph, lope_node *node, lope_error *error) {
    node->frames = 1;
    if (json_object_get(node->fields, "frames"))
        LOPE_TRY(lope_read_size(node, "frames", 1, MOST_FRAMES, &node->frames, error));
    if ((size_t)node->frames * graph->observation->words > MOST_WORDS)
        return lope_refuse_layer(node, error, "stacks more than %d words", MOST_WORDS);
    if (node->frames - 1 > graph->earlier_frames)
        graph->earlier_frames = node->frames - 1;
    return LOPE_OK;
}

void lope_reserve_frames(lope_graph *graph) {
    graph->state_words += graph->earlier_frames * graph->observation->words;
}

// In the state, which they end.
static word offset_of(const lope_graph *graph, word age) {
    return graph->state_words - age * graph->observation->words;
}

lope_frame lope_frame_of(const lope_walk *walk, const lope_node *node, word index) {
    const lope_graph *graph = walk->graph;
    word age = node->frames - 1 - index;
    if (age == 0)
        return (lope_frame){walk->source.observations, graph->observation->words};
    return (lope_frame){walk->source.states + offset_of(graph, age), graph->state_words};
}

// To the new state, from the frame of that age on.
static void remember(const lope_walk *walk, lope_location from, word age, word frames) {
    const lope_graph *graph = walk->graph;
    word words = frames * graph->observation->words;
    LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                {.span = words,
                 .width = words,
                 .from = from,
                 .to = {LOPE_IN_MEMORY, walk->source.new_states, offset_of(graph, age),
                        graph->state_words, 0},
                 .activation = LOPE_LINEAR,
                 .kept = LOPE_NONE});
}

void lope_shift_frames(const lope_walk *walk) {
    const lope_graph *graph = walk->graph;
    lope_source source = walk->source;
    word earlier = graph->earlier_frames;
    if (earlier == 0 || source.new_states == LOPE_NONE)
        return;
    if (earlier > 1)
        remember(walk,
                 (lope_location){LOPE_IN_MEMORY, source.states, offset_of(graph, earlier - 1),
                                 graph->state_words, 0},
                 earlier, earlier - 1);
    remember(walk,
             (lope_location){LOPE_IN_MEMORY, source.observations, 0, graph->observation->words, 0},
             1, 1);
}
