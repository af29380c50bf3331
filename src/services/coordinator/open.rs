//! The groups that are in memory. Each has a task, which is started by the first call that finds none.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::{Coordinator, CoordinatorError, owned, share};
use crate::pure::ledger::GroupId;
use crate::pure::limits::{GROUP_QUEUE, OPEN_GROUPS};

type Inboxes<E> = HashMap<GroupId, mpsc::Sender<Box<E>>>;

#[derive(Default)]
pub struct Open {
    pub groups: Inboxes<owned::Envelope>,
    pub shares: Inboxes<share::Envelope>,
}

impl Open {
    fn len(&self) -> usize {
        self.groups.len() + self.shares.len()
    }
}

impl Coordinator {
    /// The inbox of a group's task among those of its `kind`. If there is none, `run` is started.
    pub(super) fn inbox<E: Send + 'static, F: Future<Output = Result<(), CoordinatorError>> + Send + 'static>(
        self: &Arc<Self>,
        kind: fn(&mut Open) -> &mut Inboxes<E>,
        group: &str,
        run: impl FnOnce(GroupId, mpsc::Receiver<Box<E>>) -> F,
    ) -> Result<mpsc::Sender<Box<E>>, CoordinatorError> {
        let mut open = self.open.lock();
        if let Some(inbox) = kind(&mut open).get(group).filter(|inbox| !inbox.is_closed()) {
            return Ok(inbox.clone());
        }
        if open.len() >= OPEN_GROUPS {
            return Err(CoordinatorError::Unavailable);
        }
        let id = GroupId::from(group);
        let (inbox, calls) = mpsc::channel(GROUP_QUEUE);
        kind(&mut open).insert(id.clone(), inbox.clone());
        self.metrics.open_groups.set(open.len() as i64);
        let (coordinator, running) = (self.clone(), run(id.clone(), calls));
        tokio::spawn(async move {
            if let Err(reason) = running.await {
                tracing::debug!(group = ?id, %reason, "let go of a group");
            }
            let mut open = coordinator.open.lock();
            if kind(&mut open).get(&id).is_some_and(mpsc::Sender::is_closed) {
                kind(&mut open).remove(&id);
            }
            coordinator.metrics.open_groups.set(open.len() as i64);
        });
        Ok(inbox)
    }
}
