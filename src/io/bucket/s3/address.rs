//! The URL of a bucket. Nothing here touches the network.

use aws_sdk_s3::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use url::Url;

use crate::io::bucket::root_cause;

/// Alibaba's and Tencent's services refuse requests that have the bucket in the path.
const VIRTUAL_ONLY: [&str; 2] = [".aliyuncs.com", ".myqcloud.com"];

/// Where a request names its bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// As the server is known to want it.
    Auto,
    /// `https://HOST/BUCKET`.
    Path,
    /// `https://BUCKET.HOST`.
    Virtual,
}

pub struct Server {
    /// `None` for Amazon's own service.
    pub endpoint: Option<Url>,
    pub region: String,
    pub addressing: Addressing,
    pub fips: bool,
    pub dual_stack: bool,
}

impl Server {
    pub fn has_bucket_in_path(&self) -> bool {
        let is_virtual_only = |host: &str| VIRTUAL_ONLY.iter().any(|suffix| host.ends_with(suffix));
        match self.addressing {
            Addressing::Auto => self.endpoint.as_ref().is_some_and(|url| !url.domain().is_some_and(is_virtual_only)),
            given => given == Addressing::Path,
        }
    }

    /// Whether it is a directory bucket of S3 Express One Zone.
    pub fn is_express(&self, bucket: &str) -> bool {
        self.endpoint.is_none() && bucket.ends_with("--x-s3")
    }

    /// What a key is appended to. An error ends with its fix.
    pub async fn url_of(&self, bucket: &str) -> Result<String, String> {
        let Some(endpoint) = &self.endpoint else { return self.at_amazon(bucket).await };
        let base = endpoint.as_str().trim_end_matches('/');
        if self.has_bucket_in_path() {
            return Ok(format!("{base}/{bucket}"));
        }
        match endpoint.domain() {
            None => Err("an IP address cannot have the bucket's name in front; leave --s3-addressing out".into()),
            Some(_) => Ok(base.replacen("://", &format!("://{bucket}."), 1)),
        }
    }

    /// The SDK knows the domain of each region. It also puts a name with dots in the path, since such a host would not
    /// match S3's wildcard certificate.
    async fn at_amazon(&self, bucket: &str) -> Result<String, String> {
        const FIX: &str = "check AWS_REGION, AWS_USE_FIPS_ENDPOINT and AWS_USE_DUALSTACK_ENDPOINT";
        let params = Params::builder().bucket(bucket).region(&self.region).force_path_style(self.has_bucket_in_path());
        let params = params.use_fips(self.fips).use_dual_stack(self.dual_stack).build();
        let params = params.map_err(|error| format!("{}; {FIX}", root_cause(&error)))?;
        let resolver = DefaultResolver::new();
        let endpoint = ResolveEndpoint::resolve_endpoint(&resolver, &params).await;
        let url = endpoint.map_err(|error| format!("{}; {FIX}", root_cause(&*error)))?.url().to_owned();
        // object_store always opens a directory bucket's sessions at the ordinary address.
        if self.is_express(bucket) && (self.fips || self.dual_stack || !url.ends_with(".amazonaws.com")) {
            return Err("a directory bucket cannot be used in China, or with FIPS or IPv6; use an ordinary one".into());
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `settings` holds a region, and any of an endpoint, `path`, `virtual`, `fips` and `dual`.
    async fn url(bucket: &str, settings: &str) -> Result<String, String> {
        let words = Vec::from_iter(settings.split(' '));
        let styles = [("path", Addressing::Path), ("virtual", Addressing::Virtual)];
        let server = Server {
            endpoint: words.iter().find_map(|word| word.parse().ok()),
            region: words[0].into(),
            addressing: styles.iter().find(|style| words.contains(&style.0)).map_or(Addressing::Auto, |style| style.1),
            fips: words.contains(&"fips"),
            dual_stack: words.contains(&"dual"),
        };
        server.url_of(bucket).await
    }

    #[tokio::test]
    async fn each_service_gets_the_address_that_it_documents() {
        for (bucket, settings, expected) in [
            ("logs", "us-east-1", "https://logs.s3.us-east-1.amazonaws.com"),
            ("my.logs", "eu-west-1", "https://s3.eu-west-1.amazonaws.com/my.logs"),
            ("logs", "eu-west-1 path", "https://s3.eu-west-1.amazonaws.com/logs"),
            ("logs", "cn-north-1", "https://logs.s3.cn-north-1.amazonaws.com.cn"),
            ("logs", "us-gov-west-1 fips", "https://logs.s3-fips.us-gov-west-1.amazonaws.com"),
            ("logs", "us-east-2 dual", "https://logs.s3.dualstack.us-east-2.amazonaws.com"),
            ("logs", "us-east-2 fips dual", "https://logs.s3-fips.dualstack.us-east-2.amazonaws.com"),
            ("a--use1-az4--x-s3", "us-east-1", "https://a--use1-az4--x-s3.s3express-use1-az4.us-east-1.amazonaws.com"),
            ("logs", "auto http://127.0.0.1:9000", "http://127.0.0.1:9000/logs"),
            ("logs", "auto https://s3.example/v1/ fips", "https://s3.example/v1/logs"),
            ("logs", "auto https://s3.example:8443 virtual", "https://logs.s3.example:8443"),
            ("logs", "auto https://s3.oss-cn-hangzhou.aliyuncs.com", "https://logs.s3.oss-cn-hangzhou.aliyuncs.com"),
            ("logs-125", "auto https://cos.ap-beijing.myqcloud.com", "https://logs-125.cos.ap-beijing.myqcloud.com"),
            (
                "logs-125",
                "auto https://cos.ap-beijing.myqcloud.com path",
                "https://cos.ap-beijing.myqcloud.com/logs-125",
            ),
        ] {
            assert_eq!(url(bucket, settings).await.as_deref(), Ok(expected));
        }
    }

    #[tokio::test]
    async fn settings_that_give_no_address_are_explained() {
        for (bucket, settings, cause) in [
            ("logs", "cn-north-1 fips", "does not support FIPS"),
            ("logs", "us/east", "AWS_REGION"),
            ("logs", "auto http://127.0.0.1:9000 virtual", "--s3-addressing"),
            ("logs--use1-az4--x-s3", "us-east-1 fips", "directory bucket"),
        ] {
            let error = url(bucket, settings).await.unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
