/*
 * Tells every session process of the host's new sockets; see HOST_SOCKETS_BELL. Binding a socket
 * makes a file, so they are listed only after a file has been made.
 */
#pragma once

/* In a thread of its own, so that a slow round cannot delay it. */
void bell_start(void);
