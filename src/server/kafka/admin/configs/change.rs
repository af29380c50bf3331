//! Changing configs, for both of the requests that do.

use futures::future::join_all;
use kafka_protocol::ResponseError::{InvalidRequest, RequestTimedOut};

use super::resource::{self, Resource};
use crate::pure::acl::Operation;
use crate::pure::config::{self, Alteration, GroupConfig, InvalidConfig, TopicConfig, client_metrics};
use crate::pure::group::Settings;
use crate::pure::ledger::{DocumentKey, Ledger, SetDocument};
use crate::pure::limits::COMMIT_DEADLINE;
use crate::server::kafka::admin::config_checks;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::{repeats, topics};
use crate::services::access::audit;
use crate::services::journal::Undecided;

/// What a request asks of one resource.
pub struct Change<'a> {
    pub kind: i8,
    pub name: &'a str,
    pub alterations: Result<Vec<Alteration<'a>>, InvalidConfig>,
    /// Whether the configs that it does not mention are dropped, apart from those that guard against deletion.
    pub replaces_all: bool,
}

/// The outcome of each change, in order.
pub async fn make_all(call: &Call<'_>, changes: Vec<Change<'_>>, validate_only: bool) -> Vec<Result<(), Refusal>> {
    let fresh = call.broker.journal.catch_up_to(call.arrived).await;
    let repeated = repeats::among(changes.iter().map(|change| (change.kind, change.name)));
    let outcome = async |change: &Change<'_>| {
        fresh?;
        if repeated.contains(&(change.kind, change.name)) {
            return Err(Refusal::repeated("resource"));
        }
        change.make(call, validate_only).await
    };
    join_all(changes.iter().map(outcome).collect::<Vec<_>>()).await
}

impl Change<'_> {
    async fn make(&self, call: &Call<'_>, validate_only: bool) -> Result<(), Refusal> {
        let guarded = resource::guarded(self.kind, self.name)?;
        self.alterations.iter().try_for_each(|alterations| config::check_form(alterations))?;
        call.may(Operation::AlterConfigs, guarded).map_err(denied)?;
        let resource = Resource::parse(self.kind, self.name, call.node())?;
        // Tools that manage brokers delete whatever they do not want set, and no broker has a config of its own.
        let only_deletes = |all: &Vec<Alteration<'_>>| all.iter().all(|it| it.operation == config::Operation::Delete);
        if matches!(resource, Resource::ThisBroker) && self.alterations.as_ref().is_ok_and(only_deletes) {
            return Ok(());
        }
        let journal = &call.broker.journal;
        // If another change of the same configs comes first, the ledger refuses this one. It is then planned again on
        // top of the other.
        while call.arrived.elapsed() < COMMIT_DEADLINE {
            let command = self.plan(&resource, &journal.ledger(), &call.broker.coordinator.settings)?;
            check_room(call, &command)?;
            if let Resource::Topic(topic) = &resource {
                config_checks::check_table(call, topic, &command.fields).await?;
            }
            // MirrorMaker and operators of Kubernetes set the same configs again and again.
            if validate_only || journal.ledger().is_unchanged_by(&command) {
                return Ok(());
            }
            let names = Vec::from_iter(self.alterations.iter().flatten().map(|alteration| alteration.name));
            let subject = format!("{:?}:{} {}", guarded.kind(), guarded.name(), names.join(","));
            let outcome = journal.propose(command).await;
            if audit::proposed(&call.connection.caller, "changed configs", &subject, outcome, |made| *made)? {
                return Ok(());
            }
        }
        Err(Refusal::new(RequestTimedOut, "others kept changing the same configs"))
    }

    fn plan(&self, resource: &Resource<'_>, ledger: &Ledger, settings: &Settings) -> Result<SetDocument, Refusal> {
        let alterations = self.alterations.as_ref().map_err(Clone::clone)?;
        let base = |key: DocumentKey| {
            let present = ledger.document(&key);
            if self.replaces_all { TopicConfig::kept_when_replaced(present) } else { present.clone() }
        };
        let (key, fields) = match resource {
            Resource::Topic("") => {
                return Err(Refusal::new(InvalidRequest, "the defaults of topics are broker configs"));
            }
            Resource::Topic(name) => {
                let id = topics::find_valid(ledger, name)?.id;
                let own = base(DocumentKey::TopicConfig(id));
                let config = TopicConfig { topic: &own, ..TopicConfig::of(ledger, id) };
                (DocumentKey::TopicConfig(id), config.altered(alterations)?)
            }
            Resource::Group(name) => {
                let key = DocumentKey::GroupConfig((*name).to_owned());
                ledger.format().admits(&key).map_err(Undecided::from)?;
                let own = base(key.clone());
                (key, GroupConfig { group: &own, settings }.altered(alterations)?)
            }
            Resource::Cluster => {
                (DocumentKey::ClusterConfig, config::altered_cluster(&base(DocumentKey::ClusterConfig), alterations)?)
            }
            Resource::ClientMetrics(name) => {
                let key = DocumentKey::ClientMetrics;
                let fields = client_metrics::altered(ledger.document(&key), name, alterations, self.replaces_all)?;
                (key, fields)
            }
            Resource::ThisBroker => {
                let advice = "Virga's agents are identical, so a config cannot be set on one broker. Set a default of \
                              topics on all brokers (kafka-configs.sh --entity-default), and anything else with a flag";
                return Err(Refusal::new(InvalidRequest, advice));
            }
            Resource::Bare(why) => return Err(Refusal::new(InvalidRequest, why)),
        };
        Ok(SetDocument { expected: ledger.document_version(&key), key, fields })
    }
}

fn check_room(call: &Call<'_>, command: &SetDocument) -> Result<(), Refusal> {
    let ledger = call.broker.journal.ledger();
    config_checks::check_config_room(call, &ledger, ledger.document(&command.key), &command.fields)
}
