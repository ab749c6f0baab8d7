#include "cli/command.h"

const lope_command lope_export_command = {
    {"export", "PATH", 1, 1,
     LOPE_TAKES(ONNX) | LOPE_TAKES(C) | LOPE_TAKES(POLICY) | LOPE_TAKES(TRUST)},
    "",
    "",
    "",
    NULL};
