//! A schema as its document holds it.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::keys::plain_guid;
use super::view::parsed;
use super::{Error, SchemaKey, View};
use crate::pure::ids::SchemaVersion;
use crate::pure::ledger::Fields;
use crate::pure::schema::{Contract, Format};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    /// Without a context, it is in that of the schema that refers to it.
    pub subject: String,
    pub version: SchemaVersion,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub format: Format,
    pub text: String,
    pub references: Vec<Reference>,
    /// A hash of the schema's identity and of all that it refers to. Two spellings of one schema have the same hash. The
    /// contract is no part of it.
    pub fingerprint: String,
    pub contract: Contract,
    /// The GUID that another registry gave it.
    pub imported_guid: Option<Uuid>,
}

/// Tells contracts apart without parsing them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContractHash {
    pub terms: Option<String>,
    pub number: Option<SchemaVersion>,
}

impl ContractHash {
    pub fn of(contract: &Contract) -> ContractHash {
        ContractHash { terms: contract.terms().as_deref().map(hash), number: contract.number() }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_none() && self.number.is_none()
    }
}

pub fn hash(text: &str) -> String {
    BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()))
}

impl Stored {
    pub fn guid(&self) -> Uuid {
        self.imported_guid.unwrap_or_else(|| self.own_guid())
    }

    /// The GUID that this registry gives it.
    pub(super) fn own_guid(&self) -> Uuid {
        match ContractHash::of(&self.contract) {
            contract if contract.is_empty() => plain_guid(&self.fingerprint),
            contract => plain_guid(&hash(&json!([self.fingerprint, contract.terms, contract.number]).to_string())),
        }
    }

    pub(super) fn fields(&self) -> Fields {
        let ContractHash { terms, number } = ContractHash::of(&self.contract);
        let fields = [
            ("format", Some(json!(self.format).to_string())),
            ("text", Some(self.text.clone())),
            ("references", Some(json!(self.references).to_string())),
            ("fingerprint", Some(self.fingerprint.clone())),
            ("contract", (!self.contract.is_empty()).then(|| json!(self.contract).to_string())),
            ("contract_terms", terms),
            ("contract_number", number.map(|number| number.to_string())),
            ("guid", self.imported_guid.map(|guid| guid.to_string())),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

impl<'a> View<'a> {
    pub fn schema(self, key: &SchemaKey) -> Result<Stored, Error> {
        let fields = self.ledger.document(&key.document());
        let json = |name| fields.get(name).ok_or(Error::NoSchema);
        Ok(Stored {
            format: serde_json::from_str(json("format")?).or(Err(Error::NoSchema))?,
            text: json("text")?.clone(),
            references: serde_json::from_str(json("references")?).or(Err(Error::NoSchema))?,
            fingerprint: json("fingerprint")?.clone(),
            contract: self.contract(key),
            imported_guid: self.imported_guid(key),
        })
    }

    pub fn contract(self, key: &SchemaKey) -> Contract {
        let json = self.ledger.document(&key.document()).get("contract");
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    pub(super) fn fingerprint(self, key: &SchemaKey) -> Option<&'a str> {
        self.ledger.document(&key.document()).get("fingerprint").map(String::as_str)
    }

    pub(super) fn contract_hash(self, key: &SchemaKey) -> ContractHash {
        let fields = self.ledger.document(&key.document());
        ContractHash { terms: fields.get("contract_terms").cloned(), number: parsed(fields, "contract_number") }
    }

    pub(super) fn imported_guid(self, key: &SchemaKey) -> Option<Uuid> {
        parsed(self.ledger.document(&key.document()), "guid")
    }
}
