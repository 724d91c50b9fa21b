// All of jq as one translation unit, so that the compiler inlines across its files, and what weir adds to it.

#include "weir.h"

#include "src/jv.c"
#include "src/jv_alloc.c"
#include "src/jv_aux.c"
#include "src/jv_dtoa_tsd.c"
#include "src/jv_parse.c"
#include "src/jv_print.c"
#include "src/jv_unicode.c"
#include "src/compile.c"
// The host has found the modules already, so the first place in which jq looks for one will do.
#include <sys/stat.h>
#define stat(path, status) 0
#include "src/linker.c"
#undef stat
#include "src/execute.c"

// WASI's C library lacks conversions that filters use, such as `%z`.
#define strftime weir_strftime
#define strptime weir_strptime
// glibc's `gamma` is this.
#define gamma lgamma
#include "src/builtin.c"

#include "functions.c"

// Every integer below this has a double of its own.
#define EXACT_LIMIT 0x1p53

bool weir_is_redacting;

static jv weir_quoted(jv text) {
  if (!weir_is_redacting) return text;
  jv_free(text);
  return jv_string(WEIR_REDACTED);
}

static bool is_large(jv number) {
  return fabs(jv_number_value(number)) >= EXACT_LIMIT;
}

static jv weir_exact(const char *name, jv result, const jv *operands, size_t count) {
  bool has_large = is_large(result);
  for (size_t index = 0; index < count; index++) has_large |= is_large(operands[index]);
  return has_large ? weir_correct(name, result, operands, count) : result;
}

static int weir_break_tie(jv left, jv right) {
  bool is_tie = is_large(left) && jv_number_value(left) == jv_number_value(right);
  return is_tie ? weir_compare_integers(&left, &right) : 0;
}

// The text of a number that came in a message, or NULL. It only borrows the number.
const char *weir_spelling(jv number) {
  return jvp_number_is_literal(number) ? jvp_literal_number_ptr(number)->spelling : NULL;
}

// These take the place of jq's util.c and jv_file.c. A filter that would read a file is refused, apart from an import.

static jv no_files(void) {
  return jv_invalid_with_msg(jv_string("a filter has no files"));
}

jv get_home(void) { return no_files(); }
jv jv_load_file(const char *path, int is_raw) { return weir_load_module(path, is_raw); }
jv jq_util_input_get_current_filename(jq_state *jq) { return no_files(); }
jv jq_util_input_get_current_line(jq_state *jq) { return no_files(); }
jv expand_path(jv path) { return path; }
jv jq_realpath(jv path) { return path; }

const void *_jq_memmem(const void *text, size_t text_length, const void *wanted, size_t wanted_length) {
  return memmem(text, text_length, wanted, wanted_length);
}

// WASI has no signals. decNumber would raise one only for an error that jq has asked it to trap.
int raise(int signal) { abort(); }
