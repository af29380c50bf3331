//! Runs the slow part of a login, such as hashing a password, on a blocking thread. Only a few run at a time, so that a
//! flood of guesses cannot take every core.

use super::LoginError;
use crate::pure::limits::LOGIN_CHECKS;
use crate::runtime::budget::Budget;

#[derive(Clone)]
pub struct Checks(Budget);

impl Checks {
    pub fn new() -> Checks {
        Checks(Budget::new(LOGIN_CHECKS))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        check: impl FnOnce() -> Result<T, LoginError> + Send + 'static,
    ) -> Result<T, LoginError> {
        // The thread holds the reservation, because it runs on even if the client hangs up and this future is dropped.
        let turn = self.0.reserve(1).await;
        let in_turn = move || {
            let _turn = turn;
            check()
        };
        tokio::task::spawn_blocking(in_turn).await.map_err(LoginError::because)?
    }
}
