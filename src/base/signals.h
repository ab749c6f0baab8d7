// Signals, for a program's entry point. The library never calls these: they change the process.
#ifndef LOPE_BASE_SIGNALS_H
#define LOPE_BASE_SIGNALS_H

// Makes a write to a closed pipe, or past the file size limit, an error instead of the end.
void lope_ignore_write_signals(void);

// From now on SIGINT, SIGTERM and SIGHUP only leave a request to stop, and a second SIGINT or
// SIGTERM ends the process at once. SIGHUP stays ignored under nohup.
void lope_catch_stop_signals(void);

// The number of the signal that asked to stop, or 0.
int lope_stop_signal(void);

#endif
