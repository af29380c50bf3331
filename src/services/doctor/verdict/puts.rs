//! Whether objects are being rationed where they cost nothing.

use url::{Host, Url};

use crate::services::doctor::finding::{Check, Finding};

/// Endings of names that only a private network resolves.
const PRIVATE_DOMAINS: [&str; 5] = [".local", ".localhost", ".internal", ".svc", ".localstack.cloud"];

pub fn pacing(endpoint: Option<&Url>, put_budget: u32) -> Option<Finding> {
    let is_self_hosted = match endpoint?.host()? {
        Host::Domain(name) => !name.contains('.') || PRIVATE_DOMAINS.iter().any(|domain| name.ends_with(domain)),
        Host::Ipv4(address) => address.is_loopback() || address.is_private(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unique_local(),
    };
    (is_self_hosted && put_budget > 0).then(|| {
        Check::BucketLatency.warning(
            format!("the bucket's server seems to be your own, yet writes wait so that there are only {put_budget} PUTs a second"),
            "if it does not charge for requests, as MinIO and LocalStack do not, set --put-budget 0",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_private_server_is_taken_to_be_free() {
        for (endpoint, budget, is_warned) in [
            ("http://127.0.0.1:9000", 4, true),
            ("http://127.0.0.1:9000", 0, false),
            ("http://s3:9000", 4, true),
            ("https://minio.storage.svc.cluster.local", 4, true),
            ("http://[::1]:4566", 4, true),
            ("https://bucket.vpce-1.s3.us-east-1.vpce.amazonaws.com", 4, false),
            ("https://203.0.113.7", 4, false),
        ] {
            assert_eq!(pacing(Some(&endpoint.parse().unwrap()), budget).is_some(), is_warned, "{endpoint}");
        }
        assert!(pacing(None, 4).is_none());
    }
}
