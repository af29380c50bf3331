//! rustls reads 4 KiB at a time, which would cost a system call each. This reads more, into a buffer that exists only
//! while it holds something, so an idle connection has none.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::pure::limits::TLS_READ_AHEAD;
use crate::runtime::budget::{Budget, Reservation};

pub struct ReadAhead {
    socket: TcpStream,
    budget: Budget,
    unread: Option<Unread>,
}

struct Unread {
    bytes: Vec<u8>,
    start: usize,
    _memory: Reservation,
}

impl ReadAhead {
    /// While `budget` is spent, reads go straight to the socket.
    pub fn new(socket: TcpStream, budget: Budget) -> ReadAhead {
        ReadAhead { socket, budget, unread: None }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let unread = match &mut this.unread {
            Some(unread) => unread,
            None => {
                ready!(this.socket.poll_read_ready(context))?;
                let Some(memory) = this.budget.try_reserve(TLS_READ_AHEAD) else {
                    return Pin::new(&mut this.socket).poll_read(context, into);
                };
                let mut bytes = Vec::with_capacity(TLS_READ_AHEAD);
                ready!(pin!(this.socket.read_buf(&mut bytes)).poll(context))?;
                this.unread.insert(Unread { bytes, start: 0, _memory: memory })
            }
        };
        let end = unread.bytes.len().min(unread.start + into.remaining());
        into.put_slice(&unread.bytes[unread.start..end]);
        unread.start = end;
        this.unread.take_if(|unread| unread.start == unread.bytes.len());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn all_arrives_with_or_without_a_budget_and_none_stays_spent() {
        let sent = Vec::from_iter((0..1_000_003_u32).map(|count| (count % 251) as u8));
        for budget in [0, TLS_READ_AHEAD].map(Budget::new) {
            let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut sender = TcpStream::connect(port.local_addr().unwrap()).await.unwrap();
            let mut reader = ReadAhead::new(port.accept().await.unwrap().0, budget.clone());
            let mut received = vec![0; sent.len()];
            tokio::join!(async { sender.write_all(&sent).await.unwrap() }, async {
                for part in received.chunks_mut(4000) {
                    reader.read_exact(part).await.unwrap();
                }
            });
            assert!(received == sent);
            assert_eq!(budget.used(), 0);
        }
    }
}
