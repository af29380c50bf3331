//! Encodes the Kafka requests that Virga itself sends: those of an import, of the doctor, and of the HTTP API.

use bytes::BufMut;
use kafka_protocol::messages::RequestHeader;
use kafka_protocol::protocol::{Encodable, Request};

/// The request as it goes over a connection, with its size and its header.
pub fn frame<R: Request>(
    request: &R,
    version: i16,
    client_id: &'static str,
    correlation_id: i32,
) -> anyhow::Result<Vec<u8>> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(client_id.into()));
    let mut frame = vec![0; size_of::<i32>()];
    header.encode(&mut frame, R::header_version(version))?;
    request.encode(&mut frame, version)?;
    let size = i32::try_from(frame.len() - size_of::<i32>())?;
    (&mut frame[..]).put_i32(size);
    Ok(frame)
}
