/*
 * Secrets that are known by their form alone. What goes is always part of one word, after a fixed
 * text that stays, and has no character that means anything to a shell. Pure.
 */
#pragma once

/* A copy with each replaced. The caller frees it. */
char *redact_known_forms(const char *text);
