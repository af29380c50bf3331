//! Kafka's client quotas, and which of them applies to a client.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub const USER: &str = "user";
pub const CLIENT_ID: &str = "client-id";
pub const IP: &str = "ip";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QuotaKind {
    Produce,
    Fetch,
    Connect,
}

impl QuotaKind {
    pub const ALL: [QuotaKind; 3] = [QuotaKind::Produce, QuotaKind::Fetch, QuotaKind::Connect];

    pub fn name(self) -> &'static str {
        match self {
            QuotaKind::Produce => "producer_byte_rate",
            QuotaKind::Fetch => "consumer_byte_rate",
            QuotaKind::Connect => "connection_creation_rate",
        }
    }
}

/// Kafka's quota entity. It maps entity types, such as `user`, to a name, or to `None` for the type's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entity(pub BTreeMap<String, Option<String>>);

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|(kind, name)| format!("{kind}={}", name.as_deref().unwrap_or("<default>")));
        f.write_str(&Vec::from_iter(parts).join(","))
    }
}

/// The quota that applies to a client: a rate per second. All clients with the same `user` and `client` share it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota<'a> {
    pub kind: QuotaKind,
    pub rate: f64,
    pub user: Option<&'a str>,
    /// A client id, or an address.
    pub client: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Quotas {
    pub entities: BTreeMap<Entity, BTreeMap<QuotaKind, f64>>,
    /// By user, and then by client id or address.
    rates: BTreeMap<QuotaKind, ByName<ByName<f64>>>,
}

/// Values by how an entity specifies one entity type: with a name, as the default, or not at all.
#[derive(Debug, Default)]
struct ByName<T> {
    named: BTreeMap<String, T>,
    default: Option<T>,
    left_out: Option<T>,
}

impl<T: Default> ByName<T> {
    fn entry(&mut self, name: Option<&Option<String>>) -> &mut T {
        match name {
            Some(Some(name)) => self.named.entry(name.clone()).or_default(),
            Some(None) => self.default.get_or_insert_default(),
            None => self.left_out.get_or_insert_default(),
        }
    }

    /// The values that apply to `name`, the most specific first. Each comes with `name` if use is counted separately
    /// for that name, and with `None` if the entity leaves this type out, so that all names share the quota.
    fn candidates<'a>(&self, name: &'a str) -> impl Iterator<Item = (&T, Option<&'a str>)> {
        let specific = self.named.get(name).into_iter().chain(&self.default).map(move |found| (found, Some(name)));
        specific.chain(self.left_out.iter().map(|found| (found, None)))
    }
}

impl Extend<(Entity, QuotaKind, f64)> for Quotas {
    fn extend<I: IntoIterator<Item = (Entity, QuotaKind, f64)>>(&mut self, quotas: I) {
        for (entity, kind, rate) in quotas {
            let address = entity.0.get(IP).map(|name| name.as_deref().map(canonical));
            let client = entity.0.get(CLIENT_ID).or(address.as_ref());
            *self.rates.entry(kind).or_default().entry(entity.0.get(USER)).entry(client) = rate;
            self.entities.entry(entity).or_default().insert(kind, rate);
        }
    }
}

impl Quotas {
    /// Kafka's precedence: the user decides first, then the client id, and a name goes before a default.
    pub fn find<'a>(&self, kind: QuotaKind, user: &'a str, client: &'a str) -> Option<Quota<'a>> {
        self.rates.get(&kind)?.candidates(user).find_map(|(by_client, user)| {
            by_client.candidates(client).next().map(|(&rate, client)| Quota { kind, rate, user, client })
        })
    }
}

/// An IPv6 address has many spellings.
fn canonical(address: &str) -> String {
    address.parse::<IpAddr>().map_or(address.into(), |address| address.to_canonical().to_string())
}
