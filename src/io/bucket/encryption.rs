//! Encryption at rest, which S3 does when it is asked to with each object.

use object_store::aws::AmazonS3Builder;

pub enum Encryption {
    AsTheBucketIsSet,
    S3,
    /// Without a key, S3 takes the account's own.
    Kms {
        key: Option<String>,
    },
}

impl Encryption {
    pub(super) fn apply(&self, builder: AmazonS3Builder) -> object_store::Result<AmazonS3Builder> {
        // The library does not export this setting's type, but reads its name.
        let method = "aws_server_side_encryption".parse()?;
        Ok(match self {
            Encryption::AsTheBucketIsSet => builder,
            Encryption::S3 => builder.with_config(method, "AES256"),
            Encryption::Kms { key: None } => builder.with_config(method, "aws:kms"),
            Encryption::Kms { key: Some(key) } => builder.with_sse_kms_encryption(key),
        })
    }
}
