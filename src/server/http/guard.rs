//! Keeps web pages from using a visitor's browser, with its place in the network and its login, against this port.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::api::ApiError;
use crate::services::cluster::Cluster;

/// On every answer, since any of them can be opened in a browser.
const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
         trusted-types 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// A name by which the port may be called: `NAME`, `*.DOMAIN` or `*`.
#[derive(Clone, Debug)]
pub struct AllowedHost(String);

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<AllowedHost, Self::Err> {
        let pattern = normal(text.trim());
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char))
        };
        if pattern == "*" || pattern.strip_prefix("*.").unwrap_or(&pattern).split('.').all(is_label) {
            Ok(AllowedHost(pattern))
        } else {
            Err("write it as NAME, *.DOMAIN or *, without a scheme or a port")
        }
    }
}

impl AllowedHost {
    fn admits(&self, name: &str) -> bool {
        self.0.strip_prefix('*').map_or(self.0 == name, |suffix| name.ends_with(suffix))
    }
}

pub async fn check(
    State((cluster, allowed)): State<(Arc<Cluster>, Arc<[AllowedHost]>)>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let headers = request.headers();
    let roster = cluster.roster();
    let advertised =
        roster.agents.values().flat_map(|registration| registration.endpoints.values()).map(|it| it.host.as_str());
    // A request without a Host header is let through, since it cannot come from a browser.
    if let Some(host) = headers.get(header::HOST).filter(|host| !is_own(host, &allowed, advertised)) {
        let why = "this agent does not answer to the name in the Host header; if the name is its own, add it to \
                   --http-allowed-hosts (VIRGA_HTTP_ALLOWED_HOSTS)";
        // It is logged as well, since Prometheus and some serializers show their user only the status.
        let host: String = String::from_utf8_lossy(host.as_bytes()).chars().take(100).collect();
        tracing::warn!(host, "{why}");
        return Err(ApiError::new(StatusCode::FORBIDDEN, why));
    }
    if !request.method().is_safe() && is_cross_site(headers) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "a page of another site may not change anything here"));
    }
    let mut response = next.run(request).await;
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}

/// Guards against DNS rebinding. A site can point its own name at this agent, and the browser would then treat the
/// agent as that site's own origin. So only known names are served. An IP address is always safe, since nobody can
/// redirect it.
fn is_own<'a>(host: &HeaderValue, allowed: &[AllowedHost], mut advertised: impl Iterator<Item = &'a str>) -> bool {
    let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
    let name = normal(authority.host());
    name.parse::<Ipv4Addr>().is_ok()
        || name.trim_matches(['[', ']']).parse::<Ipv6Addr>().is_ok()
        || name.rsplit('.').next() == Some("localhost")
        || allowed.iter().any(|host| host.admits(&name))
        || advertised.any(|host| normal(host) == name)
}

fn normal(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

/// Browsers send `Sec-Fetch-Site` only to HTTPS and loopback, and `Origin` with every write. Other clients send neither.
fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    headers.get(header::ORIGIN).is_some_and(|origin| {
        let theirs = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        let ours = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        !theirs.zip(ours).is_some_and(|((_, theirs), ours)| theirs.eq_ignore_ascii_case(ours))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_be_known_whole() {
        let allowed = ["Virga.example", "*.svc.example."].map(|host| host.parse().unwrap());
        let is_own = |host| is_own(&HeaderValue::from_static(host), &allowed, ["agent-a"].into_iter());
        let own = "10.0.0.1:80 [::1]:80 localhost a.localhost:1 AGENT-A:80 virga.example. a.b.svc.example:80";
        own.split(' ').for_each(|host| assert!(is_own(host), "{host}"));
        let foreign = "other.example 10.0.0.1.example localhost.example notlocalhost a.virga.example svc.example \
            mysvc.example agent-a.example localhost@other.example a/b ";
        foreign.split(' ').for_each(|host| assert!(!is_own(host), "{host}"));
        assert!("*".parse::<AllowedHost>().unwrap().admits("any.example"));
        for bad in ["", "*example", "a.*.b", "http://virga", "virga:8080"] {
            assert!(bad.parse::<AllowedHost>().is_err(), "{bad}");
        }
    }
}
