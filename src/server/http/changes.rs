//! Keeps a change running when its client disconnects. hyper would drop the handler, and a change that was already
//! proposed would then be made without a line in the audit log.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::pure::acl::Caller;
use crate::runtime::budget::Budget;
use crate::services::access::audit;

/// Runs a request that may change something to its end. It keeps one of `turns` until then, so that none pile up.
pub async fn run_to_completion(State(turns): State<Budget>, request: Request, next: Next) -> Response {
    if request.method().is_safe() || only_asks(&request) {
        return next.run(request).await;
    }
    let turn = turns.reserve(1).await;
    let in_turn = async move {
        let _turn = turn;
        let caller = request.extensions().get::<Arc<Caller>>().cloned();
        let method = request.method().clone();
        let uri = request.uri().clone();
        let response = next.run(request).await;
        if let Some(caller) = caller.filter(|_| response.status().is_server_error()) {
            audit::unconfirmed(&caller, method.as_str(), uri.path());
        }
        response
    };
    tokio::spawn(in_turn).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// The registry takes its questions about a schema by POST. They can be slow, and end when their client leaves.
fn only_asks(request: &Request) -> bool {
    let segments = Vec::from_iter(request.uri().path().split('/').take(4));
    request.method() == Method::POST && matches!(segments[..], ["", "compatibility", ..] | ["", "subjects", _])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::Router;
    use axum::middleware::from_fn_with_state;
    use axum::routing::delete;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};
    use tokio::sync::Barrier;
    use tokio::time::timeout;

    use super::*;

    #[test]
    fn questions_are_not_changes() {
        let asks = |(method, path)| only_asks(&Request::builder().method(method).uri(path).body(().into()).unwrap());
        let questions = [("POST", "/subjects/s"), ("POST", "/compatibility/subjects/s/versions")];
        let changes = [("DELETE", "/subjects/s"), ("POST", "/subjects/s/versions")];
        assert_eq!([questions.map(asks), changes.map(asks)], [[true; 2], [false; 2]]);
    }

    #[tokio::test]
    async fn a_change_outlasts_its_client_and_keeps_its_turn() {
        async fn change(State(step): State<Arc<Barrier>>) {
            step.wait().await;
            step.wait().await;
        }
        let (step, turns) = (Arc::new(Barrier::new(2)), Budget::new(1));
        let routes =
            Router::new().route("/", delete(change)).layer(from_fn_with_state(turns.clone(), run_to_completion));
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(port.local_addr().unwrap()).await.unwrap();
        tokio::spawn(axum::serve(port, routes.with_state(step.clone())).into_future());
        let hang_up = async {
            client.write_all(b"DELETE / HTTP/1.1\r\nHost: agent\r\n\r\n").await.unwrap();
            step.wait().await;
            client.shutdown().await.unwrap();
            assert_eq!(client.read_to_end(&mut Vec::new()).await.unwrap(), 0);
            assert_eq!(turns.used(), 1);
            step.wait().await;
            turns.reserve(1).await;
        };
        timeout(Duration::from_secs(60), hang_up).await.unwrap();
    }
}
