// Checking a graph's gradient against central differences of its own outputs.
#ifndef LOPE_TESTS_ALGO_GRADIENT_CHECK_H
#define LOPE_TESTS_ALGO_GRADIENT_CHECK_H

// Both are JSON, with ' for ": an observation's space and a graph, whose activations are smooth.
// Every instruction set is checked, with one thread and with three. Returns the graph's networks.
int check_graph_gradient(const char *space, const char *graph);

#endif
