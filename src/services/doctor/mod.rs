//! `virga doctor`: gathers facts about the stores and the live agents, and leaves all judging to `verdict`.

mod finding;
mod probe;
mod verdict;

use std::sync::Arc;

use crate::io::bucket::{Bucket, BucketError, FailedTrial, Location, Opening, Policies, Service, Trial};
use crate::io::metastore::{Examination, Password, Postgres};
use crate::services::cluster::{self, Pairing};
use probe::AgentProbes;

pub use finding::{Finding, Status};

pub struct Deployment<'a> {
    pub metadata: &'a str,
    pub schema: &'a str,
    pub password: Password,
    pub location: &'a Location,
    /// As an agent would open it. The doctor creates no bucket, whatever this says.
    pub opening: Opening,
    pub put_budget: u32,
}

struct Facts<'a> {
    location: &'a Location,
    database: anyhow::Result<Examination>,
    bucket: BucketFacts,
    /// Whether an agent would create a missing bucket.
    creates_bucket: bool,
    s3_endpoint: Option<url::Url>,
    put_budget: u32,
    /// `None` unless both stores can be used.
    pairing: Option<anyhow::Result<Pairing>>,
    agents: Vec<AgentProbes>,
}

enum BucketFacts {
    Unopened(anyhow::Error),
    Opened {
        name: String,
        /// A failure comes with what to do about it.
        trial: Result<Trial, (FailedTrial, String)>,
        /// `None` for services other than S3.
        policies: Option<Policies>,
    },
}

/// At least one finding for every check. It writes only a few objects, and deletes them again.
pub async fn examine(deployment: Deployment<'_>) -> Vec<Finding> {
    let Deployment { metadata, schema, password, location, opening, put_budget } = deployment;
    let (creates_bucket, opening) = (opening.create, Opening { create: false, ..opening });
    // One after the other, so that neither disturbs the other's timings.
    let database = Postgres::examine(metadata, schema, password).await;
    let usable = database.as_ref().ok().filter(|database| database.has_privileges);
    let agents = match usable {
        Some(Examination { identity: Some(identity), registrations, .. }) => {
            probe::probe_all(registrations, &identity.name()).await
        }
        _ => Vec::new(),
    };
    let (bucket, pairing) =
        probe_bucket(location, &opening, usable).await.unwrap_or_else(|error| (BucketFacts::Unopened(error), None));
    let is_s3 = matches!(bucket, BucketFacts::Opened { policies: Some(_), .. });
    let s3_endpoint = if is_s3 { Policies::s3_endpoint(&opening).await } else { None };
    verdict::judge(&Facts { location, database, bucket, creates_bucket, s3_endpoint, put_budget, pairing, agents })
}

async fn probe_bucket(
    location: &Location,
    opening: &Opening,
    database: Option<&Examination>,
) -> anyhow::Result<(BucketFacts, Option<anyhow::Result<Pairing>>)> {
    let bucket = Bucket::open(location, opening, Arc::default()).await?;
    let trial = bucket.trial().await;
    let policies = match location.service {
        Service::S3 => Some(Policies::of_s3(location, opening).await?),
        Service::Azure | Service::Google => None,
    };
    let pairing = match (database.map(|database| database.identity.as_ref()), &trial) {
        (Some(identity), Ok(_)) => Some(cluster::inspect(identity, &bucket).await),
        (Some(identity), Err(FailedTrial { error: BucketError::NoBucket, .. })) => {
            Some(cluster::pair(identity, None, bucket.name()))
        }
        _ => None,
    };
    let trial = trial.map_err(|failure| {
        let advice = bucket.advice(&failure.error);
        (failure, advice)
    });
    Ok((BucketFacts::Opened { name: bucket.name().into(), trial, policies }, pairing))
}
