#include "cli/command.h"

const lope_command lope_report_command = {
    {"report", "DIR", 1, 1, LOPE_TAKES(PAGE)}, "", "", "", NULL};
