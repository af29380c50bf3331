//! Binds a database and a bucket to each other, so that a wrong flag cannot pair either with another cluster's.

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::generation;
use crate::io::bucket::{Bucket, BucketError};
use crate::io::metastore::{Identity, Store};
use crate::pure::object::FIRST_GENERATION;

pub const IDENTITY_FILE: &str = "cluster.json";

#[derive(Serialize, Deserialize)]
struct IdentityFile {
    cluster: Uuid,
    /// Two first agents may share a database and name different buckets. Both buckets then hold the same cluster id,
    /// and this tells which one the database is bound to.
    bucket: Uuid,
}

/// Founds the cluster if the database and the bucket are both new, and otherwise checks that they belong together. Each
/// step is safe to repeat, so several agents may do this at once, or die halfway.
pub async fn bind(store: &Store, bucket: &Bucket) -> anyhow::Result<Identity> {
    let identity = store.identity(&with_new_key(Uuid::new_v4(), None)).await?;
    let name = bucket.name();
    let explain = |error| explain(bucket, error);

    let mut file = bucket.read_file(IDENTITY_FILE).await.map_err(explain)?;
    if file.is_none() && identity.bucket.is_none() {
        let new = IdentityFile { cluster: identity.cluster, bucket: Uuid::new_v4() };
        bucket.create_file(IDENTITY_FILE, serde_json::to_vec(&new)?).await.map_err(explain)?;
        file = bucket.read_file(IDENTITY_FILE).await.map_err(explain)?;
    }
    let file = file.ok_or_else(|| another_bucket(name))?;
    match serde_json::from_slice::<IdentityFile>(&file) {
        Ok(file) if file.cluster == identity.cluster && file.bucket == store.bind_bucket(file.bucket).await? => {
            generation::check(bucket, identity.generation).await?;
            Ok(identity)
        }
        _ => Err(another_database(name)),
    }
}

pub enum Pairing {
    /// The first agent will bind them.
    Free,
    Bound,
}

/// Fails where `bind` would, and writes nothing. `identity` is the database's, if it has one.
pub async fn inspect(identity: Option<&Identity>, bucket: &Bucket) -> anyhow::Result<Pairing> {
    let file = bucket.read_file(IDENTITY_FILE).await.map_err(|error| explain(bucket, error))?;
    let pairing = pair(identity, file.as_deref(), bucket.name())?;
    generation::check(bucket, identity.map_or(FIRST_GENERATION, |identity| identity.generation)).await?;
    Ok(pairing)
}

/// Judges a database's identity and the identity file of the bucket `name`. Pure.
pub fn pair(identity: Option<&Identity>, file: Option<&[u8]>, name: &str) -> anyhow::Result<Pairing> {
    match (identity, file.map(serde_json::from_slice::<IdentityFile>)) {
        (None | Some(Identity { bucket: None, .. }), None) => Ok(Pairing::Free),
        (_, None) => Err(another_bucket(name)),
        (Some(own), Some(Ok(file)))
            if own.cluster == file.cluster && own.bucket.is_none_or(|bound| bound == file.bucket) =>
        {
            Ok(Pairing::Bound)
        }
        _ => Err(another_database(name)),
    }
}

fn another_bucket(name: &str) -> anyhow::Error {
    anyhow!(
        "this database belongs to another bucket than {name}; give --bucket the one it was first used with, or use an empty database or a new --metadata-schema"
    )
}

fn another_database(name: &str) -> anyhow::Error {
    anyhow!(
        "{name} belongs to another database; give --metadata the one it was first used with, or --bucket a new prefix. If that database is lost, run `virga restore`"
    )
}

/// The identity that a database needs to take the bucket over.
pub async fn owner(bucket: &Bucket) -> anyhow::Result<Identity> {
    let name = bucket.name();
    let file = match bucket.read_file(IDENTITY_FILE).await {
        Err(BucketError::NoBucket) => None,
        read => read.map_err(|error| explain(bucket, error))?,
    };
    let file = file.with_context(|| format!("{name} holds no cluster; check --bucket and its prefix"))?;
    let file: IdentityFile =
        serde_json::from_slice(&file).with_context(|| format!("{name}/{IDENTITY_FILE} is damaged"))?;
    Ok(with_new_key(file.cluster, Some(file.bucket)))
}

fn with_new_key(cluster: Uuid, bucket: Option<Uuid>) -> Identity {
    Identity { cluster, peer_key: rand::random::<[u8; 32]>().into(), bucket, generation: FIRST_GENERATION }
}

fn explain(bucket: &Bucket, error: BucketError) -> anyhow::Error {
    anyhow!("cannot use {}: {error}; {}", bucket.name(), bucket.advice(&error))
}
