use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::encryption::Encryption;
use super::frame::{self, PeerFrame};
use super::*;
use crate::pure::limits;

/// Echoes. A call of "wait" is held until one of "go" arrives.
#[derive(Default)]
struct Echo(Notify);

#[async_trait]
impl Handler for Echo {
    async fn handle(&self, _: PeerCallKind, request: Bytes) -> Option<Bytes> {
        match &request[..] {
            b"wait" => self.0.notified().await,
            b"go" => self.0.notify_one(),
            _ => {}
        }
        Some(request)
    }
}

fn key() -> PeerKey {
    PeerKey::new(b"ours")
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

async fn echo_server() -> String {
    let (listener, address) = listen().await;
    tokio::spawn(serve(listener, key(), Arc::new(Echo::default())));
    address
}

#[tokio::test]
async fn a_waiting_call_holds_up_no_other() {
    let (address, peers) = (echo_server().await, Peers::new(key(), Default::default));
    let call = |payload: Bytes| peers.call(&address, PeerCallKind::Group, payload);
    let large = Bytes::from(vec![7; 4 * limits::MIB]);
    let (waited, echoed) = tokio::join!(call("wait".into()), async {
        let echoed = call(large.clone()).await;
        call("go".into()).await.and(echoed)
    });
    assert_eq!((waited.unwrap(), echoed.unwrap()), ("wait".into(), large));
}

#[tokio::test]
async fn a_caller_with_another_key_is_refused() {
    let (listener, address) = listen().await;
    let (dialled, accepted) =
        tokio::join!(async { PeerKey::new(b"theirs").dial(TcpStream::connect(address).await.unwrap()).await }, async {
            key().accept(listener.accept().await.unwrap().0).await
        });
    assert!(matches!((dialled, accepted), (Err(PeerError::Foreign), Err(PeerError::Foreign))));
}

#[tokio::test]
async fn a_callee_that_only_echoes_is_refused() {
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        let (mut reader, mut writer) = listener.accept().await.unwrap().0.into_split();
        tokio::io::copy(&mut reader, &mut writer).await
    });
    let stream = TcpStream::connect(address).await.unwrap();
    assert!(matches!(key().dial(stream).await, Err(PeerError::Foreign)));
}

#[tokio::test]
async fn an_unknown_kind_is_refused_and_an_oversized_frame_ends_the_connection() {
    let mut stream = key().dial(TcpStream::connect(echo_server().await).await.unwrap()).await.unwrap();
    PeerFrame { call: 9, tag: 200, payload: "new".into() }.write(&mut stream).await.unwrap();
    let response = PeerFrame::read(&mut stream).await.unwrap();
    assert_eq!((response.call, response.tag), (9, frame::REFUSED));
    stream.write_u32(u32::MAX).await.unwrap();
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_call_to_a_frozen_peer_fails_and_the_next_one_reconnects() {
    let ((listener, address), peers) = (listen().await, Peers::new(key(), Default::default));
    let (failed, mut frozen) = tokio::join!(peers.call(&address, PeerCallKind::Group, Bytes::new()), async {
        key().accept(listener.accept().await.unwrap().0).await.unwrap()
    });
    assert!(matches!(failed, Err(PeerError::Lost)));
    let ending = frozen.read_to_end(&mut Vec::new()).await.map_err(|error| error.kind());
    assert_eq!(ending, Err(std::io::ErrorKind::ConnectionReset), "only a reset discards what is unsent");
    tokio::spawn(serve(listener, key(), Arc::new(Echo::default())));
    assert_eq!(peers.call(&address, PeerCallKind::Group, "back".into()).await.unwrap(), "back");
}

/// Relays one connection to `address`. Gives its own address, and what has gone from the caller to the callee.
async fn relay_to(address: String) -> (String, Arc<parking_lot::Mutex<Vec<u8>>>) {
    let ((listener, own), seen) = (listen().await, Arc::<parking_lot::Mutex<Vec<u8>>>::default());
    let record = seen.clone();
    tokio::spawn(async move {
        let (mut from_caller, mut to_caller) = listener.accept().await.unwrap().0.into_split();
        let (mut from_callee, mut to_callee) = TcpStream::connect(address).await.unwrap().into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_callee, &mut to_caller).await });
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = from_caller.read(&mut bytes).await {
            record.lock().extend(&bytes[..count]);
            to_callee.write_all(&bytes[..count]).await.unwrap();
        }
    });
    (own, seen)
}

#[tokio::test]
async fn calls_are_encrypted_if_either_end_wants_it() {
    let payload = Bytes::from(b"a secret".repeat(100_000));
    for (caller, callee) in [(false, false), (true, false), (false, true), (true, true)] {
        let (listener, address) = listen().await;
        tokio::spawn(serve(listener, key().wanting_tls(callee), Arc::new(Echo::default())));
        let ((relay, seen), peers) = (relay_to(address).await, Peers::new(key().wanting_tls(caller), Default::default));
        assert!(peers.call(&relay, PeerCallKind::Chunk, payload.clone()).await.unwrap() == payload);
        assert_eq!(seen.lock().windows(8).any(|window| window == b"a secret"), !caller && !callee);
    }
}

#[tokio::test]
async fn tls_needs_the_same_key_at_both_ends() {
    for (seed, agrees) in [(1, true), (2, false)] {
        let ((listener, address), [caller, callee]) =
            (listen().await, [1, seed].map(|seed| Encryption::new(&[seed; 32]).unwrap()));
        let (dialled, accepted) =
            tokio::join!(async { caller.dial(TcpStream::connect(address).await.unwrap()).await }, async {
                callee.accept(listener.accept().await.unwrap().0).await
            });
        assert_eq!((dialled.is_ok(), accepted.is_ok()), (agrees, agrees));
    }
}
