//! Whether a client still waits for its answer.
//!
//! A request can wait in a frozen agent's socket, or in a broken network, until its client has given up, repeated it
//! through another agent and moved on. If it were carried out then, it would undo what the client did afterwards. Kafka
//! refuses such a request because its coordinator has moved, but here any agent takes any request. So it is recognized
//! by two signs: it is read after a long time without requests, and its client has closed the connection behind it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};
use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::sync::Notify;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, timeout_at};

use super::wire::Hangup;
use crate::pure::limits::{DISCONNECT_WAIT, SMALL_FRAME, SUSPECT_SILENCE};

/// What becomes of a kind of request if its client has gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfAbandoned {
    /// It is always carried out, because clients may send it and close the connection without waiting for the answer.
    /// Either it does no harm when it is late, or its handler calls [`DisconnectCheck::confirm`].
    Runs,
    /// After a silence, it is dropped if the connection is already known to be closed. It is never delayed.
    MayRun,
    /// It deletes something, so it is dropped whenever the connection is closed. After a silence it first waits up to
    /// `DISCONNECT_WAIT`, in case the news of that is still on its way.
    MustNotRun,
}

/// Lets a handler ask the task that reads its connection whether the client is still connected.
#[derive(Clone, Default)]
pub struct DisconnectCheck(Arc<Signals>);

#[derive(Default)]
struct Signals {
    asked: Notify,
    confirmed: Notify,
    /// Asks only for a look at the socket, whose result is put in `has_ended` before it is confirmed.
    glance: Notify,
    has_ended: AtomicBool,
}

impl DisconnectCheck {
    /// Call it before doing what would be harmful if the client had already repeated the request elsewhere. If the
    /// client has gone, this never returns, and the handler is dropped.
    pub async fn confirm(&self) {
        self.0.asked.notify_one();
        self.0.confirmed.notified().await;
    }

    /// Whether the connection is still open, as far as is known now. The handler goes on either way.
    pub async fn is_connected(&self) -> bool {
        self.0.glance.notify_one();
        self.0.confirmed.notified().await;
        !self.0.has_ended.load(Ordering::Relaxed)
    }
}

/// A socket that can read ahead, past the requests that wait in it, to see whether the client has closed it.
pub struct PeekingSocket<R> {
    socket: R,
    ahead: BytesMut,
    disconnect_check: DisconnectCheck,
    last_request: Instant,
    /// After a silence, a client that looks connected may have gone without the news having arrived, until this time.
    in_doubt_until: Instant,
}

impl<R: AsyncRead + Unpin> PeekingSocket<R> {
    pub fn new(socket: R, disconnect_check: DisconnectCheck) -> PeekingSocket<R> {
        let now = Instant::now();
        PeekingSocket { socket, ahead: BytesMut::new(), disconnect_check, last_request: now, in_doubt_until: now }
    }

    /// Runs the answering of a request that has just been read, unless its client turns out to have gone.
    pub async fn run_if_connected<T>(
        &mut self,
        if_abandoned: IfAbandoned,
        answer: impl Future<Output = Result<T, Hangup>>,
    ) -> Result<T, Hangup> {
        let now = Instant::now();
        if std::mem::replace(&mut self.last_request, now) + SUSPECT_SILENCE <= now {
            self.in_doubt_until = now + DISCONNECT_WAIT;
            if if_abandoned == IfAbandoned::MayRun && self.has_ended() {
                return Err(Hangup::Abandoned);
            }
        }
        if if_abandoned == IfAbandoned::MustNotRun && self.is_abandoned().await {
            return Err(Hangup::Abandoned);
        }
        tokio::select! {
            biased;
            answered = answer => answered,
            () = self.found_abandoned() => Err(Hangup::Abandoned),
        }
    }

    async fn found_abandoned(&mut self) {
        let signals = self.disconnect_check.0.clone();
        loop {
            tokio::select! {
                () = signals.asked.notified() => {
                    if self.is_abandoned().await {
                        return;
                    }
                }
                () = signals.glance.notified() => signals.has_ended.store(self.has_ended(), Ordering::Relaxed),
            }
            signals.confirmed.notify_one();
        }
    }

    async fn is_abandoned(&mut self) -> bool {
        let is_in_doubt = Instant::now() < self.in_doubt_until;
        self.has_ended() || (is_in_doubt && timeout_at(self.in_doubt_until, self.end()).await == Ok(true))
    }

    fn has_ended(&mut self) -> bool {
        unconstrained(self.end()).now_or_never() == Some(true)
    }

    /// Reads ahead until the connection is closed, and then gives true. It gives false once the client has sent more
    /// than the buffer may hold.
    async fn end(&mut self) -> bool {
        while self.ahead.len() < SMALL_FRAME {
            if !matches!(self.socket.read_buf(&mut self.ahead).await, Ok(1..)) {
                return true;
            }
        }
        false
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for PeekingSocket<R> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            self.ahead = BytesMut::new();
            return Pin::new(&mut self.socket).poll_read(context, out);
        }
        let count = self.ahead.len().min(out.remaining());
        out.put_slice(&self.ahead[..count]);
        self.ahead.advance(count);
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncWriteExt, duplex};
    use tokio::time::sleep;

    use super::IfAbandoned::*;
    use super::*;

    /// Whether a request is carried out, and after how many milliseconds, if its client hangs up so long after it.
    async fn fate(silence: Duration, kind: IfAbandoned, asks: bool, hangs_up_after: Option<u64>) -> (bool, u128) {
        let ((mut client, socket), disconnect_check) = (duplex(64), DisconnectCheck::default());
        let mut peeking = PeekingSocket::new(socket, disconnect_check.clone());
        sleep(silence).await;
        client.write_all(b"next").await.unwrap();
        match hangs_up_after {
            None => drop(client),
            Some(millis) => {
                drop(tokio::spawn(async move { (sleep(Duration::from_millis(millis)).await, drop(client)) }))
            }
        }
        let began = Instant::now();
        let answer = async {
            if asks {
                disconnect_check.confirm().await;
            }
            Ok(())
        };
        let fate = (peeking.run_if_connected(kind, answer).await.is_ok(), began.elapsed().as_millis());
        let mut rest = Vec::new();
        peeking.read_to_end(&mut rest).await.unwrap();
        assert_eq!(rest, b"next");
        fate
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_doubtful_request_after_a_silence_waits_for_the_end() {
        assert_eq!(fate(SUSPECT_SILENCE, MayRun, false, None).await, (false, 0));
        assert_eq!(fate(SUSPECT_SILENCE, Runs, false, None).await, (true, 0));
        assert_eq!(fate(SUSPECT_SILENCE, MayRun, false, Some(100)).await, (true, 0));
        assert_eq!(fate(SUSPECT_SILENCE, MayRun, true, Some(100)).await, (false, 100));
        assert_eq!(fate(SUSPECT_SILENCE, MayRun, true, Some(5000)).await, (true, 1000));
        assert_eq!(fate(SUSPECT_SILENCE, MustNotRun, false, Some(100)).await, (false, 100));
        assert_eq!(fate(Duration::ZERO, MustNotRun, false, Some(100)).await, (true, 0));
        assert_eq!(fate(Duration::ZERO, MayRun, false, None).await, (true, 0));
        assert_eq!(fate(Duration::ZERO, MayRun, true, None).await, (false, 0));
        assert_eq!(fate(Duration::ZERO, MayRun, true, Some(100)).await, (true, 0));
    }
}
