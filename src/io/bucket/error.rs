//! What can go wrong with the bucket, in words that show no secret.

use std::error::Error;

/// The codes by which the services tell a missing bucket from a missing object.
const NO_BUCKET: [&str; 2] = ["NoSuchBucket", "ContainerNotFound"];

#[derive(Debug, thiserror::Error)]
pub enum BucketError {
    #[error("the bucket does not exist")]
    NoBucket,
    #[error("the object does not exist")]
    NoObject,
    #[error("the object exists")]
    Exists,
    #[error("access was denied")]
    Denied,
    #[error("the bucket did not answer in time")]
    TimedOut,
    #[error("{0}")]
    Other(String),
}

impl From<object_store::Error> for BucketError {
    fn from(error: object_store::Error) -> BucketError {
        use object_store::Error::*;
        match error {
            NotFound { source, .. } if NO_BUCKET.iter().any(|code| source.to_string().contains(code)) => {
                BucketError::NoBucket
            }
            NotFound { .. } => BucketError::NoObject,
            AlreadyExists { .. } => BucketError::Exists,
            PermissionDenied { .. } | Unauthenticated { .. } => BucketError::Denied,
            other => BucketError::Other(root_cause(&other)),
        }
    }
}

/// The innermost message, on one line. The outer ones repeat it around the request's URL.
pub(super) fn root_cause(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => root_cause(source),
        None => without_details(&error.to_string()).split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

/// Keeps only the code and message of a service's error document. The rest may quote the request, session token and all.
fn without_details(message: &str) -> String {
    let Some((before, document)) = message.split_once("<Error>") else { return message.into() };
    let element = |name| Some(document.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let status = before.split('<').next().unwrap_or_default();
    format!("{status} {}: {}", element("Code").unwrap_or_default(), element("Message").unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_that_s3_quotes_stays_out_of_the_error() {
        let answer = "400 Bad Request: <?xml version=\"1.0\"?>\n<Error><Code>ExpiredToken</Code>\
            <Message>It has expired.</Message><Token-0>secret</Token-0></Error>";
        let error = BucketError::from(object_store::Error::Generic { store: "S3", source: answer.into() });
        assert_eq!(error.to_string(), "400 Bad Request: ExpiredToken: It has expired.");
    }
}
