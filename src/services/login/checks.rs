//! Runs the slow checks of logins off the threads that serve, and so few at a time that guessing cannot take every core.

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
        // The check keeps its turn even if its client hangs up.
        let turn = self.0.reserve(1).await;
        let in_turn = move || {
            let _turn = turn;
            check()
        };
        tokio::task::spawn_blocking(in_turn).await.map_err(LoginError::because)?
    }
}
