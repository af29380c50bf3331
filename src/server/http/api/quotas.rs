//! `/quotas`.

use super::types::{Quota, QuotaChange, Quotas};
use super::{Answer, ApiCall, DONE, Done};
use crate::pure::limits::API_SMALL_BODY;

pub async fn list(call: ApiCall) -> Answer {
    let quotas = call.local().quotas().await?;
    call.answer(&Quotas { quotas: Vec::from_iter(quotas.into_iter().map(|(entity, rates)| Quota { entity, rates })) })
}

pub async fn change(mut call: ApiCall) -> Done {
    call.refuse_parameters()?;
    let QuotaChange { entity, rates } = call.json(API_SMALL_BODY).await?;
    call.local().change_quota(entity, rates).await?;
    DONE
}
