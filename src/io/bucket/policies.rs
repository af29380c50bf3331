//! What an S3 bucket is set to do by itself: lifecycle rules and versioning. Other services tell only their
//! management APIs.

use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::{BucketVersioningStatus, ExpirationStatus, LifecycleRule};

use super::{BucketError, Location, Opening, root_cause, s3};

pub struct Policies {
    /// The lifecycle rules that are enabled. Those that select by tag are left out, since Virga's objects have no tags.
    pub rules: Result<Vec<Rule>, BucketError>,
    pub is_versioned: Result<bool, BucketError>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Rule {
    pub id: String,
    pub prefix: String,
    /// Whether it applies only to objects of certain sizes.
    pub is_by_size: bool,
    pub expires: bool,
    /// The storage classes that it moves objects to.
    pub moves_to: Vec<String>,
    pub expires_old_versions: bool,
    pub aborts_uploads: bool,
}

impl Policies {
    /// The S3 server that the settings name in Amazon's place, if any.
    pub async fn s3_endpoint(opening: &Opening) -> Option<url::Url> {
        s3::Settings::load(opening).await.ok()?.endpoint().cloned()
    }

    pub async fn of_s3(location: &Location, opening: &Opening) -> anyhow::Result<Policies> {
        let client = s3::Settings::load(opening).await?.client();
        let rules = match client.get_bucket_lifecycle_configuration().bucket(&location.name).send().await {
            Ok(found) => Ok(found.rules().iter().filter_map(Rule::read).collect()),
            Err(error) if error.code() == Some("NoSuchLifecycleConfiguration") => Ok(Vec::new()),
            Err(error) => Err(refusal(error)),
        };
        let versioning = client.get_bucket_versioning().bucket(&location.name).send().await.map_err(refusal);
        Ok(Policies { rules, is_versioned: versioning.map(|it| it.status == Some(BucketVersioningStatus::Enabled)) })
    }
}

fn refusal(error: impl ProvideErrorMetadata + std::error::Error) -> BucketError {
    match error.code() {
        Some("AccessDenied") => BucketError::Denied,
        Some("NoSuchBucket") => BucketError::NoBucket,
        Some(code) => BucketError::Other(code.into()),
        None => BucketError::Other(root_cause(&error)),
    }
}

impl Rule {
    fn read(rule: &LifecycleRule) -> Option<Rule> {
        let (filter, and) = (rule.filter(), rule.filter().and_then(|filter| filter.and()));
        let has_tags = filter.is_some_and(|it| it.tag.is_some()) || and.is_some_and(|it| !it.tags().is_empty());
        #[expect(deprecated, reason = "old rules have their prefix outside the filter")]
        let prefixes = [and.and_then(|it| it.prefix()), filter.and_then(|it| it.prefix()), rule.prefix()];
        let sizes = [
            filter.map(|it| [it.object_size_greater_than, it.object_size_less_than]),
            and.map(|it| [it.object_size_greater_than, it.object_size_less_than]),
        ];
        let classes = rule.transitions().iter().filter_map(|transition| transition.storage_class());
        (rule.status == ExpirationStatus::Enabled && !has_tags).then(|| Rule {
            id: rule.id().unwrap_or_default().into(),
            prefix: prefixes.into_iter().flatten().find(|prefix| !prefix.is_empty()).unwrap_or_default().into(),
            is_by_size: sizes.into_iter().flatten().flatten().flatten().any(|size| size > 0),
            expires: rule.expiration().is_some_and(|it| it.days.is_some_and(|days| days > 0) || it.date.is_some()),
            moves_to: classes.map(|class| class.as_str().into()).collect(),
            expires_old_versions: rule.noncurrent_version_expiration.is_some(),
            aborts_uploads: rule.abort_incomplete_multipart_upload.is_some(),
        })
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_s3::types::{
        AbortIncompleteMultipartUpload, LifecycleExpiration, LifecycleRuleFilter, Transition, TransitionStorageClass,
    };

    use super::*;

    /// MinIO, which the integration tests use, does not keep these.
    #[test]
    fn transitions_and_aborts_are_read_and_a_delete_marker_is_no_expiry() {
        let rule = LifecycleRule::builder()
            .status(ExpirationStatus::Enabled)
            .filter(LifecycleRuleFilter::builder().prefix("a/").object_size_greater_than(9).build())
            .expiration(LifecycleExpiration::builder().expired_object_delete_marker(true).build())
            .transitions(Transition::builder().days(30).storage_class(TransitionStorageClass::Glacier).build())
            .abort_incomplete_multipart_upload(AbortIncompleteMultipartUpload::builder().build());
        let (prefix, moves_to) = ("a/".into(), vec!["GLACIER".into()]);
        let expected = Rule { prefix, moves_to, is_by_size: true, aborts_uploads: true, ..Rule::default() };
        assert_eq!(Rule::read(&rule.build().unwrap()), Some(expected));
    }
}
