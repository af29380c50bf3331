//! Requests that wait for other members, which may take minutes.

use std::mem;
use std::pin::pin;

use futures::FutureExt;
use kafka_protocol::protocol::{Encodable, HeaderVersion};
use tokio::time::timeout;

use crate::pure::limits::GROUP_ADMISSION;
use crate::server::kafka::dispatch::{Call, Reply};
use crate::server::kafka::wire::{Response, Splice};
use crate::services::coordinator::CoordinatorError;

/// Answers once the group does. The request's memory is given back after `GROUP_ADMISSION`: the other members' requests
/// need that budget to be read, so holding it could block the very requests that this one waits for. If the agent stops
/// meanwhile, the member is told to find its coordinator again.
pub fn reply<T: Send, R: Encodable + HeaderVersion>(
    call: &mut Call<'_>,
    outcome: impl Future<Output = Result<T, CoordinatorError>> + Send + 'static,
    respond: impl FnOnce(Result<T, CoordinatorError>) -> R + Send + 'static,
) -> Reply {
    let version = call.version;
    let correlation_id = call.correlation_id;
    let stopping = call.broker.stopping.clone();
    let memory = [mem::take(&mut call.memory), mem::take(&mut call.decoded)];
    let reply = async move {
        let mut outcome = pin!(outcome);
        let early = timeout(GROUP_ADMISSION, &mut outcome).await;
        drop(memory);
        let outcome = match early {
            Ok(outcome) => outcome,
            Err(_) => stopping.run_until_cancelled(outcome).await.unwrap_or(Err(CoordinatorError::Moved)),
        };
        Response::encode(&respond(outcome), version, correlation_id, Splice::default()).map(Some)
    };
    Reply::Later(reply.boxed())
}
