/* The terminal side of `luasamp top`: draws its table with ncurses, and answers keys. */
#pragma once

#include "agent/sink/top/top_table.h"

struct screen;

/* Whether stdout is a terminal that can show one. */
bool screen_is_possible(void);

/* NULL if that is not so. `title` must outlive the screen. `quitting` says what the q key does. */
struct screen *screen_open(struct top_table *table, const char *title, const char *quitting);

/* Restores the terminal. */
void screen_close(struct screen *screen);

/* The table has changed. */
void screen_update(struct screen *screen);

/* Keeps a message on view. */
void screen_note(struct screen *screen, const char *text);

/* Answers the keys pressed since the last call, without waiting. False after q. */
bool screen_read_keys(struct screen *screen);
