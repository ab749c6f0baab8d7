// Turns a kernel's stray, misaligned or out-of-bounds access into a violation.
#ifndef STAND_IN_CARD_FAULTS_H
#define STAND_IN_CARD_FAULTS_H

namespace stand_in {

// Call it once. A fault outside a kernel is left to the handler that was there before.
void catch_kernel_faults();

} // namespace stand_in

#endif
