//! `/session`: who the caller is. It takes no permission, so that the console can greet anybody.

use axum::Extension;
use serde_json::json;

use super::{Answer, ApiCall};
use crate::pure::acl::Resource;
use crate::server::http::login::Proof;

pub async fn show(Extension(proof): Extension<Proof>, call: ApiCall) -> Answer {
    call.answer(&json!({
        "user": call.caller.user,
        "login": proof,
        "sees_cluster": call.sees(Resource::Cluster),
        "version": env!("CARGO_PKG_VERSION"),
    }))
}
