/* The filters of the three helpers. Each call also drops any capability that is left. */
#pragma once

int confinement_enter_inspector(void);
int confinement_enter_file_reader(void);
int confinement_enter_watcher(void);
