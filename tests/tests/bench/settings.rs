//! The environment variables that pick and shrink benchmarks, while tuning.

fn number(name: &str) -> Option<usize> {
    let text = std::env::var(name).ok()?;
    let number = text.parse().ok().filter(|&number| number > 0);
    Some(number.unwrap_or_else(|| panic!("{name} must be a positive number, and is {text:?}")))
}

/// `BENCH_ONLY` picks contenders by pieces of their names, with `|` between them.
pub fn is_chosen(name: &str) -> bool {
    std::env::var("BENCH_ONLY").unwrap_or_default().split('|').any(|piece| name.contains(piece))
}

/// How often each contender is measured.
pub fn rounds() -> usize {
    number("BENCH_ROUNDS").unwrap_or(5)
}

/// After so many rounds a warm-up ends, though the JIT compiler may still be busy.
pub fn most_warm_up_rounds() -> usize {
    number("BENCH_WARM_UP").unwrap_or(40)
}

/// How many inputs a backlog has.
pub fn inputs(usual: usize) -> usize {
    // The workloads divide a backlog into equal parts, each of which must reach every partition.
    const STEP: usize = 5000;
    let count = number("BENCH_INPUTS").unwrap_or(usual);
    assert!(count.is_multiple_of(STEP), "BENCH_INPUTS must be a multiple of {STEP}");
    count
}

/// How many rows, open windows or timers a program holds. Where two sizes are compared, it is the larger.
pub fn keys(usual: usize) -> usize {
    let count = number("BENCH_KEYS").unwrap_or(usual);
    assert!(count.is_multiple_of(10), "BENCH_KEYS must be a multiple of 10");
    count
}

/// Further entries for weir's config.
pub fn config() -> String {
    std::env::var("BENCH_CONFIG").unwrap_or_default()
}
