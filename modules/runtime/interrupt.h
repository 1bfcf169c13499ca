#pragma once

namespace headroom {

// From now on SIGINT, SIGTERM and SIGHUP are only noted, so that the program can save. A second Ctrl-C ends
// it.
void defer_interrupts();

// The signal that came, or 0.
int pending_interrupt();

// Notes a signal that another rank got.
void adopt_interrupt(int signal);

}  // namespace headroom
