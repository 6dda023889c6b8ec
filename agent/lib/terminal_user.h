/* The user as which the PAM module starts paddock-terminal. */
#pragma once

#define PADDOCK_TERMINAL_USER "paddock-terminal"
