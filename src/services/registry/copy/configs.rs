//! Copies the configs of the registry, its contexts and its subjects. One that was set here is never replaced.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::StatusCode;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::SourceRegistry;
use crate::pure::limits::{REGISTRY_COPY_BYTES, SOURCE_CONFIG_INTERVAL, SOURCE_REGISTRY_REQUESTS};
use crate::pure::schema::{Compatibility, Invalid, subject};
use crate::services::registry::edit::Edit;
use crate::services::registry::{Config, Error, Registry, Settings, View};

/// A subject or a context, or with `None` the whole registry.
type Scope = Option<String>;

#[derive(Default)]
pub struct Remembered {
    since: Option<Instant>,
    configs: HashMap<Scope, Found>,
}

#[derive(Clone, Default)]
struct Found {
    /// `None` if it could not be read.
    config: Option<Config>,
    problems: Vec<String>,
}

/// Returns a sentence for each config, or member of one, that cannot be copied.
pub async fn copy(
    registry: &Registry,
    source: &SourceRegistry,
    subjects: BTreeSet<&str>,
    dry_run: bool,
) -> anyhow::Result<Vec<String>> {
    let contexts = subjects.iter().map(|subject| subject::split(subject).0).filter(|context| !context.is_empty());
    let mut scopes = BTreeSet::from_iter(contexts.chain(subjects.iter().copied()).map(|name| Some(name.to_owned())));
    scopes.extend((!source.is_one_context()).then_some(None));

    let (address, mut problems) = (source.address(), Vec::new());
    let (mut batches, mut bytes) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for (scope, found) in source.configs(scopes).await? {
        let mut reasons = found.problems;
        if let Some(config) = found.config {
            match registry.read(|view| changed(view, &scope, &config, &address)) {
                Ok(None) => {}
                Ok(Some(settings)) => {
                    bytes += json!([scope, settings]).to_string().len();
                    batches.entry(bytes / REGISTRY_COPY_BYTES).or_default().push((scope.clone(), config));
                }
                Err(reason) => reasons.push(reason.to_string()),
            }
        }
        let name = scope.map_or("the global config".into(), |name| format!("the config of '{name}'"));
        problems.extend(reasons.iter().map(|reason| format!("{name} cannot be copied: {reason}")));
    }
    for batch in batches.values().filter(|_| !dry_run) {
        let plan = |view: View<'_>, edit: &mut Edit<'_>| {
            for (scope, config) in batch {
                if let Some(settings) = changed(view, scope, config, &address)? {
                    edit.put_settings(scope.as_deref(), settings);
                }
            }
            Ok(())
        };
        match registry.edit(plan).await {
            Err(Error::NotPermitted(reason)) => {
                problems.push(format!("{} configs cannot be copied: {reason}", batch.len()))
            }
            stored => stored?,
        }
    }
    Ok(problems)
}

/// The settings to store, unless they stay as they are.
fn changed(view: View<'_>, scope: &Scope, config: &Config, address: &str) -> Result<Option<Settings>, Error> {
    let here = view.settings(scope.as_deref());
    let is_ours = !here.config.is_empty() && here.copied_from.as_deref() != Some(address);
    // Every registry has a global level, whether or not anybody chose it.
    let level = config.compatibility.filter(|level| *level != Compatibility::default() || scope.is_some());
    let is_default = level.is_none() && config.clone().without_level().is_empty();
    if here.config == *config || is_default && (here.config.is_empty() || is_ours && scope.is_some()) {
        return Ok(None);
    }
    if is_ours {
        let reason = format!("it is {} here, and {} at the source", json!(here.config), json!(config));
        return Err(Error::NotPermitted(Invalid::new(reason).to_string()));
    }
    let copied_from = (!config.is_empty()).then(|| address.to_owned());
    Ok(Some(Settings { config: config.clone(), copied_from, ..here }))
}

impl SourceRegistry {
    async fn configs(&self, scopes: BTreeSet<Scope>) -> anyhow::Result<Vec<(Scope, Found)>> {
        {
            let mut remembered = self.remembered.lock();
            if remembered.since.is_none_or(|since| since.elapsed() >= SOURCE_CONFIG_INTERVAL) {
                *remembered = Remembered { since: Some(Instant::now()), configs: HashMap::new() };
            }
        }
        stream::iter(scopes).map(|scope| self.config(scope)).buffered(SOURCE_REGISTRY_REQUESTS).try_collect().await
    }

    async fn config(&self, scope: Scope) -> anyhow::Result<(Scope, Found)> {
        let known = self.remembered.lock().configs.get(&scope).cloned();
        if let Some(found) = known {
            return Ok((scope, found));
        }
        // Registries differ in what a context inherits, so its config is taken as it is in force.
        let inherits = scope.as_deref().is_some_and(|name| subject::split(name).1.is_empty()).to_string();
        let path = Vec::from_iter(["config"].into_iter().chain(scope.as_deref()));
        let mut found = Found::default();
        match self.get::<BTreeMap<String, Option<Box<RawValue>>>>(&path, &[("defaultToGlobal", &inherits)]).await {
            Ok(members) => {
                let config = found.config.insert(Config::default());
                let bad = members.iter().filter_map(|(name, json)| config.set(name, json.as_ref()?).err());
                found.problems.extend(bad.map(|reason| Invalid::new(reason).to_string()));
            }
            Err(failure) if failure.is(StatusCode::NOT_FOUND) => found.config = Some(Config::default()),
            Err(failure) if failure.is(StatusCode::FORBIDDEN) => {
                found.problems.push(format!("at the source, {failure}"))
            }
            Err(failure) => return Err(self.failed("config", failure)),
        }
        self.remembered.lock().configs.insert(scope.clone(), found.clone());
        Ok((scope, found))
    }

    /// Makes the next copy read every config, as the last one before a promotion should.
    pub fn forget_configs(&self) {
        self.remembered.lock().since = None;
    }
}
