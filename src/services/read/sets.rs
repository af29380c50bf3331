//! Lets look-ups that wait at the same time share one query, whether they come from one fetch or from thousands.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::ReadError;
use crate::io::metastore::StoreError;
use crate::pure::limits::MAX_LOOKUP_SET;
use crate::runtime::budget::Budget;

type Query<Q, A> = Box<dyn Fn(Vec<Q>) -> BoxFuture<'static, Result<Vec<A>, StoreError>> + Send + Sync>;
type Set<Q, A> = Vec<(Q, oneshot::Sender<Result<A, ReadError>>)>;

pub struct Sets<Q, A> {
    /// Gives an answer for each look-up.
    query: Query<Q, A>,
    /// Oldest first. Each has a task that waits for a turn, and the last takes further look-ups until then.
    waiting: Mutex<VecDeque<Set<Q, A>>>,
    turns: Budget,
}

impl<Q: Send + 'static, A: Send + 'static> Sets<Q, A> {
    pub fn new<F>(at_once: usize, query: impl Fn(Vec<Q>) -> F + Send + Sync + 'static) -> Arc<Self>
    where
        F: Future<Output = Result<Vec<A>, StoreError>> + Send + 'static,
    {
        let query: Query<Q, A> = Box::new(move |set| query(set).boxed());
        Arc::new(Sets { query, waiting: Mutex::default(), turns: Budget::new(at_once) })
    }

    pub async fn ask(self: &Arc<Self>, lookup: Q) -> Result<A, ReadError> {
        let (reply, answer) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            match waiting.back_mut().filter(|set| set.len() < MAX_LOOKUP_SET) {
                Some(set) => set.push((lookup, reply)),
                None => {
                    waiting.push_back(vec![(lookup, reply)]);
                    tokio::spawn(self.clone().answer_oldest());
                }
            }
        }
        answer.await.unwrap_or(Err(ReadError::Gone))
    }

    async fn answer_oldest(self: Arc<Self>) {
        let _turn = self.turns.reserve(1).await;
        let mut set = self.waiting.lock().pop_front().unwrap_or_default();
        set.retain(|(_, reply)| !reply.is_closed());
        if set.is_empty() {
            return;
        }
        let (lookups, replies): (Vec<_>, Vec<_>) = set.into_iter().unzip();
        match (self.query)(lookups).await.map_err(ReadError::from) {
            Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(Ok(answer))),
            Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn each_gets_its_own_answer_or_the_failure_of_its_set() {
        let sizes = Arc::new(Mutex::new(Vec::new()));
        let seen = sizes.clone();
        let doubles = Sets::new(2, move |set: Vec<usize>| {
            seen.lock().push(set.len());
            async move { if set.contains(&0) { Err(StoreError::TimedOut) } else { Ok(set.iter().map(|n| n * 2).collect()) } }
        });
        let asked = 0..2 * MAX_LOOKUP_SET + 1;
        let answers = join_all(asked.clone().map(|n| doubles.ask(n))).await;
        let expected = asked.map(|n| (n >= MAX_LOOKUP_SET).then_some(n * 2));
        assert!(answers.into_iter().map(Result::ok).eq(expected));
        assert_eq!(*sizes.lock(), [MAX_LOOKUP_SET, MAX_LOOKUP_SET, 1]);
    }
}
