//! GetTelemetrySubscriptions and PushTelemetry, v0 (KIP-714).
//!
//! Kafka remembers each client instance. Here the connection does, because a client may talk to any agent. Sums are
//! asked for as totals, not as changes, since only the last push is kept.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::{
    GetTelemetrySubscriptionsRequest, GetTelemetrySubscriptionsResponse, PushTelemetryRequest, PushTelemetryResponse,
};
use tokio::time::Instant;
use uuid::Uuid;

use super::dispatch::{Call, Serve};
use super::refusal;
use crate::pure::limits::{TELEMETRY_KEPT_BYTES, TELEMETRY_PUSH_BYTES};
use crate::pure::record::{self, Codec, Invalid};
use crate::pure::telemetry::{Pushed, Requested};

/// zstd, LZ4, gzip and Snappy, in Kafka's order of preference.
const CODECS: [i8; 4] = [4, 3, 1, 2];

/// What a connection's last request about telemetry was. It counts only while the subscription stays the same.
#[derive(Clone, Copy)]
pub struct LastRequest {
    subscription_id: i32,
    arrived: Instant,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Get,
    Push,
    /// A push after which the client is meant to ask for its subscription again.
    RefusedPush,
    /// The push of a client that is closing.
    FinalPush,
}

impl Serve for GetTelemetrySubscriptionsRequest {
    async fn serve(self, call: &mut Call<'_>) -> GetTelemetrySubscriptionsResponse {
        let instance = Some(self.client_instance_id).filter(|id| !id.is_nil()).unwrap_or_else(Uuid::new_v4);
        let requested = requested(call, instance).await;
        if last_within(call, &requested, requested.interval).is_some_and(|kind| kind != Kind::RefusedPush) {
            return GetTelemetrySubscriptionsResponse::default().with_error_code(ThrottlingQuotaExceeded.code());
        }
        remember(call, &requested, Kind::Get);
        GetTelemetrySubscriptionsResponse::default()
            .with_client_instance_id(instance)
            .with_subscription_id(requested.id)
            .with_accepted_compression_types(CODECS.into())
            .with_push_interval_ms(requested.interval.as_millis() as i32)
            .with_telemetry_max_bytes(TELEMETRY_PUSH_BYTES as i32)
            .with_requested_metrics(requested.metrics.into_iter().map(Into::into).collect())
    }
}

impl Serve for PushTelemetryRequest {
    async fn serve(self, call: &mut Call<'_>) -> PushTelemetryResponse {
        PushTelemetryResponse::default().with_error_code(refusal::code(&push(self, call).await))
    }
}

async fn push(request: PushTelemetryRequest, call: &mut Call<'_>) -> Result<(), ResponseError> {
    let requested = requested(call, request.client_instance_id).await;
    // Kafka reserves the ids 0 and 1.
    if request.client_instance_id.as_u128() < 2 || last_within(call, &requested, Duration::MAX) == Some(Kind::FinalPush)
    {
        return Err(InvalidRequest);
    }
    if !request.terminating && last_within(call, &requested, requested.interval).is_some_and(|kind| kind != Kind::Get) {
        return Err(ThrottlingQuotaExceeded);
    }
    let codec = match Codec::numbered(request.compression_type.into()) {
        _ if request.subscription_id != requested.id => Err(UnknownSubscriptionId),
        codec => codec.or(Err(UnsupportedCompressionType)),
    };
    let kind = if request.terminating { Kind::FinalPush } else { codec.map_or(Kind::RefusedPush, |_| Kind::Push) };
    remember(call, &requested, kind);
    let (codec, instance_id) = (codec?, spelled(request.client_instance_id));
    if request.metrics.len() > TELEMETRY_PUSH_BYTES {
        return Err(TelemetryTooLarge);
    }
    let _turn = call.broker.memory.decompressions.reserve(1).await;
    let decoding = tokio::task::spawn_blocking(move || decode(codec, &request.metrics));
    let pushed = decoding.await.or(Err(UnknownServerError))??;
    call.connection.profile.note_push(|| call.broker.telemetry.keep(instance_id, pushed));
    Ok(())
}

fn decode(codec: Codec, data: &[u8]) -> Result<Pushed, ResponseError> {
    // A client that has nothing to push sends no bytes, whatever its codec.
    let codec = if data.is_empty() { Codec::None } else { codec };
    match record::decompressed(codec, data, TELEMETRY_PUSH_BYTES) {
        Ok(plain) => Pushed::decode(&plain, TELEMETRY_KEPT_BYTES).or(Err(InvalidRecord)),
        Err(Invalid::AllowanceSpent) => Err(TelemetryTooLarge),
        Err(_) => Err(InvalidRecord),
    }
}

async fn requested(call: &Call<'_>, instance: Uuid) -> Requested {
    // Without the database, the subscriptions that this agent knows will do.
    _ = call.broker.journal.try_catch_up_to(call.arrived).await;
    let (name, version) = call.connection.profile.software().unwrap_or(("unknown".into(), "unknown".into()));
    let (address, port) = (call.connection.client.ip().to_canonical(), call.connection.client.port());
    let client = [spelled(instance), call.client_id.to_string(), name, version, address.to_string(), port.to_string()];
    Requested::of(&client, &call.broker.telemetry.subscriptions())
}

/// The kind of the connection's last request, if it was for the same subscription and is younger than `age`.
fn last_within(call: &Call<'_>, requested: &Requested, age: Duration) -> Option<Kind> {
    let last = call.connection.telemetry?;
    (last.subscription_id == requested.id && call.arrived - last.arrived < age).then_some(last.kind)
}

fn remember(call: &mut Call<'_>, requested: &Requested, kind: Kind) {
    call.connection.telemetry = Some(LastRequest { subscription_id: requested.id, arrived: call.arrived, kind });
}

/// As Kafka's clients print an instance id.
fn spelled(id: Uuid) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(id.as_bytes())
}
