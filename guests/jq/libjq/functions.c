// Binds the functions and variables that weir gives a filter. src/functions.rs says what they do.

size_t weir_marks;

// These give their input once, however many values an argument has.
static const char DEFINITIONS[] =
    "def count(name; amount): (_count(name; amount) | empty), .;"
    "def count(name): count(name; 1);"
    "def trace(name; payload): (_trace(name; payload) | empty), .;"
    "def trace(name): trace(name; null);"
    "def record(name; value; labels): (_record(name; value; labels) | empty), .;"
    "def record(name; value): record(name; value; null);"
    "def log(level; text): (_log(level; text) | empty), .;";

// Gives the input, or the function's error. It consumes the input and the arguments.
static jv pass_on(jv input, const char *name, jv *arguments, size_t count) {
  jv result = weir_call(name, arguments, count);
  for (size_t index = 0; index < count; index++) jv_free(arguments[index]);
  bool is_done = jv_is_valid(result);
  jv_free(is_done ? result : input);
  return is_done ? input : result;
}

static jv read_variable(jv input, const char *name) {
  // Rust takes no null pointer, even for no arguments.
  jv value = weir_call(name, &input, 0);
  jv_free(input);
  return value;
}

static jv f_lookup(jq_state *jq, jv input, jv table, jv key) {
  jv row = weir_call("lookup", (jv[]){table, key}, 2);
  jv_free(input);
  jv_free(table);
  jv_free(key);
  return row;
}

#define PASS_ON(name, ...) pass_on(input, name, (jv[]){__VA_ARGS__}, sizeof((jv[]){__VA_ARGS__}) / sizeof(jv))

static jv f_count(jq_state *jq, jv input, jv name, jv amount) { return PASS_ON("count", name, amount); }
static jv f_trace(jq_state *jq, jv input, jv name, jv payload) { return PASS_ON("trace", name, payload); }
static jv f_record(jq_state *jq, jv input, jv name, jv n, jv labels) { return PASS_ON("record", name, n, labels); }
static jv f_write_log(jq_state *jq, jv input, jv level, jv text) { return PASS_ON("log", level, text); }
static jv f_route(jq_state *jq, jv input, jv name) { return PASS_ON("route", name); }
static jv f_setkey(jq_state *jq, jv input, jv key) { return PASS_ON("setkey", key); }
static jv f_key(jq_state *jq, jv input) { return read_variable(input, "$key"); }
static jv f_headers(jq_state *jq, jv input) { return read_variable(input, "$headers"); }
static jv f_timestamp(jq_state *jq, jv input) { return read_variable(input, "$timestamp"); }

// The number counts the input too.
static const struct cfunction NATIVES[] = {
    CFUNC(f_count, "_count", 3),
    CFUNC(f_trace, "_trace", 3),
    CFUNC(f_record, "_record", 4),
    CFUNC(f_write_log, "_log", 3),
    CFUNC(f_route, "route", 2),
    CFUNC(f_setkey, "setkey", 2),
    CFUNC(f_lookup, "lookup", 3),
    CFUNC(f_key, "$key", 1),
    CFUNC(f_headers, "$headers", 1),
    CFUNC(f_timestamp, "$timestamp", 1),
};
#define NATIVE_COUNT (sizeof NATIVES / sizeof NATIVES[0])

// Turns each unbound use of weir's variables into a call, so that only a filter that reads one asks the host for it.
static void call_for_variables(block code) {
  for (inst *step = code.first; step; step = step->next) {
    call_for_variables(step->subfn);
    call_for_variables(step->arglist);
    for (size_t index = 0; index < NATIVE_COUNT && step->op == LOADV && !step->bound_by; index++) {
      const char *name = NATIVES[index].name;
      if (name[0] != '$' || strcmp(name + 1, step->symbol) != 0) continue;
      free(step->symbol);
      step->symbol = strdup(name);
      step->op = CALL_JQ;
      step->nactuals = 0;
    }
  }
}

static void weir_bind(jq_state *jq, block *program) {
  block definitions;
  struct locfile *source = locfile_init(jq, "<weir>", DEFINITIONS, sizeof DEFINITIONS - 1);
  int errors = jq_parse_library(source, &definitions);
  assert(errors == 0);
  locfile_free(source);

  call_for_variables(*program);
  *program = block_bind_referenced(gen_cbinding(NATIVES, NATIVE_COUNT, definitions), *program, OP_IS_CALL_PSEUDO);
}

// `[f]`, `reduce` and `last(f)` are: FORK to the end, the body, BACKTRACK, and at the end LOADVN.
static void weir_check_marks(jq_state *jq, uint16_t *next) {
  if (*next != LOADVN) return;
  for (stack_ptr at = jq->fork_top; at; at = *stack_block_next(&jq->stk, at)) {
    struct forkpoint *fork = stack_block(&jq->stk, at);
    uint16_t *start = fork->return_address;
    if (start[0] != FORK || start + 2 + start[1] != next) continue;
    if (fork->marks != weir_marks) {
      const char *problem = "`route` and `setkey` cannot reach an output from inside `[...]`, `map`, `reduce` or `|=`; "
                            "call them afterwards, as in `.items[] | setkey(.id)`";
      set_error(jq, jv_invalid_with_msg(jv_string(problem)));
    }
    return;
  }
}
