//! Puts an agent together: builds each service from those that it needs, and starts its background task.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::founding::{self, InitialLatency};
use super::peers::Services;
use super::ports::Ports;
use super::security::warn_if_exposed;
use super::{Agent, Settings, Stores, broker_configs, health, listeners, old_snapshots, topics};
use crate::io::cache::Caches;
use crate::io::peer::{self, PeerKey, Peers};
use crate::pure::format::Version;
use crate::pure::group;
use crate::pure::ids::Incarnation;
use crate::runtime::budget::Memory;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::server::kafka::{self, Broker, Listener, TopicPolicy};
use crate::services::access::Access;
use crate::services::backup::Backup;
use crate::services::clients::{Clients, Telemetry};
use crate::services::cluster::placement::Leaders;
use crate::services::cluster::{self, Cluster, Registration};
use crate::services::coordinator::Coordinator;
use crate::services::import::{self, Imports};
use crate::services::journal::Journal;
use crate::services::login::Logins;
use crate::services::offsets_topic::Publisher;
use crate::services::read::{Aborts, Downloads, Index, InlineReader, Reader, Tiers, ZoneCache};
use crate::services::registry::{Registry, Workers};
use crate::services::upkeep::{CHECKPOINT_INTERVAL, Scheduler, Upkeep};
use crate::services::usage::{self, Usage};
use crate::services::write::{Spending, Writer};

impl Agent {
    pub(super) async fn start(
        settings: &Settings,
        groups: group::Settings,
        ports: Ports,
        stores: Stores,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Agent> {
        let Stores { store, bucket, is_bucket_encrypted, backups, put_pace, cache_dir, lock } = stores;
        let (incarnation, started) = (Incarnation(Uuid::new_v4()), Instant::now());
        let identity = cluster::bind(&store, &bucket).await?;
        let generation = identity.generation;
        let (journal, sequencer) = Journal::open(store.clone(), incarnation, metrics.clone()).await?;
        let (mut tasks, is_only_agent) = (JoinSet::new(), lock.is_some());
        tasks.spawn(async move {
            let _lock = lock;
            let Err(error) = sequencer.run().await;
            error
        });
        health::clock::settle(&store, is_only_agent || health::clock::may_slew(&journal)).await?;
        let latency = settings.initial_latency.unwrap_or(InitialLatency::unless_chosen(is_bucket_encrypted));
        founding::found(&store, &journal, is_only_agent, latency).await?;

        let (kafka, advertised) = (ports.kafka[0].socket.local_addr()?, ports.kafka[0].advertised.clone());
        let listeners = listeners::number(ports.kafka, &store).await?;
        let endpoints =
            listeners.iter().map(|(_, listener)| (listener.name.clone(), listener.endpoint.clone())).collect();
        let peer = ports.peer.as_ref().map(|port| port.announced.to_string());
        let all_listeners = Vec::from_iter(listeners.iter().map(|(_, listener)| listener));
        let configs = broker_configs::of(settings, &groups, &ports.security.policy, &all_listeners);
        let logins = Logins::new(ports.security.policy, journal.clone(), &identity.peer_key, metrics.clone());
        let peer_tls = ports.peer.as_ref().and_then(|port| port.wants_tls).unwrap_or(ports.security.tls.is_some());
        let peer_key = PeerKey::new(&identity.peer_key).wanting_tls(peer_tls);
        let (zone, sources) = (settings.zone.clone(), ports.sources.iter().map(|it| it.name.clone()).collect());
        let registration = Registration { endpoints, zone, peer, is_healthy: true, format: Version::NEWEST, sources };
        let cluster =
            Arc::new(Cluster::join(store.clone(), identity, incarnation, registration, metrics.clone()).await?);
        let followed = journal.clone();
        let peers = Arc::new(Peers::new(peer_key.clone(), move || followed.ledger().format()));
        let access = Access::open(journal.clone(), settings.authorization.access(), metrics.clone()).await;
        let coordinator =
            Coordinator::new(journal.clone(), cluster.clone(), peers.clone(), access.clone(), groups, metrics.clone());

        let cores = tokio::runtime::Handle::current().metrics().num_workers();
        let memory = Memory::share_out(settings.memory.as_u64().try_into()?, cores);
        let cache_dir = settings.cache_dir.clone().unwrap_or(cache_dir);
        let caches = Caches::new(cache_dir, settings.cache_size.as_u64(), &memory, metrics.clone());
        let inline = Arc::new(InlineReader::new(journal.clone(), cluster.clone(), peers.clone(), metrics.clone()));
        let zone = Arc::new(ZoneCache::new(
            caches.clone(),
            bucket.clone(),
            journal.clone(),
            cluster.clone(),
            peers.clone(),
            &memory,
            metrics.clone(),
        ));
        let downloads = Downloads::new(caches.clone(), zone.clone(), bucket.clone(), &memory);
        let tiers = Tiers::new(inline.clone(), caches.clone(), downloads, &memory, metrics.clone());
        let index = Index::new(journal.clone(), store.clone(), memory.index_cache);
        let aborts = Aborts::new(journal.clone(), store.clone());
        let reader = Arc::new(Reader::new(journal.clone(), index, aborts.clone(), tiers, memory.responses.clone()));
        let spending = Spending { put_pace, inline_bytes_per_second: settings.low_latency_budget.as_u64().try_into()? };
        let (writer, writing) =
            Writer::new(journal.clone(), bucket.clone(), cluster.clone(), caches.clone(), spending, metrics.clone());
        let backup = backups.map(|(database, schedule)| {
            let (bucket, journal, cluster) = (bucket.clone(), journal.clone(), cluster.clone());
            Arc::new(Backup { database, bucket, journal, cluster, schedule, metrics: metrics.clone() })
        });
        let registry = Arc::new(Registry::new(journal.clone(), cores)?);
        let upkeep = Upkeep {
            journal: journal.clone(),
            store: store.clone(),
            cluster: cluster.clone(),
            coordinator: coordinator.clone(),
            transactional_id_expiration: settings.transactions.transactional_id_expiration,
            aborts,
            bucket: bucket.clone(),
            caches,
            reader: reader.clone(),
            registry: registry.clone(),
            // The other half of the cores is left to producers and consumers, however far behind tables are.
            table_workers: Workers::start("tables", (cores / 2).max(1))?,
            generation,
            backup: backup.clone(),
            tuning: settings.upkeep.tuning()?,
            metrics: metrics.clone(),
        };
        let parts = import::Parts {
            journal: journal.clone(),
            cluster: cluster.clone(),
            bucket: bucket.clone(),
            access: access.clone(),
            registry: registry.clone(),
            writes: memory.writes.frames.clone(),
            interval: upkeep.tuning.interval,
            metrics: metrics.clone(),
        };
        let imports = Arc::new(Imports::new(parts, ports.sources));
        let clients = Clients::default();
        let parts = usage::Parts {
            journal: journal.clone(),
            cluster: cluster.clone(),
            peers,
            clients: clients.clone(),
            zone_ranges: settings.zone_cidr.clone(),
            metrics: metrics.clone(),
        };
        let usage = Arc::new(Usage::new(parts, clock::now() - started.elapsed(), settings.topic_metrics as usize));
        let broker = Arc::new(Broker {
            access: access.clone(),
            registry,
            imports: imports.clone(),
            bucket: bucket.clone(),
            telemetry: Telemetry::new(journal.clone()),
            journal,
            writer,
            logins,
            reader,
            cluster: cluster.clone(),
            listener: Arc::new(listeners[0].1.clone()),
            clients,
            usage: usage.clone(),
            share_sessions: Default::default(),
            leaders: Leaders::default(),
            zone_ranges: settings.zone_cidr.clone(),
            spreads_clients: settings.spread_clients,
            coordinator: coordinator.clone(),
            memory,
            max_transaction_timeout: settings.transactions.transaction_max_timeout,
            configs,
            topic_policy: TopicPolicy {
                auto_create: settings.auto_create_topics,
                default_partitions: settings.default_partitions,
            },
            metrics,
            started,
            stopping: CancellationToken::new(),
        });

        coordinator.use_log(Arc::new(kafka::BrokerLog(Arc::downgrade(&broker))));

        let http = ports.http.local_addr()?;
        let serving_http =
            crate::server::http::serve(ports.http, ports.http_gate.clone(), settings.http_hosts(), broker.clone());
        if let Some(user) = ports.security.first_user {
            user.create(&broker.journal).await?;
        }
        topics::create(&settings.create_topic, &broker).await?;
        warn_if_exposed("the HTTP port", http, &ports.http_gate, "--http-security-protocol");
        for (_, Listener { name, bound, gate, .. }) in &listeners {
            warn_if_exposed(&format!("the listener {name}"), *bound, gate, "--security-protocol");
        }
        if let Some(tls) = ports.security.tls {
            let metrics = broker.metrics.clone();
            tasks.spawn(async move { match tls.keep_fresh(metrics).await {} });
        }
        let reader = broker.reader.clone();
        tasks.spawn(async move { match reader.follow_tail().await {} });
        let with_logins = broker.clone();
        tasks.spawn(async move { match with_logins.logins.keep_fresh().await {} });
        let publishing = broker.clone();
        let scheduler = Scheduler::new(store.clone(), cluster.clone(), broker.metrics.clone(), None);
        tasks.spawn(async move {
            let Broker { journal, reader, writer, metrics, .. } = &*publishing;
            match (Publisher { journal, scheduler, reader, writer, metrics }).run().await {}
        });
        if let Some(backup) = backup.clone() {
            let watching = old_snapshots::watch(backup.database.clone(), broker.metrics.clone());
            tasks.spawn(async { match watching.await {} });
            tasks.spawn(async move { backup.run().await });
        }
        let checkpoint_interval = upkeep.tuning.interval.unwrap_or(CHECKPOINT_INTERVAL);
        let watching = health::Health { broker: broker.clone(), store, bucket, checkpoint_interval }.watch();
        tasks.spawn(async { match watching.await {} });
        tasks.spawn(async move { match cluster.keep_alive().await {} });
        if let Some(port) = ports.peer {
            let services = Arc::new(Services { coordinator: coordinator.clone(), zone, inline, usage: usage.clone() });
            tasks.spawn(async { match peer::serve(port.listener, peer_key, services).await {} });
        }
        tasks.spawn(async move { match coordinator.watch_lease().await {} });
        tasks.spawn(async move { match usage.keep_books().await {} });
        tasks.spawn(async move { match access.follow().await {} });
        tasks.spawn(async move { match imports.run().await {} });
        tasks.spawn(async { match upkeep.run().await {} });
        tasks.spawn(async { anyhow!("the writer ended: {:?}", writing.await) });
        tasks.spawn(async { anyhow!("the HTTP server ended: {:?}", serving_http.await) });
        Ok(Agent { advertised, kafka, http, broker, backup, listeners, drain_time: Duration::ZERO, tasks })
    }
}
