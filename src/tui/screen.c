#include "tui/screen.h"

#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

#include "base/log.h"
#include "base/text.h"

#define ESCAPE_DELAY_MS 50
#define MAX_HELD_LINES 32

struct held_line {
	enum log_level level;
	char *text;
};

static struct {
	SCREEN *curses;
	FILE *keyboard;
	struct screen_client client;
	sd_event_source *keys;
	sd_event_source *resizes;
	attr_t styles[STYLE_COUNT];

	log_sink *earlier_sink;
	struct held_line held[MAX_HELD_LINES]; /* a ring */
	size_t held_count;
	const char *message;

	/* All that a signal handler needs to put the terminal back. */
	struct termios earlier_modes;
	char farewell[256];
} screen;

/* SIGINT and SIGTERM belong to the command's loop, and curses looks after SIGTSTP. */
static const int fatal_signals[] = { SIGHUP,  SIGQUIT, SIGILL,	SIGTRAP, SIGABRT, SIGBUS, SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGXCPU, SIGSYS };

static void on_fatal_signal(int number)
{
	UNUSED ssize_t written = write(STDOUT_FILENO, screen.farewell, strlen(screen.farewell));

	tcsetattr(STDOUT_FILENO, TCSANOW, &screen.earlier_modes);
	signal(number, SIG_DFL);
	raise(number);
}

static void swap_fatal_handlers(sighandler_t from, sighandler_t to)
{
	struct sigaction current;

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		if (sigaction(fatal_signals[i], NULL, &current) == 0 && current.sa_handler == from)
			signal(fatal_signals[i], to);
}

static int add_to_farewell(int byte)
{
	size_t used = strlen(screen.farewell);

	if (used + 1 < sizeof(screen.farewell))
		screen.farewell[used] = (char)byte;
	return byte;
}

static void prepare_for_fatal_signals(void)
{
	const char *steps[] = { exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i])
			tputs(steps[i], 1, add_to_farewell);
	swap_fatal_handlers(SIG_DFL, on_fatal_signal);
}

static void hold_line(enum log_level level, const char *text)
{
	struct held_line *line = &screen.held[screen.held_count++ % MAX_HELD_LINES];

	free(line->text);
	*line = (struct held_line){ level, strdup(text) };
	screen.message = line->text;
}

static void release_held_lines(void)
{
	log_redirect(screen.earlier_sink);
	for (size_t i = 0; i < MAX_HELD_LINES; i++) {
		struct held_line *line = &screen.held[(screen.held_count + i) % MAX_HELD_LINES];

		if (line->text)
			screen.earlier_sink(line->level, line->text);
		free(line->text);
	}
}

static void define_style(int style, attr_t without_colour, short ink, short paper)
{
	bool coloured = has_colors() && init_pair((short)style, ink, paper) == OK;

	screen.styles[style] = coloured ? COLOR_PAIR(style) : without_colour;
}

/* Frames have the colours of the HTML page, as nearly as the terminal can show them. */
static void define_styles(void)
{
	static const struct {
		short of_256[2];
		short of_8;
	} papers[] = {
		[FLAME_NATIVE] = { { 215, 216 }, COLOR_YELLOW },
		[FLAME_INLINED] = { { 222, 221 }, COLOR_YELLOW },
		[FLAME_NAMELESS] = { { 187, 144 }, COLOR_WHITE },
		[FLAME_KERNEL] = { { 117, 111 }, COLOR_CYAN },
		[FLAME_JIT] = { { 114, 150 }, COLOR_GREEN },
		[FLAME_PYTHON] = { { 80, 116 }, COLOR_GREEN },
		[FLAME_PHP] = { { 147, 146 }, COLOR_GREEN },
		[FLAME_RUBY] = { { 218, 182 }, COLOR_GREEN },
		[FLAME_MARKER] = { { 203, 203 }, COLOR_RED },
		[FLAME_PROCESS] = { { 250, 248 }, COLOR_WHITE },
	};

	/* Without start_color() no pair can be made. See no-color.org. */
	if (!*(getenv("NO_COLOR") ?: "") && start_color() == OK)
		use_default_colors();

	bool rich = COLORS >= 256;
	short black = rich ? 16 : COLOR_BLACK;

	screen.styles[STYLE_STRONG] = A_BOLD;
	screen.styles[STYLE_FAINT] = A_DIM;
	screen.styles[STYLE_SELECTED] = A_REVERSE | A_BOLD;
	define_style(STYLE_HEADING, A_UNDERLINE, black, rich ? 250 : COLOR_WHITE);
	define_style(STYLE_NOTICE, A_REVERSE, black, rich ? 221 : COLOR_YELLOW);
	define_style(STYLE_MATCH, A_BOLD | A_UNDERLINE, black, rich ? 177 : COLOR_MAGENTA);
	define_style(STYLE_SELECTED_FRAME, A_REVERSE | A_BOLD, rich ? 231 : COLOR_WHITE,
		     rich ? 20 : COLOR_BLUE);
	for (int i = 0; i < STYLE_COUNT - STYLE_FRAME; i++)
		define_style(STYLE_FRAME + i, A_UNDERLINE, black,
			     (short)(rich ? papers[i / 2].of_256[i % 2] : papers[i / 2].of_8));
}

/* Returns 0 for a key that means nothing here. */
static int translate(wint_t code, bool is_function_key)
{
	static const int keys[][2] = {
		{ KEY_UP, SCREEN_UP },	       { KEY_DOWN, SCREEN_DOWN },
		{ KEY_LEFT, SCREEN_LEFT },     { KEY_RIGHT, SCREEN_RIGHT },
		{ KEY_PPAGE, SCREEN_PAGE_UP }, { KEY_NPAGE, SCREEN_PAGE_DOWN },
		{ KEY_HOME, SCREEN_HOME },     { KEY_END, SCREEN_END },
		{ KEY_ENTER, SCREEN_ENTER },   { KEY_BACKSPACE, SCREEN_BACKSPACE },
		{ KEY_BTAB, SCREEN_BACK_TAB },
	};

	if (!is_function_key)
		return code == '\n' ? SCREEN_ENTER : code == '\b' ? SCREEN_BACKSPACE : (int)code;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] == (int)code)
			return keys[i][1];
	return 0;
}

static int on_keys(sd_event_source *source, UNUSED int fd, uint32_t events, UNUSED void *context)
{
	wint_t code;

	if (events & (EPOLLHUP | EPOLLERR)) {
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		screen.client.key(screen.client.context, SCREEN_GONE);
		return 0;
	}
	screen.message = NULL;
	for (int kind; screen.curses && (kind = get_wch(&code)) != ERR;) {
		int key = translate(code, kind == KEY_CODE_YES);

		if (key == CTRL('L'))
			clearok(curscr, true);
		else if (key)
			screen.client.key(screen.client.context, key);
	}
	screen_update();
	return 0;
}

static int on_resize(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *signal,
		     UNUSED void *context)
{
	clearok(curscr, true);
	screen_update();
	return 0;
}

/* Standard input may be the samples. */
static FILE *open_keyboard(void)
{
	return fopen("/dev/tty", "re") ?: isatty(STDIN_FILENO) ? fopen("/dev/stdin", "re") : NULL;
}

bool screen_is_possible(void)
{
	CLEANUP(fclosep) FILE *keyboard = open_keyboard();
	int ignored;

	if (!keyboard || !isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &ignored) != OK)
		return false;

	bool can_move = cursor_address;

	del_curterm(cur_term);
	return can_move;
}

static int listen_to_terminal(sd_event *loop)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigprocmask(SIG_BLOCK, &set, NULL);

	int r = sd_event_add_signal(loop, &screen.resizes, SIGWINCH, on_resize, NULL);

	return r < 0 ? r
		     : sd_event_add_io(loop, &screen.keys, fileno(screen.keyboard), EPOLLIN,
				       on_keys, NULL);
}

int screen_open(sd_event *loop, const struct screen_client *client)
{
	/* ssh often brings the name of a locale that the host lacks. */
	if (!setlocale(LC_CTYPE, ""))
		setlocale(LC_CTYPE, "C.UTF-8");
	screen.client = *client;
	screen.keyboard = open_keyboard();

	int r = screen.keyboard && tcgetattr(STDOUT_FILENO, &screen.earlier_modes) == 0
			? listen_to_terminal(loop)
			: last_error();

	if (r >= 0)
		screen.curses = newterm(NULL, stdout, screen.keyboard);
	if (!screen.curses) {
		screen_close();
		return log_error(r < 0 ? r : -ENOTTY,
				 "cannot use the terminal: %m; add '| cat' for plain tables");
	}
	screen.earlier_sink = log_redirect(hold_line);
	prepare_for_fatal_signals();
	define_styles();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	screen_update();
	return 0;
}

void screen_close(void)
{
	sd_event_source_disable_unref(screen.keys);
	sd_event_source_disable_unref(screen.resizes);
	if (screen.curses) {
		endwin();
		delscreen(screen.curses);
		swap_fatal_handlers(on_fatal_signal, SIG_DFL);
		release_held_lines();
	}
	fclosep(&screen.keyboard);
	memset(&screen, 0, sizeof(screen));
}

void screen_update(void)
{
	struct winsize size;

	if (!screen.curses)
		return;
	/* Asked each time, since a stopped job is not told of a new size. */
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
	    is_term_resized(size.ws_row, size.ws_col))
		resizeterm(size.ws_row, size.ws_col);
	/* A program that shares the terminal may undo our modes, as node does when it exits. */
	reset_prog_mode();
	erase();
	screen.client.draw(screen.client.context);
	refresh();
}

int screen_width(void)
{
	return COLS;
}

int screen_height(void)
{
	return LINES;
}

const char *screen_message(void)
{
	return screen.message;
}

/* Takes one character off the text. One that this locale cannot show becomes '?'. */
static wchar_t next_character(const char **text)
{
	wchar_t character;
	size_t size = mbrtowc(&character, *text, strnlen(*text, MB_LEN_MAX), &(mbstate_t){ 0 });

	if (size <= MB_LEN_MAX && wcwidth(character) >= 0) {
		*text += size;
		return character;
	}
	do
		++*text;
	while ((**text & 0xc0) == 0x80);
	return L'?';
}

int screen_measure(const char *text)
{
	int width = 0;

	while (*text)
		width += wcwidth(next_character(&text));
	return width;
}

void screen_put(int row, int column, int width, enum style style, const char *text)
{
	width = MIN(width, COLS - column);
	if (width <= 0 || move(row, column) == ERR)
		return;

	bool has_mark = width > 2 && screen_measure(text) > width;
	int used = 0;

	attrset(screen.styles[style]);
	while (*text) {
		wchar_t character = next_character(&text);

		if (used + wcwidth(character) > width - has_mark)
			break;
		used += wcwidth(character);
		if (used) /* a combining mark needs something of ours to combine with */
			addnwstr(&character, 1);
	}
	if (has_mark)
		addwstr(wcwidth(L'…') == 1 ? L"…" : L"~");
	for (used += has_mark; used < width; used++)
		addch(' ');
}

int screen_append(int row, int column, enum style style, const char *text)
{
	int width = screen_measure(text);

	screen_put(row, column, width, style, text);
	return column + width;
}
