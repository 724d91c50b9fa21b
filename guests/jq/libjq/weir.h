// What weir.patch calls in jq's sources. weir.c and functions.c define the functions that the Rust code does not.

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "compile.h"
#include "jq.h"
#include "jv.h"

// With this flag the parser keeps each number's text, so that `1e3` passes through as `1e3`, and not as `1E+3`.
#define WEIR_PARSE_KEEP_SPELLING 8

// While this is set, jq's errors quote WEIR_REDACTED in place of each value.
extern bool weir_is_redacting;
#define WEIR_REDACTED "…"
#define WEIR_QUOTED(text) (weir_is_redacting ? WEIR_REDACTED : (text))
static jv weir_quoted(jv text);

// Takes the number that an operator or a function computed with doubles, and its operands, which it only borrows.
// Returns the exact result where that number is a rounded integer.
#define WEIR_EXACT(name, result, ...) \
  weir_exact(name, result, (jv[]){__VA_ARGS__}, sizeof((jv[]){__VA_ARGS__}) / sizeof(jv))
static jv weir_exact(const char *name, jv result, const jv *operands, size_t count);

// Orders two integers that have the same double. Gives 0 for any other two numbers. It only borrows them.
static int weir_break_tie(jv left, jv right);

// Gives a parsed filter weir's functions and variables, where it has not defined those names itself.
static void weir_bind(jq_state *jq, block *program);

// How many calls of `route` and `setkey` lie on the way to the current value. Backtracking restores it.
extern size_t weir_marks;
// Takes the instruction after a BACKTRACK. Raises an error if marks are about to be lost in `[...]` or `reduce`.
static void weir_check_marks(jq_state *jq, uint16_t *next);

// Runs one of weir's functions, and only borrows the arguments. It is in src/libjq/interpreter.rs.
jv weir_call(const char *name, const jv *arguments, size_t count);

// The rest is in src/hooks.rs.

jv weir_correct(const char *name, jv result, const jv *operands, size_t count);
int weir_compare_integers(const jv *left, const jv *right);
// The compiler tells of each native function that a filter calls, and of `$ENV`.
void weir_note_use(const char *name);
jv weir_load_module(const char *path, bool is_raw);
size_t weir_strftime(char *buffer, size_t size, const char *format, const struct tm *time);
char *weir_strptime(const char *text, const char *format, struct tm *time);
