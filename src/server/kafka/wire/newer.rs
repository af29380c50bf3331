//! The share messages in the versions that kafka-protocol lacks, by the message specs of Kafka 4.4. Their parts that
//! have not changed are the library's.
//!
//! The integration tests include this file too, and send the messages to Apache Kafka. So it must not name this crate.

use anyhow::{Context, Result};
use bytes::Bytes;
use kafka_protocol::messages::{
    GroupId, TopicName, describe_share_group_offsets_request, share_acknowledge_request, share_acknowledge_response,
    share_fetch_request, share_fetch_response,
};
use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message, Request, StrBytes, VersionRange};
use uuid::Uuid;

/// How a value is laid out in a flexible version, which all versions here are.
trait Field: Sized {
    fn put(&self, out: &mut impl ByteBufMut, version: i16) -> Result<()>;
    fn take(input: &mut impl ByteBuf, version: i16) -> Result<Self>;
}

/// Declares structs whose fields are in the order of the wire. `since N` marks a field that earlier versions lack.
macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty $(, since $since:literal)?;)* })*) => {$(
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Field for $name {
            fn put(&self, out: &mut impl ByteBufMut, version: i16) -> Result<()> {
                $(if has(version, &[$($since)?]) {
                    self.$field.put(out, version)?;
                })*
                put_varint(out, 0);
                Ok(())
            }

            fn take(input: &mut impl ByteBuf, version: i16) -> Result<$name> {
                let taken = $name {
                    $($field: if has(version, &[$($since)?]) { Field::take(input, version)? } else { Default::default() },)*
                };
                skip_tagged_fields(input).map(|()| taken)
            }
        }
    )*};
}

structs! {
    ShareFetchRequest {
        group_id: Option<StrBytes>;
        member_id: Option<StrBytes>;
        share_session_epoch: i32;
        max_wait_ms: i32;
        min_bytes: i32;
        max_bytes: i32;
        max_records: i32;
        batch_size: i32;
        share_acquire_mode: i8, since 2;
        is_renew_ack: bool, since 2;
        topics: Vec<share_fetch_request::FetchTopic>;
        forgotten_topics_data: Vec<share_fetch_request::ForgottenTopic>;
    }
    ShareFetchResponse {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>;
        acquisition_lock_timeout_ms: i32;
        responses: Vec<share_fetch_response::ShareFetchableTopicResponse>;
        node_endpoints: Vec<share_fetch_response::NodeEndpoint>;
    }
    ShareAcknowledgeRequest {
        group_id: Option<StrBytes>;
        member_id: Option<StrBytes>;
        share_session_epoch: i32;
        is_renew_ack: bool, since 2;
        topics: Vec<share_acknowledge_request::AcknowledgeTopic>;
    }
    ShareAcknowledgeResponse {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>;
        acquisition_lock_timeout_ms: i32, since 2;
        responses: Vec<share_acknowledge_response::ShareAcknowledgeTopicResponse>;
        node_endpoints: Vec<share_acknowledge_response::NodeEndpoint>;
    }
    DescribeShareGroupOffsetsRequest {
        groups: Vec<describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup>;
    }
    DescribeShareGroupOffsetsResponse {
        throttle_time_ms: i32;
        groups: Vec<GroupOffsets>;
    }
    GroupOffsets {
        group_id: GroupId;
        topics: Vec<TopicOffsets>;
        error_code: i16;
        error_message: Option<StrBytes>;
    }
    TopicOffsets {
        topic_name: TopicName;
        topic_id: Uuid;
        partitions: Vec<PartitionOffsets>;
    }
    PartitionOffsets {
        partition_index: i32;
        start_offset: i64;
        leader_epoch: i32;
        lag: i64, since 1;
        error_code: i16;
        error_message: Option<StrBytes>;
    }
}

macro_rules! messages {
    ($($key:literal, $min:literal..=$max:literal: $request:ident -> $response:ident;)*) => {$(
        impl Request for $request {
            const KEY: i16 = $key;
            type Response = $response;
        }
        messages!(@one $request, $min, $max, 2);
        messages!(@one $response, $min, $max, 1);
    )*};
    (@one $name:ident, $min:literal, $max:literal, $header_version:literal) => {
        impl Message for $name {
            const VERSIONS: VersionRange = VersionRange { min: $min, max: $max };
            const DEPRECATED_VERSIONS: Option<VersionRange> = None;
        }

        impl HeaderVersion for $name {
            fn header_version(_: i16) -> i16 {
                $header_version
            }
        }

        impl Encodable for $name {
            fn encode<B: ByteBufMut>(&self, out: &mut B, version: i16) -> Result<()> {
                self.put(out, version)
            }

            fn compute_size(&self, version: i16) -> Result<usize> {
                let mut encoded = Vec::<u8>::new();
                self.put(&mut encoded, version).map(|()| encoded.len())
            }
        }

        impl Decodable for $name {
            fn decode<B: ByteBuf>(input: &mut B, version: i16) -> Result<$name> {
                Field::take(input, version)
            }
        }
    };
}

messages! {
    78, 1..=2: ShareFetchRequest -> ShareFetchResponse;
    79, 1..=2: ShareAcknowledgeRequest -> ShareAcknowledgeResponse;
    90, 0..=1: DescribeShareGroupOffsetsRequest -> DescribeShareGroupOffsetsResponse;
}

macro_rules! fields {
    (library: $($part:ty),*; integers: $($integer:ty: $put:ident $take:ident),*; names: $($name:ident),*;) => {
        $(impl Field for $part {
            fn put(&self, out: &mut impl ByteBufMut, _: i16) -> Result<()> {
                self.encode(out, <$part>::VERSIONS.max)
            }

            fn take(input: &mut impl ByteBuf, _: i16) -> Result<$part> {
                <$part>::decode(input, <$part>::VERSIONS.max)
            }
        })*
        $(impl Field for $integer {
            fn put(&self, out: &mut impl ByteBufMut, _: i16) -> Result<()> {
                out.$put(*self);
                Ok(())
            }

            fn take(input: &mut impl ByteBuf, _: i16) -> Result<$integer> {
                Ok(input.$take()?)
            }
        })*
        $(impl Field for $name {
            fn put(&self, out: &mut impl ByteBufMut, version: i16) -> Result<()> {
                Some(self.0.clone()).put(out, version)
            }

            fn take(input: &mut impl ByteBuf, version: i16) -> Result<$name> {
                <Option<StrBytes> as Field>::take(input, version)?.map($name).context("a name is null")
            }
        })*
    };
}

fields! {
    library: share_fetch_request::FetchTopic, share_fetch_request::ForgottenTopic,
        share_fetch_response::ShareFetchableTopicResponse, share_fetch_response::NodeEndpoint,
        share_acknowledge_request::AcknowledgeTopic, share_acknowledge_response::ShareAcknowledgeTopicResponse,
        share_acknowledge_response::NodeEndpoint,
        describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
    integers: i8: put_i8 try_get_i8, i16: put_i16 try_get_i16, i32: put_i32 try_get_i32, i64: put_i64 try_get_i64;
    names: GroupId, TopicName;
}

impl Field for bool {
    fn put(&self, out: &mut impl ByteBufMut, version: i16) -> Result<()> {
        i8::from(*self).put(out, version)
    }

    fn take(input: &mut impl ByteBuf, _: i16) -> Result<bool> {
        Ok(input.try_get_i8()? != 0)
    }
}

impl Field for Uuid {
    fn put(&self, out: &mut impl ByteBufMut, _: i16) -> Result<()> {
        out.put_u128(self.as_u128());
        Ok(())
    }

    fn take(input: &mut impl ByteBuf, _: i16) -> Result<Uuid> {
        Ok(Uuid::from_u128(input.try_get_u128()?))
    }
}

impl Field for Option<StrBytes> {
    fn put(&self, out: &mut impl ByteBufMut, _: i16) -> Result<()> {
        put_varint(out, self.as_ref().map_or(0, |text| text.len() + 1));
        out.put_slice(self.as_deref().unwrap_or_default().as_bytes());
        Ok(())
    }

    fn take(input: &mut impl ByteBuf, _: i16) -> Result<Option<StrBytes>> {
        let Some(len) = take_varint(input)?.checked_sub(1) else { return Ok(None) };
        Ok(Some(StrBytes::from_utf8(input.try_get_bytes(len)?)?))
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut impl ByteBufMut, version: i16) -> Result<()> {
        put_varint(out, self.len() + 1);
        self.iter().try_for_each(|item| item.put(out, version))
    }

    fn take(input: &mut impl ByteBuf, version: i16) -> Result<Vec<T>> {
        let len = take_varint(input)?.checked_sub(1).context("a list is null")?;
        (0..len).map(|_| T::take(input, version)).collect()
    }
}

fn has(version: i16, since: &[i16]) -> bool {
    since.iter().all(|since| version >= *since)
}

fn put_varint(out: &mut impl ByteBufMut, number: usize) {
    prost::encoding::encode_varint(number as u64, out);
}

/// Reads a byte at a time, as the library does. That is how the probe in `decode.rs` recognizes a length.
fn take_varint(input: &mut impl ByteBuf) -> Result<usize> {
    let mut number = 0;
    for shift in (0..32).step_by(7) {
        let byte = input.try_get_u8()?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(number);
        }
    }
    anyhow::bail!("a length has more than five bytes")
}

fn skip_tagged_fields(input: &mut impl ByteBuf) -> Result<()> {
    for _ in 0..take_varint(input)? {
        let (_tag, len) = (take_varint(input)?, take_varint(input)?);
        let _: Bytes = input.try_get_bytes(len)?;
    }
    Ok(())
}
