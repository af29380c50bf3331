//! Reads a request's frame, within the memory budget.

use std::io::ErrorKind;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{Instant, timeout};

use super::Hangup;
use crate::pure::limits::{FRAME_STALL, FRAME_STEP, FRAME_TRANSFER, MAX_PRODUCE_FRAME, SMALL_FRAME};
use crate::runtime::budget::{Intake, Reservation};

/// The request key, version and correlation id, with which every version of the header starts.
const HEAD_BYTES: usize = 8;

/// The start of a frame: enough to decide what to do with the rest.
pub struct Head {
    pub len: usize,
    pub key: i16,
    pub version: i16,
    pub correlation_id: i32,
    bytes: Vec<u8>,
    /// How much longer the client may take to send the frame.
    patience: Duration,
}

/// A whole request, header included, and the memory that it holds.
pub struct Frame {
    pub bytes: Bytes,
    pub memory: Reservation,
}

impl Frame {
    /// Reads a frame of at most `limit` bytes that has no header.
    pub async fn read_bare(
        socket: &mut (impl AsyncRead + Unpin),
        intake: &Intake,
        limit: usize,
    ) -> Result<Frame, Hangup> {
        let claimed = socket.read_i32().await?;
        let len = usize::try_from(claimed).ok().filter(|len| *len <= limit).ok_or(Hangup::Size(claimed))?;
        Head::of_len(len).read_rest(socket, intake, SMALL_FRAME).await
    }
}

impl Head {
    fn of_len(len: usize) -> Head {
        let bytes = Vec::with_capacity(len.min(SMALL_FRAME));
        Head { len, key: 0, version: 0, correlation_id: 0, bytes, patience: FRAME_TRANSFER }
    }

    /// Waits for the next request. There is none if the client has closed the connection.
    pub async fn read(socket: &mut (impl AsyncRead + Unpin)) -> Result<Option<Head>, Hangup> {
        let claimed = match socket.read_i32().await {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            size => size?,
        };
        let len = usize::try_from(claimed)
            .ok()
            .filter(|len| (HEAD_BYTES..=MAX_PRODUCE_FRAME).contains(len))
            .ok_or(Hangup::Size(claimed))?;
        let mut head = Head::of_len(len);
        head.fill(socket, HEAD_BYTES).await?;
        let mut fields = &head.bytes[..];
        head.key = fields.read_i16().await?;
        head.version = fields.read_i16().await?;
        head.correlation_id = fields.read_i32().await?;
        Ok(Some(head))
    }

    /// Reads the rest, waiting for room in `intake` unless the frame is no larger than `free`.
    pub async fn read_rest(
        mut self,
        socket: &mut (impl AsyncRead + Unpin),
        intake: &Intake,
        free: usize,
    ) -> Result<Frame, Hangup> {
        // The first bytes must arrive before any memory is reserved. Otherwise a client could hold memory just by
        // announcing a large frame.
        self.fill(socket, SMALL_FRAME).await?;
        let mut memory = Reservation::default();
        if self.len > free {
            let mut reserved = self.len.min(FRAME_STEP);
            memory = intake.frames.reserve(reserved).await;
            self.bytes.reserve_exact(self.len - self.bytes.len());
            while reserved < self.len {
                self.fill(socket, reserved).await?;
                let step = FRAME_STEP.min(self.len - reserved);
                let (more, covers) = tokio::select! {
                    biased;
                    more = intake.frames.reserve(step) => (more, step),
                    turn = intake.overdraft.reserve(1) => (turn, self.len - reserved),
                };
                memory.absorb(more);
                reserved += covers;
            }
        }
        self.fill(socket, self.len).await?;
        Ok(Frame { bytes: self.bytes.into(), memory })
    }

    /// Reads until `target` bytes of the frame, or all of it, are in.
    async fn fill(&mut self, socket: &mut (impl AsyncRead + Unpin), target: usize) -> Result<(), Hangup> {
        while let missing @ 1.. = target.min(self.len).saturating_sub(self.bytes.len()) {
            let started = Instant::now();
            let mut rest = socket.take(missing as u64);
            let read = timeout(self.patience.min(FRAME_STALL), rest.read_buf(&mut self.bytes))
                .await
                .map_err(|_| Hangup::Stalled)??;
            if read == 0 {
                return Err(Hangup::Io(ErrorKind::UnexpectedEof.into()));
            }
            self.patience = self.patience.saturating_sub(started.elapsed());
        }
        Ok(())
    }
}
