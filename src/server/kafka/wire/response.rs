//! Encodes and sends responses. Records are never copied into them: they go out from where they are cached, by
//! vectored write or by `sendfile`. Under TLS, files pass through memory a step at a time.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::sync::LazyLock;

use anyhow::Context;
use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::{Encodable, HeaderVersion};
use prost::encoding::encode_varint;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Hangup;
use super::transport::Outlet;
use crate::io::cache::{FileRange, Piece};
use crate::pure::limits::{FILE_STEP, FRAME_STALL, FRAME_TRANSFER, MAX_SLICES, MIN_SENDFILE_BYTES};
use crate::runtime::budget::Reservation;
use crate::runtime::metrics::Metrics;

/// Marks where records go in an encoded message. It is random and never sent, so no client can forge it in a name.
static PLACEHOLDER: LazyLock<[u8; 16]> = LazyLock::new(rand::random);

/// A whole frame, ready to send.
pub struct Response {
    pieces: VecDeque<Piece>,
    has_records: bool,
    _memory: Reservation,
}

/// Records that stay outside a message while it is encoded, and are then put in place of their placeholders.
#[derive(Default)]
pub struct Splice {
    records: Vec<Vec<Piece>>,
    pub memory: Reservation,
}

impl Splice {
    /// What to put in the message for `pieces`. Placeholders must be made in the order in which they are encoded.
    pub fn placeholder(&mut self, pieces: Vec<Piece>) -> Bytes {
        if pieces.is_empty() {
            return Bytes::new();
        }
        self.records.push(pieces);
        Bytes::from_static(&*PLACEHOLDER)
    }
}

impl Response {
    pub fn encode<M: Encodable + HeaderVersion>(
        message: &M,
        version: i16,
        correlation_id: i32,
        splice: Splice,
    ) -> Result<Response, Hangup> {
        let header_version = M::header_version(version);
        let has_records = !splice.records.is_empty();
        let encode = || {
            let mut encoded = vec![0; size_of::<i32>()];
            ResponseHeader::default().with_correlation_id(correlation_id).encode(&mut encoded, header_version)?;
            message.encode(&mut encoded, version)?;
            put_in_place(encoded, splice.records, header_version > 0)
        };
        Ok(Response { pieces: encode().map_err(Hangup::Encoding)?, has_records, _memory: splice.memory })
    }

    /// A frame without a header.
    pub fn bare(bytes: &[u8]) -> Response {
        let frame = [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
        Response { pieces: [Piece::Memory(frame.into())].into(), has_records: false, _memory: Reservation::default() }
    }

    pub fn size(&self) -> usize {
        self.pieces.iter().map(Piece::len).sum()
    }

    /// The frame in one piece, for a caller inside the agent, and the memory that stands for its records.
    pub async fn gather(self) -> io::Result<(Bytes, Reservation)> {
        let mut frame = Vec::with_capacity(self.size());
        for piece in self.pieces {
            frame.extend_from_slice(&piece.into_bytes().await?);
        }
        Ok((frame.into(), self._memory))
    }

    pub async fn send(mut self, socket: &mut Outlet, metrics: &Metrics) -> Result<(), Hangup> {
        let _timer = self.has_records.then(|| metrics.read_stage_seconds.start("send"));
        let send_all = async {
            while !self.pieces.is_empty() {
                let sent =
                    timeout(FRAME_STALL, self.send_some(socket, metrics)).await.map_err(|_| Hangup::Stalled)??;
                self.advance(sent);
            }
            Ok(())
        };
        timeout(FRAME_TRANSFER, send_all).await.map_err(|_| Hangup::Stalled)?
    }

    async fn send_some(&mut self, socket: &mut Outlet, metrics: &Metrics) -> io::Result<usize> {
        let (by, sent) = match (self.pieces.front(), socket.for_sendfile()) {
            (Some(Piece::File(range)), Some(socket)) if range.len() >= MIN_SENDFILE_BYTES => {
                ("sendfile", send_file(socket, range).await?)
            }
            (_, for_sendfile) => {
                self.load_front(if for_sendfile.is_some() { MIN_SENDFILE_BYTES } else { usize::MAX }).await?;
                let in_memory = self.pieces.iter().take(MAX_SLICES).map_while(|piece| match piece {
                    Piece::Memory(bytes) => Some(IoSlice::new(bytes)),
                    Piece::File(_) => None,
                });
                ("write", socket.write(&in_memory.collect::<Vec<_>>()).await?)
            }
        };
        metrics.sent_bytes.add(by, sent);
        if sent == 0 { Err(io::ErrorKind::WriteZero.into()) } else { Ok(sent) }
    }

    /// Reads the files among the next step's worth of pieces into memory, up to the first that has `sendfile_from` bytes.
    async fn load_front(&mut self, sendfile_from: usize) -> io::Result<()> {
        let (mut place, mut bytes) = (0, 0);
        while place < self.pieces.len().min(MAX_SLICES) && bytes < FILE_STEP {
            if let Piece::File(range) = self.pieces[place].clone() {
                if range.len() >= sendfile_from {
                    break;
                }
                let step = range.len().min(FILE_STEP);
                self.pieces[place] = Piece::Memory(range.slice(0..step).read().await?);
                if step < range.len() {
                    self.pieces.insert(place + 1, Piece::File(range.slice(step..range.len())));
                }
            }
            bytes += self.pieces[place].len();
            place += 1;
        }
        Ok(())
    }

    fn advance(&mut self, mut sent: usize) {
        while let Some(piece) = self.pieces.pop_front() {
            if sent < piece.len() {
                return self.pieces.push_front(piece.slice(sent..piece.len()));
            }
            sent -= piece.len();
        }
    }
}

/// Replaces each placeholder with its records, corrects the length before it, and then sets the frame's size.
fn put_in_place(encoded: Vec<u8>, records: Vec<Vec<Piece>>, compact: bool) -> anyhow::Result<VecDeque<Piece>> {
    let mut text = Vec::new();
    let mut cuts = Vec::new();
    let mut rest = &encoded[..];
    let mut spliced = 0;
    for pieces in &records {
        let found = rest
            .windows(PLACEHOLDER.len())
            .position(|window| window == *PLACEHOLDER)
            .context("a placeholder is missing")?;
        let len: usize = pieces.iter().map(Piece::len).sum();
        text.put_slice(&rest[..found - if compact { 1 } else { size_of::<i32>() }]);
        if compact {
            encode_varint(len as u64 + 1, &mut text)
        } else {
            text.put_i32(len.try_into()?)
        }
        cuts.push(text.len());
        rest.advance(found + PLACEHOLDER.len());
        spliced += len;
    }
    let mut text = if records.is_empty() { encoded } else { [&text, rest].concat() };
    let size = i32::try_from(text.len() - size_of::<i32>() + spliced)?;
    (&mut text[..]).put_i32(size);

    let text = Bytes::from(text);
    let mut start = 0;
    let mut frame = VecDeque::new();
    for (cut, pieces) in cuts.into_iter().zip(records) {
        frame.push_back(Piece::Memory(text.slice(start..cut)));
        frame.extend(pieces);
        start = cut;
    }
    frame.extend((start < text.len()).then(|| Piece::Memory(text.slice(start..))));
    Ok(frame)
}

#[cfg(target_os = "linux")]
async fn send_file(socket: &TcpStream, range: &FileRange) -> io::Result<usize> {
    socket.async_io(tokio::io::Interest::WRITABLE, || range.send_to(socket)).await
}

#[cfg(not(target_os = "linux"))]
async fn send_file(_: &TcpStream, _: &FileRange) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}
