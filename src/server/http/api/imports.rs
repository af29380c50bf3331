//! `/imports`. They are read with Describe on the cluster. All else takes Alter, since it uses the source's login.

use axum::http::StatusCode;
use serde::de::DeserializeOwned;

use super::types::{ImportOptions, Imports, PromotionOptions};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::limits::API_SMALL_BODY;
use crate::services::access::audit;
use crate::services::import::ImportError;

pub async fn list(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Cluster)?;
    call.catch_up().await?;
    let imports = &call.broker.imports;
    let mut imports = Vec::from_iter(imports.names().iter().filter_map(|name| imports.status(name).ok()));
    imports.iter_mut().for_each(|import| import.topics.clear());
    call.answer(&Imports { imports })
}

pub async fn status(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Cluster)?;
    call.catch_up().await?;
    let mut status = call.broker.imports.status(&call.name)?;
    status.topics.retain(|topic| call.sees(Resource::Topic(&topic.name)));
    call.answer(&status)
}

pub async fn check(mut call: ApiCall) -> Answer {
    let options: ImportOptions = options(&mut call).await?;
    call.answer(&call.broker.imports.check(&call.name, options.topics.as_deref()).await?)
}

pub async fn start(mut call: ApiCall) -> Done {
    let options = options(&mut call).await?;
    call.broker.imports.start(&call.name, options).await?;
    audit::changed(&call.caller, "started an import", &call.name);
    DONE
}

pub async fn promote(mut call: ApiCall) -> Answer {
    // This belongs in the body. If it were ignored here, every copy would be promoted, which cannot be undone.
    if call.has_parameter(|name| name.starts_with("topic")) {
        call.refuse_parameters()?;
    }
    let options: PromotionOptions = options(&mut call).await?;
    let promotion = call.broker.imports.promote(&call.name, &options).await?;
    let action = if options.force { "promoted a copy by force" } else { "promoted a copy" };
    promotion.topics.iter().for_each(|topic| audit::changed(&call.caller, action, topic));
    call.answer(&promotion)
}

pub async fn stop(mut call: ApiCall) -> Done {
    options::<serde::de::IgnoredAny>(&mut call).await?;
    call.broker.imports.stop(&call.name).await?;
    audit::changed(&call.caller, "stopped an import", &call.name);
    DONE
}

async fn options<T: DeserializeOwned>(call: &mut ApiCall) -> Result<T, ApiError> {
    call.require(Operation::Alter, Resource::Cluster)?;
    call.json(API_SMALL_BODY).await
}

impl From<ImportError> for ApiError {
    fn from(error: ImportError) -> ApiError {
        match error {
            ImportError::NoSource(_) | ImportError::NotStarted(_) => ApiError::new(StatusCode::NOT_FOUND, error),
            ImportError::Invalid(_) => ApiError::invalid(error),
            ImportError::Refused(_) => ApiError::new(StatusCode::CONFLICT, error),
            ImportError::Source(_) => ApiError::new(StatusCode::FAILED_DEPENDENCY, error),
            ImportError::Stale(stale) => stale.into(),
            ImportError::Undecided(undecided) => undecided.into(),
        }
    }
}
