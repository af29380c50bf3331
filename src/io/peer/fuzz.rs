//! What arrives on the peer port: a handshake, and frames.

use std::sync::LazyLock;

use bytes::Bytes;
use tokio::io::{join, sink};

use super::frame::PeerFrame;
use super::handshake::MAGIC;
use super::{PeerError, PeerKey};
use crate::testing::fuzz::{Target, block_on};

pub const PEERS: Target = Target { name: "peers", run, examples };

fn run(input: &[u8]) -> bool {
    static KEY: LazyLock<PeerKey> = LazyLock::new(|| PeerKey::new(b"secret"));
    block_on(async {
        // Our own nonce is fresh, so no input can hold the proof.
        let accepted = KEY.as_callee(&mut join(input, sink())).await;
        assert!(accepted.is_err() && KEY.as_caller(&mut join(input, sink())).await.is_err());

        let (mut rest, mut written) = (input, Vec::new());
        while let Ok(frame) = PeerFrame::read(&mut rest).await {
            frame.write(&mut written).await.unwrap();
        }
        assert!(input.starts_with(&written));
        !written.is_empty() || matches!(accepted, Err(PeerError::Foreign))
    })
}

fn examples() -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    for (tag, payload) in [(0, ""), (1, "a call"), (3, "another")] {
        block_on(PeerFrame { call: tag.into(), tag, payload: Bytes::from(payload) }.write(&mut frames)).unwrap();
    }
    vec![frames, [&MAGIC[..], &[1; 66]].concat()]
}
