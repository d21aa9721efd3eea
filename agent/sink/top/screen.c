#include "agent/sink/top/screen.h"

#include "collapse/base/alloc.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

enum {
    MAX_ROWS = 500,
    HEAD_LINES = 3,
    ESCAPE = 27,
    ESCAPE_DELAY_MS = 50,
};

struct screen {
    SCREEN *terminal;
    FILE *keys;
    struct top_table *table;
    const char *title, *quitting;
    char *note;
    struct top_view view;
    struct sheet sheet;
    size_t first, cursor;
    bool has_moved; /* the cursor stays with its thread or service as the rows change places */
    bool is_paused;
};

/* Cut to the terminal's width. What the locale cannot show becomes a question mark. */
static void put_line(int line, attr_t look, const char *text)
{
    attr_set(look, 0, NULL);
    mvhline(line, 0, ' ' | look, COLS);
    for (int column = 0; text && *text;) {
        wchar_t letter = L'?';
        size_t size = mbrtowc(&letter, text, strlen(text), &(mbstate_t){0});
        text += (ssize_t)size > 0 ? size : 1;
        if (wcwidth(letter) < 0)
            letter = L'?';
        if ((column += wcwidth(letter)) > COLS)
            break;
        addnwstr(&letter, 1);
    }
}

static size_t page_size(const struct screen *screen)
{
    int room = LINES - HEAD_LINES - (screen->note ? 2 : 1);
    return room > 0 ? (size_t)room : 1;
}

static bool is_services(const char *key)
{
    return key && strcmp(key, LABEL_SERVICE) == 0;
}

static void put_head(const struct screen *screen)
{
    const struct top_view *view = &screen->view;
    char *only = view->only.key
                     ? alloc_format(", %s %s", is_services(view->only.key) ? "service" : "thread",
                                    view->only.value)
                     : alloc_string("");
    char *status =
        alloc_format("%s%s%s", screen->sheet.headline, only, screen->is_paused ? " (paused)" : "");
    put_line(0, A_BOLD, screen->title);
    put_line(1, A_NORMAL, status);
    put_line(2, A_REVERSE, screen->sheet.heading);
    free(status);
    free(only);
}

static void put_foot(const struct screen *screen)
{
    const struct top_view *view = &screen->view;
    const char *keys = top_lists_heaps(view) ? "Esc back"
                       : view->rows          ? "Enter its functions  Esc back"
                       : view->only.key      ? "s self  t total  Esc back"
                                             : "s self  t total  h threads  v services  m heaps";
    char *text = alloc_format("q %s  %s  a %s  p %s  r reset", screen->quitting, keys,
                              view->periods ? "all" : "recent", screen->is_paused ? "go" : "pause");
    if (screen->note)
        put_line(LINES - 2, A_BOLD, screen->note);
    put_line(LINES - 1, A_REVERSE, text);
    free(text);
}

static const char *why_empty(const struct screen *screen)
{
    if (!screen->table->whole)
        return "  Collecting samples...";
    if (top_lists_heaps(&screen->view))
        return "  No Lua VM was seen by the signal engine.";
    if (is_services(screen->view.rows))
        return "  No skynet service was sampled.";
    return "  No samples: it is idle. `--mode wall` also shows where it waits.";
}

static void draw(struct screen *screen)
{
    const struct sheet *sheet = &screen->sheet;
    size_t page = page_size(screen);
    bool chooses = screen->view.rows && !top_lists_heaps(&screen->view);
    size_t span = chooses ? 1 : page, last = sheet->count > span ? sheet->count - span : 0;
    if (screen->cursor > last)
        screen->cursor = last;
    if (!chooses || screen->cursor < screen->first)
        screen->first = screen->cursor;
    else if (screen->cursor >= screen->first + page)
        screen->first = screen->cursor - page + 1;

    erase();
    put_head(screen);
    for (size_t i = screen->first; i < sheet->count && i < screen->first + page; i++)
        put_line(HEAD_LINES + (int)(i - screen->first),
                 chooses && i == screen->cursor ? A_BOLD | A_UNDERLINE : A_NORMAL,
                 sheet->rows[i].text);
    if (!sheet->count)
        put_line(HEAD_LINES, A_NORMAL, why_empty(screen));
    put_foot(screen);
    refresh();
}

static void rebuild(struct screen *screen)
{
    struct sheet old = screen->sheet;
    screen->sheet = top_sheet(screen->table, &screen->view, MAX_ROWS);
    for (size_t i = 0; screen->has_moved && screen->cursor < old.count && i < screen->sheet.count;
         i++) {
        if (screen->view.rows && !top_lists_heaps(&screen->view) &&
            strcmp(screen->sheet.rows[i].value, old.rows[screen->cursor].value) == 0) {
            screen->cursor = i;
            break;
        }
    }
    sheet_free(&old);
}

/* `only` is the value of one of the rows shown so far, or NULL. */
static void show(struct screen *screen, const char *rows, const char *only)
{
    struct top_view *view = &screen->view;
    free((char *)view->only.value);
    view->only =
        (struct label){.key = only ? view->rows : NULL, .value = only ? alloc_string(only) : NULL};
    view->rows = rows;
    screen->cursor = 0;
    screen->has_moved = false;
}

/* False if the key does not move the cursor. */
static bool move_cursor(struct screen *screen, int key)
{
    size_t step = key == KEY_HOME || key == KEY_END      ? MAX_ROWS
                  : key == KEY_PPAGE || key == KEY_NPAGE ? page_size(screen)
                                                         : 1;
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME)
        screen->cursor -= step < screen->cursor ? step : screen->cursor;
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == KEY_END)
        screen->cursor += step;
    else
        return false;
    screen->has_moved = true;
    return true;
}

/* False if the key does not change what is listed. */
static bool change_view(struct screen *screen, int key)
{
    struct top_view *view = &screen->view;
    switch (key) {
    case 's':
    case 't':
        view->by_total = key == 't';
        if (view->rows)
            show(screen, NULL, NULL);
        return true;
    case 'f':
    case 'h':
    case 'v':
        show(screen, key == 'f' ? NULL : key == 'h' ? LABEL_TID : LABEL_SERVICE, NULL);
        return true;
    case 'm':
        show(screen, TOP_HEAPS, NULL);
        return true;
    case '\n':
    case KEY_ENTER:
        if (view->rows && !top_lists_heaps(view) && screen->cursor < screen->sheet.count)
            show(screen, NULL, screen->sheet.rows[screen->cursor].value);
        return true;
    case ESCAPE:
    case KEY_BACKSPACE:
        show(screen, view->only.key, NULL);
        return true;
    case 'a':
        view->periods = view->periods ? 0 : TOP_PERIODS;
        return true;
    case 'r':
        top_clear(screen->table);
        return true;
    case 'p':
    case ' ':
        screen->is_paused = !screen->is_paused;
        return !screen->is_paused;
    default:
        return false;
    }
}

bool screen_read_keys(struct screen *screen)
{
    for (int key; (key = getch()) != ERR;) {
        if (key == 'q')
            return false;
        if (key == ('L' & 0x1f))
            clearok(curscr, true);
        else if (!move_cursor(screen, key) && change_view(screen, key))
            rebuild(screen);
        draw(screen);
    }
    return true;
}

void screen_update(struct screen *screen)
{
    if (screen->is_paused)
        return;
    rebuild(screen);
    draw(screen);
}

void screen_note(struct screen *screen, const char *text)
{
    free(screen->note);
    screen->note = alloc_string(text);
    draw(screen);
}

bool screen_is_possible(void)
{
    int status;
    if (!isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool moves_cursor = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return moves_cursor;
}

struct screen *screen_open(struct top_table *table, const char *title, const char *quitting)
{
    FILE *keys = screen_is_possible() ? fopen("/dev/tty", "re") : NULL;
    if (!keys)
        return NULL;
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(NULL, stdout, keys);
    if (!terminal) {
        fclose(keys);
        return NULL;
    }
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    struct screen *screen = alloc_zeroed(1, sizeof *screen);
    *screen = (struct screen){terminal, keys, table, title, quitting, .view.periods = TOP_PERIODS};
    screen_update(screen);
    return screen;
}

void screen_close(struct screen *screen)
{
    endwin();
    delscreen(screen->terminal);
    fclose(screen->keys);
    sheet_free(&screen->sheet);
    free((char *)screen->view.only.value);
    free(screen->note);
    free(screen);
}
