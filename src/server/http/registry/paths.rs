//! The spellings of a path that Confluent's registry takes. They are made into one before a route is chosen.

use axum::http::{Request, Uri};
use percent_encoding::percent_decode_str;

use crate::pure::schema::subject;

/// What the registry's paths begin with.
const ROOTS: [&str; 7] = ["associations", "compatibility", "config", "contexts", "mode", "schemas", "subjects"];

/// The context of a request whose path began with `/contexts/NAME`.
#[derive(Clone, Default)]
pub struct UrlContext(pub String);

pub fn reroute<B>(request: &mut Request<B>) {
    let Some((context, path)) = canonical(request.uri().path()) else { return };
    let mut parts = request.uri().clone().into_parts();
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    parts.path_and_query = format!("/{path}{query}").parse().ok();
    if let Ok(uri) = Uri::from_parts(parts) {
        *request.uri_mut() = uri;
        request.extensions_mut().insert(UrlContext(context));
    }
}

/// A registry path's context, and the rest of it without slashes around it. Clients leave those when they join a URL
/// and a path.
fn canonical(path: &str) -> Option<(String, &str)> {
    let path = path.trim_matches('/');
    let (context, path) = match path.strip_prefix("contexts/").and_then(|rest| rest.split_once('/')) {
        Some((name, rest)) => (percent_decode_str(name).decode_utf8().ok()?, rest.trim_start_matches('/')),
        None => ("".into(), path),
    };
    let is_valid = !context.trim_matches(':').contains(':') && ROOTS.contains(&path.split('/').next()?);
    is_valid.then(|| (subject::context_named(&context), path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_registrys_paths_are_respelled() {
        let paths =
            ["//subjects/", "/contexts/", "/contexts/%3A.a%3A//config/", "/virga/v1/topics/", "/contexts/.a/metrics"];
        let respelled = |context: &str, path| Some((context.to_owned(), path));
        let expected = [respelled("", "subjects"), respelled("", "contexts"), respelled(":.a:", "config"), None, None];
        assert_eq!(paths.map(canonical), expected);
    }
}
