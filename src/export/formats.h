// Writing a plan in each format.
#ifndef LOPE_EXPORT_FORMATS_H
#define LOPE_EXPORT_FORMATS_H

#include "export/plan.h"
#include "store/buffer.h"

// Both add a whole file to an empty buffer.
lope_status lope_write_onnx(const lope_plan *plan, lope_buffer *bytes, lope_error *error);

// The plan has no module. Names in the source begin with `file_name`, less its extension.
lope_status lope_write_source(const lope_plan *plan, const char *file_name, lope_buffer *text,
                              lope_error *error);

#endif
