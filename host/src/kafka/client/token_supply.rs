//! The thread that renews the token of all of a process's clients.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::config::TokenLogin;
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi::TokenHolders;
use crate::sign_in::Tokens;
use crate::telemetry::Logger;

/// The thread sleeps no longer, so that it notices a jump of the clock and the end of the supply.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// Longer than any source takes to fail.
const FIRST_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct TokenSupply {
    pub holders: Arc<TokenHolders>,
    tokens: Tokens,
    has_attempted: Mutex<bool>,
    attempted: Condvar,
}

impl TokenSupply {
    /// It does not wait for a token. A client that has none yet waits for it before it connects.
    pub fn start(login: &TokenLogin, brokers: &str, logger: Logger) -> Result<Arc<Self>> {
        let supply = Arc::new(Self {
            holders: Arc::new(TokenHolders::new(&login.extensions)),
            tokens: Tokens::new(&login.source, brokers),
            has_attempted: Mutex::new(false),
            attempted: Condvar::new(),
        });
        let watched = Arc::downgrade(&supply);
        match std::thread::Builder::new().name("tokens".into()).spawn(move || keep_renewing(&watched, &logger)) {
            Ok(_) => Ok(supply),
            Err(error) => Err(Failure::Fatal(format!("cannot start the thread that fetches tokens: {error}"))),
        }
    }

    /// So that a slow token endpoint does not use up the time that a broker has to answer.
    pub fn await_first_attempt(&self) {
        self.attempted.wait_while_for(&mut self.has_attempted.lock(), |has| !*has, FIRST_ATTEMPT_TIMEOUT);
    }

    /// Why there is no token that a broker would take, if there is none.
    pub fn problem(&self) -> Option<String> {
        self.tokens.current().err()
    }
}

/// Runs until the supply is dropped. It logs each new reason for a failure, and the end of the failures.
fn keep_renewing(supply: &Weak<TokenSupply>, logger: &Logger) {
    let mut given = None;
    let mut logged_problem = None;
    while let Some(supply) = supply.upgrade() {
        match supply.tokens.renew_if_due() {
            Some(Ok(token)) => {
                if logged_problem.take().is_some() {
                    logger.info("tokens for Kafka arrive again");
                }
                if given.as_ref() != Some(&token) {
                    supply.holders.set_token(&token.value);
                    logger.fine("the Kafka clients have a new token");
                    given = Some(token);
                }
            }
            Some(Err(problem)) if logged_problem.as_ref() != Some(&problem) => {
                logger.warning(format_args!("cannot get a token for Kafka, and tries again: {problem}"));
                logged_problem = Some(problem);
            }
            _ => {}
        }
        *supply.has_attempted.lock() = true;
        supply.attempted.notify_all();

        std::thread::sleep(supply.tokens.time_to_renewal().min(MAX_SLEEP));
    }
}
