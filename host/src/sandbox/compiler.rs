//! Compiles a component in a process of its own, since nothing can interrupt Cranelift or bound its memory.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::Engine;

use super::engine_config::new_engine;
use crate::budgets::{CompileLimits, Exceeded};
use crate::limit::Limit;

/// The only argument of the `weir` that compiles.
pub const COMPILER_ARGUMENT: &str = "compile-component";
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The status with which the compiler says that the component is at fault.
const REFUSED: i32 = 2;
/// The host and its compilers together may have so many tenths of the host's memory.
const MAX_MEMORY_TENTHS: usize = 8;

static IS_WEIR: AtomicBool = AtomicBool::new(false);
/// The process ids of the compilers that run.
static COMPILERS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Why a component was not compiled.
pub enum CompileError {
    /// It has Wasmtime's reason.
    Damaged(String),
    Exceeded(Exceeded),
    /// The compiler did not start, or ended with no answer.
    Failed(String),
}

/// Says that this executable is `weir`, and so can be its own compiler. Any other, such as a test, compiles by itself.
pub fn compile_in_child_processes() {
    IS_WEIR.store(true, SeqCst);
}

/// The child's side: compiles standard input to standard output. Gives the exit status.
pub fn run_compiler() -> anyhow::Result<i32> {
    // If memory runs out all the same, the kernel is to end this process and not the host.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;

    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component)?;
    let (answer, status) = match new_engine()?.precompile_component(&component) {
        Ok(code) => (code, 0),
        Err(error) => (error.root_cause().to_string().into(), REFUSED),
    };
    io::stdout().write_all(&answer)?;
    io::stdout().flush()?;
    Ok(status)
}

/// Gives the component's code, in Wasmtime's own format.
pub(super) fn compile(engine: &Engine, component: &[u8], limits: &CompileLimits) -> Result<Vec<u8>, CompileError> {
    if !IS_WEIR.load(SeqCst) {
        let compiled = engine.precompile_component(component);
        return compiled.map_err(|error| CompileError::Damaged(error.root_cause().to_string()));
    }

    let (status, answer) = run_child(component, limits).map_err(|error| CompileError::Failed(error.to_string()))?;
    let status = status.map_err(CompileError::Exceeded)?;
    match status.code() {
        Some(0) => Ok(answer),
        Some(REFUSED) => Err(CompileError::Damaged(String::from_utf8_lossy(&answer).into_owned())),
        _ => Err(CompileError::Failed(status.to_string())),
    }
}

/// Gives how the child ended, and its standard output.
fn run_child(component: &[u8], limits: &CompileLimits) -> io::Result<(Result<ExitStatus, Exceeded>, Vec<u8>)> {
    // This path stays that of the running release, even if its file has been replaced.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("weir").arg(COMPILER_ARGUMENT).env_clear().env("RAYON_NUM_THREADS", limits.threads.to_string());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;

    std::thread::scope(|scope| {
        // The child reads all before it writes anything.
        let exchange = std::thread::Builder::new().name("compiler".into()).spawn_scoped(scope, move || {
            input.write_all(component)?;
            drop(input);
            let mut answer = Vec::new();
            output.read_to_end(&mut answer).map(|_| answer)
        });

        COMPILERS.lock().push(child.id());
        let status = watch(&mut child, limits);
        COMPILERS.lock().retain(|&id| id != child.id());
        let _ = child.kill();
        child.wait()?;

        let answer = exchange?.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
        match status? {
            Ok(status) if status.success() => Ok((Ok(status), answer?)),
            ended => Ok((ended, answer.unwrap_or_default())),
        }
    })
}

/// Waits until the child ends, or passes a limit.
fn watch(child: &mut Child, limits: &CompileLimits) -> io::Result<Result<ExitStatus, Exceeded>> {
    let began = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Ok(status));
        }
        if began.elapsed() > limits.time {
            let what = format!("takes more than {:?} to compile", limits.time);
            return Ok(Err(Exceeded { limit: Limit::CompileTime, team: limits.team.clone(), what }));
        }
        if let Some(bytes) = excessive_memory_of(child.id(), limits.host_memory) {
            let what = format!("takes over {} MiB to compile, which is more than this host has free", bytes >> 20);
            return Ok(Err(Exceeded { limit: Limit::HostMemory, team: None, what }));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// The compiler's memory, if too little is left and no other compiler has more.
fn excessive_memory_of(compiler: u32, host_memory: usize) -> Option<usize> {
    let sizes: Vec<_> = COMPILERS.lock().iter().map(|&id| (anonymous_memory(id), id)).collect();
    let used = anonymous_memory(std::process::id()) + sizes.iter().map(|(bytes, _)| bytes).sum::<usize>();
    let (bytes, largest) = sizes.into_iter().max()?;
    (largest == compiler && used > host_memory / 10 * MAX_MEMORY_TENTHS).then_some(bytes)
}

/// The resident bytes of a process that the kernel cannot drop. One that has ended has none.
fn anonymous_memory(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kibibytes = status.split_once("RssAnon:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(0_usize) << 10
}
