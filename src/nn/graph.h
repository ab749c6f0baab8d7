// A network as a list of layers, each computed from earlier ones. Every model that lope computes is
// one, and a checkpoint holds it as JSON:
//
//   {"layers": [LAYER, ...], "policy": [NAME, ...], "value": NAME}
//
// The `policy` layers' outputs, one after another, are those that nn/custom.h describes. A LAYER
// has a "name", a "type", "inputs" (a list of names) and the fields of its type:
//   features    no inputs: the row of features of nn/custom.h
//   dense       "units", "activation"; parameters NAME.weight and, unless "bias" is false,
//   NAME.bias activation  "activation": tanh, relu, gelu or linear slice       "first", "size"
//   concat, add two inputs or more
//   constant    no inputs, "size": a learned vector, the parameter NAME
// A layer that is used twice is computed once; no two layers share a parameter.
