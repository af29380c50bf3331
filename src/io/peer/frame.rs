//! A frame is a payload's length (4 bytes), a call's number (8), a tag (1) and the payload.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::PeerError;
use crate::pure::limits;

/// A request's tag is its kind. A response has one of these.
pub const ANSWERED: u8 = 0;
pub const REFUSED: u8 = 1;

#[derive(Debug)]
pub struct PeerFrame {
    /// The number of the call. A response has the same number as its request.
    pub call: u64,
    pub tag: u8,
    pub payload: Bytes,
}

pub fn fits(payload: &[u8]) -> bool {
    payload.len() <= limits::PEER_FRAME
}

impl PeerFrame {
    pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> Result<PeerFrame, PeerError> {
        let length = from.read_u32().await? as usize;
        if length > limits::PEER_FRAME {
            return Err(PeerError::NotAPeer);
        }
        let (call, tag) = (from.read_u64().await?, from.read_u8().await?);
        let mut payload = BytesMut::with_capacity(length).limit(length);
        while payload.has_remaining_mut() {
            if from.read_buf(&mut payload).await? == 0 {
                return Err(PeerError::Lost);
            }
        }
        Ok(PeerFrame { call, tag, payload: payload.into_inner().freeze() })
    }

    pub async fn write(self, to: &mut (impl AsyncWrite + Unpin)) -> Result<(), PeerError> {
        let length = u32::try_from(self.payload.len()).map_err(|_| PeerError::Refused)?;
        let header = [&length.to_be_bytes()[..], &self.call.to_be_bytes(), &[self.tag]].concat();
        to.write_all_buf(&mut Buf::chain(header.as_slice(), self.payload)).await?;
        Ok(to.flush().await?)
    }
}
